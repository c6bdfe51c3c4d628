//! The checker passes a sound history, and names each way of breaking it.

mod shaping;

use crate::{
    checker::{Broken, check},
    history::{Digest, Event, Event::*, Lane, Repair},
};

/// A delivery at time `at` whose run is leased 10 later, and completed 10 after that.
fn life(id: u64, lane: Lane, at: u64) -> Vec<Event> {
    let watched = [("queued", 0), ("running", 1), ("succeeded", 1)].map(|(state, attempt)| Watched {
        run: format!("run{id}"),
        state,
        attempt,
    });
    [sent(id, lane, at, true), lease(id, 1, "first", None, at + 10), settle(id, "first", at + 20, true)]
        .into_iter()
        .chain(watched)
        .collect()
}

fn lease(id: u64, attempt: u32, name: &str, outcome: Option<&str>, at: u64) -> Event {
    Leased {
        id,
        run: format!("run{id}"),
        attempt,
        token: format!("{id}.{name}"),
        resume: outcome.map(|it| ("cb".into(), it.into())),
        payload: payload(id),
        is_replay: false,
        at,
    }
}

/// The first lease of one more run for this id.
fn another_run(id: u64, name: &str, is_replay: bool) -> Event {
    let (run, token) = (format!("{name}{id}"), format!("{id}.{name}"));
    Leased { id, run, attempt: 1, token, resume: None, payload: payload(id), is_replay, at: 12 }
}

