//! Gives a route the earlier events that it has no run for: it counts them, asks, and then adds them.
//!
//! There can be millions, so each request takes one step through them, and its page carries the place to the next.

use data_encoding::HEXLOWER;
use hookrun_client::api::*;
use hookrun_core::{
    access::Right,
    time::{parse_moment, rfc3339, timestamp},
};
use hookrun_service::now_ms;
use http::StatusCode;
use maud::{Markup, html};
use sha2::{Digest, Sha256};

use super::ShownRoute;
use crate::{
    problem::{Answer, Problem},
    ui::*,
    visit::Params,
};

/// A step ends at either.
const CALLS_PER_STEP: usize = 10;
const EVENTS_PER_STEP: u64 = 2000;

/// A walk through a trigger's events, which counts them or adds their runs.
#[derive(Clone, Default)]
struct Walk {
    since_ms: Option<u64>,
    until_ms: Option<u64>,
    /// The `filters` under which it began.
    filters: String,
    /// Empty at the start, and at the end.
    place: String,
    added: u64,
    filtered: u64,
}

pub async fn answer(route: &ShownRoute<'_>) -> Answer {
    let visit = route.shown.visit;
    visit.require(Right::Administer)?;
    let walk = match Walk::read(&visit.params) {
        Ok(walk) if !walk.filters.is_empty() => walk,
        unready => return choose(route, unready.err()),
    };
    match visit.params.get("total").parse().ok().filter(|_| visit.is_post) {
        Some(total) => add(route, walk, total).await,
        None => count(route, walk).await,
    }
}

/// Stands for all that decides which events the route is given.
fn filters(ShownRoute { shown, status }: &ShownRoute) -> String {
    let own = shown.spec.routes.get(&status.name).map(|route| &route.filter);
    HEXLOWER.encode(&Sha256::digest(format!("{:?}", (&shown.trigger.uid, &shown.spec.filter, own)))[..8])
}

fn choose(route: &ShownRoute, problem: Option<Problem>) -> Answer {
    let fields = Fields::new(route.shown.visit.params.clone(), problem);
    let content = html! {
        p { "This gives the route a run for each kept event that it has never had, oldest first, under today's filters. You see the count before anything starts." }
        form action=(route.href("backfill")) {
            (hidden("filters", &filters(route)))
            (fields.around(html! {
                (fields.text("since", "From", "Such as `24h` for that long ago, or `2026-05-14T10:00:00Z`. Blank is the oldest event."))
                (fields.text("until", "Until", "Blank is now."))
            }))
            div.tools { button.primary { "Count the events" } a.button href=(route.href("")) { "Back to the route" } }
        }
    };
    page(route, fields.status(), content)
}

async fn count(route: &ShownRoute<'_>, mut start: Walk) -> Answer {
    let ShownRoute { shown, status } = route;
    if start.filters != filters(route) {
        start = start.anew(route);
    }
    let mut walk = start.clone();
    walk.step(route, true).await?;
    if !walk.place.is_empty() {
        let content = html! {
            p role="status" { "Counting: " (counted(walk.added, "run")) " so far. Nothing has been added yet." }
            progress aria-label="The count" {}
            form action=(route.href("backfill")) { (walk.onward(route)) }
        };
        return page(route, StatusCode::OK, content);
    }
    let turned_down = (walk.filtered > 0).then(|| format!(" A filter turns down {}.", counted(walk.filtered, "event")));
    let turned_down = turned_down.unwrap_or_default();
    if walk.added == 0 {
        let news = format!("There is nothing to backfill: the route lacks no kept event of that time.{turned_down}");
        return partly_done(shown.visit, &route.href(""), news);
    }
    let (runs, is_held) = (counted(walk.added, "run"), shown.holds(status));
    let consumer = if route.has_endpoint() { &status.destination } else { &status.queue };
    let question = Question {
        title: format!("Add {runs} to {}?", status.name),
        consequence: html! {
            p { "They go to " code { (consumer) } @if is_held { " once the pause ends." } @else { " from now on, oldest first." } (turned_down) }
        },
        terms: format!("{} {consumer} {is_held}", walk.filters),
        count: walk.added,
        // The answer repeats the count's last step, and so checks it.
        fields: start.carried(),
        yes: format!("Add {runs}"),
        back: route.href(""),
    };
    match question.unanswered(shown.visit) {
        Some(page) => page,
        None => add(route, walk.anew(route), walk.added).await,
    }
}

