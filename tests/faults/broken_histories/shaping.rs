//! The same for destinations, groups, delays and throttles.

use super::*;
use crate::history::{DELAY_MS, KEYED_LIMIT, MAX_BATCH_SIZE, PERIOD_MS, UNKEYED_LIMIT};

fn sent_with(id: u64, lane: Lane, order_key: u64, is_wanted: bool) -> Event {
    Sent { id, lane, order_key, url: 0, start: 0, end: 1, accepted: true, payload: payload(id), is_wanted }
}

fn posted(id: u64, run: &str, is_taken: bool) -> Event {
    Posted { id, run: run.into(), payload: payload(id), is_taken }
}

fn batch(run: &str, ids: impl IntoIterator<Item = u64>) -> Event {
    Gathered { run: run.into(), events: ids.into_iter().map(|id| (id, payload(id))).collect() }
}

/// Events 20 to 22 have one key, and 23 another. The transform fails on 24.
fn with_batches<const N: usize>(outcomes: [Event; N]) -> Vec<Broken> {
    let events = (20..25).map(|id| sent_with(id, Lane::Gathered, (id == 23).into(), id != 24));
    with(events.chain(outcomes))
}

/// Events 20 to 23 have one key. These of them ran, each for so many events.
fn with_debounces(runs: &[(u64, u32)]) -> Vec<Broken> {
    let events = (20..24).map(|id| sent_with(id, Lane::Debounced, 0, true));
    with(events.chain(runs.iter().map(|&(id, group_size)| Debounced { id, group_size })))
}

/// Each start is that of a run of its own, with its key and its time.
fn with_starts(lane: Lane, starts: impl Iterator<Item = (u64, u64)>) -> Vec<Broken> {
    with(starts.zip(20..).flat_map(|((key, redis_ms), id)| {
        let start = [sent_with(id, lane, key, true), Started { id, redis_ms }];
        start.into_iter().chain(life(id, lane, 0).into_iter().skip(1))
    }))
}

#[test]
fn a_destination_must_take_each_event_as_it_was_sent_and_under_one_id() {
    let delivered = |requests: &[Event]| with([&[sent(20, Lane::Delivered, 0, true)], requests].concat());
    assert_eq!(delivered(&[posted(20, "a", false), posted(20, "a", true), posted(20, "a", true)]), []);
    assert_eq!(delivered(&[]), [Broken::LostDelivery]);
    assert_eq!(delivered(&[posted(20, "a", false)]), [Broken::LostDelivery]);
    assert_eq!(delivered(&[posted(20, "a", false), posted(20, "b", true)]), [Broken::TwoRunsForOneId]);
    let altered = Posted { id: 20, run: "a".into(), payload: payload(21), is_taken: true };
    assert_eq!(delivered(&[altered]), [Broken::AlteredPayload]);
}

#[test]
fn an_event_is_in_exactly_one_batch_or_fails_alone() {
    let (first, other, failed) = (|| batch("a", 20..23), || batch("b", [23]), |id| FailedAlone { id });
    assert_eq!(with_batches([first(), first(), other(), failed(24)]), []);
    assert_eq!(with_batches([batch("a", [20, 22]), other(), failed(24)]), [Broken::LostFromGroup]);
    assert_eq!(with_batches([first(), other()]), [Broken::LostFromGroup]);
    assert_eq!(with_batches([first(), batch("c", [22]), other(), failed(24)]), [Broken::TwiceInGroups]);
    assert_eq!(with_batches([batch("a", [20, 21, 21, 22]), other(), failed(24)]), [Broken::TwiceInGroups]);
    assert_eq!(with_batches([first(), failed(23), failed(24)]), [Broken::WrongEventFailed]);
    assert_eq!(with_batches([first(), other(), failed(23), failed(24)]), [Broken::WrongEventFailed]);
    assert_eq!(with_batches([first(), other(), batch("c", [24])]), [Broken::WrongEventFailed]);
    let altered = Gathered { run: "b".into(), events: vec![(23, payload(22))] };
    assert_eq!(with_batches([first(), altered, failed(24)]), [Broken::AlteredPayload]);
}

