//! The expression of a search, over a run and its event.

use cel::common::types::CelInt;

use super::{
    Comparisons, Event, Expression, Failure, event, truth,
    values::{self, Fractions},
};
use crate::InvalidField;

const OF_RUN: [&str; 3] = ["orderKey", "error", "attempt"];

pub(crate) struct Condition(Box<Expression>);

/// What a condition can read beside the event.
pub(crate) struct RunFacts<'a> {
    pub order_key: &'a str,
    pub error: &'a str,
    pub attempt: u32,
}

impl Condition {
    pub fn compile(field: &str, source: &str) -> Result<Self, InvalidField> {
        let known = [&event::VARIABLES[..], &OF_RUN].concat();
        Expression::compile(field, source, &known, Comparisons::MissingIsNull).map(Self)
    }

    pub fn uses(&self, variable: &str) -> bool {
        self.0.uses(variable)
    }

    pub fn reads_head(&self) -> bool {
        self.0.reads_head()
    }

    /// As for a filter, it is false if something that it reads is missing.
    pub fn holds(&self, event: &Event, run: &RunFacts) -> Result<bool, String> {
        let value = self.0.evaluate(event.scope, |context| {
            for (name, text) in [("orderKey", run.order_key), ("error", run.error)] {
                if self.uses(name) {
                    context.add_variable_as_val(name, values::text(text));
                }
            }
            if self.uses("attempt") {
                context.add_variable_as_val("attempt", Box::new(CelInt::from(i64::from(run.attempt))));
            }
            event.bind(&self.0, Fractions::Rounded, context)
        });
        match value.and_then(truth) {
            Ok(truth) => Ok(truth),
            Err(Failure::Missing(_)) => Ok(false),
            Err(Failure::Error(cause)) => Err(cause),
        }
    }
}
