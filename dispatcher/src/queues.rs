//! Where subscriptions and destinations wait for work.

use std::{
    collections::{BTreeMap, HashMap},
    mem::take,
    sync::{Arc, Mutex, MutexGuard, Weak},
    time::Duration,
};

use hookrun_service::logging::ThrottledLog;
use hookrun_store::{Store, Subscribers, Turn};
use tokio::{sync::Notify, time::timeout};

/// In case a wake-up was missed.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

const MAX_ROUTES_PER_ROUND: usize = 32;

/// A queue's name, and a namespace or `None` for all.
type Selector = (String, Option<String>);

#[derive(Default)]
pub struct Queues {
    lines: Mutex<BTreeMap<Selector, Weak<Line>>>,
    /// For each queue, where the round of namespaces stands. It outlasts subscriptions, which may be brief.
    last_served: Mutex<HashMap<String, String>>,
}

/// The subscriptions that want the same runs. Only the first in line asks Redis, so a thousand idle executors
/// cost what one does, and they get work in turn.
pub struct Line {
    selector: Selector,
    queues: Arc<Queues>,
    front: tokio::sync::Mutex<()>,
    wakeup: Notify,
    news: Mutex<News>,
}

/// The routes that have gained work since the first in line last looked.
#[derive(Default)]
enum News {
    #[default]
    None,
    One(Turn),
    Several,
}

impl Queues {
    pub fn line(self: &Arc<Self>, queue: &str, namespace: Option<&str>) -> Arc<Line> {
        let selector = (queue.to_owned(), namespace.map(String::from));
        let mut lines = self.lines.lock().expect("nothing panics under this lock");
        lines.get(&selector).and_then(Weak::upgrade).unwrap_or_else(|| {
            let line = Arc::new(Line {
                selector: selector.clone(),
                queues: self.clone(),
                front: Default::default(),
                wakeup: Notify::new(),
                news: Mutex::default(),
            });
            lines.retain(|_, line| line.strong_count() > 0);
            lines.insert(selector, Arc::downgrade(&line));
            line
        })
    }

    pub fn subscribers(&self) -> Vec<Subscribers> {
        let lines = self.lines.lock().expect("nothing panics under this lock");
        let each = lines.iter().map(|((queue, namespace), line)| Subscribers {
            queue: queue.clone(),
            namespace: namespace.clone(),
            count: line.strong_count() as u32,
        });
        each.filter(|it| it.count > 0).collect()
    }

    pub fn wake(&self, notice: &str) {
        let Ok(turn) = Turn::parse(notice.into()) else { return };
        let lines = self.lines.lock().expect("nothing panics under this lock");
        let selectors = [None, Some(turn.namespace.clone())].map(|namespace| (turn.queue.clone(), namespace));
        for line in selectors.iter().filter_map(|selector| lines.get(selector)?.upgrade()) {
            let mut news = line.news();
            *news = if matches!(*news, News::None) { News::One(turn.clone()) } else { News::Several };
            line.wakeup.notify_one();
        }
    }
}

impl Line {
    /// Waits until some routes may have work, and shares the credit among as many as can have about
    /// `least_share` each. Safe to cancel.
    pub async fn next_shares(
        &self,
        store: &Store,
        credit: impl Fn() -> usize,
        least_share: usize,
    ) -> Vec<(Turn, usize)> {
        static LOG: ThrottledLog = ThrottledLog::new();
        let (queue, namespace) = &self.selector;
        let last_served = || self.queues.last_served.lock().expect("nothing panics under this lock");
        let _front = self.front.lock().await;
        let mut was_empty = false;
        loop {
            let after = last_served().get(queue).cloned().unwrap_or_default();
            let (news, count) = (take(&mut *self.news()), credit().div_ceil(least_share).min(MAX_ROUTES_PER_ROUND));
            let groups = match news {
                // It is alone in the turn order, so there is no need to look.
                News::One(turn) if was_empty => Ok(vec![vec![turn]]),
                _ => store.next_turns(queue, namespace.as_deref(), &after, count).await,
            };
            was_empty = groups.is_ok();
            match groups {
                Ok(groups) if !groups.is_empty() => {
                    let credit = credit();
                    if namespace.is_none() {
                        // The next round starts after the last namespace that gets the larger share.
                        last_served().insert(queue.clone(), groups[(credit - 1) % groups.len()][0].namespace.clone());
                    }
                    let of_groups = share(groups, credit).flat_map(|(turns, credit)| share(turns, credit));
                    return of_groups.filter(|(_, credit)| *credit > 0).collect();
                }
                Ok(_) => {}
                Err(error) => LOG.error("look for runs", &error),
            }
            self.rest().await;
        }
    }

    fn news(&self) -> MutexGuard<'_, News> {
        self.news.lock().expect("nothing panics under this lock")
    }

    /// Until there may be new work.
    pub async fn rest(&self) {
        let _ = timeout(POLL_INTERVAL, self.wakeup.notified()).await;
    }
}

/// Evenly, with what is left over going to the first.
fn share<T>(takers: Vec<T>, credit: usize) -> impl Iterator<Item = (T, usize)> {
    let count = takers.len();
    takers.into_iter().enumerate().map(move |(i, taker)| (taker, credit / count + usize::from(i < credit % count)))
}
