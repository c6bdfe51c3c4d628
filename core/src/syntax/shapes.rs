//! Values that a file may write in more than one shape. Untagged enums would lose the line numbers of errors.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{
        Error, IntoDeserializer, MapAccess, SeqAccess, Visitor,
        value::{MapAccessDeserializer, SeqAccessDeserializer},
    },
};
use serde_json::Value;

use super::section::Spells;
use crate::json::Tokens;

/// A group of settings that one word can stand for, as in `dedupe: off`.
pub(crate) trait Shorthand: Sized {
    const EXPECTED: &str;

    /// Their JSON Schema.
    fn words() -> Value;

    fn from_word(word: &str) -> Result<Self, String>;

    fn as_word(&self) -> Option<String>;
}

/// Makes the name of a section's `@implied` field the word that stands for it.
macro_rules! switch {
    ($section:ident, $word:ident, $example:literal) => {
        impl $crate::syntax::shapes::Shorthand for $section {
            const EXPECTED: &str = concat!("`", stringify!($word), "`, or keys such as `", $example, "`");

            fn words() -> serde_json::Value {
                let words = $crate::syntax::schema::of_words(vec![stringify!($word).into()]);
                serde_json::json!({"anyOf": [words, {"const": false}]})
            }

            fn from_word(word: &str) -> Result<Self, String> {
                // The word may be a secret, so the error does not quote it.
                match [stringify!($word), "off"].iter().any(|it| word.eq_ignore_ascii_case(it)) {
                    true => Ok(Self { $word: Some(true), ..Self::default() }),
                    false => Err(format!("expected {}", Self::EXPECTED)),
                }
            }

            fn as_word(&self) -> Option<String> {
                self.$word.map(|_| stringify!($word).into())
            }
        }
    };
}

pub(crate) use switch;

pub(crate) struct WordOr<T>(pub T);

impl<T: Spells<Field>, Field> Spells<Field> for WordOr<T> {
    fn to_field(value: Option<Self>) -> Field {
        T::to_field(value.map(|either| either.0))
    }

    fn from_field(field: Field) -> Option<Self> {
        T::from_field(field).map(Self)
    }
}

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

/// A list, or its only entry alone.
#[derive(Serialize)]
pub(crate) struct List<T>(pub Vec<T>);

impl<T: From<M> + Into<M>, M> Spells<Vec<M>> for List<T> {
    fn to_field(value: Option<Self>) -> Vec<M> {
        value.into_iter().flat_map(|list| list.0).map(Into::into).collect()
    }

    fn from_field(field: Vec<M>) -> Option<Self> {
        (!field.is_empty()).then(|| Self(field.into_iter().map(Into::into).collect()))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMany<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list, or one entry")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(text.into_deserializer())?])
            }

            fn visit_u64<E: Error>(self, number: u64) -> Result<Vec<T>, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
                Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list))
            }
        }

        deserializer.deserialize_any(OneOrMany(PhantomData)).map(Self)
    }
}

/// CEL that gives a key. YAML reads `[payload.a, payload.b]` as its own list, which stands for CEL's.
#[derive(Serialize, Deserialize)]
#[serde(from = "List<String>")]
pub(crate) struct KeyExpression(String);

impl From<List<String>> for KeyExpression {
    fn from(List(parts): List<String>) -> Self {
        Self(if parts.len() == 1 { parts.concat() } else { format!("[{}]", parts.join(", ")) })
    }
}

impl Spells<String> for KeyExpression {
    fn to_field(value: Option<Self>) -> String {
        value.map(|expression| expression.0).unwrap_or_default()
    }

    fn from_field(field: String) -> Option<Self> {
        String::from_field(field).map(Self)
    }
}

/// Text, or a structure that stands for its JSON text.
#[derive(Serialize, Deserialize)]
pub(crate) struct JsonText(Value);

impl Spells<String> for JsonText {
    fn to_field(value: Option<Self>) -> String {
        value.map(|json| BodyText::from(json.0).0).unwrap_or_default()
    }

    fn from_field(field: String) -> Option<Self> {
        // A structure would turn `1.10` into `1.1`.
        let is_exact = |value: &Value, text: &str| {
            !value.is_string() && (Tokens { rest: &value.to_string() }).eq(Tokens { rest: text })
        };
        let exact = |text: String| {
            serde_json::from_str(&text).ok().filter(|it| is_exact(it, &text)).unwrap_or(Value::String(text))
        };
        String::from_field(field).map(|text| Self(exact(text)))
    }
}

/// Read like `JsonText`, and always written as text, since its exact bytes are sent.
#[derive(Serialize, Deserialize)]
#[serde(from = "Value")]
pub(crate) struct BodyText(String);

impl From<Value> for BodyText {
    fn from(value: Value) -> Self {
        Self(value.as_str().map_or_else(|| value.to_string(), String::from))
    }
}

impl<Field> Spells<Field> for BodyText
where
    String: Spells<Field>,
{
    fn to_field(value: Option<Self>) -> Field {
        String::to_field(value.map(|body| body.0))
    }

    fn from_field(field: Field) -> Option<Self> {
        String::from_field(field).map(Self)
    }
}
