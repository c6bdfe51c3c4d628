//! The expression of a search, over a run and its event.

use cel::common::{
    ast::{Expr, LiteralValue, operators},
    types::CelInt,
};

use super::{
    Comparisons, Event, Expression, Failure, event, parse, truth,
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
        let expression = Expression::compile(field, source, &known, Comparisons::MissingIsNull)?;
        if parse(source).is_ok_and(|tree| !can_be_truth(&tree.expr)) {
            return Err(InvalidField::new(field, "can never be true or false; compare it with something"));
        }
        Ok(Self(expression))
    }

    /// Whether it can tell apart the events of one group.
    pub fn reads_event(&self) -> bool {
        self.uses("orderKey") || event::VARIABLES.iter().any(|variable| self.uses(variable))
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

/// As far as its outermost part shows.
fn can_be_truth(expression: &Expr) -> bool {
    use operators::{ADD, CONDITIONAL, DIVIDE, MODULO, MULTIPLY, NEGATE, SUBSTRACT};
    match expression {
        Expr::Literal(literal) => matches!(literal, LiteralValue::Boolean(_)),
        Expr::Ident(name) => name.ends_with("payload"),
        Expr::List(_) | Expr::Map(_) => false,
        Expr::Comprehension(it) => !matches!(it.accu_init.expr, Expr::List(_) | Expr::Map(_)),
        Expr::Call(call) => match call.func_name.as_str() {
            CONDITIONAL => call.args.iter().skip(1).any(|branch| can_be_truth(&branch.expr)),
            name => ![ADD, SUBSTRACT, MULTIPLY, DIVIDE, MODULO, NEGATE, "size"].contains(&name),
        },
        _ => true,
    }
}
