//! What an executor gets.

use std::borrow::Cow;

use bytes::Bytes;

use crate::{
    delivery::{Content, Summary},
    payload::Payload,
};

/// The output of a stored run, under the settings that held when it arrived.
/// Fails only if the record is not one that admission made.
pub fn render(_summary: &Summary, content: &Content) -> Result<Bytes, String> {
    if let Some(item) = &content.item {
        return Ok(item.clone());
    }
    let mut headers = content.request.iter().flat_map(|request| &request.headers);
    let content_type = headers.find(|header| header.name == "content-type").map(|header| &header.value[..]);
    Ok(match Payload::read(content_type, &content.body)?.into_json() {
        Cow::Borrowed(text) if text.as_bytes() == content.body => content.body.clone(),
        text => text.into_owned().into(),
    })
}
