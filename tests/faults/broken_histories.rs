//! The checker passes a sound history, and names each way of breaking it.

use crate::{
    checker::{Broken, check},
    history::{Event, Event::*, Lane},
};

/// A delivery at time `at` whose run is leased 10 later, and completed 10 after that.
fn life(id: u64, lane: Lane, at: u64) -> Vec<Event> {
    let watched = [("queued", 0), ("running", 1), ("succeeded", 1)].map(|(state, attempt)| Watched {
        run: format!("run{id}"),
        state,
        attempt,
    });
    let sent = Sent { id, lane, order_key: 0, url: 0, start: at, end: at + 1, accepted: true };
    [sent, lease(id, 1, "first", None, at + 10), settle(id, "first", at + 20, true)]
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
        at,
    }
}

fn settle(id: u64, name: &str, start: u64, honoured: bool) -> Event {
    Settled { token: format!("{id}.{name}"), completes: true, start, honoured, was_repeated: false }
}

fn call(body: &str, status: u16) -> Event {
    Called { callback: "cb".into(), body: body.into(), status }
}

fn sent(id: u64, lane: Lane, start: u64, accepted: bool) -> Event {
    Sent { id, lane, order_key: 0, url: 0, start, end: start + 1, accepted }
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
        sent(11, Lane::Rotating, 105, true),
    ]);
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
    assert_eq!(with([call("3", 404)]), [Broken::OddReply]);
    assert_eq!(with([lease(1, 1, "twice", None, 12)]), [Broken::LostLease]);
    assert_eq!(with([lease(1, 2, "afterwards", None, 30)]), [Broken::LostSettle]);
    let twin = Leased { id: 1, run: "twin".into(), attempt: 1, token: "twin".into(), resume: None, at: 12 };
    assert_eq!(with([twin]), [Broken::TwoRunsForOneId]);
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
