//! Where subscriptions wait for work.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use hookrun_service::logging::ThrottledLog;
use hookrun_store::{Store, Subscribers, Turn};
use tokio::{sync::Notify, time::timeout};

/// In case a wake-up was missed.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// A queue's name, and a namespace or `None` for all.
type Selector = (String, Option<String>);

#[derive(Default)]
pub struct Queues(Mutex<BTreeMap<Selector, Weak<Line>>>);

/// The subscriptions that want the same runs. Only the first in line asks Redis, so a thousand idle executors
/// cost what one does, and they get work in turn.
pub struct Line {
    selector: Selector,
    front: tokio::sync::Mutex<()>,
    wakeup: Notify,
}

impl Queues {
    pub fn line(&self, queue: &str, namespace: Option<&str>) -> Arc<Line> {
        let selector = (queue.to_owned(), namespace.map(String::from));
        let mut lines = self.0.lock().expect("nothing panics under this lock");
        lines.get(&selector).and_then(Weak::upgrade).unwrap_or_else(|| {
            let line = Arc::new(Line { selector: selector.clone(), front: Default::default(), wakeup: Notify::new() });
            lines.retain(|_, line| line.strong_count() > 0);
            lines.insert(selector, Arc::downgrade(&line));
            line
        })
    }

    pub fn subscribers(&self) -> Vec<Subscribers> {
        let lines = self.0.lock().expect("nothing panics under this lock");
        let each = lines.iter().map(|((queue, namespace), line)| Subscribers {
            queue: queue.clone(),
            namespace: namespace.clone(),
            count: line.strong_count() as u32,
        });
        each.filter(|it| it.count > 0).collect()
    }

    pub fn wake(&self, queue: &str) {
        let lines = self.0.lock().expect("nothing panics under this lock");
        let of_queue = lines.range((queue.to_owned(), None)..).take_while(|((name, _), _)| name == queue);
        of_queue.filter_map(|(_, line)| line.upgrade()).for_each(|line| line.wakeup.notify_one());
    }
}

impl Line {
    /// Waits until some triggers may have work. Changes nothing, so it is safe to cancel.
    pub async fn next_turns(&self, store: &Store, count: usize) -> Vec<Turn> {
        static LOG: ThrottledLog = ThrottledLog::new();
        let (queue, namespace) = &self.selector;
        let _front = self.front.lock().await;
        loop {
            match store.next_turns(queue, namespace.as_deref(), count).await {
                Ok(turns) if !turns.is_empty() => return turns,
                Ok(_) => {}
                Err(error) => LOG.error("look for runs", &error),
            }
            let _ = timeout(POLL_INTERVAL, self.wakeup.notified()).await;
        }
    }
}
