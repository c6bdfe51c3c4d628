//! Writes a segment's pack again without the events that have lost their runs, so that their bytes leave the archive.

use std::collections::HashMap;

use crate::{
    Result, RunQuery, Store,
    archive::events::Segment,
    format::{
        frame::{FrameId, LooseFrame},
        ids::{Partition, TriggerId},
        keys::Scope,
    },
    redis::{link::With, script},
};

const RUNS_PER_READ: usize = 2000;

/// For each frame, a bit for each event that has a run.
type Living = HashMap<FrameId, u128>;

impl Store {
    /// Says whether one was due.
    pub(super) async fn tidy_a_segment(&self, partition: Partition, now_ms: u64) -> Result<bool> {
        let due = (Scope::Partition(partition).key("tidies"), 0, now_ms, "BYSCORE", "LIMIT", 0, 1);
        let timers: Vec<String> = self.0.reads.read(redis::cmd("ZRANGE").with(due)).await?;
        let Some((trigger, first)) = timers.first().and_then(|timer| timer.split_once(':')) else { return Ok(false) };
        let (id, first): (_, u64) = (TriggerId::parse(trigger)?, first.parse().unwrap_or(0));
        let outcome = match self.segment_at(id, first).await? {
            None => Default::default(),
            Some(segment) => match self.without_dead_events(id, &segment).await {
                Err(error) if error.is_outage() => return Err(error),
                pack => (segment.pack.to_string(), segment.runs, segment.gifts, pack.unwrap_or("later".into())),
            },
        };
        let scope = Scope::Trigger(id);
        self.0
            .writes
            .write::<()>(scope, script::REPLACE_SEGMENT.call(scope).with((trigger, first)).with(outcome))
            .await?;
        Ok(true)
    }

    /// The new pack, or nothing if the old one has no dead event.
    async fn without_dead_events(&self, id: TriggerId, segment: &Segment) -> Result<String> {
        let (living, _turn) = (self.living_events(id, segment).await?, self.archiving()?.large_packs.acquire().await);
        let (mut writer, mut has_cut) = (self.event_writer(id), false);
        let keep = |frame: &mut LooseFrame| {
            let bits = living.get(&frame.id()).copied().unwrap_or(0);
            has_cut |= frame.keep_only(|index| bits >> index & 1 == 1);
            bits != 0
        };
        self.copy_events(&segment.pack, &mut writer, keep).await?;
        Ok(if has_cut { writer.finish(self).await?.to_string() } else { String::new() })
    }

    async fn living_events(&self, id: TriggerId, segment: &Segment) -> Result<Living> {
        let (mut living, mut positions) = (Living::new(), segment.first..segment.last + 1);
        while !positions.is_empty() {
            let (runs, reached) =
                self.list_range(id, &RunQuery::default(), positions.clone(), RUNS_PER_READ, false).await?;
            for run in runs {
                // Which events a lost shelf has is not known.
                run.span.damage.clone().map_or(Ok(()), Err)?;
                if let Some(frame) = run.span.frame() {
                    *living.entry(frame).or_default() |= 1 << run.span.index_of(run.id);
                }
            }
            positions.start = if reached > 0 { reached + 1 } else { positions.end };
        }
        Ok(living)
    }
}
