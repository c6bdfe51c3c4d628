//! Groups, as Rust reads them. The scripts beside this file form them, and enforce throttles.

use super::runs::{Row, Span, StoredRun};
use crate::{
    Result, Store,
    format::keys::Scope,
    redis::{link::With, script},
};

impl Store {
    /// The runs of the group that this one heads, with itself, by when their requests first arrived.
    /// `None` if it has been removed.
    pub async fn members(&self, head: &StoredRun) -> Result<Option<Vec<StoredRun>>> {
        let (id, mut found) = (head.id, Vec::new());
        let mut after = (head.span.group_size > 1).then(Vec::new);
        while let Some(stretch) = after {
            let call = script::READ_MEMBERS.call(Scope::Trigger(id.trigger)).with((id.route, id.position));
            let reply: Option<(Vec<Row>, Vec<u8>)> = self.0.reads.read(call.with(&id.tag).with(stretch)).await?;
            let Some((rows, last)) = reply else { return Ok(None) };
            found.extend(Span::runs_in(id.trigger, &head.span.trigger, rows)?);
            after = Some(last).filter(|last| !last.is_empty());
        }
        let mut runs = self.read_runs(found).await?;
        runs.push(head.clone());
        runs.sort_by_key(|run| (run.first_stored_us(), run.id));
        Ok(Some(runs))
    }
}
