//! Connections, topology, durability checks and the script loader.

mod abilities;
pub(crate) mod durability;
pub(crate) mod examination;
pub(crate) mod fields;
pub(crate) mod lexical;
pub(crate) mod link;
pub(crate) mod script;
pub(crate) mod server;
pub(crate) mod wake;
