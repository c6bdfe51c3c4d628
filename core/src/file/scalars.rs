//! The file's spellings of single values. Each reports its own mistakes, so that they get a line number.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{Error, MapAccess, Visitor, value::MapAccessDeserializer},
};

use crate::{
    keyword::Keyword,
    time::api_duration,
    units::{format_duration, format_size, parse_duration, parse_size},
};

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct Span(pub prost_types::Duration);

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_duration(&text).map(api_duration).map(Self)
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        format_duration(span.0.try_into().unwrap_or_default())
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct Size(pub u32);

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // Too large for the API is also too large for the limit, whose check names it.
        parse_size(&text).map(|bytes| Self(bytes.try_into().unwrap_or(u32::MAX)))
    }
}

impl From<Size> for String {
    fn from(size: Size) -> Self {
        format_size(size.0 as usize)
    }
}

/// An enum value of the API.
pub(super) struct Word<E>(pub E);

impl<E: Keyword + Into<i32>> Word<E> {
    /// `None` for `UNSPECIFIED`.
    pub fn from_number(number: i32) -> Option<Self> {
        E::try_from(number).ok().filter(|_| number != 0).map(Self)
    }

    pub fn number(word: Option<Self>) -> i32 {
        word.map_or(0, |word| word.0.into())
    }
}

impl<E: Keyword> Serialize for Word<E> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.keyword())
    }
}

impl<'de, E: Keyword> Deserialize<'de> for Word<E> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        E::from_keyword(&String::deserialize(deserializer)?).map(Self).map_err(D::Error::custom)
    }
}

/// A group of settings that one word can stand for, as in `dedupe: off`.
pub(super) trait Shorthand: Sized {
    const EXPECTED: &str;

    fn from_word(word: &str) -> Result<Self, String>;

    fn as_word(&self) -> Option<String>;
}

pub(super) struct WordOr<T>(pub T);

impl<T: Shorthand + Serialize> Serialize for WordOr<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.as_word() {
            Some(word) => serializer.serialize_str(&word),
            None => self.0.serialize(serializer),
        }
    }
}

impl<'de, T: Shorthand + Deserialize<'de>> Deserialize<'de> for WordOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);

        impl<'de, T: Shorthand + Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(T::EXPECTED)
            }

            fn visit_str<E: Error>(self, word: &str) -> Result<T, E> {
                T::from_word(word).map_err(E::custom)
            }

            /// Tools that follow YAML 1.1 rewrite `off` as `false`.
            fn visit_bool<E: Error>(self, on: bool) -> Result<T, E> {
                self.visit_str(if on { "on" } else { "off" })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(Either(PhantomData)).map(Self)
    }
}

/// For keys where a forgotten value must not read as "not set": `secret:` with nothing after it.
pub(super) fn never_blank<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let value = Option::<T>::deserialize(deserializer)?;
    value.map(Some).ok_or_else(|| D::Error::custom("this key has no value; give it one, or remove it"))
}
