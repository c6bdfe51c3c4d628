//! Prometheus metrics. Every label's values must be few, whatever senders and tenants do.

use std::{
    sync::{Arc, Mutex, MutexGuard, atomic::AtomicU64},
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, join_all},
};
pub use prometheus_client::metrics::{counter::Counter, family::Family, histogram::Histogram};
use prometheus_client::{
    encoding::text::encode,
    registry::{Metric, Registry},
};

/// Well within the 10 s that Prometheus gives a scrape. A refresh that takes longer shows in the next.
const REFRESH_PATIENCE: Duration = Duration::from_secs(2);

pub type Gauge = prometheus_client::metrics::gauge::Gauge<f64, AtomicU64>;
pub type Labels<const N: usize, Value = &'static str> = [(&'static str, Value); N];

type Refresh = Box<dyn Fn() -> BoxFuture<'static, ()> + Send>;

#[derive(Clone, Default)]
pub struct Metrics(Arc<Mutex<(Registry, Vec<Refresh>)>>);

impl Metrics {
    /// The name gets the prefix `hookrun_`, and a counter's the suffix `_total`.
    pub fn add<M: Metric + Clone>(&self, name: &str, help: &str, metric: M) -> M {
        self.lock().0.register(format!("hookrun_{name}"), help, metric.clone());
        metric
    }

    /// For gauges that are too costly to keep up when nobody reads them.
    pub fn before_scrape<F: Future<Output = ()> + Send + 'static>(&self, refresh: impl Fn() -> F + Send + 'static) {
        self.lock().1.push(Box::new(move || refresh().boxed()));
    }

    /// No scrape sees half of what `change` does.
    pub fn at_once(&self, change: impl FnOnce()) {
        let _no_scrape = self.lock();
        change();
    }

    pub(crate) async fn scrape(&self) -> String {
        let refreshes = join_all(self.lock().1.iter().map(|refresh| tokio::spawn(refresh())));
        let _ = tokio::time::timeout(REFRESH_PATIENCE, refreshes).await;
        let mut text = String::new();
        encode(&mut text, &self.lock().0).expect("a string takes all that is written");
        text
    }

    fn lock(&self) -> MutexGuard<'_, (Registry, Vec<Refresh>)> {
        self.0.lock().expect("nothing panics under this lock")
    }
}
