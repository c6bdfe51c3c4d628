//! Bounds the work and the memory of one evaluation.
//!
//! The interpreter can count only the turns of loops, and one turn can copy a whole body. So every value that an
//! expression reads or makes passes through a function that charges for its size.

use std::{
    any::Any,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use cel::{
    DeclarationError, Env, ExecutionError,
    common::{
        types::{CelBytes, CelList, CelMap, CelOptional, CelString, DYN_TYPE, Kind, Type},
        value::{CowVal, StaticVal, Val},
    },
};

use rustix::time::{ClockId, clock_gettime};

use crate::units::format_duration;

/// No source can spell a name with `@`.
pub(super) const VARIABLE: &str = "@budget";
pub(super) const CHARGE: &str = "@charge";
/// For all the expressions of one request.
const MAX_TIME: Duration = Duration::from_secs(2);

pub(super) const MAX_STEPS: usize = 1_000_000;
/// About a millisecond's worth.
const LIGHT_STEPS: usize = 10_000;
const TEXT_BYTES_PER_STEP: usize = 128;

static TYPE: Type = Type::simple_type(Kind::Opaque, "budget");

/// How much work a caller has time for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effort {
    /// So little that it holds up no I/O thread.
    Light,
    Full,
}

/// Counts the time that this thread works, so that a busy machine or a stopped process fails no run.
#[derive(Debug, Clone, Copy)]
pub(super) struct Stopwatch {
    began: Instant,
    had_worked: Duration,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { began: Instant::now(), had_worked: thread_time() }
    }

    /// The first of these clocks is much the cheaper to read.
    fn has_time_left(self) -> bool {
        self.began.elapsed() < MAX_TIME || thread_time().saturating_sub(self.had_worked) < MAX_TIME
    }
}

fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

#[derive(Debug, Clone)]
pub(super) struct Budget {
    account: Arc<Account>,
    max_steps: usize,
    stopwatch: Stopwatch,
}

#[derive(Debug, Default)]
struct Account {
    spent: AtomicUsize,
    /// The first field that a comparison found missing, with its name unless it is an item of a list.
    missing: OnceLock<Option<String>>,
}

impl Budget {
    pub fn timed_by(stopwatch: Stopwatch) -> Self {
        Self { account: Arc::default(), max_steps: MAX_STEPS, stopwatch }
    }

    /// For an expression that has the time limit to itself.
    pub fn of(effort: Effort) -> Self {
        let max_steps = if effort == Effort::Light { LIGHT_STEPS } else { MAX_STEPS };
        Self { max_steps, ..Self::timed_by(Stopwatch::start()) }
    }

    /// As the argument of a function.
    pub fn given<'a>(argument: &'a CowVal) -> Result<&'a Self, ExecutionError> {
        argument.downcast_ref().ok_or(ExecutionError::Interrupted)
    }

    /// It does not look at the clock. The error is one that `||` and `&&` do not absorb.
    pub fn spend(&self, steps: usize) -> Result<(), ExecutionError> {
        let spent = self.account.spent.fetch_add(steps, Relaxed) + steps;
        if spent > self.max_steps { Err(ExecutionError::Interrupted) } else { Ok(()) }
    }

    pub fn spend_on(&self, value: &dyn Val) -> Result<(), ExecutionError> {
        self.spend(steps(value))
    }

    pub fn note_missing(&self, name: Option<&str>) {
        self.account.missing.get_or_init(|| name.map(Into::into));
    }

    pub fn missing(&self) -> Option<Option<&str>> {
        self.account.missing.get().map(Option::as_deref)
    }

    pub fn check(&self) -> Result<(), String> {
        check_steps(self.account.spent.load(Relaxed), self.max_steps)?;
        match self.stopwatch.has_time_left() {
            true => Ok(()),
            false => Err(format!("it passes the limit of {} for one request", format_duration(MAX_TIME))),
        }
    }
}

pub(super) fn check_steps(steps: usize, most: usize) -> Result<(), String> {
    if steps > most { Err(format!("it passes the limit of {most} steps")) } else { Ok(()) }
}

/// For a token of JSON.
pub(super) fn token_steps(token: &str) -> usize {
    if ["]", "}"].contains(&token) { 0 } else { text_steps(token.len()) }
}

pub(super) fn text_steps(length: usize) -> usize {
    1 + length / TEXT_BYTES_PER_STEP
}

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(CHARGE, CHARGE, vec![DYN_TYPE, DYN_TYPE], charge)
}

fn charge<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let value = arguments.swap_remove(0);
    let budget = Budget::given(&arguments[0])?;
    budget.spend_on(value.as_ref())?;
    budget.check().map(|()| value).map_err(|_| ExecutionError::Interrupted)
}

fn steps(value: &dyn Val) -> usize {
    if let Some(text) = value.downcast_ref::<CelString>() {
        text_steps(text.inner().len())
    } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        text_steps(bytes.inner().len())
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        1 + list.inner().iter().map(|item| steps(item.as_ref())).sum::<usize>()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        1 + map.inner().iter().map(|(key, entry)| steps(key.inner()) + steps(entry.as_ref())).sum::<usize>()
    } else {
        1 + value.downcast_ref::<CelOptional>().and_then(CelOptional::inner).map_or(0, steps)
    }
}

impl Val for Budget {
    fn get_type(&self) -> &Type {
        &TYPE
    }

    fn cel_type() -> &'static Type {
        &TYPE
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl StaticVal for Budget {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_in_which_the_thread_did_not_run_is_not_counted() {
        let stopwatch = Stopwatch { began: Instant::now() - MAX_TIME, ..Stopwatch::start() };
        assert_eq!(Budget::timed_by(stopwatch).check(), Ok(()));
    }
}
