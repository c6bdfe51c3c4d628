//! `GroupRunErrors`.

use std::{cmp::Reverse, collections::HashMap, mem::take, sync::Arc};

use hookrun_core::{InvalidField, time::timestamp};
use hookrun_proto::v1::{ErrorGroup, GroupRunErrorsRequest, GroupRunErrorsResponse, RunState};
use hookrun_store::{Listed, RunId};

use super::{Api, ApiError, Chunks, search::Outlet};
use crate::search::{Detail, Finding, Matches, Search, changed_ms, undecided};

/// Errors that each name their run would otherwise take memory without bound.
const MAX_GROUPS: usize = 10_000;
const MAX_SHOWN_GROUPS: usize = 1000;
const MAX_TRIGGERS: usize = 10;
const FULL_UNDECIDED: usize = 1000;
const STATES_WITH_ERRORS: [RunState; 3] = [RunState::Failed, RunState::Retrying, RunState::Cancelled];

impl Api {
    pub(super) async fn group_run_errors(
        self,
        request: GroupRunErrorsRequest,
    ) -> Result<Chunks<GroupRunErrorsResponse>, ApiError> {
        let (asked, mut searches) = (request.search.unwrap_or_default(), Vec::new());
        let states = match asked.filter.as_ref().map_or(0, |filter| filter.state) {
            // In this order, one that fails for good meanwhile is not counted twice.
            0 => vec![RunState::Failed.into(), RunState::Retrying.into()],
            state if STATES_WITH_ERRORS.map(i32::from).contains(&state) => vec![state],
            _ => return Err(InvalidField::new("filter.state", "must be failed, retrying or cancelled").into()),
        };
        for state in states {
            let mut search = asked.clone();
            search.filter.get_or_insert_default().state = state;
            searches.push(self.search_of(&request.parent, search, Detail::Id, None).await?);
        }
        let namespace = searches[0].query.namespace.clone();
        self.start_search(|outlet| group(outlet, searches), namespace)
    }
}

async fn group(mut outlet: Outlet<GroupRunErrorsResponse>, searches: Vec<Arc<Search>>) -> Result<(), ApiError> {
    let (mut groups, mut unsent) = (Groups::default(), GroupRunErrorsResponse::default());
    for search in searches {
        for extent in outlet.api.store().extents(&search.query).await? {
            let mut matches = Matches::new(&outlet.api.dispatcher, &search, &extent, false);
            while let Some(batch) = matches.next().await? {
                unsent.searched_count += batch.searched;
                unsent.where_has_answered |= search.terms.has_answered();
                for Finding { listed, verdict, .. } in batch.findings {
                    match verdict {
                        Ok(_) => groups.add(&listed),
                        Err(error) => unsent.undecided.push(undecided(listed.id(), &error).ok_or(error)?),
                    }
                }
                if outlet.is_due() || unsent.undecided.len() >= FULL_UNDECIDED {
                    let undecided = take(&mut unsent.undecided);
                    outlet.send(GroupRunErrorsResponse { undecided, ..unsent.clone() }).await?;
                }
            }
        }
    }
    (unsent.groups, unsent.other_count) = groups.finish();
    outlet.send(unsent).await
}

#[derive(Default)]
struct Groups {
    by_error: HashMap<String, Group>,
    total: u64,
}

struct Group {
    counts: ErrorGroup,
    last: (u64, RunId),
}

impl Groups {
    fn add(&mut self, run: &Listed) {
        let (span, last) = (run.span(), (changed_ms(run), run.id()));
        let error = span.failures.last().map_or("", |failure| &failure.error);
        self.total += 1;
        if self.by_error.len() < MAX_GROUPS && !self.by_error.contains_key(error) {
            self.by_error.insert(error.into(), Group { counts: ErrorGroup::default(), last });
        }
        let Some(Group { counts, last: latest }) = self.by_error.get_mut(error) else { return };
        if counts.triggers.len() < MAX_TRIGGERS && (counts.count == 0 || latest.1.trigger() != run.id().trigger()) {
            counts.triggers.extend(Some(span.trigger.to_string()).filter(|name| !counts.triggers.contains(name)));
        }
        counts.count += 1;
        counts.retrying_count += u64::from(span.state == RunState::Retrying);
        *latest = last.max(*latest);
    }

    /// The largest, and how many runs the others have.
    fn finish(self) -> (Vec<ErrorGroup>, u64) {
        let mut groups: Vec<_> = self.by_error.into_iter().collect();
        groups.sort_by_key(|(_, group)| Reverse((group.counts.count, group.last)));
        let shown = groups.into_iter().take(MAX_SHOWN_GROUPS).map(|(error, Group { counts, last: (ms, run) })| {
            ErrorGroup { error, last_run_id: run.to_string(), last_time: timestamp(ms), ..counts }
        });
        let shown: Vec<_> = shown.collect();
        let other_count = self.total - shown.iter().map(|group| group.count).sum::<u64>();
        (shown, other_count)
    }
}
