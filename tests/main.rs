//! Hookrun as its users meet it: the real binary, on a real Redis of each test's own.

mod admin;
mod cli;
mod crashes;
mod deliveries;
mod exec;
mod interop;
mod leases;
mod redis_safety;
mod replicas;
mod runs;
mod shutdown;
mod support;
