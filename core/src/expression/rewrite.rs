//! Readies a parsed expression: makes it pay for its values and ignore the case of header names, and notes which
//! parts of the payload it reads.

use std::mem;

use cel::{
    IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators},
};

use super::{Comparisons, budget, durations, functions, values::Wanted};

pub(super) const LOOKUPS: [&str; 3] = [operators::INDEX, operators::OPT_INDEX, operators::OPT_SELECT];

pub(super) fn is_operator(function: &str) -> bool {
    !function.starts_with(|c: char| c.is_ascii_alphabetic())
}

struct Walk {
    wanted: Wanted,
    comparisons: Comparisons,
}

pub(super) fn prepare(tree: &mut IdedExpr, comparisons: Comparisons) -> Result<Wanted, String> {
    let mut walk = Walk { wanted: Wanted::default(), comparisons };
    visit(tree, &mut walk)?;
    Ok(walk.wanted)
}

fn visit(node: &mut IdedExpr, walk: &mut Walk) -> Result<(), String> {
    if let Some(path) = visit_parts(node, walk)? {
        walk.wanted.add(&path);
    }
    let is_free = match &node.expr {
        // An operator gives no more than it was given.
        Expr::Call(call) => is_operator(&call.func_name) && !LOOKUPS.contains(&call.func_name.as_str()),
        Expr::Comprehension(_) => true,
        _ => is_accumulator(node),
    };
    walk.comparisons.apply(node);
    if !is_free {
        let budget = IdedExpr { id: node.id, expr: Expr::Ident(budget::VARIABLE.into()) };
        replace(node, |value| CallExpr { func_name: budget::CHARGE.into(), target: None, args: vec![value, budget] });
    }
    Ok(())
}

/// Visits what is inside `node`. If `node` is `payload` or a fixed path into it, gives that path.
fn visit_parts(node: &mut IdedExpr, walk: &mut Walk) -> Result<Option<Vec<String>>, String> {
    let extend = |path: Option<Vec<String>>, name: &str| path.map(|path| [path, vec![name.into()]].concat());
    let parts: Vec<&mut IdedExpr> = match &mut node.expr {
        Expr::Ident(name) => return Ok((name.trim_start_matches('.') == "payload").then(Vec::new)),
        Expr::Select(select) => {
            if is_headers(&select.operand) {
                select.field.make_ascii_lowercase();
            }
            return Ok(extend(visit_parts(&mut select.operand, walk)?, &select.field));
        }
        Expr::Call(call) => match (call.func_name.as_str(), &mut call.args[..]) {
            (name, [container, key]) if LOOKUPS.contains(&name) => {
                if is_headers(container) {
                    lower_case(key);
                }
                let path = visit_parts(container, walk)?;
                if let Some(name) = text_literal(key) {
                    return Ok(extend(path, name));
                }
                path.into_iter().for_each(|path| walk.wanted.add(&path));
                vec![key]
            }
            (operators::IN, [key, container]) if is_headers(container) => {
                lower_case(key);
                vec![key, container]
            }
            // The interpreter appends in place only while it sees `@result + [item]`.
            (operators::ADD, [accumulator, items]) if is_accumulator(accumulator) => return visit_parts(items, walk),
            (durations::DURATION, [text]) => {
                text_literal(text).map_or(Ok(()), durations::check)?;
                replace(text, |text| CallExpr { func_name: durations::CHECKED.into(), target: None, args: vec![text] });
                call.target.as_deref_mut().into_iter().chain([text]).collect()
            }
            (name, arguments) => {
                if name == functions::MATCHES {
                    let pattern = arguments.last().and_then(text_literal);
                    functions::pattern(pattern.ok_or("the pattern of `matches` must be written out in quotes")?)?;
                }
                call.target.as_deref_mut().into_iter().chain(arguments).collect()
            }
        },
        // Its condition is written by the parser, and holds nothing large.
        Expr::Comprehension(it) => vec![&mut it.iter_range, &mut it.accu_init, &mut it.loop_step, &mut it.result],
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => {
            let entries = map.entries.iter_mut().filter_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => Some([&mut entry.key, &mut entry.value]),
                EntryExpr::StructField(_) => None,
            });
            entries.flatten().collect()
        }
        Expr::Literal(_) => Vec::new(),
        Expr::Struct(_) | Expr::Unspecified => return Err("messages such as `Name{...}` are not supported".into()),
    };
    parts.into_iter().try_for_each(|part| visit(part, walk)).map(|()| None)
}

fn is_headers(node: &IdedExpr) -> bool {
    matches!(&node.expr, Expr::Ident(name) if name == "headers")
}

pub(super) fn is_accumulator(node: &IdedExpr) -> bool {
    matches!(&node.expr, Expr::Ident(name) if name.starts_with('@'))
}

fn text_literal(node: &IdedExpr) -> Option<&str> {
    if let Expr::Literal(LiteralValue::String(text)) = &node.expr { Some(text.inner()) } else { None }
}

fn lower_case(key: &mut IdedExpr) {
    match text_literal(key) {
        Some(name) => key.expr = Expr::Literal(LiteralValue::String(name.to_ascii_lowercase().into())),
        None => replace(key, |key| CallExpr { func_name: "lowerAscii".into(), target: Some(key.into()), args: vec![] }),
    }
}

fn replace(node: &mut IdedExpr, wrap: impl FnOnce(IdedExpr) -> CallExpr) {
    *node = IdedExpr { id: node.id, expr: Expr::Call(wrap(mem::take(node))) };
}
