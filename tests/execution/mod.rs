//! What executors meet.

mod callbacks;
mod exec;
mod flow;
mod forward;
mod leases;
mod ordering;
mod references;
mod routes;
mod suspension;
mod timing;
mod transforms;
