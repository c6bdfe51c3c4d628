//! Plans and applies many triggers in one call.

use std::{collections::HashSet, time::Duration};

use futures_util::{StreamExt, TryStreamExt, stream};
use hookrun_core::{
    InvalidField,
    access::Right,
    names::{TriggerName, check_name},
    redact::REDACTED,
    rules::Rules,
    trigger,
};
use hookrun_proto::v1::*;
use hookrun_service::now_ms;
use hookrun_store::{Addressee, StoredTrigger, TriggerFigures, UrlKey};

use super::{
    Api, ApiError, MAX_PAGE_SIZE, one_namespace,
    rights::Guarded,
    trigger_changes::{Change, Changed, Existence, foresee_dropped_routes, grow},
    triggers::last_while,
};

/// Enough to share Redis's round trips and fsyncs, and few enough that deliveries do not wait long behind them.
const AT_ONCE: usize = 100;

type Stored = Option<(StoredTrigger, TriggerFigures)>;

/// What holds for every trigger of a plan.
struct Terms {
    quota: Quota,
    force: bool,
    overlap: Option<Duration>,
}

impl Api {
    pub(super) async fn apply_triggers(self, request: ApplyTriggersRequest) -> Result<ApplyTriggersResponse, ApiError> {
        let (overlap, force) = (last_while("overlap", request.overlap)?, request.force);
        let names = names(one_namespace("parent", &request.parent)?, &request.triggers)?;
        let api = &Self { method: UpdateTriggerRequest::METHOD, ..self };
        let applied = stream::iter(names.into_iter().zip(request.triggers)).map(|(name, wanted)| async move {
            let (spec, change) = (
                wanted.spec.unwrap_or_default(),
                Change { existence: Existence::Optional, force, ..Change::default() },
            );
            let changed = api.change_trigger(&name, change, |trigger, _, now_ms| {
                trigger.apply(spec.clone(), overlap, now_ms)?;
                Ok(())
            });
            match changed.await {
                Ok(changed) => AppliedTrigger { trigger: Some(api.to_api(changed)), failure: None },
                Err(error) => AppliedTrigger { trigger: None, failure: Some(failure(error)) },
            }
        });
        Ok(ApplyTriggersResponse { results: applied.buffered(AT_ONCE).collect().await })
    }

    pub(super) async fn plan_triggers(&self, request: PlanTriggersRequest) -> Result<PlanTriggersResponse, ApiError> {
        let (namespace, overlap) = (one_namespace("parent", &request.parent)?, last_while("overlap", request.overlap)?);
        let names = names(namespace, &request.triggers)?;
        let quota = self.open_namespace(namespace).await?.settings.quota;
        let (usage, terms) =
            (self.store().namespace_usage(namespace).await?, &Terms { quota, force: request.force, overlap });
        let mut found = self.store().get_triggers(&names).await?.into_iter().peekable();
        let stored = Vec::from_iter(names.iter().map(|name| found.next_if(|(it, _)| it.trigger.name == name.name)));
        let wanted = names.into_iter().zip(stored).zip(request.triggers);
        let planned = stream::iter(wanted).map(|((name, stored), wanted)| async move {
            let id = stored.as_ref().map(|(stored, _)| stored.id);
            match self.plan(&name, stored, wanted, terms).await {
                Err(error @ ApiError::Store(_)) => Err(error),
                planned => Ok((id, planned)),
            }
        });
        let (ids, planned): (Vec<_>, Vec<_>) =
            planned.buffered(AT_ONCE).try_collect::<Vec<_>>().await?.into_iter().unzip();

        let compares_secrets = self.grant().has(Right::Administer);
        // What is found unchanged may be an earlier call's change, which no replica has confirmed yet.
        let mut partitions = HashSet::new();
        for id in ids.into_iter().flatten().filter(|id| compares_secrets && partitions.insert(id.partition())) {
            self.store().confirm(id).await?;
        }
        let mut growth = request.growth.unwrap_or_default();
        let state = |trigger: &Option<Trigger>| Some(trigger.as_ref()?.spec.as_ref()?.state());
        let changes = planned.into_iter().map(|change| {
            let change = change?;
            if let Some(after) = state(&change.after).filter(|_| change.is_new || change.before.is_some()) {
                growth = grow(growth, &terms.quota, &usage, state(&change.before), after)?;
            }
            Ok(change)
        });
        let failed = |error| PlannedChange { failure: Some(failure(error)), ..PlannedChange::default() };
        let changes = changes.map(|change| change.unwrap_or_else(failed)).collect();
        Ok(PlanTriggersResponse { changes, growth: Some(growth), compares_secrets })
    }

