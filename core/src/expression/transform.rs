//! An expression that makes a run's output.

use super::{Expression, event};
use crate::InvalidField;

pub struct Transform(Expression);

impl Transform {
    pub(crate) fn compile(source: &str) -> Result<Option<Self>, InvalidField> {
        (!source.is_empty()).then(|| event::compile("transform", source).map(Self)).transpose()
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }
}