fn payload(id: u64) -> Digest {
    Digest::of(format!(r#"{{"id":{id},"price":1.10}}"#))
}

fn settle(id: u64, name: &str, start: u64, honoured: bool) -> Event {
    Settled { token: format!("{id}.{name}"), completes: true, start, honoured, was_repeated: false }
}

fn call(body: &str, status: u16) -> Event {
    Called { callback: "cb".into(), body: body.into(), status }
}

fn sent(id: u64, lane: Lane, start: u64, accepted: bool) -> Event {
    Sent { id, lane, order_key: 0, url: 0, start, end: start + 1, accepted, payload: payload(id), is_wanted: true }
}

fn filtered_out(id: u64) -> Event {
    let (lane, payload) = (Lane::Filtered, payload(id));
    Sent { id, lane, order_key: 0, url: 0, start: 0, end: 1, accepted: true, payload, is_wanted: false }
}

fn repair(id: u64, repair: Repair, tries: u32, acknowledged: bool) -> Event {
    let new_run = (repair == Repair::Replay && acknowledged).then(|| format!("replay{id}"));
    Repaired { id, run: format!("run{id}"), repair, tries, acknowledged, new_run, end: 30 }
}

/// A run that is leased, repaired at time 30, and left in the last of these states.
fn repaired(id: u64, how: Repair, states: &[&'static str]) -> Vec<Event> {
    let (run, last) = (format!("run{id}"), states[states.len() - 1]);
    let watched =
        ["queued", "running"].iter().chain(states).map(|state| Watched { run: run.clone(), state, attempt: 0 });
    let left = Left { run: run.clone(), kept: (last != "discarded").then(|| (last, payload(id))) };
    let events = [sent(id, Lane::Repaired, 0, true), lease(id, 1, "first", None, 10), repair(id, how, 1, true), left];
    events.into_iter().chain(watched).collect()
}

fn sound() -> Vec<Event> {
    let mut events = vec![WatchBegan { at: 0 }, Rotated { url: 0, start: 100, end: 110 }];
    let lives = [(1, Lane::Plain, 0), (2, Lane::Ordered, 0), (3, Lane::Ordered, 15), (4, Lane::Rotating, 105)];
    events.extend(
        lives.into_iter().chain((6..9).map(|id| (id, Lane::Limited, 0))).flat_map(|(id, lane, at)| life(id, lane, at)),
    );
    events.extend(life(9, Lane::Limited, 11));
    events.extend(life(5, Lane::Calling, 0).into_iter().filter(|event| !matches!(event, Settled { .. })));
    events.extend([
        lease(5, 1, "resumed", Some("1"), 30),
        lease(5, 2, "again", Some("1"), 40),
        settle(5, "resumed", 50, false),
        Settled { token: "5.again".into(), completes: true, start: 50, honoured: false, was_repeated: true },
    ]);
    events.extend([
        call("1", 202),
        call("2", 409),
        sent(10, Lane::Plain, 0, false),
        sent(11, Lane::Rotating, 105, false),
        OddReply { id: 11, status: 404 },
    ]);
    events.extend([filtered_out(12), LookedUp { id: 12, is_known: true }]);
    events.extend(repaired(13, Repair::Retry, &["failed", "queued", "running", "succeeded"]));
    events.extend([lease(13, 1, "retried", None, 40), settle(13, "retried", 50, true)]);
    events.extend(repaired(14, Repair::Cancel, &["cancelled"]));
    events.push(settle(14, "first", 40, false));
    events.extend(repaired(15, Repair::Replay, &["failed"]));
    events.extend([another_run(15, "replay", true), settle(15, "replay", 50, true)]);
    events.extend(repaired(16, Repair::Discard, &["failed", "discarded"]));
    events
}

fn broken_by(change: impl FnOnce(&mut Vec<Event>)) -> Vec<Broken> {
    let mut events = sound();
    change(&mut events);
    check(&events).into_keys().collect()
}

fn with(more: impl IntoIterator<Item = Event>) -> Vec<Broken> {
    broken_by(|events| events.extend(more))
}

#[test]
fn a_sound_history_passes() {
    assert_eq!(with([]), []);
}

#[test]
fn each_broken_promise_is_named() {
    assert_eq!(with([sent(20, Lane::Held, 0, true)]), [Broken::LostDelivery]);
    assert_eq!(with([sent(20, Lane::Rotating, 50, true)]), [Broken::LostDelivery]);
    let unsettled = life(20, Lane::Plain, 0).into_iter().filter(|event| !matches!(event, Settled { .. }));
    assert_eq!(with(unsettled.chain([settle(20, "first", 20, false)])), [Broken::LostDelivery]);
    assert_eq!(with([OddReply { id: 1, status: 500 }]), [Broken::OddReply]);
    assert_eq!(with([sent(20, Lane::Rotating, 105, true)]), [Broken::LostDelivery]);
    assert_eq!(with([sent(20, Lane::Rotating, 50, false), OddReply { id: 20, status: 404 }]), [Broken::OddReply]);
    assert_eq!(with([call("3", 404)]), [Broken::OddReply]);
    assert_eq!(with([lease(1, 1, "twice", None, 12)]), [Broken::LostLease]);
    assert_eq!(with([lease(1, 2, "afterwards", None, 30)]), [Broken::LostSettle]);
    assert_eq!(with([another_run(1, "twin", false)]), [Broken::TwoRunsForOneId]);
    assert_eq!(with([Called { callback: "other".into(), body: "1".into(), status: 202 }]), [Broken::LostCall]);
    assert_eq!(with([call("2", 202)]), [Broken::TwoResumes]);
    assert_eq!(with([lease(5, 2, "twice", Some("1"), 45)]), [Broken::TwoResumes]);
    assert_eq!(with([lease(5, 3, "other", Some("timed-out"), 60)]), [Broken::TwoResumes]);
    assert_eq!(with([settle(5, "resumed", 41, true)]), [Broken::StaleLeaseHonoured]);
    assert_eq!(with(life(20, Lane::Rotating, 111)), [Broken::RunFromRotatedUrl]);
    assert_eq!(with(life(20, Lane::Ordered, 20)), [Broken::KeyOrder]);
    assert_eq!(with(life(20, Lane::Limited, 5)), [Broken::ConcurrencyLimit]);
}

#[test]
fn a_payload_that_differs_from_what_was_sent_is_named() {
    for wrong in [Digest::of(r#"{"id":1,"price":1.1}"#), payload(2)] {
        let alter = |event: &mut Event| {
            if let Leased { id: 1, payload, .. } = event {
                *payload = wrong;
            }
        };
        assert_eq!(broken_by(|events| events.iter_mut().for_each(alter)), [Broken::AlteredPayload]);
        assert_eq!(with([Left { run: "run15".into(), kept: Some(("failed", wrong)) }]), [Broken::AlteredPayload]);
    }
    assert_eq!(with([lease(20, 1, "unsent", None, 0), settle(20, "unsent", 1, true)]), [Broken::AlteredPayload]);
}

#[test]
fn a_filtered_event_must_be_known_and_never_leased() {
    assert_eq!(with(life(12, Lane::Filtered, 0).into_iter().skip(1)), [Broken::FilterIgnored]);
    assert_eq!(with([filtered_out(20), LookedUp { id: 20, is_known: false }]), [Broken::LostDelivery]);
}

#[test]
fn a_repair_that_does_not_hold_is_named() {
    for (id, state) in [(13, "failed"), (14, "succeeded"), (15, "succeeded"), (16, "failed")] {
        let left = Left { run: format!("run{id}"), kept: Some((state, payload(id))) };
        assert_eq!(with([left]), [Broken::LostRepair], "{id}");
    }
    assert_eq!(with([settle(14, "first", 40, true)]), [Broken::LostRepair]);
    assert_eq!(with(repaired(20, Repair::Retry, &["failed", "queued", "running", "succeeded"])), [Broken::LostRepair]);
    assert_eq!(with(repaired(20, Repair::Replay, &["failed"])), [Broken::LostRepair]);
    assert_eq!(with([repair(16, Repair::Discard, 1, true)]), [Broken::LostSettle]);
}

#[test]
fn only_a_repeated_repair_may_be_refused() {
    let refused = |tries| {
        let life = repaired(20, Repair::Discard, &["failed"]).into_iter().filter(|it| !matches!(it, Repaired { .. }));
        with(life.chain([repair(20, Repair::Discard, tries, false)]))
    };
    assert_eq!(refused(1), [Broken::RefusedRepair]);
    assert_eq!(refused(2), []);
}

#[test]
fn an_id_gets_another_run_only_by_a_discard_or_a_replay() {
    let completed = |id, is_replay| with([another_run(id, "more", is_replay), settle(id, "more", 50, true)]);
    assert_eq!(completed(16, false), []);
    for (id, is_replay) in [(13, false), (15, false), (15, true), (16, true)] {
        assert_eq!(completed(id, is_replay), [Broken::TwoRunsForOneId], "{id}");
    }
}

#[test]
fn any_missing_or_repeated_event_is_a_gap_in_the_watch() {
    for missing in ["queued", "running", "succeeded"] {
        let is_it = |event: &Event| matches!(event, Watched { run, state, .. } if run == "run1" && *state == missing);
        assert_eq!(broken_by(|events| events.retain(|event| !is_it(event))), [Broken::GapInWatch], "{missing}");
        assert_eq!(with(sound().into_iter().filter(is_it)), [Broken::GapInWatch], "{missing}");
    }
}

#[test]
fn a_watch_may_start_again_only_after_a_fault_that_drops_events() {
    let fault = |may_drop_events| Fault { name: String::new(), may_drop_events, at: 200 };
    let restart = WatchBegan { at: 300 };
    assert_eq!(with([fault(true), fault(false), restart.clone()]), []);
    assert_eq!(with([fault(true), fault(false), fault(false), restart.clone()]), [Broken::GapInWatch]);
    assert_eq!(with([restart]), [Broken::GapInWatch]);
}
