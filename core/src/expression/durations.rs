//! Checks the text that `duration` is given. The interpreter ignores whatever follows the last unit that it knows, and
//! would read `5months` as five minutes.

use std::sync::LazyLock;

use cel::{
    DeclarationError, Env, ExecutionError,
    common::{
        types::{CelString, DYN_TYPE},
        value::CowVal,
    },
};
use regex::Regex;

pub(super) const DURATION: &str = "duration";
/// Gives its argument, unless that is text which is no duration.
pub(super) const CHECKED: &str = "@durationText";

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(CHECKED, CHECKED, vec![DYN_TYPE], checked)
}

pub(super) fn check(text: &str) -> Result<(), &'static str> {
    static WHOLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)^-?(?:0|(?:(?:\d+\.?\d*|\.\d+)(?:ns|us|ms|s|m|h))+)$").expect("a valid pattern")
    });
    if WHOLE.is_match(text) { Ok(()) } else { Err("`duration` takes text like \"90s\" or \"1h30m\"; a day is \"24h\"") }
}

fn checked<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let text = arguments[0].downcast_ref::<CelString>();
    text.map_or(Ok(()), |text| check(text.inner())).map_err(|it| ExecutionError::function_error(DURATION, it))?;
    Ok(arguments.swap_remove(0))
}
