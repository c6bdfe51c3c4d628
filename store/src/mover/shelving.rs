//! Puts the spans of runs that are at rest on shelves.

use std::collections::HashMap;

use hookrun_core::{names::TriggerName, routes::RouteSerial, time::millis};
use prost::Message;

use super::{Urge, Visit};
use crate::{
    Result, Store,
    archive::packs::folder_of,
    format::{ids::TriggerId, keys::Scope, packing::or_blank},
    queue::{
        runs::{Row, Span},
        shelves::{Cause, Shelf, ShelfRow, ShelvedSpan, ShelvedSpans},
    },
    redis::{link::With, script},
};

/// For each of a route's two walks, so that other triggers have their turn.
const STEPS_PER_VISIT: usize = 8;

/// For each route, how far the walk over all of its runs has come, unless it has ended.
pub(super) type Cursors = HashMap<RouteSerial, u64>;

/// What `plan_shelf.lua` returns.
type Step = Option<(u64, Option<ShelfRow>, Option<NewShelf>)>;
type NewShelf = (Vec<u8>, Vec<u8>, Vec<(Row, Vec<u8>)>);

impl Store {
    /// The runs after a route's last shelf come first, since that is where a flood piles up. Then come the others.
    pub(super) async fn shelve(&self, mut visit: Visit, cursors: Cursors) -> Result<(Visit, Cursors)> {
        let mut next = Cursors::new();
        for route in visit.routes.clone() {
            self.walk(&mut visit, route, None).await?;
            let reached = self.walk(&mut visit, route, Some(cursors.get(&route).copied().unwrap_or(0))).await?;
            next.extend(reached.map(|position| (route, position)));
        }
        Ok((visit, next))
    }

    /// Returns where to go on, if there is more.
    async fn walk(&self, visit: &mut Visit, route: RouteSerial, mut from: Option<u64>) -> Result<Option<u64>> {
        let (id, terms, mut merged_to, mut steps) = (visit.id, visit.terms, 0, 0);
        // What has come back to be merged leaves again in the same visit.
        while steps < STEPS_PER_VISIT || from < Some(merged_to) {
            let may_merge = from.is_none_or(|from| from >= merged_to);
            let call =
                script::PLAN_SHELF.call(Scope::Trigger(id)).with((route, or_blank(from), terms.least_spans, may_merge));
            let call = call.with((millis(terms.quiet), millis(terms.idle), terms.urge > Urge::Calm));
            let Some((next, to_merge, new)) = self.0.reads.read::<Step>(call).await? else { return Ok(None) };
            (from, steps) = (Some(next), steps + 1);
            if let Some(shelf) = to_merge.map(|row| Shelf::of(id, row)) {
                self.bring_back(&shelf, &self.contents_of(&shelf).await?, Cause::Merge).await?;
                (from, merged_to) = (Some(shelf.first), next);
            }
            if let Some(new) = new {
                visit.moved_bytes += self.write_shelf(id, new).await?;
            }
        }
        Ok(from)
    }

    /// Returns about how many bytes have left Redis.
    async fn write_shelf(&self, id: TriggerId, (choice, contents, rows): NewShelf) -> Result<u64> {
        // A shelf's readers are told its trigger's name by Redis.
        let nameless = TriggerName::new("", "");
        let spans = rows
            .into_iter()
            .map(|(row, result)| Ok(ShelvedSpan::of(Span::from_row(id, &nameless, row)?, result.into())));
        let (spans, mut draft) =
            (ShelvedSpans { spans: spans.collect::<Result<_>>()? }, self.draft(&format!("{}/runs-", folder_of(id))));
        draft.writer.add(&spans.encode_to_vec());
        let (pack, scope) = (self.put_pack(draft, &contents).await?, Scope::Trigger(id));
        let is_recorded =
            self.0.writes.write(scope, script::RECORD_SHELF.call(scope).with(pack.to_string()).with(choice)).await?;
        self.forget_memory(id.partition());
        Ok(if is_recorded { contents.len() as u64 } else { 0 })
    }
}
