//! From text to a tree. That is most of the work of compiling a trigger, which every change and every listing does.

use std::sync::LazyLock;

use cel::{IdedExpr, ParseErrors};

use super::{ENV, with_stack};
use crate::{
    cache::{self, SizedCache},
    units::{KIB, shorten},
};

const MAX_NESTING: u16 = 32;
const KEPT_SOURCE_BYTES: usize = 128 * KIB;
const USUAL_SOURCE_BYTES: usize = 32;

static TREES: LazyLock<SizedCache<String, IdedExpr>> = LazyLock::new(|| {
    cache::sized(KEPT_SOURCE_BYTES, KEPT_SOURCE_BYTES / USUAL_SOURCE_BYTES, |source: &String, _| {
        source.len().max(USUAL_SOURCE_BYTES)
    })
});

pub(super) fn parse(source: &str) -> Result<IdedExpr, String> {
    let parse = || ENV.parser().max_recursion_depth(MAX_NESTING).parse(source);
    with_stack(|| TREES.get_or_insert_with(source, parse)).map_err(describe)
}

fn describe(ParseErrors { errors }: ParseErrors) -> String {
    let first = errors.first().map(|it| format!("line {}, column {}: {}", it.pos.0, it.pos.1, shorten(&it.msg, 160)));
    format!("is not valid CEL: {}", first.unwrap_or_default())
}
