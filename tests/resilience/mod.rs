//! Crashes, restarts, upgrades, and every kind of Redis.

mod backup;
mod backup_of_archive;
mod crashes;
mod failover;
mod fixture;
mod memory;
mod migration;
mod redis_safety;
mod replicas;
mod rolling;
mod shutdown;
mod topologies;
