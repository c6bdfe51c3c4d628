//! A CEL value that is a piece of JSON text. Its members and items can be looked up, and nothing else.

use std::{
    any::Any,
    borrow::Cow,
    collections::HashMap,
    fmt,
    ops::Range,
    sync::{Arc, Mutex},
};

use cel::{
    ExecutionError, Value,
    common::{
        traits::Indexer,
        types::{CelString, DOUBLE_TYPE, LIST_TYPE, MAP_TYPE, STRING_TYPE, Type},
        value::{CowVal, StaticVal, Val},
    },
};

use crate::{
    expression::{
        budget::{Budget, text_steps, token_steps},
        values::{self, Fractions},
    },
    json::{self, Tokens},
};

/// Never `null`, `true` or `false`, which have one spelling, and so are CEL's own.
#[derive(Clone)]
pub(super) struct Verbatim {
    document: Arc<Document>,
    place: Range<usize>,
}

struct Document {
    text: String,
    budget: Budget,
    /// By where each array or object starts, so that it is scanned once however often it is read.
    parts: Mutex<HashMap<usize, Arc<[Part]>>>,
}

/// An item, whose name is empty, or a member. Members are kept in the order of their names.
struct Part {
    name: Name,
    value: Range<usize>,
}

enum Name {
    Plain(Range<usize>),
    Unescaped(String),
}

impl Verbatim {
    pub fn document(json: &str, budget: &Budget) -> Box<dyn Val> {
        let text = json.trim_ascii().to_owned();
        let place = 0..text.len();
        Self { document: Document { text, budget: budget.clone(), parts: Mutex::default() }.into(), place }.into_value()
    }

    pub fn text(&self) -> &str {
        &self.document.text[self.place.clone()]
    }

    /// As CEL's own value, to compute with.
    pub fn read(&self) -> Result<Box<dyn Val>, ExecutionError> {
        // The second is for white space, which is in no token.
        let mut steps = Tokens { rest: self.text() }.map(token_steps).chain([text_steps(self.place.len()) - 1]);
        steps.try_for_each(|steps| self.document.budget.spend(steps))?;
        Ok(values::read_all(self.text(), Fractions::Rounded))
    }

    /// `None` unless it is an array.
    pub fn items(&self) -> Option<Result<Vec<Box<dyn Val>>, ExecutionError>> {
        self.text().starts_with('[').then(|| {
            let items = self.parts()?;
            self.document.budget.spend(items.len())?;
            Ok(items.iter().map(|item| self.at(&item.value)).collect())
        })
    }

    /// In the order in which they were written. `None` unless it is an object.
    pub fn names(&self) -> Option<Result<Vec<Box<dyn Val>>, ExecutionError>> {
        self.text().starts_with('{').then(|| {
            let (document, parts) = (&self.document, self.parts()?);
            let distinct = parts.chunk_by(|a, b| document.name(a) == document.name(b));
            let mut members: Vec<_> = distinct.map(|alike| &alike[0]).collect();
            members.sort_by_key(|member| member.value.start);
            document.budget.spend(parts.iter().map(|part| text_steps(document.name(part).len())).sum())?;
            Ok(members.into_iter().map(|member| values::text(document.name(member))).collect())
        })
    }

    fn into_value(self) -> Box<dyn Val> {
        match self.text() {
            word @ ("null" | "true" | "false") => values::whole(word),
            _ => Box::new(self),
        }
    }

    fn at(&self, place: &Range<usize>) -> Box<dyn Val> {
        Self { document: self.document.clone(), place: place.clone() }.into_value()
    }

    fn parts(&self) -> Result<Arc<[Part]>, ExecutionError> {
        let mut scanned = self.document.parts.lock().expect("scanning does not panic");
        if let Some(parts) = scanned.get(&self.place.start) {
            return Ok(parts.clone());
        }
        let items = json::elements(self.text()).into_iter().flatten().map(|item| (Cow::Borrowed(&item[..0]), item));
        let members = json::members(self.text()).into_iter().flatten().map(|(name, it)| (json::unquote(name), it));
        let parts = items.chain(members).map(|(name, value)| self.document.part(name, value));
        let mut parts = parts.collect::<Result<Vec<_>, _>>()?;
        parts.sort_by(|a, b| self.document.name(a).cmp(self.document.name(b)));
        Ok(scanned.entry(self.place.start).or_insert(parts.into()).clone())
    }

    fn find(&self, key: &dyn Val) -> Result<Box<dyn Val>, ExecutionError> {
        let parts = self.parts()?;
        let found = if self.text().starts_with('[') {
            let index = index(key)?;
            index.and_then(|index| parts.get(index)).ok_or(ExecutionError::IndexOutOfBounds(Value::Null))
        } else {
            let name = key.downcast_ref::<CelString>().map(CelString::inner);
            // Of members with one name, the last counts.
            let last = name.and_then(|name| parts[..parts.partition_point(|it| self.document.name(it) <= name)].last());
            last.filter(|part| Some(self.document.name(part)) == name).ok_or_else(|| no_such_key(key))
        };
        Ok(self.at(&found?.value))
    }
}

impl Document {
    /// Both are borrowed from its text, unless the name had escapes.
    fn part(&self, name: Cow<'_, str>, value: &str) -> Result<Part, ExecutionError> {
        let place = |piece: &str| {
            let start = piece.as_ptr().addr() - self.text.as_ptr().addr();
            start..start + piece.len()
        };
        self.budget.spend(1)?;
        let name = match name {
            Cow::Borrowed(name) => Name::Plain(place(name)),
            Cow::Owned(name) => Name::Unescaped(name),
        };
        Ok(Part { name, value: place(value) })
    }

    fn name<'a>(&'a self, part: &'a Part) -> &'a str {
        match &part.name {
            Name::Plain(place) => &self.text[place.clone()],
            Name::Unescaped(name) => name,
        }
    }
}

/// `None` if it is negative.
fn index(key: &dyn Val) -> Result<Option<usize>, ExecutionError> {
    match Value::try_from(key) {
        Ok(Value::Int(index)) => Ok(index.try_into().ok()),
        Ok(Value::UInt(index)) => Ok(index.try_into().ok()),
        Ok(Value::Float(index)) if index.fract() == 0.0 => Ok((index >= 0.0).then_some(index as usize)),
        _ => Err(ExecutionError::UnexpectedType { got: key.get_type().name().into(), want: "whole number".into() }),
    }
}

pub(super) fn no_such_key(key: &dyn Val) -> ExecutionError {
    ExecutionError::NoSuchKey(Arc::new(key.downcast_ref::<CelString>().map_or("?", CelString::inner).into()))
}

/// Without the text, which is the sender's.
impl fmt::Debug for Verbatim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Verbatim").field(&self.place).finish()
    }
}

impl Indexer for Verbatim {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        Ok(CowVal::Owned(self.find(key)?))
    }

    fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.find(key)
    }
}

impl Val for Verbatim {
    /// Only errors show it.
    fn get_type(&self) -> &Type {
        match self.text().as_bytes()[0] {
            b'{' => &MAP_TYPE,
            b'[' => &LIST_TYPE,
            b'"' => &STRING_TYPE,
            _ => &DOUBLE_TYPE,
        }
    }

    fn cel_type() -> &'static Type {
        &MAP_TYPE
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        self.text().starts_with(['{', '[']).then_some(self)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl StaticVal for Verbatim {}
