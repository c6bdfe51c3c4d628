use std::time::Duration;

use hookrun_core::{
    mask,
    routes::{Retention, Retry},
    trigger::Trigger,
};
use hookrun_proto::v1::TriggerState;

use crate::support::{NOW_MS, live, spec, trigger};

#[test]
fn defaults_are_the_documented_ones() {
    let rules = live("");
    let (second, hour) = (Duration::from_secs(1), Duration::from_hours(1));
    let route = &rules.routes.all()[0];
    assert_eq!((route.queue.as_str(), rules.max_body_size), ("default", 1 << 20));
    assert_eq!((rules.dedupe_window, route.attempt_timeout), (Some(hour * 24), hour));
    assert_eq!(route.retry, Retry { max_attempts: 32, initial_backoff: second, max_backoff: hour });
    assert_eq!(route.retention, Retention { age: hour * 24 * 7, count: None });
}

#[test]
fn an_update_keeps_state_verification_and_secret_unless_told_otherwise() {
    let mut trigger = trigger("state: live\nverify: {secret: one, header: X-Sig}");
    let before = trigger.clone();
    for same in ["", "verify: {header: X-Sig}", "verify: {secret: one, header: X-Sig}"] {
        trigger.set_spec(spec(same), NOW_MS + 1).unwrap();
        assert_eq!(trigger, before, "{same}");
    }
    assert_eq!(trigger.spec.verify.as_ref().unwrap().secret, None);
    trigger.set_spec(spec("verify: none"), NOW_MS).unwrap();
    assert!(trigger.secrets.is_empty());
}

#[test]
fn an_update_never_ends_a_pause() {
    let mut trigger = trigger("state: paused");
    for state in ["live", "draft"] {
        trigger.set_spec(spec(&format!("state: {state}")), NOW_MS).unwrap();
        assert_eq!(trigger.spec.state(), TriggerState::Paused);
    }
}

#[test]
fn a_rotation_ends_every_earlier_url_within_its_grace() {
    let working =
        |trigger: &Trigger, after_ms| trigger.urls.iter().filter(|url| url.works_at(NOW_MS + after_ms)).count();
    let mut trigger = trigger("");
    trigger.rotate_url("second".into(), Duration::from_secs(10), NOW_MS).unwrap();
    trigger.rotate_url("third".into(), Duration::from_secs(60), NOW_MS).unwrap();
    assert_eq!([9_999, 10_000, 60_000].map(|ms| working(&trigger, ms)), [3, 2, 1]);
    trigger.rotate_url("fourth".into(), Duration::ZERO, NOW_MS).unwrap();
    assert_eq!(trigger.urls.iter().map(|url| url.value.as_str()).collect::<Vec<_>>(), ["fourth"]);
}

#[test]
fn masks_copy_and_clear_exactly_what_they_name() {
    let current = spec("label: old\nqueue: q\ntags: [a]\nretry: {maxAttempts: 3, maxBackoff: 1500ms}");
    let update = spec("label: new\ntags: [b]\nretry: {maxBackoff: 2s}");
    let masked =
        |paths: &[&str]| mask::apply(&current, &update, &paths.iter().map(|&path| path.into()).collect::<Vec<_>>());

    assert_eq!(masked(&[]), Ok(spec("label: new\nqueue: q\ntags: [b]\nretry: {maxAttempts: 3, maxBackoff: 2s}")));
    assert_eq!(masked(&["*"]), Ok(update.clone()));
    assert_eq!(
        masked(&["spec.queue", "spec.retry.max_attempts"]),
        Ok(spec("label: old\ntags: [a]\nretry: {maxBackoff: 1500ms}"))
    );
    assert_eq!(masked(&["spec.verify.header"]), Ok(current.clone()));
    for path in ["label", "spec.lable", "spec.label.x", "spec.", "url"] {
        assert_eq!(masked(&[path]).unwrap_err().field, "update_mask", "{path}");
    }
}
