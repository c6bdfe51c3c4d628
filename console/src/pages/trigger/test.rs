//! Puts a payload through a trigger with no network, also in draft.

use hookrun_client::api::*;
use hookrun_core::{json, keyword::Keyword};
use maud::{Markup, html};

use super::Shown;
use crate::{
    pages::run::output_tree,
    problem::{Answer, Problem},
    ui::*,
    visit::Params,
};

const EXAMPLE: &str = r#"{"type":"order.paid","data":{"id":7,"amount":19.90}}"#;

pub async fn run(shown: &Shown<'_>) -> Answer {
    let Shown { visit, spec, .. } = shown;
    let (payload, mut result) = (visit.params.raw("payload"), None);
    let fields = if !visit.is_post {
        let sample = if spec.sample_payload.is_empty() { EXAMPLE } else { &spec.sample_payload };
        Fields::new(Params::from_iter([("payload", json::indent(sample))]), None)
    } else if visit.params.has("save") || visit.params.has("overwrite") {
        match shown.save(TriggerSpec { sample_payload: payload.into(), ..spec.clone() }).await {
            Ok(_) => return done(&shown.href("test"), "save"),
            Err(problem) => Fields::new(
                visit.params.clone(),
                Some(Problem { field: problem.field.as_ref().map(|_| "payload".into()), ..problem }),
            ),
        }
    } else {
        Fields::new(visit.params.clone(), test(shown, payload).await.map(|markup| result = Some(markup)).err())
    };
    let content = html! {
        (fields.area("payload", "Payload", "It needs no signature, and uses up no id or limit."))
        (fields.checkbox("dispatch", "Also give it to an executor"))
        div.tools { button.primary formaction="#result" { "Run test" } button name="save" value="1" { "Save as the sample" } }
    };
    let body = html! {
        div.columns {
            section.card { (shown.edit_form("test", &fields, content)) }
            section.card id="result" {
                h2 { "Output" }
                (result.unwrap_or(html! { p.dim { "Run the test to see what an executor would get, after the split, schema and filter." } }))
            }
        }
    };
    shown.page("test", fields.status(), body)
}

async fn test(shown: &Shown<'_>, payload: &str) -> Result<Markup, Problem> {
    let (name, dispatch) = (shown.trigger.name.clone(), shown.visit.params.has("dispatch"));
    let request = TestTriggerRequest { name, payload: Some(payload.to_owned().into()), dispatch, headers: Vec::new() };
    let tested = shown.visit.client.triggers().test_trigger(request).await?.into_inner();
    Ok(html! {
        @for note in &tested.notes { p.notice.warn { (prose(&sentence(note))) } }
        @if let Some(run) = tested.runs.first() {
            p {
                (badge(&run.state().keyword())) " " (run_link(&run.name))
                @if tested.run_count > 1 { " is the first of " a href=(shown.runs_href("")) { (counted(tested.run_count.into(), "run")) } }
            }
            @for reason in run.failed_attempts.iter().map(|it| &it.error).chain([&run.filter_reason]).filter(|it| !it.is_empty()) {
                p.notice.warn { (prose(&sentence(reason))) }
            }
            (output_tree(shown.visit, run).await?)
        }
    })
}
