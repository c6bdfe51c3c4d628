//! Takes a backup under traffic: holds the archive, takes the snapshots, and then copies every object.

use std::{collections::BTreeMap, path::Path};

use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use hookrun_archive::Archive;
use hookrun_store::{BackupError, Source, Store, Survey};

use crate::{
    Error, OBJECTS_AT_ONCE, Progress, Result,
    folder::Folder,
    manifest::{Content, Manifest, Snapshot, VERSION, is_pack},
};

/// An earlier backup in `dir` gives the packs that it has, even those that the archive has lost since, and stays whole until the new one replaces it.
pub async fn take(store: &Store, archive: Option<&Archive>, dir: &Path, progress: Progress<'_>) -> Result<Manifest> {
    let survey = store.survey().await?;
    let archive = survey.archive_id.as_ref().map(|id| archive.map(|it| it.within(id)).ok_or(Error::NeedsArchive));
    let (archive, folder) = (archive.transpose()?, Folder::for_writing(dir)?);
    let (earlier, series) = (folder.manifest()?, store.backup_series().await?);
    if earlier.as_ref().is_some_and(|earlier| earlier.series != series) {
        return Err(Error::OtherInstallation(dir.into()));
    }
    folder.keep_only(earlier.as_ref())?;

    let taking = Taking { store, folder: &folder, progress };
    let hold = store.hold_archive().await?;
    let copy = async {
        let (taken_ms, snapshots) = (store.now_ms().await?, taking.snapshots(&survey).await?);
        let (objects, lost_packs) = match &archive {
            Some(archive) => taking.objects(archive, earlier.as_ref().map(|it| &it.objects)).await?,
            None => Default::default(),
        };
        let partitions = snapshots.iter().map(|it| it.tags.len() as u16).sum::<u16>() - 1;
        let (key_ids, archive_id) = (survey.key_ids.clone(), survey.archive_id.clone());
        Ok(Manifest {
            version: VERSION,
            taken_ms,
            series,
            key_ids,
            partitions,
            snapshots,
            archive_id,
            objects,
            lost_packs,
        })
    };
    let copied: Result<_> = tokio::select! {
        copied = copy => copied,
        lapse = hold.keep() => Err(lapse.into()),
    };
    let released = hold.release().await;
    let manifest = copied?;
    released?;

    folder.commit(&manifest)?;
    if let Err(error) = store.note_backup("Backup", manifest.taken_ms).await {
        tracing::warn!("the backup is whole, but `doctor` and the audit log will not know of it: {error}");
    }
    folder.keep_only(Some(&manifest)).map(|()| manifest)
}

type Objects = BTreeMap<String, Content>;

struct Taking<'a> {
    store: &'a Store,
    folder: &'a Folder,
    progress: Progress<'a>,
}

impl Taking<'_> {
    /// All at once, so that the shards' are as close in time as can be.
    async fn snapshots(&self, survey: &Survey) -> Result<Vec<Snapshot>> {
        let snapshots = try_join_all(survey.sources.iter().map(|source| self.snapshot(source))).await?;
        if self.store.survey().await? == *survey { Ok(snapshots) } else { Err(BackupError::Changed.into()) }
    }

    async fn snapshot(&self, source: &Source) -> Result<Snapshot> {
        let (mut file, mut snapshot) = (self.folder.new_file()?, self.store.snapshot(source).await?);
        while let Some(bytes) = snapshot.next().await? {
            file.write(&bytes).await?;
            (self.progress)(bytes.len() as u64);
        }
        let (program, tags) = (source.program.clone(), source.tags.clone());
        Ok(Snapshot { program, database: source.database, tags, content: file.finish().await? })
    }

    /// Also returns the packs that are needed, and could not be had.
    async fn objects(&self, archive: &Archive, known: Option<&Objects>) -> Result<(Objects, Vec<String>)> {
        // In this order, and under the hold, all that are needed must be listed.
        let needed = self.store.needed_packs().await?;
        let mut sizes: BTreeMap<_, _> = archive.list().try_collect().await?;
        if sizes.is_empty() {
            return Err(Error::OtherArchive);
        }
        sizes.extend(needed.clone());
        let copy = async |(name, size): (String, u64)| {
            let known = known.and_then(|known| known.get(&name)).filter(|it| is_pack(&name) && it.bytes == size);
            Ok::<_, Error>(self.object(archive, &name, known).await?.map(|content| (name, content)))
        };
        let copies = stream::iter(sizes).map(copy).buffer_unordered(OBJECTS_AT_ONCE);
        let objects: Objects = copies.try_filter_map(async |copied| Ok(copied)).try_collect().await?;
        let lost = needed.into_iter().filter(|(name, size)| objects.get(name).is_none_or(|it| it.bytes != *size));
        let lost = lost.map(|(name, _)| name).collect();
        Ok((objects, lost))
    }

    /// `None` if it is not there.
    async fn object(&self, archive: &Archive, name: &str, known: Option<&Content>) -> Result<Option<Content>> {
        if let Some(content) = known
            && self.folder.read(content, |bytes| (self.progress)(bytes.len() as u64)).await.is_ok()
        {
            return Ok(Some(content.clone()));
        }
        let bytes = match archive.get(name).await {
            Err(hookrun_archive::Error::Missing(_)) => return Ok(None),
            bytes => bytes?,
        };
        let mut file = self.folder.new_file()?;
        file.write(&bytes).await?;
        (self.progress)(bytes.len() as u64);
        file.finish().await.map(Some)
    }
}
