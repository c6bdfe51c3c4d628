//! CEL, compiled when a trigger is saved and run under a budget.

mod budget;
mod comparisons;
mod condition;
mod cost;
mod delay;
mod durations;
mod event;
mod functions;
mod parsing;
mod rewrite;
mod script;
mod transform;
mod values;

use std::{
    fmt::Display,
    sync::{Arc, LazyLock},
};

use cel::{Context, Env, ExecutionError, IdedExpr, Value, common::value::Val};

pub use self::{
    budget::Effort,
    transform::{Transform, TransformError},
};
use self::{
    budget::{Budget, Stopwatch},
    comparisons::Comparisons,
    parsing::parse,
    values::Wanted,
};
pub(crate) use self::{
    condition::{Condition, RunFacts},
    cost::Cost,
    delay::DelayExpression,
    event::{Event, Filter, KeyExpression},
    script::Script,
};
use crate::{
    InvalidField,
    limits::check_length,
    request::Request,
    spelling::nearest,
    units::{KIB, MIB, shorten},
};

const MAX_SOURCE_BYTES: usize = 4 * KIB;
const OF_HEAD: [&str; 4] = ["headers", "query", "path", "envelope"];
/// Enough to parse or evaluate at that depth. Unoptimised, that takes more than a thread has.
const STACK_BYTES: usize = if cfg!(debug_assertions) { 16 * MIB } else { MIB };

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    for declare in [functions::declare, budget::declare, comparisons::declare, durations::declare, transform::declare] {
        declare(&mut env).expect("no name is declared twice");
    }
    Arc::new(env)
});

struct Expression {
    source: String,
    tree: IdedExpr,
    variables: Vec<String>,
    payload: Wanted,
    cost: Cost,
}

/// Why an expression has no value. The texts quote no value, since one might be a secret.
enum Failure {
    Missing(String),
    Error(String),
}

/// What the expressions of one request share: its headers, query and path, and a time limit.
pub(crate) struct Scope {
    context: Context<'static, 'static>,
    stopwatch: Stopwatch,
    /// As JSON text, since few expressions read it.
    envelope: Option<String>,
}

impl Scope {
    pub fn new(request: &Request) -> Self {
        let mut context = Context::with_env(ENV.clone());
        context.add_variable_as_val("headers", values::whole(&request.headers_json()));
        context.add_variable_as_val("query", values::whole(&request.query_json()));
        context.add_variable_as_val("path", values::text(request.subpath));
        Self { context, stopwatch: Stopwatch::start(), envelope: request.envelope().map(Into::into) }
    }

    /// For expressions that read nothing of the head, which takes longer to make than most take to run.
    pub fn without_head() -> Self {
        Self { context: Context::with_env(ENV.clone()), stopwatch: Stopwatch::start(), envelope: None }
    }
}

impl Expression {
    /// Boxed, since every cached trigger has room for several, and most have none.
    fn compile(field: &str, source: &str, known: &[&str], comparisons: Comparisons) -> Result<Box<Self>, InvalidField> {
        let invalid = |problem: String| InvalidField::new(field, problem);
        check_length(field, source, MAX_SOURCE_BYTES)?;
        let mut tree = parse(source).map_err(invalid)?;
        let references = tree.references();
        let mut variables: Vec<String> = references.variables().into_iter().map(String::from).collect();
        variables.retain(|name| ENV.types().find_type(name).is_none());
        if let Some(name) = variables.iter().filter(|name| !known.contains(&name.as_str())).min() {
            let (guess, known) = (nearest(name, known.iter().copied()), known.join(", "));
            return Err(invalid(format!(
                "`{name}` is not one of {known}; the nearest is `{guess}`, and text needs quotes"
            )));
        }
        let mut functions = references.functions().into_iter();
        if let Some(name) = functions.find(|name| !rewrite::is_operator(name) && ENV.function(name).is_none()) {
            return Err(invalid(format!("there is no function `{name}`")));
        }
        let mut cost = Cost::of_expression(source, &tree);
        cost.reads_head = variables.iter().any(|name| OF_HEAD.contains(&name.as_str()));
        let payload = rewrite::prepare(&mut tree, comparisons).map_err(invalid)?;
        Ok(Box::new(Self { source: source.into(), tree, variables, payload, cost }))
    }

