//! Tells the parts of an expression that only move a value from those that compute with it, and has the latter read it.

use std::{collections::HashMap, mem};

use cel::{
    DeclarationError, Env, ExecutionError, IdedExpr,
    common::{
        ast::{CallExpr, EntryExpr, Expr, ListExpr, LiteralValue, operators},
        types::{CelList, CelMap, CelOptional, DYN_TYPE},
        value::{CowVal, Val},
    },
};

use super::{
    object::{OBJECT, Object},
    verbatim::Verbatim,
};
use crate::expression::{
    budget::{self, Budget},
    comparisons::{FIELD_OR_NULL, call},
    rewrite::{LOOKUPS, is_accumulator},
};

/// Gives CEL's own value, all the way down.
const READ: &str = "@read";
/// For `+`. Gives an array's items as they are, and reads anything else.
const ADDEND: &str = "@addend";
/// For a loop. Gives an array's items as they are, or an object's names.
const RANGE: &str = "@range";
/// Each gives one of its arguments, or wraps or unwraps it.
const MOVERS: [&str; 8] =
    [budget::CHARGE, operators::CONDITIONAL, "dyn", "hasValue", "optional.of", "or", "orValue", "value"];

type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(READ, READ, vec![DYN_TYPE, DYN_TYPE], read)?;
    env.add_overload(ADDEND, ADDEND, vec![DYN_TYPE, DYN_TYPE], addend)?;
    env.add_overload(RANGE, RANGE, vec![DYN_TYPE, DYN_TYPE], range)
}

/// Says whether the value of `node` may be, or hold, a `Verbatim` or an `Object`.
pub(super) fn rewrite(node: &mut IdedExpr) -> bool {
    let id = node.id;
    match &mut node.expr {
        Expr::Ident(name) => name != budget::VARIABLE,
        Expr::Select(select) => rewrite(&mut select.operand) && !select.test,
        Expr::List(list) => rewrite_all(list.elements.iter_mut()),
        Expr::Map(map) => {
            let mut parts = Vec::new();
            for entry in mem::take(&mut map.entries) {
                if let EntryExpr::MapEntry(mut entry) = entry.expr {
                    pass_through(READ, &mut entry.key);
                    rewrite(&mut entry.value);
                    let is_optional =
                        IdedExpr { id, expr: Expr::Literal(LiteralValue::Boolean(entry.optional.into())) };
                    parts.extend([entry.key, entry.value, is_optional]);
                }
            }
            *node = call(id, OBJECT, vec![IdedExpr { id, expr: Expr::List(ListExpr::new(parts)) }]);
            true
        }
        Expr::Comprehension(it) => {
            pass_through(RANGE, &mut it.iter_range);
            rewrite_all([&mut it.accu_init, &mut it.loop_step, &mut it.result].into_iter())
        }
        Expr::Call(call) => rewrite_call(call),
        Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => false,
    }
}

fn rewrite_call(CallExpr { func_name, target, args }: &mut CallExpr) -> bool {
    match (func_name.as_str(), &mut args[..]) {
        (name, [container, key, ..]) if LOOKUPS.contains(&name) || name == FIELD_OR_NULL => {
            pass_through(READ, key);
            rewrite(container)
        }
        // The interpreter appends in place only while it sees `@result + [item]`.
        (operators::ADD, [accumulator, items]) if is_accumulator(accumulator) => rewrite(items),
        (operators::ADD, [first, second]) => pass_through(ADDEND, first) | pass_through(ADDEND, second),
        (name, args) if MOVERS.contains(&name) => rewrite_all(target.as_deref_mut().into_iter().chain(args)),
        (_, args) => {
            // It tells `all` and `exists` by their accumulator, which is true or false anyway.
            for argument in target.as_deref_mut().into_iter().chain(args).filter(|it| !is_accumulator(it)) {
                pass_through(READ, argument);
            }
            false
        }
    }
}

fn rewrite_all<'n>(nodes: impl Iterator<Item = &'n mut IdedExpr>) -> bool {
    nodes.map(rewrite).filter(|is_kept| *is_kept).count() > 0
}

/// Says what `rewrite` does. A value that is CEL's own already needs no function.
fn pass_through(function: &str, node: &mut IdedExpr) -> bool {
    let is_kept = rewrite(node);
    if is_kept {
        let budget = IdedExpr { id: node.id, expr: Expr::Ident(budget::VARIABLE.into()) };
        *node = call(node.id, function, vec![mem::take(node), budget]);
    }
    is_kept
}

fn read<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    Ok(CowVal::Owned(read_all(arguments[0].as_ref(), Budget::given(&arguments[1])?)?))
}

fn addend<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    match arguments[0].downcast_ref::<Verbatim>().map(Verbatim::items) {
        Some(Some(items)) => Ok(CowVal::owned(CelList::from(items?))),
        Some(None) => read(arguments),
        None => Ok(arguments.swap_remove(0)),
    }
}

fn range<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    let steps = match (arguments[0].downcast_ref::<Verbatim>(), arguments[0].downcast_ref::<Object>()) {
        (Some(verbatim), _) => verbatim.items().or_else(|| verbatim.names()),
        (_, Some(object)) => Some(Ok(object.0.iter().map(|(name, _)| name.inner().clone_as_boxed()).collect())),
        _ => None,
    };
    Ok(steps.transpose()?.map_or_else(|| arguments.swap_remove(0), |steps| CowVal::owned(CelList::from(steps))))
}

/// Objects share what they hold, so a small one can stand for much. That is paid for here.
fn read_all<'v>(value: &(dyn Val + 'v), budget: &Budget) -> Result<Box<dyn Val + 'v>, ExecutionError> {
    Ok(if let Some(verbatim) = value.downcast_ref::<Verbatim>() {
        verbatim.read()?
    } else if let Some(Object(members)) = value.downcast_ref::<Object>() {
        let members = members.iter().map(|(name, value)| {
            budget.spend_on(name.inner())?;
            Ok((name.clone(), read_all(value.as_ref(), budget)?))
        });
        Box::new(CelMap::from(members.collect::<Result<HashMap<_, _>, ExecutionError>>()?))
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        budget.spend(1)?;
        let items = list.inner().iter().map(|item| read_all(item.as_ref(), budget));
        Box::new(CelList::from(items.collect::<Result<Vec<_>, _>>()?))
    } else if let Some(inner) = value.downcast_ref::<CelOptional>().and_then(CelOptional::inner) {
        Box::new(CelOptional::of(read_all(inner, budget)?))
    } else {
        budget.spend_on(value)?;
        value.clone_as_boxed()
    })
}
