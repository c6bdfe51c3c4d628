//! A trigger's settings with defaults applied and everything checked.

use std::{ops::RangeInclusive, time::Duration};

use hookrun_proto::v1::{TriggerSpec, TriggerState};

use crate::{
    InvalidField,
    names::queue_or_default,
    time::{HOUR, MILLISECOND, SECOND, days, duration_within},
    trigger::Trigger,
    units::{MIB, format_size},
    verify::Verifier,
};

/// No trigger accepts a larger body.
pub const MAX_BODY_SIZE: usize = 25 * MIB;

const MAX_TEXT_BYTES: usize = 200;
const MAX_DESCRIPTION_BYTES: usize = 4000;
const MAX_TAGS: usize = 32;

pub struct Rules {
    pub state: TriggerState,
    pub queue: String,
    pub max_body_size: usize,
    /// `None` when dedupe is off.
    pub dedupe_window: Option<Duration>,
    pub retry: Retry,
    pub attempt_timeout: Duration,
    pub retention: Retention,
    pub(crate) workflow: String,
    pub(crate) route_key: String,
    pub(crate) verifier: Option<Verifier>,
    /// Values that must not be stored with a run.
    pub(crate) confidential: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub struct Retry {
    pub max_attempts: u32,
    pub initial_backoff: Duration,
    pub max_backoff: Duration,
}

#[derive(Debug, PartialEq)]
pub struct Retention {
    pub age: Duration,
    pub count: u32,
}

impl Rules {
    /// The only place where defaults and limits are applied to a trigger's settings.
    pub fn compile(trigger: &Trigger) -> Result<Self, InvalidField> {
        let spec = &trigger.spec;
        check_texts(spec)?;
        let dedupe = spec.dedupe.unwrap_or_default();
        let window = duration_within("dedupe.window", dedupe.window, MILLISECOND..=days(90))?;
        let retention = spec.retention.unwrap_or_default();
        Ok(Self {
            state: match known_value("state", spec.state)? {
                TriggerState::Unspecified => TriggerState::Draft,
                state => state,
            },
            queue: queue_or_default("queue", &spec.queue)?.into(),
            max_body_size: max_body_size(spec)?,
            dedupe_window: (!dedupe.off).then(|| window.unwrap_or(days(1))),
            retry: retry(spec)?,
            attempt_timeout: duration_within("attempt_timeout", spec.attempt_timeout, MILLISECOND..=days(30))?
                .unwrap_or(HOUR),
            retention: Retention {
                age: duration_within("retention.age", retention.age, Duration::ZERO..=days(3650))?.unwrap_or(days(7)),
                count: retention.count.unwrap_or(10_000),
            },
            workflow: spec.workflow.clone(),
            route_key: spec.route_key.clone(),
            verifier: Verifier::compile(spec.verify.as_ref(), &trigger.secrets)?,
            confidential: trigger.urls.iter().chain(&trigger.secrets).map(|held| held.value.clone()).collect(),
        })
    }

    /// The trigger verifies, and has no secret to do it with.
    pub fn awaits_secret(&self) -> bool {
        self.verifier.as_ref().is_some_and(Verifier::awaits_secret)
    }
}

/// prost reads an unknown enum number as the default, which would hide the mistake.
pub fn known_value<E: TryFrom<i32>>(field: &str, number: i32) -> Result<E, InvalidField> {
    E::try_from(number).map_err(|_| InvalidField::new(field, format!("{number} is not a value that this server knows")))
}

fn check_texts(spec: &TriggerSpec) -> Result<(), InvalidField> {
    if spec.tags.len() > MAX_TAGS {
        return Err(InvalidField::new("tags", format!("at most {MAX_TAGS} are allowed")));
    }
    let lines = [("label", &spec.label), ("workflow", &spec.workflow), ("route_key", &spec.route_key)];
    for (field, text) in lines.into_iter().chain(spec.tags.iter().map(|tag| ("tags", tag))) {
        check_length(field, text, MAX_TEXT_BYTES)?;
        if text.contains(char::is_control) {
            return Err(InvalidField::new(field, "must be one line, without control characters"));
        }
    }
    check_length("description", &spec.description, MAX_DESCRIPTION_BYTES)
}

pub(crate) fn check_length(field: &str, text: &str, max_bytes: usize) -> Result<(), InvalidField> {
    if text.len() > max_bytes {
        return Err(InvalidField::new(field, format!("must be at most {max_bytes} bytes")));
    }
    Ok(())
}

fn max_body_size(spec: &TriggerSpec) -> Result<usize, InvalidField> {
    match spec.max_body_size.map_or(MIB, |size| size as usize) {
        size @ 1..=MAX_BODY_SIZE => Ok(size),
        _ => Err(InvalidField::new("max_body_size", format!("must be from 1B to {}", format_size(MAX_BODY_SIZE)))),
    }
}

fn retry(spec: &TriggerSpec) -> Result<Retry, InvalidField> {
    let given = spec.retry.unwrap_or_default();
    let backoffs = Duration::ZERO..=days(30);
    let initial = duration_within("retry.initial_backoff", given.initial_backoff, backoffs.clone())?;
    let most = duration_within("retry.max_backoff", given.max_backoff, backoffs)?;
    // A default gives way to the value that the user did set.
    let initial_backoff = initial.unwrap_or(SECOND.min(most.unwrap_or(SECOND)));
    let max_backoff = most.unwrap_or(HOUR.max(initial_backoff));
    if initial_backoff > max_backoff {
        return Err(InvalidField::new("retry.initial_backoff", "must not be longer than the longest backoff"));
    }
    let max_attempts = count_within("retry.max_attempts", given.max_attempts, 1..=10_000)?.unwrap_or(32);
    Ok(Retry { max_attempts, initial_backoff, max_backoff })
}

fn count_within(field: &str, value: Option<u32>, range: RangeInclusive<u32>) -> Result<Option<u32>, InvalidField> {
    match value {
        Some(count) if !range.contains(&count) => {
            Err(InvalidField::new(field, format!("must be from {} to {}", range.start(), range.end())))
        }
        _ => Ok(value),
    }
}