    async fn plan(
        &self,
        name: &TriggerName,
        stored: Stored,
        wanted: WantedTrigger,
        terms: &Terms,
    ) -> Result<PlannedChange, ApiError> {
        let (is_admin, is_new) = (self.grant().has(Right::Administer), stored.is_none());
        let fresh = || Changed {
            stored: None,
            trigger: trigger::Trigger::new(name, String::new(), now_ms()),
            figures: TriggerFigures::default(),
        };
        let before = stored.map_or_else(fresh, Changed::from);
        let spec = wanted.spec.unwrap_or_default();
        let outcome = match is_admin && !wanted.lacks_secrets {
            true => self.with_secrets(&before, spec, terms).await?,
            false => self.without_secrets(&before, spec, wanted.lacks_secrets)?,
        };
        let Some((after, rules)) = outcome else {
            return Ok(PlannedChange { after: Some(self.to_api(before)), ..PlannedChange::default() });
        };
        if !terms.force {
            foresee_dropped_routes(&before.figures, &rules)?;
        }
        let path = after.spec.as_ref().map_or("", |spec| &spec.path);
        let moves = is_admin && path != REDACTED && path != before.trigger.spec.path;
        let path_holder = match rules.path.filter(|_| moves) {
            Some(path) => self.path_holder(name, path).await?,
            None => String::new(),
        };
        let before = (!is_new).then(|| self.to_api(before));
        Ok(PlannedChange { before, after: Some(after), is_new, failure: None, path_holder })
    }

    /// `None` if nothing would change.
    async fn with_secrets(
        &self,
        before: &Changed,
        spec: TriggerSpec,
        terms: &Terms,
    ) -> Result<Option<(Trigger, Rules)>, ApiError> {
        let old = Some(&before.trigger).filter(|_| before.stored.is_some());
        if old.is_some_and(|old| old.spec == spec) {
            return Ok(None);
        }
        let (mut trigger, now_ms) = (before.trigger.clone(), now_ms());
        let rules = trigger.apply(spec, terms.overlap, now_ms)?;
        let has_same_secrets = |old: &trigger::Trigger| {
            let mut respelled = trigger.clone();
            respelled.spec.clone_from(&old.spec);
            respelled == *old
        };
        if old.is_some_and(|old| has_same_secrets(old) && old.is_written_like(&trigger.spec)) {
            return Ok(None);
        }
        trigger.mark_changed("", now_ms)?;
        self.check_byte_quota(&terms.quota, old, &trigger).await?;
        let after = Changed { stored: before.stored.clone(), trigger, figures: before.figures.clone() };
        Ok(Some((self.to_api(after), rules)))
    }

    /// The same, from nothing but what the caller sees of the trigger.
    fn without_secrets(
        &self,
        before: &Changed,
        spec: TriggerSpec,
        lacks_secrets: bool,
    ) -> Result<Option<(Trigger, Rules)>, ApiError> {
        let (old, is_admin) = (&before.trigger, self.grant().has(Right::Administer));
        let gets_secret = lacks_secrets || spec.verify.as_ref().is_some_and(|verify| verify.secret.is_some());
        let (mut spec, rules) = old.preview(spec)?;
        if !spec.path.is_empty() && (!is_admin || spec.path == REDACTED) {
            spec.path = if old.spec.path.is_empty() { REDACTED } else { &old.spec.path }.into();
        }
        if before.stored.is_some() && old.is_written_like(&spec) {
            return Ok(None);
        }
        let mut after = self.to_api(before.clone());
        after.routes.retain(|route| before.stored.is_some() && rules.routes.by_name(&route.name).is_some());
        after.awaiting_secret = rules.awaits_secret() && old.secrets.is_empty() && !gets_secret;
        if !is_admin && !spec.path.is_empty() {
            spec.path = REDACTED.into();
        }
        Ok(Some((Trigger { spec: Some(spec), url: String::new(), ..after }, rules)))
    }

    /// Empty if no other trigger of the namespace has it.
    async fn path_holder(&self, name: &TriggerName, path: String) -> Result<String, ApiError> {
        self.grant().require_path(&name.namespace, &path)?;
        match self.store().find_addressees(&[UrlKey::Path(path)]).await?.remove(0)? {
            Addressee::To(holder) if holder.trigger.namespace != name.namespace => Err(ApiError::PathTaken),
            Addressee::To(holder) if holder.trigger.name != name.name => Ok(holder.trigger.name),
            _ => Ok(String::new()),
        }
    }
}

fn names(namespace: &str, triggers: &[WantedTrigger]) -> Result<Vec<TriggerName>, InvalidField> {
    if triggers.len() > MAX_PAGE_SIZE {
        return Err(InvalidField::new("triggers", format!("at most {MAX_PAGE_SIZE} fit in one call")));
    }
    let mut seen = HashSet::new();
    let names = triggers.iter().map(|WantedTrigger { trigger_id, .. }| {
        check_name("triggers.trigger_id", trigger_id)?;
        match seen.insert(trigger_id) {
            true => Ok(TriggerName::new(namespace, trigger_id)),
            false => Err(InvalidField::new("triggers.trigger_id", format!("`{trigger_id}` is given twice"))),
        }
    });
    names.collect()
}

fn failure(error: ApiError) -> TriggerFailure {
    let reason = error.reason().into();
    match error {
        ApiError::Invalid(InvalidField { field, problem }) => TriggerFailure { reason, field, message: problem },
        ApiError::PathTaken => TriggerFailure { reason, field: "path".into(), message: error.to_string() },
        other => TriggerFailure { reason, field: String::new(), message: other.to_string() },
    }
}