    fn uses(&self, variable: &str) -> bool {
        self.variables.iter().any(|used| used == variable)
    }

    fn reads_head(&self) -> bool {
        self.cost.reads_head
    }

    /// `bind` adds the variables that the scope lacks.
    fn evaluate(
        &self,
        scope: &Scope,
        bind: impl FnOnce(&mut Context<'_, 'static>) -> Result<(), String>,
    ) -> Result<Value, Failure> {
        let budget = Budget::timed_by(scope.stopwatch);
        let mut context = scope.context.new_inner_scope();
        bind(&mut context).map_err(Failure::Error)?;
        let value = self.resolve(context, &budget, |value| value.try_into().map_err(|error| self.describe(error)))?;
        match (value, budget.missing()) {
            (Value::Bool(false), Some(name)) => Err(self.missing(name)),
            (value, _) => Ok(value),
        }
    }

    /// `finish` is given the value where there is stack enough to walk it.
    fn resolve<T>(
        &self,
        mut context: Context<'_, 'static>,
        budget: &Budget,
        finish: impl FnOnce(&dyn Val) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        context.add_variable_as_val(budget::VARIABLE, Box::new(budget.clone()));
        with_stack(|| {
            let outcome = Value::resolve_val(&self.tree, &context);
            budget.check().map_err(Failure::Error)?;
            finish(outcome.map_err(|error| self.describe(error))?.as_ref())
        })
    }

    /// A name that is not in the source came from the request, and could be a secret.
    fn missing(&self, name: Option<&str>) -> Failure {
        let name = name.filter(|name| self.source.to_lowercase().contains(&name.to_lowercase()));
        Failure::Missing(name.map_or("an entry that it reads".into(), |name| format!("`{}`", shorten(name, 60))))
    }

    fn describe(&self, error: ExecutionError) -> Failure {
        Failure::Error(match error {
            ExecutionError::NoSuchKey(key) => return self.missing(Some(&key)),
            ExecutionError::IndexOutOfBounds(_) => return self.missing(None),
            ExecutionError::NoSuchOverload(overload) if finds_no_container(&overload) => {
                return Failure::Missing("an object that it reads from".into());
            }
            ExecutionError::NoSuchOverload(overload) => {
                let operation = overload.function().trim_matches(['_', '@']).replace("[_]", "[]");
                format!("`{operation}` does not apply to {}", overload.argument_types().join(" and "))
            }
            ExecutionError::UnsupportedBinaryOperator(operation, a, b) => {
                format!("`{operation}` does not apply to {} and {}", a.type_of(), b.type_of())
            }
            ExecutionError::ValuesNotComparable(a, b) => format!("{} and {} do not compare", a.type_of(), b.type_of()),
            ExecutionError::UnexpectedType { got, want } => {
                format!("it has {} where {} is needed", with_article(got), with_article(want))
            }
            ExecutionError::FunctionError { function, .. } => format!("`{function}` cannot use its argument"),
            ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => "it divides by zero".into(),
            ExecutionError::DuplicateKey(_) => "it gives an object one name twice".into(),
            ExecutionError::Overflow(..) => "a number overflows".into(),
            _ => "a value has the wrong type for its use".into(),
        })
    }
}

/// Such as `an int` or `a uint`.
fn with_article(kind: impl Display) -> String {
    let kind = kind.to_string();
    format!("{} {kind}", if kind.starts_with(['a', 'e', 'i', 'o']) { "an" } else { "a" })
}

/// A new stack has room to spare, so that many evaluations within one call of this share it.
pub fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES, 2 * STACK_BYTES, work)
}

/// `a.b` or `a["b"]`, where `a` is null or otherwise has no fields.
fn finds_no_container(overload: &cel::OverloadError) -> bool {
    let is_container = overload.argument_types().first().is_some_and(|kind| kind == "map" || kind == "list");
    overload.function() == "_._" || overload.function() == "_[_]" && !is_container
}

fn truth(value: Value) -> Result<bool, Failure> {
    match value {
        Value::Bool(truth) => Ok(truth),
        other => Err(Failure::Error(format!("it gives {}, not true or false", with_article(other.type_of())))),
    }
}
