//! Makes CEL values from JSON text: only the parts that an expression reads, and only so many.

use std::collections::{BTreeMap, HashMap};

use cel::common::{
    types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelTimestamp, CelUInt},
    value::Val,
};

use super::budget::{MAX_STEPS, check_steps, token_steps};
use crate::json::{self, Tokens};

type Value = Box<dyn Val>;

/// A double keeps this many digits of any number.
const EXACT_DIGITS: usize = 15;

/// How a number with a fraction or an exponent is read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fractions {
    Rounded,
    /// As its text if it is too long for a double, so that different numbers give different keys.
    Distinct,
}

/// The parts of a value that are read.
#[derive(Default)]
pub(super) struct Wanted {
    whole: bool,
    fields: BTreeMap<String, Wanted>,
}

impl Wanted {
    pub fn add(&mut self, path: &[String]) {
        path.iter().fold(self, |wanted, name| wanted.fields.entry(name.clone()).or_default()).whole = true;
    }

    pub fn read(&self, json: &str, fractions: Fractions) -> Result<Value, String> {
        self.read_counting(json, fractions, &mut 0)
    }

    fn read_counting(&self, json: &str, fractions: Fractions, steps: &mut usize) -> Result<Value, String> {
        if self.whole {
            for token in (Tokens { rest: json }) {
                *steps += token_steps(token);
                check_steps(*steps, MAX_STEPS)?;
            }
            return Ok(read_all(json, fractions));
        }
        // Anything but an object reads as an empty one, in which every field is missing.
        let members = json::members(json).into_iter().flatten();
        let found: HashMap<_, _> = members
            .filter_map(|(name, value)| Some((self.fields.get_key_value(&*json::unquote(name))?.0, value)))
            .collect();
        let mut entries = HashMap::new();
        for (name, value) in found {
            entries.insert(CelMapKey::from(name.clone()), self.fields[name].read_counting(value, fractions, steps)?);
        }
        Ok(Box::new(CelMap::from(entries)))
    }
}

pub(super) fn whole(json: &str) -> Value {
    read_all(json, Fractions::Rounded)
}

pub(super) fn read_all(json: &str, fractions: Fractions) -> Value {
    next_value(&mut Tokens { rest: json }, fractions).unwrap_or_else(|| Box::new(CelNull))
}

/// `None` at a closing bracket.
fn next_value(tokens: &mut Tokens, fractions: Fractions) -> Option<Value> {
    Some(match tokens.next()? {
        "]" | "}" => return None,
        "[" => Box::new(CelList::from(std::iter::from_fn(|| next_value(tokens, fractions)).collect::<Vec<_>>())),
        "{" => {
            let mut entries = HashMap::new();
            while let Some(name) = tokens.next().filter(|token| *token != "}") {
                entries.insert(CelMapKey::from(json::unquote(name).into_owned()), next_value(tokens, fractions)?);
            }
            Box::new(CelMap::from(entries))
        }
        "null" => Box::new(CelNull),
        truth @ ("true" | "false") => Box::new(CelBool::from(truth == "true")),
        string if string.starts_with('"') => text(&json::unquote(string)),
        long if fractions == Fractions::Distinct && long.contains(['.', 'e', 'E']) && long.len() > EXACT_DIGITS + 1 => {
            text(long)
        }
        fraction if fraction.contains(['.', 'e', 'E']) => Box::new(CelDouble::from(fraction.parse::<f64>().ok()?)),
        integer => match (integer.parse::<i64>(), integer.parse::<u64>()) {
            (Ok(integer), _) => Box::new(CelInt::from(integer)),
            (_, Ok(integer)) => Box::new(CelUInt::from(integer)),
            // As a double it would equal its neighbours.
            _ => text(integer),
        },
    })
}

pub(super) fn time(unix_ms: u64) -> Value {
    let time = chrono::DateTime::from_timestamp_millis(unix_ms as i64).unwrap_or_default();
    Box::new(CelTimestamp::from(time.fixed_offset()))
}

pub(super) fn text(text: &str) -> Value {
    Box::new(CelString::from(text.to_owned()))
}
