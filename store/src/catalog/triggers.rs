//! Triggers: a name in the directory that points to a sealed record in a partition.
//!
//! Creating claims the name, then stores the record; deleting empties the record, then frees the name. A name
//! without a live record reads as no trigger, and the next create finishes the job.

use std::{collections::HashMap, fmt, slice};

use hookrun_core::{names::TriggerName, path, rules::Rules, trigger::Trigger};
use hookrun_proto::v1::{RetiredUrl, TriggerState};
use prost::Message;

use crate::{
    Error, Result, Store,
    catalog::{
        figures::{TRIGGERS_PER_READ, TriggerFigures},
        names::directory_name,
        settings::pack_settings,
    },
    format::{
        ids::{Partition, TriggerId},
        keys::Scope,
        packing::or_blank,
        tokens::digest,
    },
    redis::{lexical, link::With, script},
};

/// Names one version of a trigger. Random, since a counter would repeat after Redis is restored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Revision(u64);

impl Revision {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        u64::from_str_radix(text, 16).ok().map(Self)
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

#[derive(Debug, Clone)]
pub struct StoredTrigger {
    pub id: TriggerId,
    pub revision: Revision,
    pub trigger: Trigger,
}

impl StoredTrigger {
    pub(crate) fn path(&self) -> Option<&str> {
        Some(path::normalize(&self.trigger.spec.path)).filter(|path| !path.is_empty())
    }
}

/// A stored format, sealed as a whole.
#[derive(Message)]
struct TriggerRecord {
    #[prost(fixed64, tag = "1")]
    revision: u64,
    #[prost(message, required, tag = "2")]
    trigger: Trigger,
}

#[derive(Debug, PartialEq)]
pub enum Put {
    Stored(Revision),
    /// Another change came first.
    Conflict,
    PathTaken,
    /// The namespace has as many triggers out of draft as it may.
    OverQuota,
    /// It would drop this route, which has this many unfinished or failed runs.
    RouteHasRuns(String, u64),
}

/// What a change may do.
#[derive(Clone, Copy, Default)]
pub struct PutTerms {
    /// The namespace's quota.
    pub most_live: Option<u32>,
    /// It may drop routes that have unfinished or failed runs.
    pub force: bool,
}

#[derive(Debug, PartialEq)]
pub enum NameClaim {
    /// The id under which the trigger is to be created.
    Held(TriggerId),
    NoNamespace,
    OverQuota,
}

#[derive(Debug, PartialEq)]
pub enum Deleted {
    Yes,
    /// The trigger changed after it was read.
    Conflict,
    HasRuns(u64),
}

type TriggerReply = (Option<Vec<u8>>, Option<Vec<u8>>, Vec<u8>);

impl Store {
    pub async fn get_trigger(&self, name: &TriggerName) -> Result<Option<(StoredTrigger, TriggerFigures)>> {
        Ok(self.get_triggers(slice::from_ref(name)).await?.pop())
    }

    /// In the same order, without those that are not there.
    pub async fn get_triggers(&self, names: &[TriggerName]) -> Result<Vec<(StoredTrigger, TriggerFigures)>> {
        self.read_triggers(&self.trigger_ids(names).await?).await
    }

    pub async fn trigger_by_id(&self, id: TriggerId) -> Result<Option<StoredTrigger>> {
        Ok(self.read_triggers(&[id]).await?.pop().map(|(stored, _)| stored))
    }

    pub async fn trigger_id(&self, name: &TriggerName) -> Result<Option<TriggerId>> {
        Ok(self.trigger_ids(slice::from_ref(name)).await?.pop())
    }

    async fn trigger_ids(&self, names: &[TriggerName]) -> Result<Vec<TriggerId>> {
        let key = Scope::Directory.key("names");
        let reads = Vec::from_iter(names.iter().map(|name| lexical::range(&key, Some(&directory_name(name)), None, 1)));
        let (mut replies, mut members) = (self.0.reads.read_all(reads).await, Vec::new());
        while !replies.is_empty() {
            members.extend(replies.take::<Vec<String>>()?);
        }
        members.iter().map(|member| TriggerId::parse(lexical::last_word(member))).collect()
    }

    /// Up to `count` triggers after a name whose own names contain `text`, and the name to go on from if there may be more.
    pub async fn list_triggers(
        &self,
        namespace: Option<&str>,
        after: Option<&TriggerName>,
        text: &str,
        count: usize,
    ) -> Result<(Vec<(StoredTrigger, TriggerFigures)>, Option<TriggerName>)> {
        let (mut names, has_more) = self.search_names(namespace, after, text, count).await?;
        let triggers = self.read_triggers(&names.iter().map(|(_, id)| *id).collect::<Vec<_>>()).await?;
        Ok((triggers, names.pop().filter(|_| has_more).map(|(name, _)| name)))
    }

