//! The calls that name a route.

use hookrun_client::api::*;

use super::Server;
use crate::{
    model::{expected::Model, settings::RouteId, steps::Reply},
    support::trigger_name,
};

/// Small, so that lists have several pages.
const PAGE_SIZE: i32 = 12;

impl Server<'_> {
    /// Makes the server's settings those of the model.
    pub(super) async fn edit(&self, model: &Model, id: RouteId) {
        let trigger = self.apply(id.0, &model.triggers[id.0]).await;
        let (name, route, mut triggers) = (trigger.name, model.route(id).name.to_owned(), self.stack.client.triggers());
        match (trigger.routes.iter().any(|it| it.name == route && it.paused), model.route(id).is_paused) {
            (false, true) => drop(triggers.pause_route(PauseRouteRequest { name, route }).await.unwrap()),
            (true, false) => drop(triggers.resume_route(ResumeRouteRequest { name, route }).await.unwrap()),
            _ => {}
        }
    }

    pub(super) async fn backfill(&self, model: &Model, id: RouteId) -> Reply {
        let (name, route) = (trigger_name(&self.name_of(id.0)), model.route(id).name.into());
        let page = self
            .stack
            .client
            .triggers()
            .backfill_route(BackfillRouteRequest { name, route, ..Default::default() })
            .await;
        let BackfillRouteResponse { added, filtered, next_page_token } = page.unwrap().into_inner();
        assert_eq!(next_page_token, "");
        Reply::Backfilled { added, filtered }
    }

    /// Oldest first. For the events that no route takes, this lists those of all routes and leaves out the rest.
    pub(super) async fn list(&self, model: &Model, id: RouteId, state: RunState) -> Vec<Run> {
        let route = model.route(id);
        let filter = RunFilter {
            trigger: self.name_of(id.0),
            route: route.name.into(),
            state: state.into(),
            ..Default::default()
        };
        let runs = self.stack.list(filter, PAGE_SIZE).await.into_iter().rev();
        runs.filter(|run| route.is_named() || run.route.is_empty()).collect()
    }
}
