//! Describes, pauses, resumes and backfills a trigger's routes.

use std::sync::Arc;

use futures_util::future::try_join_all;
use hookrun_core::{
    delivery::{Placement, Standing},
    names::{TriggerName, check_name},
    routes::RouteSerial,
    rules::Rules,
    runs,
    time::unix_ms,
};
use hookrun_proto::v1::{
    BackfillRouteRequest, BackfillRouteResponse, DescribeRoutesRequest, DescribeRoutesResponse, RouteDescription,
    Trigger,
};
use hookrun_store::{Backfilled, Store, StoredRun, TriggerId, Wanted};

use super::{
    Api, ApiError, MAX_TRIES, audit::Subject, if_set, lots::in_lots, off_thread, page_start, trigger_changes::Change,
};

impl Api {
    /// The route that a field names, if the field is set. A misspelt one must not pass for one that has no runs.
    pub(super) async fn route_in(
        &self,
        field: &str,
        trigger: Option<TriggerId>,
        name: &str,
    ) -> Result<Option<String>, ApiError> {
        let Some(name) = if_set(name) else { return Ok(None) };
        check_name(field, name)?;
        if let Some(id) = trigger
            && let Some(stored) = self.store().trigger_by_id(id).await?
        {
            serial_of(&Rules::compile(&stored.trigger)?, name)?;
        }
        Ok(Some(name.into()))
    }

    pub(super) async fn describe_routes(
        &self,
        request: DescribeRoutesRequest,
    ) -> Result<DescribeRoutesResponse, ApiError> {
        let name = TriggerName::parse("name", &request.name)?;
        let subscribers = async { Ok(self.store().subscribers().await?) };
        let ((stored, figures), subscribers) = tokio::try_join!(self.existing_trigger(&name), subscribers)?;
        let rules = Rules::compile(&stored.trigger)?;
        let only = if_set(&request.route).map(|route| serial_of(&rules, route)).transpose()?;
        let routes = rules.routes.named().filter(|route| only.is_none_or(|serial| serial == route.serial));
        let routes = routes.map(|route| {
            let mut settings = route.settings_in_force(&stored.trigger.spec);
            // With their certificates, those of all routes might not fit in a message.
            settings.destination.take_if(|_| only.is_none());
            let own = figures.routes.iter().find(|own| own.name == route.name);
            let groups = subscribers.iter().filter(|it| it.queue == route.queue && it.serve(Some(&name.namespace)));
            RouteDescription {
                name: route.name.clone(),
                settings: Some(settings),
                rates: Some(own.map(|own| own.figures.rates()).unwrap_or_default()),
                executors: groups.map(|group| group.count).sum(),
            }
        });
        Ok(DescribeRoutesResponse { routes: routes.collect() })
    }

    pub(super) async fn set_route_paused(&self, name: &str, route: &str, is_paused: bool) -> Result<Trigger, ApiError> {
        check_name("route", route)?;
        let changed = self.edit_trigger(name, Change::default(), |trigger, _| {
            trigger.roster.set_paused(route, is_paused).then_some(()).ok_or_else(|| ApiError::NoRoute(route.into()))
        });
        changed.await
    }

    pub(super) async fn backfill(&self, request: BackfillRouteRequest) -> Result<BackfillRouteResponse, ApiError> {
        let (name, is_trial) = (TriggerName::parse("name", &request.name)?, request.validate_only);
        let times = (request.start_time.map(unix_ms), request.end_time.map(unix_ms));
        let from = page_start(&request.page_token, |token| token.parse().ok())?;
        check_name("route", &request.route)?;
        for _ in 0..MAX_TRIES {
            let (stored, _) = self.existing_trigger(&name).await?;
            let rules = Arc::new(Rules::compile(&stored.trigger)?);
            let route = serial_of(&rules, &request.route)?;
            let others = rules.routes.named().count() - 1;
            let (events, next) = self.store().events_to_backfill(stored.id, (route, others), times, from).await?;
            let (mut taken, mut filtered) = (Vec::new(), 0);
            for lot in in_lots(events) {
                let offered = offer(self.store(), &rules, route, lot).await?.into_iter();
                let (left, fit): (Vec<_>, _) =
                    offered.partition(|(_, it)| matches!(it.standing, Standing::Filtered(_)));
                filtered += left.len() as u32;
                taken.extend(fit);
            }
            let give = async { Ok(self.store().backfill(&stored, &taken, is_trial).await?) };
            let subject = Subject::new(&*name.namespace, &name, format!("route {}", request.route));
            let given = match is_trial || taken.is_empty() {
                true => give.await,
                false => self.audited(subject, give, |given| matches!(given, Backfilled::Added(1..))).await,
            };
            let next_page_token = next.map(|position| position.to_string()).unwrap_or_default();
            match given? {
                Backfilled::Added(added) => return Ok(BackfillRouteResponse { added, filtered, next_page_token }),
                Backfilled::Refused(refusal) => return Err(ApiError::of_refusal(&refusal)),
                Backfilled::Stale => {}
            }
        }
        Err(ApiError::Contended)
    }
}

/// What today's expressions make of each run's event on a route. If the run or the route is gone, it is left out.
pub(super) async fn offer(
    store: &Store,
    rules: &Arc<Rules>,
    route: RouteSerial,
    mut lot: Vec<StoredRun>,
) -> Result<Vec<(StoredRun, Placement)>, ApiError> {
    let reads = Vec::from_iter(lot.iter_mut().map(|run| store.take_content(run, Wanted::Payload)));
    let (contents, rules) = (try_join_all(reads).await?, rules.clone());
    let offered = off_thread(move || {
        let offer = |(run, content): (StoredRun, Option<_>)| {
            let placed = runs::offer(&rules, Some(rules.routes.by_serial(route)?), run.summary(), &content?);
            Some(placed.map(|mut runs| runs.pop()).transpose()?.map(|placement| (run, placement)))
        };
        lot.into_iter().zip(contents).filter_map(offer).collect::<Result<_, _>>()
    });
    offered.await.map_err(ApiError::Unreadable)
}

fn serial_of(rules: &Rules, name: &str) -> Result<RouteSerial, ApiError> {
    rules.routes.by_name(name).map(|route| route.serial).ok_or_else(|| ApiError::NoRoute(name.into()))
}
