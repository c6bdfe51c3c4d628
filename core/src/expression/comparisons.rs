//! What `==`, `!=` and `in` do beyond standard CEL.

use std::mem;

use cel::{
    DeclarationError, Env, ExecutionError, IdedExpr,
    common::{
        ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators},
        types::{CelBool, CelList, CelNull, CelString, DYN_TYPE},
        value::CowVal,
    },
};

use super::{
    budget::{self, Budget},
    functions::as_bytes,
};
use crate::crypto::same_secret;

pub(super) const FIELD_OR_NULL: &str = "@field";
const LIST_FOR_NULL: &str = "@list";
const SAME: &str = "@same";

#[derive(Clone, Copy)]
pub(super) enum Comparisons {
    /// For events: a missing field is null, so that `payload.kind != "test"` lets an event without a kind through.
    MissingIsNull,
    /// For verification: a missing value proves nothing, and the time taken must tell nothing of the secret.
    ConstantTime,
}

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(FIELD_OR_NULL, FIELD_OR_NULL, vec![DYN_TYPE, DYN_TYPE, DYN_TYPE], field_or_null)?;
    env.add_overload(LIST_FOR_NULL, LIST_FOR_NULL, vec![DYN_TYPE], list_for_null)?;
    env.add_overload(SAME, SAME, vec![DYN_TYPE, DYN_TYPE], same)
}

impl Comparisons {
    pub fn apply(self, node: &mut IdedExpr) {
        let id = node.id;
        let Expr::Call(CallExpr { func_name, args, .. }) = &mut node.expr else { return };
        match (self, func_name.as_str()) {
            (Self::MissingIsNull, name @ (operators::EQUALS | operators::NOT_EQUALS | operators::IN)) => {
                args.iter_mut().for_each(|operand| read_missing_as_null(operand, name != operators::NOT_EQUALS));
                if let (operators::IN, Some(container)) = (name, args.last_mut()) {
                    *container = call(id, LIST_FOR_NULL, vec![mem::take(container)]);
                }
            }
            (Self::ConstantTime, operators::EQUALS) => *node = call(id, SAME, mem::take(args)),
            (Self::ConstantTime, operators::NOT_EQUALS) => {
                *node = call(id, operators::LOGICAL_NOT, vec![call(id, SAME, mem::take(args))]);
            }
            _ => {}
        }
    }
}

pub(super) fn call(id: u64, function: &str, args: Vec<IdedExpr>) -> IdedExpr {
    IdedExpr { id, expr: Expr::Call(CallExpr { func_name: function.into(), target: None, args }) }
}

/// Rewrites each chain of fields and indexes that the value is made of. With `notes`, the budget is told of a missing one.
fn read_missing_as_null(node: &mut IdedExpr, notes: bool) {
    let id = node.id;
    let mut lookup = match &mut node.expr {
        Expr::Call(charge) if charge.func_name == budget::CHARGE => {
            return read_missing_as_null(&mut charge.args[0], notes);
        }
        Expr::Call(choice) if choice.func_name == operators::CONDITIONAL => {
            return choice.args[1..].iter_mut().for_each(|branch| read_missing_as_null(branch, notes));
        }
        Expr::List(list) => return list.elements.iter_mut().for_each(|item| read_missing_as_null(item, notes)),
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    read_missing_as_null(&mut entry.value, notes);
                }
            }
            return;
        }
        Expr::Call(index) if index.func_name == operators::INDEX && !is_optional(&index.args[0]) => {
            mem::take(&mut index.args)
        }
        Expr::Select(select) if !select.test && !is_optional(&select.operand) => {
            let name = Expr::Literal(LiteralValue::String(select.field.clone().into()));
            vec![mem::take(&mut *select.operand), IdedExpr { id, expr: name }]
        }
        _ => return,
    };
    lookup.iter_mut().for_each(|part| read_missing_as_null(part, notes));
    lookup.push(IdedExpr {
        id,
        expr: if notes { Expr::Ident(budget::VARIABLE.into()) } else { Expr::Literal(LiteralValue::Null) },
    });
    *node = call(id, FIELD_OR_NULL, lookup);
}

fn is_optional(node: &IdedExpr) -> bool {
    match &node.expr {
        Expr::Select(select) => is_optional(&select.operand),
        Expr::Call(call) if call.func_name == operators::INDEX => is_optional(&call.args[0]),
        Expr::Call(call) => [operators::OPT_INDEX, operators::OPT_SELECT].contains(&call.func_name.as_str()),
        _ => false,
    }
}

fn field_or_null<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let (container, key) = (arguments.remove(0), arguments[0].as_ref());
    let found = match container {
        CowVal::Borrowed(container) => container.as_indexer().and_then(|it| it.get(key).ok()),
        CowVal::Owned(container) => {
            container.as_indexer().and_then(|it| Some(CowVal::Owned(it.get(key).ok()?.into_owned())))
        }
    };
    Ok(found.unwrap_or_else(|| {
        if let Some(budget) = arguments[1].downcast_ref::<Budget>() {
            budget.note_missing(key.downcast_ref::<CelString>().map(CelString::inner));
        }
        CowVal::owned(CelNull)
    }))
}

fn list_for_null<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let container = arguments.remove(0);
    Ok(if container.downcast_ref::<CelNull>().is_some() { CowVal::owned(CelList::from(Vec::new())) } else { container })
}

fn same<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let (a, b) = (arguments[0].as_ref(), arguments[1].as_ref());
    let are_same = match as_bytes(a).zip(as_bytes(b)) {
        Some((first, second)) => a.get_type() == b.get_type() && same_secret(first, second),
        None => a.equals(b),
    };
    Ok(CowVal::owned(CelBool::from(are_same)))
}
