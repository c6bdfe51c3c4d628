//! URLs that have the form of Hookrun's, but that Redis lacks, as after a restore. Their senders get 503.
//!
//! Anyone can make such a URL, so only a few are remembered, and they cost one write in each `ANNOUNCE_INTERVAL`. The
//! token may be a working one of another installation, so only a fingerprint is kept: the start of its SHA-256.

use std::{collections::BTreeSet, sync::Mutex};

use data_encoding::HEXLOWER;

use crate::{
    Result, Store, UrlKey,
    format::keys::Scope,
    redis::{link::With, script},
};

const MAX_KEPT: usize = 20;
const FINGERPRINT_BYTES: usize = 4;

/// Since they were last reported: their fingerprints, and how many requests there were.
#[derive(Default)]
pub(crate) struct UnknownUrls(Mutex<(BTreeSet<String>, u64)>);

impl UnknownUrls {
    pub fn note(&self, key: &UrlKey) {
        let (UrlKey::Token { digest, .. } | UrlKey::Callback(_, digest)) = key else { return };
        let (fingerprints, requests) = &mut *self.0.lock().expect("nothing panics under this lock");
        *requests += 1;
        if fingerprints.len() < MAX_KEPT {
            fingerprints.insert(HEXLOWER.encode(&digest[..FINGERPRINT_BYTES]));
        }
    }
}

impl Store {
    /// Those that this process has met, to its log and to Redis.
    pub(super) async fn report_unknown_urls(&self) -> Result<()> {
        let (fingerprints, requests) =
            std::mem::take(&mut *self.0.unknown_urls.0.lock().expect("nothing panics under this lock"));
        if requests == 0 {
            return Ok(());
        }
        let fingerprints = Vec::from_iter(fingerprints);
        tracing::warn!(
            requests,
            fingerprints = fingerprints.join(" "),
            "senders got 503 for URLs that Redis does not know; after a restore, give them new ones"
        );
        let note = script::NOTE_UNKNOWN_URLS.call(Scope::Directory).with(MAX_KEPT).with(fingerprints);
        self.0.writes.write(Scope::Directory, note).await
    }

    /// The fingerprint of each that was asked for since then, and when it last was. The latest first.
    pub async fn unknown_urls(&self, since_ms: u64) -> Result<Vec<(String, u64)>> {
        let range = (Scope::Directory.key("unknown_urls"), "+inf", since_ms, "BYSCORE", "REV", "WITHSCORES");
        let found: Vec<(String, f64)> = self.0.reads.read(redis::cmd("ZRANGE").with(range)).await?;
        Ok(found.into_iter().map(|(fingerprint, at_ms)| (fingerprint, at_ms as u64)).collect())
    }
}
