//! Hookrun as its users meet it: the real binary, on a real Redis of each test's own.

mod activity;
mod admin;
mod bodies;
mod cli;
mod crashes;
mod deliveries;
mod exec;
mod find;
mod flow;
mod interop;
mod leases;
mod memory;
mod ordering;
mod redis_safety;
mod repairs;
mod replicas;
mod requests;
mod runs;
mod senders;
mod shutdown;
mod support;
mod trials;
mod waiting;
mod watching;
