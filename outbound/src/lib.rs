//! Every HTTP request that Hookrun makes for a run, whether as a destination or as `forward`.
//!
//! A [`Sender`] makes connections, to the addresses that its [`Guard`] allows. An [`Endpoint`] turns a run into a
//! request, and the reply into a [`Verdict`].

mod endpoint;
mod network;

pub use self::{
    endpoint::{Attempt, Endpoint, Material, Verdict, Woe},
    network::{Blocked, Guard, NoReply, Proxy, Reply, Sender, Terms},
};
