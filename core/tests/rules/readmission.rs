//! Judging a refused request later.

use std::time::Duration;

use hookrun_core::{
    admission::Verdict,
    arrival::Arrival,
    readmission::{Kept, Leniency, Obstacle, holder},
    reply::Refusal,
    trigger::Trigger,
};

use crate::support::*;

const HOUR_MS: u64 = 3_600_000;
const RIGHT: &str = "state: live\nsender: stripe\nverify: {secret: whsec_the-right-secret}";

fn arrival(request: &Request) -> Arrival {
    Arrival::new(&request.head, format!("/hooks/{URL_TOKEN}"), request.body.clone(), request.now_ms)
}

fn refused(settings: &str, request: &Request) -> Kept {
    let rules = live(settings);
    let Verdict::Refuse(refusal) = request.verdict(&rules) else { panic!("it was not refused") };
    Kept::new(&rules, &refusal, arrival(request))
}

/// When its event was received, if it passes two hours later.
fn later(kept: &Kept, trigger: &Trigger) -> Result<u64, Obstacle> {
    let (arrival, now_ms) = (&kept.arrival, NOW_MS + 2 * HOUR_MS);
    let (rules, url_works) = (arrival.rules(trigger, now_ms).unwrap(), arrival.url_works(trigger, now_ms));
    let delivery = kept.judge(&rules, &arrival.head(None), url_works, Leniency::default(), now_ms)?;
    Ok(delivery.events[0].summary.received_ms)
}

#[test]
fn a_signed_time_counts_as_of_the_arrival_and_all_else_as_of_today() {
    let kept = refused("sender: stripe", &signed(RIGHT, None));
    assert_eq!(later(&kept, &trigger(RIGHT)), Ok(NOW_MS));
    let stale = refused("sender: stripe", &signed(RIGHT, None).at(NOW_MS + HOUR_MS));
    assert_eq!(later(&stale, &trigger(RIGHT)), Err(Obstacle::Refused(Refusal::Unauthorized)));

    let with = |setting: &str| later(&kept, &trigger(&format!("{RIGHT}\n{setting}")));
    assert_eq!(with("allowIps: 198.51.100.0/24"), Err(Obstacle::Refused(Refusal::AddressNotAllowed)));
    assert_eq!(with("dedupe: {window: 1h}"), Err(Obstacle::TooOld));
    assert_eq!(with("dedupe: off"), Ok(NOW_MS));
}

#[test]
fn a_secret_or_a_url_that_has_been_retired_since_vouches_for_nothing() {
    let kept = refused("sender: stripe", &signed(RIGHT, None));
    for (hours, still_works) in [(3, true), (1, false)] {
        let (mut new_secret, mut new_url, grace) = (trigger(RIGHT), trigger(RIGHT), Duration::from_hours(hours));
        new_secret.rotate_secret("whsec_another".into(), Some(grace), NOW_MS).unwrap();
        new_url.rotate_url("anothertoken".into(), grace, NOW_MS).unwrap();
        let obstacles = [Obstacle::Refused(Refusal::Unauthorized), Obstacle::RetiredUrl];
        assert_eq!(
            [new_secret, new_url].map(|it| later(&kept, &it).err()),
            obstacles.map(|it| (!still_works).then_some(it))
        );
    }
}

#[test]
fn switching_verification_off_admits_only_what_had_been_verified() {
    let (open, guarded) = (trigger("state: live\nverify: none"), "verify: {secret: the-secret}\nschema: {type: array}");
    assert_eq!(later(&refused(guarded, &post("{}")), &open), Err(Obstacle::Unverified));
    assert_eq!(later(&refused("sender: github", &post("{}")), &open), Err(Obstacle::Unverified));
    assert_eq!(later(&refused(guarded, &signed(guarded, Some(b"{}"))), &open), Ok(NOW_MS));
}

#[test]
fn requests_are_identical_whatever_proxies_add_and_in_whichever_order_their_headers_come() {
    let identity = |request: Request| arrival(&request).identity().join(&0);
    let plain = identity(post("1").header("a", "1").header("b", "2"));
    assert_eq!(identity(post("1").header("b", "2").header("x-forwarded-for", "::1").header("a", "1").at(7)), plain);
    assert_ne!(identity(post("1").header("a", "1").header("b", "3")), plain);
    assert_ne!(identity(post("1").header("a", "1").header("b", "2").query("c")), plain);
    assert_ne!(identity(post("2").header("a", "1").header("b", "2")), plain);
}

#[test]
fn a_site_of_ipv6_is_one_holder() {
    let of = |address: &str| holder(address.parse().unwrap()).to_string();
    assert_eq!(["2001:db8:1:2::3", "2001:db8:2::", "192.0.2.1"].map(of), ["2001:db8:1::", "2001:db8:2::", "192.0.2.1"]);
}

#[test]
fn the_bounds_are_checked() {
    assert_eq!(live("keepRefused: off").keeping, None);
    assert_says(&mistake("keepRefused: {size: 0B}"), &["keepRefused.size", "`off`"]);
    assert_says(&mistake("keepRefused: {size: 9GiB}"), &["keepRefused.size"]);
    assert_says(&mistake("keepRefused: {age: 91d}"), &["keepRefused.age", "90d"]);
}
