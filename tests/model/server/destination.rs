//! The endpoint of every destination. It holds each request until a step answers it.

use std::collections::HashMap;

use tokio::sync::{mpsc, oneshot};
use warp::http::Response;

use super::Server;
use crate::{model::expected::Model, support::*};

pub struct Destination {
    pub endpoint: Endpoint,
    arrivals: mpsc::UnboundedReceiver<(Received, oneshot::Sender<u16>)>,
    /// By run.
    unanswered: HashMap<usize, oneshot::Sender<u16>>,
}

impl Destination {
    pub async fn start() -> Self {
        let (sender, arrivals) = mpsc::unbounded_channel();
        let endpoint = Endpoint::answering(move |request| {
            let (answer, status) = oneshot::channel();
            let _ = sender.send((request, answer));
            async { Response::builder().status(status.await.unwrap_or(204)).body(String::new()).unwrap() }
        });
        Self { endpoint: endpoint.await, arrivals, unanswered: HashMap::new() }
    }

    pub fn answer(&mut self, run: usize, status: u16) {
        self.unanswered.remove(&run).unwrap().send(status).expect("the dispatcher still waits for the answer");
    }
}

impl Server<'_> {
    /// Takes the requests that the last step has led to. There must be no other.
    pub async fn compare_requests(&mut self, model: &Model) {
        let mut due = model.just_sent.clone();
        while !due.is_empty() || !self.destination.arrivals.is_empty() {
            let (request, answer) = soon("a request", self.destination.arrivals.recv()).await.unwrap();
            let id = request.header("webhook-id").unwrap();
            let place = due.iter().position(|run| self.run_ids[run] == id);
            let run = due.remove(place.unwrap_or_else(|| panic!("a request for run {:?}", self.number_of(id))));
            assert_eq!(request.header("hookrun-attempt").unwrap(), model.runs[&run].attempt.to_string(), "run {run}");
            assert!(Some(text(&request.body)) == model.output_of(run).as_deref(), "the body of run {run} differs");
            self.destination.unanswered.insert(run, answer);
        }
    }
}
