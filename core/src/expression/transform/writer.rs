//! Writes a transform's value as JSON. Bytes, times and durations are spelled as in Protobuf's JSON.

use cel::{
    Value,
    common::{
        types::{CelList, CelOptional},
        value::Val,
    },
};
use chrono::SecondsFormat;
use data_encoding::BASE64;

use super::{object::Object, verbatim::Verbatim};
use crate::{
    expression::budget::{Budget, text_steps},
    expression::with_article,
    json,
    units::{MIB, format_size},
};

/// Room for the largest body, with something around it.
const MAX_OUTPUT_BYTES: usize = 32 * MIB;

struct Writer<'b> {
    json: String,
    budget: &'b Budget,
}

pub(super) fn json_of(value: &dyn Val, budget: &Budget) -> Result<String, String> {
    let mut writer = Writer { json: String::new(), budget };
    writer.value(value).map(|()| writer.json)
}

impl Writer<'_> {
    fn value(&mut self, value: &dyn Val) -> Result<(), String> {
        if let Some(verbatim) = value.downcast_ref::<Verbatim>() {
            self.text(verbatim.text())
        } else if let Some(Object(members)) = value.downcast_ref::<Object>() {
            self.each(["{", "}"], members, |writer, (name, value)| {
                let name = scalar(name.inner())?;
                writer.text(&if name.starts_with('"') { name } else { json::quote(&name) })?;
                writer.json.push(':');
                writer.value(value.as_ref())
            })
        } else if let Some(list) = value.downcast_ref::<CelList>() {
            self.each(["[", "]"], list.inner(), |writer, item| writer.value(item.as_ref()))
        } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
            match optional.inner() {
                Some(inner) => self.value(inner),
                None => self.text("null"),
            }
        } else {
            self.text(&scalar(value)?)
        }
    }

    fn each<T>(
        &mut self,
        [opening, closing]: [&str; 2],
        parts: &[T],
        write: impl Fn(&mut Self, &T) -> Result<(), String>,
    ) -> Result<(), String> {
        self.text(opening)?;
        for (index, part) in parts.iter().enumerate() {
            self.json += if index > 0 { "," } else { "" };
            write(self, part)?;
        }
        self.json += closing;
        Ok(())
    }

    fn text(&mut self, text: &str) -> Result<(), String> {
        if self.json.len() + text.len() > MAX_OUTPUT_BYTES {
            return Err(format!("its output is over {}", format_size(MAX_OUTPUT_BYTES)));
        }
        self.budget.spend(text_steps(text.len())).or_else(|_| self.budget.check())?;
        self.json += text;
        Ok(())
    }
}

fn scalar(value: &dyn Val) -> Result<String, String> {
    Ok(match Value::try_from(value) {
        Ok(Value::Null) => "null".into(),
        Ok(Value::Bool(truth)) => truth.to_string(),
        Ok(Value::Int(number)) => number.to_string(),
        Ok(Value::UInt(number)) => number.to_string(),
        Ok(Value::Float(number)) => {
            serde_json::Number::from_f64(number).ok_or("it works out a number that is not finite")?.to_string()
        }
        Ok(Value::String(text)) => json::quote(&text),
        Ok(Value::Bytes(bytes)) => json::quote(&BASE64.encode(&bytes)),
        Ok(Value::Timestamp(time)) => json::quote(&time.to_utc().to_rfc3339_opts(SecondsFormat::AutoSi, true)),
        Ok(Value::Duration(duration)) => {
            let duration = prost_types::Duration { seconds: duration.num_seconds(), nanos: duration.subsec_nanos() };
            json::quote(&duration.to_string())
        }
        _ => return Err(format!("it gives {}, which JSON cannot hold", with_article(value.get_type().name()))),
    })
}
