//! Every setting, as a trigger file.

use hookrun_client::api::TriggerSpec;
use hookrun_core::file;
use maud::html;

use super::Shown;
use crate::{
    problem::{Answer, Problem},
    ui::*,
    visit::Params,
};

pub async fn edit(shown: &Shown<'_>) -> Answer {
    let fields = match shown.visit.is_post {
        true => match async { shown.save(read(shown)?).await }.await {
            Ok(_) => return done(&shown.href("yaml"), "save"),
            Err(problem) => Fields::new(shown.visit.params.clone(), Some(problem)),
        },
        false => Fields::new(Params::from_iter([("yaml", shown.definition().to_yaml())]), None),
    };
    let hint = "The same file that `hookrun apply` takes. Secrets are not shown, and are kept unless you give one.";
    let content = html! {
        section.card {
            (fields.area("yaml", "Trigger file", hint))
            @if shown.may_change() { button.primary { "Save YAML" } }
        }
    };
    shown.page("yaml", fields.status(), shown.edit_form("yaml", &fields, content))
}

fn read(shown: &Shown) -> Result<TriggerSpec, Problem> {
    // No variables: those of this process are the server's, and hold its keys.
    let definitions = file::read(shown.visit.params.raw("yaml").as_bytes(), |_| None);
    let definitions = definitions.map_err(|error| {
        Problem::of_field(
            "yaml",
            &error.to_string().replace("is not set", "cannot be read from a browser; write the value itself"),
        )
    })?;
    match <[_; 1]>::try_from(definitions) {
        Ok([definition]) if definition.name == shown.id() => Ok(definition.spec),
        _ => Err(Problem::of_field("yaml", &format!("expected one trigger, named `{}`", shown.id()))),
    }
}
