//! The value of `{…}` in a transform: a map that keeps its members in the order in which they were written.

use std::{any::Any, sync::Arc};

use cel::{
    DeclarationError, Env, ExecutionError, Value,
    common::{
        traits::Indexer,
        types::{CelBool, CelList, CelMapKey, CelOptional, DYN_TYPE, MAP_TYPE, Type},
        value::{CowVal, StaticVal, Val},
    },
};

use super::verbatim::{Verbatim, no_such_key};

/// Takes a list with three values for each member: its name, its value, and whether it was written with `?`.
pub(super) const OBJECT: &str = "@object";

#[derive(Debug, Clone)]
pub(super) struct Object(pub Arc<[(CelMapKey<'static>, Box<dyn Val>)]>);

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(OBJECT, OBJECT, vec![DYN_TYPE], object)
}

fn object<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let given = arguments[0].downcast_ref::<CelList>().map_or(&[][..], CelList::inner);
    let mut members: Vec<(CelMapKey<'static>, Box<dyn Val>)> = Vec::with_capacity(given.len() / 3);
    for [name, value, is_optional] in given.as_chunks().0 {
        let is_optional = is_optional.downcast_ref::<CelBool>().is_some_and(|it| *it.inner());
        let optional = value.downcast_ref::<CelOptional>().filter(|_| is_optional);
        let Some(value) = optional.map_or(Some(value.as_ref()), CelOptional::inner) else { continue };
        let name = CelMapKey::try_from(CowVal::Borrowed(name.as_ref()))?.into_static();
        if members.iter().any(|(earlier, _)| *earlier == name) {
            return Err(ExecutionError::DuplicateKey(Value::Null));
        }
        members.push((name, detached(value)?));
    }
    Ok(CowVal::owned(Object(members.into())))
}

/// A copy that borrows nothing, which only such a value can hold.
fn detached(value: &dyn Val) -> Result<Box<dyn Val>, ExecutionError> {
    Ok(if let Some(verbatim) = value.downcast_ref::<Verbatim>() {
        Box::new(verbatim.clone())
    } else if let Some(object) = value.downcast_ref::<Object>() {
        Box::new(object.clone())
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        Box::new(CelList::from(list.inner().iter().map(|it| detached(it.as_ref())).collect::<Result<Vec<_>, _>>()?))
    } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
        Box::new(CelOptional::from(optional.inner().map(detached).transpose()?))
    } else {
        Value::try_from(value)?.try_into()?
    })
}

impl Object {
    fn find(&self, key: &dyn Val) -> Result<&(dyn Val + 'static), ExecutionError> {
        let found = self.0.iter().find(|(name, _)| name.inner().equals(key));
        found.map(|(_, value)| value.as_ref()).ok_or_else(|| no_such_key(key))
    }
}

impl Indexer for Object {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        Ok(CowVal::Borrowed(self.find(key)?))
    }

    fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        Ok(self.find(key)?.clone_as_boxed())
    }
}

impl Val for Object {
    fn get_type(&self) -> &Type {
        &MAP_TYPE
    }

    fn cel_type() -> &'static Type {
        &MAP_TYPE
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl StaticVal for Object {}
