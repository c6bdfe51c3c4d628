//! Where the data lies and what seals it. Snapshots fit together only if this is the same before and after them.

use std::{collections::BTreeSet, iter, sync::Arc};

use data_encoding::HEXLOWER;
use redis::InfoDict;

use super::{BackupError, BackupResult};
use crate::{
    Result, Store,
    catalog::marker::{open_any, read_marker},
    format::keys::Scope,
    redis::{
        link::With,
        server::{Node, Topology},
    },
};

#[derive(PartialEq)]
pub struct Survey {
    pub sources: Vec<Source>,
    /// Of the secret keys that the data needs, in hex. There are two during a rotation.
    pub key_ids: BTreeSet<String>,
    /// The folder of the installation's objects in the archive, if it has one.
    pub archive_id: Option<String>,
}

/// A primary that has some of the data.
pub struct Source {
    pub(super) node: Arc<Node>,
    /// The hash tags of its keys: `directory`, and numbers of partitions.
    pub tags: Vec<String>,
    /// Such as `Redis 7.0.15`.
    pub program: String,
    pub database: i64,
    /// In a Cluster, its epoch and its slots.
    slots: String,
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        (&self.node.address, &self.tags, &self.slots) == (&other.node.address, &other.tags, &other.slots)
    }
}

impl Store {
    /// Fails if any partition has lost its data.
    pub async fn survey(&self) -> BackupResult<Survey> {
        let (reads, installation) = (&self.0.reads, &self.0.installation);
        // Reading the directory's marker also tells of new partitions.
        let mut key_ids = BTreeSet::from([HEXLOWER.encode(&self.sealing_key_id().await?)]);
        let mut sources: Vec<Source> = Vec::new();
        for scope in iter::once(Scope::Directory).chain(self.partitions().map(Scope::Partition)) {
            let marker = open_any(&installation.sealer, &read_marker(reads, scope).await?)?.1;
            key_ids.insert(HEXLOWER.encode(&marker.key_id()));
            if scope != Scope::Directory {
                let newest: Option<Vec<u8>> = reads.read(redis::cmd("GET").with(scope.key("sealing_key"))).await?;
                key_ids.extend(newest.map(|id| HEXLOWER.encode(&id)));
            }
            let node = self.0.server.node(scope)?;
            match sources.iter_mut().find(|source| Arc::ptr_eq(&source.node, &node)) {
                Some(source) => source.tags.push(scope.tag()),
                None => sources.push(self.source(node, scope.tag()).await?),
            }
        }
        // A slot that is on the move is in brackets, and its keys are on two primaries.
        if sources.iter().any(|source| source.slots.contains('[')) {
            return Err(BackupError::Changed);
        }
        let archive_id = reads.read(redis::cmd("GET").with(Scope::Directory.key("archive"))).await?;
        Ok(Survey { sources, key_ids, archive_id })
    }

    async fn source(&self, node: Arc<Node>, tag: String) -> Result<Source> {
        let ask =
            async |command: &str, topic: &str| self.0.reads.read_at(&node, [redis::cmd(command).with(topic)]).await;
        let info: InfoDict = ask("INFO", "server").await?.take()?;
        let program = match info.get::<String>("valkey_version") {
            Some(version) => format!("Valkey {version}"),
            None => format!("Redis {}", info.get::<String>("redis_version").unwrap_or_default()),
        };
        let mut slots = String::new();
        if *self.0.server.topology() == Topology::Cluster {
            let members: String = ask("CLUSTER", "NODES").await?.take()?;
            slots
                .extend(members.lines().filter(|line| line.contains("myself")).flat_map(|it| it.splitn(7, ' ').last()));
        }
        Ok(Source { database: node.connection_info().redis_settings().db(), node, tags: vec![tag], program, slots })
    }
}