#[test]
fn a_batch_keeps_its_key_its_order_its_size_and_its_events() {
    let (other, failed) = (|| batch("b", [23]), || FailedAlone { id: 24 });
    assert_eq!(with_batches([batch("a", 20..24), failed()]), [Broken::MisshapenBatch]);
    assert_eq!(with_batches([batch("a", [21, 20, 22]), other(), failed()]), [Broken::MisshapenBatch]);
    assert_eq!(with_batches([batch("a", 20..23), batch("a", 20..22), other(), failed()]), [Broken::MisshapenBatch]);
    let of_size = |size: usize| {
        let ids = 20..20 + size as u64;
        with(ids.clone().map(|id| sent_with(id, Lane::Gathered, 0, true)).chain([batch("a", ids)]))
    };
    assert_eq!(of_size(MAX_BATCH_SIZE), []);
    assert_eq!(of_size(MAX_BATCH_SIZE + 1), [Broken::MisshapenBatch]);
}

#[test]
fn a_debounce_runs_the_last_event_and_accounts_for_the_rest() {
    assert_eq!(with_debounces(&[(22, 3), (22, 3), (23, 0)]), []);
    assert_eq!(with_debounces(&[(22, 3)]), [Broken::LostFromGroup]);
    assert_eq!(with_debounces(&[(23, 3)]), [Broken::LostFromGroup]);
    assert_eq!(with_debounces(&[(23, 4), (23, 3)]), [Broken::LostFromGroup]);
    assert_eq!(with_debounces(&[(20, 0), (23, 4)]), [Broken::TwiceInGroups]);
}

#[test]
fn a_run_that_starts_before_its_delay_is_over_is_named() {
    // `life` has the lease 10 after its time.
    let leased_at =
        |at| with(life(20, Lane::Delayed, at - 10).into_iter().skip(1).chain([sent(20, Lane::Delayed, 0, true)]));
    assert_eq!(leased_at(DELAY_MS * 1000), []);
    assert_eq!(leased_at(DELAY_MS * 1000 - 1), [Broken::DelayCutShort]);
}

#[test]
fn one_start_too_many_in_any_period_is_named() {
    // These straddle a multiple of the period.
    let burst_and = |limit: usize, last| (0..limit).map(|_| (0, PERIOD_MS - 1)).chain([last]);
    let (too_soon, in_time) = (2 * PERIOD_MS - 2, 2 * PERIOD_MS - 1);
    for (lane, limit) in [(Lane::Throttled, UNKEYED_LIMIT), (Lane::ThrottledByKey, KEYED_LIMIT)] {
        assert_eq!(with_starts(lane, burst_and(limit, (0, in_time))), []);
        assert_eq!(with_starts(lane, burst_and(limit, (0, too_soon))), [Broken::ThrottleExceeded]);
    }
    assert_eq!(with_starts(Lane::Throttled, burst_and(UNKEYED_LIMIT, (1, too_soon))), [Broken::ThrottleExceeded]);
    assert_eq!(with_starts(Lane::ThrottledByKey, burst_and(KEYED_LIMIT, (1, too_soon))), []);
}

#[test]
fn a_grouped_run_leaves_its_group_only_to_lead_it_or_to_fail() {
    let watched =
        |states: &[&'static str]| with(states.iter().map(|state| Watched { run: "a".into(), state, attempt: 0 }));
    assert_eq!(watched(&["queued", "grouped"]), []);
    assert_eq!(watched(&["grouped", "failed"]), []);
    assert_eq!(watched(&["grouped", "queued", "running"]), []);
    assert_eq!(watched(&["grouped", "running"]), [Broken::GapInWatch]);
}
