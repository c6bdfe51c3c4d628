//! Reads a body as its payload.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use mime::Mime;

use crate::json;

pub(crate) enum Payload<'a> {
    /// Valid JSON, as it was written.
    Json(Cow<'a, str>),
    Text(Cow<'a, str>),
    Empty,
    Binary,
}

impl<'a> Payload<'a> {
    /// The error says why a body that claims to be JSON is not.
    pub fn read(content_type: Option<&[u8]>, body: &'a [u8]) -> Result<Self, String> {
        let media_type = content_type.and_then(|value| str::from_utf8(value).ok()?.parse::<Mime>().ok());
        let declared_json =
            media_type.as_ref().is_some_and(|it| [Some(it.subtype()), it.suffix()].contains(&Some(mime::JSON)));
        let charset =
            media_type.as_ref().and_then(|it| Encoding::for_label(it.get_param(mime::CHARSET)?.as_str().as_bytes()));
        let (encoding, bom_bytes) = Encoding::for_bom(body).unwrap_or((charset.unwrap_or(UTF_8), 0));
        let Some(text) = encoding.decode_without_bom_handling_and_without_replacement(&body[bom_bytes..]) else {
            return if declared_json {
                Err(format!("the body is not valid {}", encoding.name()))
            } else {
                Ok(Self::Binary)
            };
        };
        let start = text.trim_ascii_start();
        match () {
            () if text.is_empty() || declared_json && start.is_empty() => Ok(Self::Empty),
            () if declared_json => json::check(&text).map(|()| Self::Json(text)),
            () if start.starts_with(['{', '[']) && json::check(&text).is_ok() => Ok(Self::Json(text)),
            () => Ok(Self::Text(text)),
        }
    }

    pub fn into_json(self) -> Cow<'a, str> {
        match self {
            Self::Json(text) => text,
            Self::Text(text) => serde_json::Value::from(text).to_string().into(),
            Self::Empty => "{}".into(),
            Self::Binary => "null".into(),
        }
    }
}