    /// `most` is the namespace's quota of triggers.
    pub async fn claim_name(&self, name: &TriggerName, most: Option<u32>) -> Result<NameClaim> {
        loop {
            let fresh = TriggerId::random(Partition(rand::random_range(0..self.0.installation.partition_count())));
            let claim = (&name.namespace, &name.name, fresh.to_string(), or_blank(most));
            let claim = script::CLAIM_NAME.call(Scope::Directory).with(claim);
            let id = match self.0.writes.write::<String>(Scope::Directory, claim).await?.as_str() {
                "no_namespace" => return Ok(NameClaim::NoNamespace),
                "over_quota" => return Ok(NameClaim::OverQuota),
                id => TriggerId::parse(id)?,
            };
            let record = redis::cmd("HGET").with(Scope::Trigger(id).key("triggers")).with(id.to_string());
            let was_deleted =
                self.0.reads.read::<Option<Vec<u8>>>(record).await?.is_some_and(|record| record.is_empty());
            if !was_deleted {
                return Ok(NameClaim::Held(id));
            }
            self.free_name(name, id).await?;
        }
    }

    /// Stores a trigger in place of `before`, or as a new one.
    pub async fn put_trigger(
        &self,
        id: TriggerId,
        before: Option<&StoredTrigger>,
        trigger: &Trigger,
        rules: &Rules,
        PutTerms { most_live, force }: PutTerms,
    ) -> Result<Put> {
        let (was_out, is_out) = (before.filter(|it| it.is_out_of_draft()), rules.state != TriggerState::Draft);
        let put = match was_out {
            None if is_out => match self.claim_live(&trigger.namespace, id, most_live).await? {
                Some(claim) => match self.put_with_path(id, before, trigger, rules, force).await? {
                    put @ (Put::PathTaken | Put::RouteHasRuns(..)) => {
                        self.free_live_if_unused(claim).await.map(|_| put)?
                    }
                    put => put,
                },
                None => Put::OverQuota,
            },
            Some(before) if !is_out => {
                let claim = self.live_claim(before).await?;
                let put = self.put_with_path(id, Some(before), trigger, rules, force).await?;
                self.free_live(claim.filter(|_| matches!(put, Put::Stored(_)))).await.map(|()| put)?
            }
            _ => self.put_with_path(id, before, trigger, rules, force).await?,
        };
        // Or the name would count against the namespace's quota.
        if before.is_none() && matches!(put, Put::PathTaken | Put::OverQuota) && self.fence(id, None).await? {
            self.free_name(&trigger.full_name(), id).await?;
        }
        Ok(put)
    }

    async fn put_with_path(
        &self,
        id: TriggerId,
        before: Option<&StoredTrigger>,
        trigger: &Trigger,
        rules: &Rules,
        force: bool,
    ) -> Result<Put> {
        let (replaces, old_path) = (before.map(|it| it.revision), before.and_then(StoredTrigger::path));
        let moves = old_path != rules.path.as_deref();
        if let Some(path) = rules.path.as_deref().filter(|_| moves)
            && !self.claim_path(path, id, replaces).await?
        {
            return Ok(Put::PathTaken);
        }
        let old_claim = self.path_claim(old_path.filter(|_| moves), id).await?;
        let put = self.put_record(id, replaces, trigger, rules, force).await?;
        match (&put, before) {
            (Put::Stored(_), _) => self.free_path(old_claim).await?,
            // Or the new path would answer 503 until the trigger next changes.
            (Put::RouteHasRuns(..), Some(before)) if moves => drop(self.fence(id, Some(before.clone())).await?),
            _ => {}
        }
        Ok(put)
    }

    pub(crate) async fn put_record(
        &self,
        id: TriggerId,
        replaces: Option<Revision>,
        trigger: &Trigger,
        rules: &Rules,
        force: bool,
    ) -> Result<Put> {
        let (revision, sealer) = (Revision(rand::random()), &self.0.installation.sealer);
        let record = TriggerRecord { revision: revision.0, trigger: trigger.clone() }.encode_to_vec();
        let settings = pack_settings(id, revision.to_string(), trigger, rules);
        loop {
            let call =
                script::PUT_TRIGGER.call(Scope::Trigger(id)).with(or_blank(replaces)).with(sealer.seal(&id.0, &record));
            let call = call.with(&digest(&trigger.urls[0].value)).with(force).with(&settings);
            let (outcome, route, run_count): (Vec<u8>, _, _) = self.0.writes.write(Scope::Trigger(id), call).await?;
            match &outcome[..] {
                b"stored" => return Ok(Put::Stored(revision)),
                b"conflict" => return Ok(Put::Conflict),
                b"has_runs" => return Ok(Put::RouteHasRuns(route, run_count)),
                b"no_marker" => return Err(Scope::Trigger(id).missing()),
                key_id => sealer.switch_to(key_id)?,
            }
        }
    }

