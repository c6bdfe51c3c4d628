//! `multipart/form-data`, from a body that is all in memory.

use data_encoding::BASE64;
use memchr::memmem;

use super::{
    MediaType,
    form::{Field, Form, field_text},
};
use crate::{json, reply::Refusal};

const MAX_BOUNDARY_BYTES: usize = 200;

pub(super) fn read(media: &MediaType, body: &[u8]) -> Result<Form, Refusal> {
    let boundary = media.parameter("boundary").filter(|boundary| (1..=MAX_BOUNDARY_BYTES).contains(&boundary.len()));
    let boundary = boundary.ok_or_else(|| damaged("its Content-Type names no usable boundary"))?;
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let delimiter = [b"--", &boundary[..]].concat();

    let (mut form, mut charset) = (Form::default(), media.parameter("charset").map(Vec::from));
    // Where the open part starts, and the line break that the body is written with.
    let mut open: Option<(usize, &[u8])> = None;
    for start in memmem::find_iter(body, &delimiter).filter(|&start| start == 0 || body[start - 1] == b'\n') {
        let after = &body[start + delimiter.len()..];
        let rest = &after[after.iter().take_while(|byte| b" \t".contains(byte)).count()..];
        let line_break = [&b"\r\n"[..], b"\n"].into_iter().find(|line_break| rest.starts_with(line_break));
        let is_last = matches!(after, [b'-', b'-'] | [b'-', b'-', b'\r' | b'\n' | b' ' | b'\t', ..]);
        if !is_last && line_break.is_none() {
            continue;
        }
        if let Some((part_start, line_break)) = open {
            let (name, field) = read_part(&body[part_start..start], line_break, charset.as_deref())?;
            if let ("_charset_", Field::Text(label)) = (name.as_str(), &field) {
                charset = Some(label.clone().into());
            }
            form.push(name, field)?;
        }
        match line_break {
            Some(line_break) => open = Some((body.len() - rest.len() + line_break.len(), line_break)),
            None => return Ok(form),
        }
    }
    Err(damaged(&format!("it ends at byte {} without its closing boundary", body.len())))
}

fn read_part(part: &[u8], line_break: &[u8], form_charset: Option<&[u8]>) -> Result<(String, Field), Refusal> {
    let blank_line = line_break.repeat(2);
    let head_length = memmem::find(part, &blank_line).ok_or_else(|| damaged("a part has no blank line"))?;
    let content = &part[head_length + blank_line.len()..];
    let content = content.strip_suffix(line_break).unwrap_or(content);
    let header = |wanted: &str| {
        part[..head_length].split(|byte| *byte == b'\n').find_map(|line| {
            let (name, value) = line.split_at(memchr::memchr(b':', line)?);
            name.eq_ignore_ascii_case(wanted.as_bytes()).then(|| value[1..].trim_ascii())
        })
    };

    let disposition = MediaType::parse(header("content-disposition").unwrap_or_default());
    let name = disposition.parameter("name").ok_or_else(|| damaged("a part has no name"))?;
    let name = field_text(&name, form_charset, &String::from_utf8_lossy(&name))?;
    let content_type = header("content-type");
    let media = MediaType::parse(content_type.unwrap_or_default());
    let field = match file_name(&disposition, form_charset, &name)? {
        Some(file_name) => file(&json::quote(&file_name), content_type, content),
        None => match field_text(content, media.parameter("charset").as_deref().or(form_charset), &name) {
            // Bytes with a type of their own are a file, though they have no file name.
            Err(_) if content_type.is_some() && !media.essence().starts_with("text/") => {
                file("null", content_type, content)
            }
            text => Field::Text(text?),
        },
    };
    Ok((name, field))
}

fn file_name(disposition: &MediaType, charset: Option<&[u8]>, field: &str) -> Result<Option<String>, Refusal> {
    let extended = disposition.parameter("filename*").unwrap_or_default();
    match extended.splitn(3, |byte| *byte == b'\'').collect::<Vec<_>>()[..] {
        [charset, _language, escaped] => {
            field_text(&percent_encoding::percent_decode(escaped).collect::<Vec<_>>(), Some(charset), field).map(Some)
        }
        _ => disposition.parameter("filename").map(|name| field_text(&name, charset, field)).transpose(),
    }
}

fn file(name_json: &str, content_type: Option<&[u8]>, content: &[u8]) -> Field {
    let content_type = json::quote(&String::from_utf8_lossy(content_type.unwrap_or(b"application/octet-stream")));
    let mut object =
        format!(r#"{{"filename":{name_json},"contentType":{content_type},"size":{},"base64":""#, content.len());
    object.reserve_exact(BASE64.encode_len(content.len()) + 2);
    BASE64.encode_append(content, &mut object);
    Field::File(object + "\"}")
}

fn damaged(cause: &str) -> Refusal {
    Refusal::InvalidBody(format!("the multipart body is damaged: {cause}"))
}
