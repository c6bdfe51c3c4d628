//! Checks the method, URL and headers of a destination. They may hold secrets, so no error quotes a value.

use std::collections::BTreeMap;

use hookrun_reference::{Landing, Template};
use http::{HeaderName, HeaderValue, Method};

use crate::{
    InvalidField,
    limits::{check_count, check_length},
    units::{KIB, shorten},
};

const MAX_URL_BYTES: usize = 4 * KIB;
const MAX_HEADERS: usize = 32;
const MAX_HEADER_BYTES: usize = 8 * KIB;
const METHODS: [Method; 5] = [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
const BAD_REFERENCE: &str = "has braces that are no reference like {{record.id}} or {webhook.id}";
/// These belong to the connection, or say what Hookrun vouches for. A final `*` stands for any ending.
const RESERVED_HEADERS: &str = "connection content-length expect hookrun-* host http2-settings keep-alive proxy-* te trailer transfer-encoding upgrade";

pub(super) fn method(name: &str) -> Result<Option<Method>, InvalidField> {
    let known = METHODS.into_iter().find(|method| name.eq_ignore_ascii_case(method.as_str()));
    if known.is_none() && !name.is_empty() {
        let choices = METHODS.each_ref().map(Method::as_str).join(", ");
        return Err(InvalidField::new("method", format!("`{}` is not one of {choices}", shorten(name, 20))));
    }
    Ok(known)
}

pub(super) fn check_url(field: &str, text: &str) -> Result<(), InvalidField> {
    let invalid = |problem: &str| Err(InvalidField::new(field, problem));
    check_length(field, text, MAX_URL_BYTES)?;
    if text.contains(char::is_control) {
        return invalid("must be one line, without control characters");
    }
    // Its own error would quote the braces, which a variable may have filled.
    if Template::new(text, Landing::Url).is_err() {
        return invalid(BAD_REFERENCE);
    }
    let (_, start) = Template::http_url(text).map_err(|error| InvalidField::new(field, error.to_string()))?;
    if !start.username().is_empty() || start.password().is_some() {
        return invalid("must not hold a user or a password; give them in `auth`");
    }
    Ok(())
}

pub(super) fn headers(given: &BTreeMap<String, String>) -> Result<Vec<(HeaderName, String)>, InvalidField> {
    check_count("headers", given.len(), MAX_HEADERS)?;
    let mut headers: Vec<(HeaderName, String)> = Vec::new();
    for (name, value) in given {
        let name = header_name("headers", name)?;
        let invalid = |problem: &str| InvalidField::new("headers", format!("`{name}` {problem}"));
        if headers.iter().any(|(earlier, _)| *earlier == name) {
            return Err(invalid("is given twice"));
        }
        header_value("headers", value).map_err(|it| invalid(&it.problem))?;
        Template::new(value, Landing::Header).map_err(|_| invalid(BAD_REFERENCE))?;
        headers.push((name, value.clone()));
    }
    Ok(headers)
}

pub(super) fn header_name(field: &str, text: &str) -> Result<HeaderName, InvalidField> {
    // Someone who wrote a whole line here has put the value in it.
    let name: HeaderName = text.parse().map_err(|_| InvalidField::new(field, "has a name that HTTP does not allow"))?;
    // Some frameworks read `_` as `-`.
    let spelled = name.as_str().replace('_', "-");
    let is_listed =
        |listed: &str| listed.strip_suffix('*').map_or(spelled == listed, |start| spelled.starts_with(start));
    match RESERVED_HEADERS.split(' ').any(is_listed) {
        true => Err(InvalidField::new(field, format!("`{}` is Hookrun's to set", shorten(name.as_str(), 60)))),
        false => Ok(name),
    }
}

pub(super) fn header_value(field: &str, text: &str) -> Result<HeaderValue, InvalidField> {
    check_length(field, text, MAX_HEADER_BYTES)?;
    HeaderValue::from_bytes(text.as_bytes()).map_err(|_| InvalidField::new(field, "must not hold a control character"))
}
