//! Delivers the runs of routes that have a destination. They are leased as an executor's are, so any number of
//! dispatchers share them, and one that dies loses none.

mod attempt;
mod endpoints;
mod event;
mod gone;
mod hand;
mod intake;
mod memory;
mod room;
mod settler;

use std::{sync::Arc, time::Duration};

use hookrun_core::routes::RouteSerial;
use hookrun_outbound::{Guard, Proxy, Sender, Terms};
use hookrun_store::TriggerId;

use self::{endpoints::Endpoints, room::Room, settler::Settler};
pub use self::{
    event::{Event, Output},
    intake::run,
};

type RouteKey = (TriggerId, RouteSerial);

#[derive(Clone)]
pub struct OutboundSettings {
    pub guard: Guard,
    pub proxy: Option<Proxy>,
    /// How many attempts may be under way.
    pub concurrency: usize,
    /// The term of their leases, which are renewed while they last.
    pub lease: Duration,
}

pub struct Destinations {
    pub endpoints: Endpoints,
    room: Arc<Room>,
    settler: Settler,
}

impl Destinations {
    pub fn new(settings: &OutboundSettings) -> Self {
        let OutboundSettings { guard, proxy, concurrency, .. } = settings.clone();
        Self {
            endpoints: Endpoints::new(Sender::new(Terms { guard: Some(guard), proxy, connections: concurrency })),
            room: Room::new(concurrency).into(),
            settler: Settler::default(),
        }
    }
}
