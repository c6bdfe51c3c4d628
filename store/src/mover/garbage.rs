//! Removes from the archive what Redis lists as garbage, and nothing else.

use futures_util::{StreamExt, TryStreamExt, stream};

use super::Mover;
use crate::{
    Result,
    archive::Folder,
    format::keys::Scope,
    redis::{link::With, script},
};

const REMOVALS_PER_ROUND: usize = 256;
const REMOVALS_AT_ONCE: usize = 16;

impl Mover {
    /// `moves` is Redis's count of them. Says whether there is more.
    pub(super) async fn collect_garbage(&mut self, moves: u64) -> Result<bool> {
        let (folder, scope) = (self.store.folder()?, Scope::Partition(self.partition));
        let mut noted = Ok(());
        if self.agreed_moves != Some(moves) {
            self.agreed_moves = None;
            let Some(moves) = self.compare_moves(&folder).await? else { return Ok(false) };
            // A full disk takes no count, and is in most need of what follows.
            noted = folder.objects.put(&self.count_name(), moves.to_string().into()).await;
            self.agreed_moves = noted.is_ok().then_some(moves);
        }
        let garbage: Vec<String> =
            self.store.0.reads.read(script::DUE_GARBAGE.call(scope).with(REMOVALS_PER_ROUND)).await?;
        if !garbage.is_empty() {
            // In a folder that is not mounted, everything would seem to be gone already.
            self.store.check_archive().await?;
            let removals: Vec<_> = garbage.iter().map(|member| self.remove(&folder, member)).collect();
            stream::iter(removals).buffer_unordered(REMOVALS_AT_ONCE).try_collect::<()>().await?;
            self.store
                .0
                .writes
                .write::<()>(scope, redis::cmd("ZREM").with(scope.key("garbage")).with(&garbage))
                .await?;
        }
        noted?;
        Ok(garbage.len() == REMOVALS_PER_ROUND)
    }

    fn count_name(&self) -> String {
        format!("{}/moves", self.partition.0)
    }

    /// Redis's count, unless it is behind the archive's. That is read first, since it is written last.
    async fn compare_moves(&self, folder: &Folder) -> Result<Option<u64>> {
        self.store.check_archive().await?;
        let archived: u64 = match folder.objects.get(&self.count_name()).await {
            Err(hookrun_archive::Error::Missing(_)) => 0,
            count => String::from_utf8_lossy(&count?).parse().unwrap_or(0),
        };
        let scope = Scope::Partition(self.partition);
        self.store.0.writes.write(scope, script::COMPARE_MOVES.call(scope).with(archived)).await
    }

    /// See `packs.lua` for the kinds of member.
    async fn remove(&self, folder: &Folder, member: &str) -> Result<()> {
        Ok(match member.strip_suffix('/') {
            Some(trigger) => folder.objects.delete_folder(&format!("{}/{trigger}", self.partition.0)).await,
            None => folder.objects.delete(member.trim_start_matches('?')).await,
        }?)
    }
}
