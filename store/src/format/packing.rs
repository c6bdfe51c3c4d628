//! Values for scripts, as MessagePack. Redis's reader has no type for bytes, and serde will write only valid UTF-8 as a
//! string, so these are written directly.

use std::borrow::Cow;

use rmp::encode;

pub(crate) enum Value<'a> {
    Number(u64),
    Fraction(f64),
    Flag(bool),
    Text(Cow<'a, [u8]>),
    List(Vec<Value<'a>>),
    Table(Vec<(Value<'a>, Value<'a>)>),
}

/// A table with these names.
macro_rules! table {
    ($($name:ident: $value:expr),* $(,)?) => {
        $crate::format::packing::Value::Table(vec![$((stringify!($name).into(), $value.into())),*])
    };
}

pub(crate) use table;

impl<'a> Value<'a> {
    pub fn list(items: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    pub fn pack(self) -> Vec<u8> {
        Self::pack_each([self])
    }

    /// One after another, so that Lua needs no table for them.
    pub fn pack_each(values: impl IntoIterator<Item = Self>) -> Vec<u8> {
        let mut packed = Vec::with_capacity(512);
        values.into_iter().try_for_each(|value| value.write(&mut packed)).expect("a vector takes any write");
        packed
    }

    fn write(&self, packed: &mut Vec<u8>) -> Result<(), encode::ValueWriteError> {
        match self {
            Self::Number(number) => drop(encode::write_uint(packed, *number)?),
            Self::Fraction(number) => encode::write_f64(packed, *number)?,
            Self::Flag(flag) => packed.push(if *flag { rmp::Marker::True } else { rmp::Marker::False }.to_u8()),
            Self::Text(bytes) => {
                encode::write_str_len(packed, bytes.len() as u32)?;
                packed.extend_from_slice(bytes);
            }
            Self::List(items) => {
                encode::write_array_len(packed, items.len() as u32)?;
                items.iter().try_for_each(|item| item.write(packed))?;
            }
            Self::Table(fields) => {
                encode::write_map_len(packed, fields.len() as u32)?;
                fields.iter().try_for_each(|(name, value)| name.write(packed).and_then(|()| value.write(packed)))?;
            }
        }
        Ok(())
    }
}

macro_rules! conversions {
    ($($type:ty => |$given:ident| $value:expr,)*) => {$(
        impl<'a> From<$type> for Value<'a> {
            fn from($given: $type) -> Self {
                $value
            }
        }
    )*};
}

conversions! {
    u16 => |number| Self::Number(number.into()),
    u32 => |number| Self::Number(number.into()),
    u64 => |number| Self::Number(number),
    usize => |number| Self::Number(number as u64),
    f64 => |number| Self::Fraction(number),
    bool => |flag| Self::Flag(flag),
    &'a [u8] => |bytes| Self::Text(bytes.into()),
    &'a str => |text| Self::Text(text.as_bytes().into()),
    Vec<u8> => |bytes| Self::Text(bytes.into()),
    String => |text| Self::Text(text.into_bytes().into()),
}

/// A missing value is false.
impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Flag(false), Into::into)
    }
}

/// How scripts are given an argument that may be missing.
pub(crate) fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