    /// Returns once replicas have what was last read of a trigger.
    pub async fn confirm(&self, id: TriggerId) -> Result<()> {
        self.0.writes.write_all(Scope::Trigger(id), []).await.map(drop)
    }

    pub async fn delete_trigger(&self, stored: &StoredTrigger, force: bool) -> Result<Deleted> {
        let (claim, live_claim) = (self.path_claim(stored.path(), stored.id).await?, self.live_claim(stored).await?);
        let deleted = self.delete_record(stored.id, Some(stored), force).await?;
        if deleted == Deleted::Yes {
            self.free_name(&stored.trigger.full_name(), stored.id).await?;
            self.free_path(claim).await?;
            self.free_live(live_claim).await?;
        }
        Ok(deleted)
    }

    /// Makes any write fail that was prepared for the trigger as it is now. False if one came first.
    pub(crate) async fn fence(&self, id: TriggerId, stored: Option<StoredTrigger>) -> Result<bool> {
        let Some(stored) = stored else { return Ok(self.delete_record(id, None, false).await? == Deleted::Yes) };
        let rules = Rules::compile(&stored.trigger).map_err(|_| Error::Damaged("trigger"))?;
        Ok(matches!(self.put_record(id, Some(stored.revision), &stored.trigger, &rules, false).await?, Put::Stored(_)))
    }

    /// Without `stored`, this keeps an id that has no record yet from ever getting one.
    pub(crate) async fn delete_record(
        &self,
        id: TriggerId,
        stored: Option<&StoredTrigger>,
        force: bool,
    ) -> Result<Deleted> {
        let accepts = stored.is_some_and(|it| it.trigger.spec.retired_url() == RetiredUrl::Accept);
        let terms = (id.to_string(), or_blank(stored.map(|it| it.revision)), force, accepts);
        let call = script::DELETE_TRIGGER.call(Scope::Trigger(id)).with(terms);
        let (outcome, run_count): (String, u64) = self.0.writes.write(Scope::Trigger(id), call).await?;
        Ok(match outcome.as_str() {
            "deleted" => Deleted::Yes,
            "conflict" => Deleted::Conflict,
            _ => Deleted::HasRuns(run_count),
        })
    }

    pub(crate) async fn free_name(&self, name: &TriggerName, id: TriggerId) -> Result<()> {
        let member = format!("{} {id}", directory_name(name));
        self.0.writes.write(Scope::Directory, redis::cmd("ZREM").with(Scope::Directory.key("names")).with(member)).await
    }

    /// The name and the bytes of those that are still there, at far less cost than their figures.
    pub(crate) async fn read_tallies(&self, ids: &[TriggerId]) -> Result<HashMap<TriggerId, (String, u64)>> {
        let mut tallies = HashMap::new();
        for ids in ids.chunks(TRIGGERS_PER_READ) {
            let found = self.read_by_ids::<Option<(String, u64)>>(&script::READ_TALLIES, ids).await?;
            tallies.extend(ids.iter().zip(found).filter_map(|(id, tally)| Some((*id, tally?))));
        }
        Ok(tallies)
    }

    /// Leaves out ids that have no live record.
    pub(crate) async fn read_triggers(&self, ids: &[TriggerId]) -> Result<Vec<(StoredTrigger, TriggerFigures)>> {
        let replies = self.read_by_ids::<TriggerReply>(&script::READ_TRIGGERS, ids).await?;
        let mut triggers = Vec::with_capacity(ids.len());
        for (id, (marker, record, figures)) in ids.iter().zip(replies) {
            self.0.installation.vouch(Scope::Trigger(*id), marker)?;
            let figures = TriggerFigures::unpack(&figures)?;
            triggers.extend(self.open_trigger(*id, &record.unwrap_or_default())?.map(|it| (it, figures)));
        }
        Ok(triggers)
    }

    /// `None` for the empty record of a deleted trigger.
    pub(crate) fn open_trigger(&self, id: TriggerId, sealed: &[u8]) -> Result<Option<StoredTrigger>> {
        if sealed.is_empty() {
            return Ok(None);
        }
        let opened = self.0.installation.sealer.open(&id.0, sealed)?;
        let record = TriggerRecord::decode(&opened[..]).map_err(|_| Error::Damaged("trigger"))?;
        Ok(Some(StoredTrigger { id, revision: Revision(record.revision), trigger: record.trigger }))
    }
}