async fn add(route: &ShownRoute<'_>, mut walk: Walk, total: u64) -> Answer {
    let (visit, href) = (route.shown.visit, route.href(""));
    let stepped = match walk.filters == filters(route) {
        true => walk.step(route, false).await,
        false => Err(Problem::new(StatusCode::CONFLICT, "A filter was changed meanwhile.")),
    };
    let added = counted(walk.added, "run");
    match stepped {
        Err(problem) if walk.added == 0 => Err(problem),
        Err(Problem { message, .. }) => partly_done(
            visit,
            &href,
            format!("The backfill stopped after {added}. {message} Backfill again for the rest."),
        ),
        Ok(()) if walk.place.is_empty() => done(visit, &href, format!("The backfill added {added}.")),
        Ok(()) => {
            let content = html! {
                p role="status" { "Added " (grouped(walk.added)) " of " (counted(total, "run")) "." }
                progress value=(walk.added) max=(total) aria-label="The backfill" {}
                p.note { "It goes on while this page is open. If you stop, what was added stays, and another backfill adds the rest." }
                (post(visit, &route.href("backfill"), html! { (hidden("total", &total.to_string())) (walk.onward(route)) }))
            };
            page(route, StatusCode::OK, content)
        }
    }
}

fn page(route: &ShownRoute, status: StatusCode, content: Markup) -> Answer {
    let title = format!("Backfill {}", route.status.name);
    let body = html! { section.card.narrow.backfill { h1 { (title) } (content) } };
    Page { status, is_live: false, ..Page::new(title, "triggers", body) }.show(route.shown.visit)
}

impl Walk {
    fn read(params: &Params) -> Result<Self, Problem> {
        let time = |name| parsed(params, name, |text| parse_moment(text, now_ms()));
        let (since_ms, until_ms) = (time("since")?, time("until")?);
        if since_ms.zip(until_ms).is_some_and(|(since, until)| until <= since) {
            return Err(Problem::of_field("until", "the end must be later than the start"));
        }
        let [added, filtered] = ["added", "filtered"].map(|name| params.get(name).parse::<u32>().unwrap_or(0).into());
        let [filters, place] = ["filters", "place"].map(|name| params.get(name).into());
        Ok(Self { since_ms, until_ms, filters, place, added, filtered })
    }

    fn carried(&self) -> Markup {
        html! {
            @for (name, ms) in [("since", self.since_ms), ("until", self.until_ms)] { (hidden(name, &ms.map(rfc3339).unwrap_or_default())) }
            @for (name, count) in [("added", self.added), ("filtered", self.filtered)] { (hidden(name, &count.to_string())) }
            (hidden("filters", &self.filters))
            (hidden("place", &self.place))
        }
    }

    /// The inside of the form that takes the next step.
    fn onward(&self, route: &ShownRoute) -> Markup {
        html! { (self.carried()) div.tools { pressed-at-once { button { "Go on" } } a.button href=(route.href("")) { "Stop" } } }
    }

    fn anew(&self, route: &ShownRoute) -> Self {
        Self { since_ms: self.since_ms, until_ms: self.until_ms, filters: filters(route), ..Self::default() }
    }

    async fn step(&mut self, route: &ShownRoute<'_>, only_counts: bool) -> Result<(), Problem> {
        let enough = self.added + self.filtered + EVENTS_PER_STEP;
        for _ in 0..CALLS_PER_STEP {
            let request = BackfillRouteRequest {
                name: route.shown.trigger.name.clone(),
                route: route.status.name.clone(),
                start_time: self.since_ms.and_then(timestamp),
                end_time: self.until_ms.and_then(timestamp),
                validate_only: only_counts,
                page_token: self.place.clone(),
            };
            let page = route.shown.visit.client.triggers().backfill_route(request).await?.into_inner();
            self.added += u64::from(page.added);
            self.filtered += u64::from(page.filtered);
            self.place = page.next_page_token;
            if self.place.is_empty() || self.added + self.filtered >= enough {
                break;
            }
        }
        Ok(())
    }
}
