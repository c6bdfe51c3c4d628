//! Saves what one person changed in a form, and never undoes unseen what another changed meanwhile.

use data_encoding::BASE64URL_NOPAD;
use hookrun_client::api::*;
use hookrun_core::{file::Definition, mask};
use maud::{Markup, html};
use prost::Message;

use super::Shown;
use crate::{problem::Problem, ui::*};

impl Shown<'_> {
    /// The settings that the form was filled from. Like all that the API returns, they hold no secret.
    pub(super) fn base(&self) -> TriggerSpec {
        let carried = Some(self.visit.params.get("base")).filter(|text| self.visit.is_post && !text.is_empty());
        let bytes = carried.and_then(|text| BASE64URL_NOPAD.decode(text.as_bytes()).ok());
        bytes.and_then(|bytes| TriggerSpec::decode(&bytes[..]).ok()).unwrap_or_else(|| self.spec.clone())
    }

    /// Stores the settings in which `mine` differs from `untouched`, unless the trigger has changed since the form was
    /// filled. Returns all that are then stored.
    pub(super) async fn save(&self, untouched: &TriggerSpec, mine: &TriggerSpec) -> Result<TriggerSpec, Problem> {
        let paths = mask::changed_paths(untouched, mine);
        // An empty etag would skip the check.
        let etag = ["overwrite", "etag"].into_iter().map(|name| self.visit.params.get(name)).find(|it| !it.is_empty());
        let trigger = Trigger {
            name: self.trigger.name.clone(),
            // An empty mask would store every setting that is sent.
            spec: (!paths.is_empty()).then(|| mine.clone()),
            etag: etag.unwrap_or("-").into(),
            ..Trigger::default()
        };
        let update_mask = Some(prost_types::FieldMask { paths });
        let request = UpdateTriggerRequest { trigger: Some(trigger), update_mask, ..Default::default() };
        match self.visit.client.triggers().update_trigger(request).await.map_err(Problem::from) {
            Ok(saved) => Ok(saved.into_inner().spec.unwrap_or_default()),
            Err(problem) if problem.is_stale() => {
                let theirs = mask::changed_settings(&self.base(), &self.spec);
                Err(Problem { message: conflict(&theirs, &mask::changed_settings(untouched, mine)), ..problem })
            }
            Err(problem) => Err(problem),
        }
    }

    /// A form that `save` checks. After a conflict, it keeps what was typed and shows what is stored.
    pub(super) fn edit_form(&self, tab: &str, fields: &Fields, content: Markup) -> Markup {
        let etag = if self.visit.is_post { fields.value("etag") } else { &self.trigger.etag };
        let conflict = fields.problem.as_ref().filter(|problem| problem.is_stale());
        let form = html! {
            (hidden("etag", etag))
            (hidden("base", &BASE64URL_NOPAD.encode(&self.base().encode_to_vec())))
            @if let Some(conflict) = conflict {
                div.notice.warn role="alert" {
                    p { strong { "Someone else changed this trigger while you were editing. Nothing was saved." } }
                    p { (prose(&conflict.message)) " It now reads:" }
                    (block("The stored settings", &self.yaml_of(&self.spec)))
                    a href=(self.href(tab)) { "Drop my changes and start from these" }
                }
            }
            fieldset disabled[!self.may_change()] {
                (fields.around(content))
                @if conflict.is_some() { div.tools { button.danger name="overwrite" value=(self.trigger.etag) { "Save mine over theirs" } } }
            }
        };
        post(self.visit, &self.href(tab), form)
    }

    pub(super) fn yaml_of(&self, spec: &TriggerSpec) -> String {
        Definition { name: self.id().into(), spec: spec.clone() }.to_yaml()
    }
}

/// Each argument names the settings that one person changed.
fn conflict(theirs: &[String], mine: &[String]) -> String {
    let listed = |settings: &[String]| format!("`{}`", settings.join("`, `"));
    let both: Vec<_> = theirs.iter().filter(|setting| mine.contains(setting)).cloned().collect();
    match (theirs, &both[..]) {
        ([], _) => "They changed no setting that is shown, but perhaps its URL or a secret.".into(),
        (_, []) => format!("They changed {}. Saving yours keeps that.", listed(theirs)),
        _ => format!("They changed {}. Saving yours replaces only their {}.", listed(theirs), listed(&both)),
    }
}
