//! Backups of an installation that has an archive.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use super::backup::{backup, dir_of, files, restore, resume, site_for};
use crate::support::{s3::S3Server, *};

type Variables = Vec<(&'static str, String)>;

async fn site(archive: &Variables) -> Site {
    let variables = [archive.clone(), vec![("HOOKRUN_ARCHIVE_AFTER", "0s".into())]].concat();
    Site { variables, ..Site::new(&[]).await }
}

fn in_folder(folder: &TempDir) -> Variables {
    vec![("HOOKRUN_ARCHIVE_URL", format!("file://{}", folder.path().display()))]
}

/// Returns once they have left Redis.
async fn archive_some(stack: &Stack, url: &str, bodies: &[String]) {
    for body in bodies {
        post(url, body).id(body.len()).accepted().await;
    }
    let frames = ["KEYS", "hookrun:*:frames"];
    until("the move", async || stack.site.ask::<Vec<String>>(&frames).await.is_empty()).await;
}

fn bodies(lengths: &[usize]) -> Vec<String> {
    lengths.iter().map(|length| numbers(*length)).collect()
}

fn objects_in(folder: &Path, kind: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let files = paths.flat_map(|path| if path.is_dir() { objects_in(&path, kind) } else { vec![path] });
    files.filter(|path| path.to_str().unwrap().contains(kind)).collect()
}

fn packs_in(folder: &Path) -> Vec<PathBuf> {
    objects_in(folder, "/events-")
}

/// Into the very same archive, where the copy and the original then go their own ways.
async fn restore_beside_the_original(archive: Variables) {
    let (stack, target) = tokio::join!(async { Stack::on(site(&archive).await, &[]).await }, site(&archive));
    let (url, kept) = (stack.live("orders", "").await, bodies(&[1, 2, 20_000]));
    archive_some(&stack, &url, &kept).await;
    finish(backup(&stack).env_remove("HOOKRUN_ARCHIVE_URL")).await.assert_fails_with("give --archive-url");
    let elsewhere = format!("{}/elsewhere", archive.iter().find(|(name, _)| name.ends_with("ARCHIVE_URL")).unwrap().1);
    finish(backup(&stack).env("HOOKRUN_ARCHIVE_URL", elsewhere)).await.assert_fails_with("none of this installation's");
    finish(&mut backup(&stack)).await.ok();
    archive_some(&stack, &url, &bodies(&[3])).await;

    let target = site_for(&stack, target);
    finish(restore(&stack, &target).env_remove("HOOKRUN_ARCHIVE_URL")).await.assert_fails_with("give --archive-url");
    finish(&mut restore(&stack, &target)).await.ok();
    let copy = resume(&stack, target, &[]).await;
    assert_eq!(copy.outputs().await, kept);
    assert_eq!(copy.line(&format!("run find {} --json", kept[2].len())).await.rows().len(), 1);
    archive_some(&copy, &copy.ingress.rebase(&url), &bodies(&[4])).await;
    assert_eq!(copy.subscribe(LONG_LEASE, 1).await.lease().await.text(), kept[0]);

    copy.line("trigger delete orders --force").await.ok();
    let is_collected = async || {
        let garbage = "for _, key in ipairs(redis.call('KEYS', '*:garbage')) do
            if redis.call('ZCOUNT', key, 0, 0) > 0 then return false end
          end
          return true";
        copy.site.ask::<bool>(&["EVAL", garbage, "0"]).await
    };
    until("the copy to remove its packs", is_collected).await;
    // It has nothing cached.
    let (dispatcher, client) = stack.another_dispatcher(&[]).await;
    assert_eq!(Stack { dispatcher, client, ..stack }.outputs().await, bodies(&[1, 2, 20_000, 3]));
}

#[tokio::test]
async fn a_restored_copy_has_the_archived_runs_and_leaves_the_originals_packs_alone() {
    let folder = TempDir::new().unwrap();
    restore_beside_the_original(in_folder(&folder)).await;
}

#[tokio::test]
#[ignore = "needs SeaweedFS; `make interop` runs it"]
async fn so_it_does_on_s3() {
    let s3 = S3Server::start().await;
    restore_beside_the_original(s3.variables()).await;
}

#[tokio::test]
async fn a_backup_keeps_packs_from_being_removed_and_has_those_of_a_trigger_deleted_meanwhile() {
    let (folder, new_folder) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let stack = Stack::on(site(&in_folder(&folder)).await, &[]).await;
    archive_some(&stack, &stack.live("orders", "").await, &bodies(&[5])).await;
    let redis = &stack.site;
    redis.ask::<()>(&["CONFIG", "SET", "repl-diskless-sync-delay", "1000"]).await;
    let mut taking = Process::start(&mut backup(&stack));
    let replication = async || redis.ask::<String>(&["INFO", "replication"]).await;
    until("its request", async || replication().await.contains("wait_bgsave")).await;
    // The snapshot is small enough to wait in its socket.
    taking.signal(Signal::STOP);
    redis.ask::<()>(&["CONFIG", "SET", "repl-diskless-sync-delay", "0"]).await;
    until("the snapshot", async || replication().await.contains("connected_slaves:0")).await;
    stack.line("trigger delete orders --force").await.ok();
    // The mover has been round since.
    archive_some(&stack, &stack.live("others", "").await, &bodies(&[6])).await;
    assert_eq!(packs_in(folder.path()).len(), 2);
    taking.signal(Signal::CONT);
    assert!(taking.exit().await.success());
    until("the removal", async || packs_in(folder.path()).len() == 1).await;

    let target = site_for(&stack, site(&in_folder(&new_folder)).await);
    finish(&mut restore(&stack, &target)).await.ok();
    assert_eq!(resume(&stack, target, &[]).await.outputs().await, bodies(&[5]));
}

#[tokio::test]
async fn a_repeated_backup_fetches_only_what_it_lacks_and_a_damaged_pack_spoils_only_its_own_runs() {
    let (folder, new_folder) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let stack = Stack::on(site(&in_folder(&folder)).await, &[]).await;
    let back_up = async || {
        finish(&mut backup(&stack)).await.ok();
        BTreeMap::from_iter(files(&dir_of(&stack)).into_iter().map(|file| (fs::read(&file).unwrap(), file)))
    };
    archive_some(&stack, &stack.live("old", "").await, &bodies(&[7])).await;
    let pack = fs::read(&packs_in(folder.path())[0]).unwrap();
    let copy = back_up().await.remove(&pack).unwrap();
    let written = fs::File::open(&copy).unwrap();
    archive_some(&stack, &stack.live("new", "").await, &bodies(&[8])).await;
    back_up().await;
    assert_eq!(fs::metadata(&copy).unwrap().ino(), written.metadata().unwrap().ino());
    fs::write(&copy, "rotten").unwrap();
    assert!(back_up().await.contains_key(&pack));

    fs::write(&copy, "rotten").unwrap();
    let target = site_for(&stack, site(&in_folder(&new_folder)).await);
    finish(&mut restore(&stack, &target)).await.assert_fails_with("is missing or damaged");
    finish(restore(&stack, &target).arg("--skip-damaged-packs")).await.ok();
    assert_eq!(fs::read_dir(&new_folder).unwrap().count(), 1, "the first attempt's folder is still there");
    let restored = resume(&stack, target, &[]).await;
    let body = async |trigger: &str| {
        let runs = restored.line(&format!("run list --trigger {trigger} --json")).await.rows();
        restored.line(&format!("run body {}", runs[0]["id"].as_str().unwrap())).await
    };
    assert_eq!(body("new").await.ok(), numbers(8));
    body("old").await.assert_fails_with("has lost the pack");
}

#[tokio::test]
async fn a_pack_that_the_archive_has_lost_stays_in_the_backup_and_one_that_it_never_had_is_named() {
    let folder = TempDir::new().unwrap();
    let stack = Stack::on(site(&in_folder(&folder)).await, &[]).await;
    archive_some(&stack, &stack.live("orders", "").await, &bodies(&[9])).await;
    let state = async || stack.site.ask::<Vec<String>>(&["KEYS", "hookrun:*:state"]).await.remove(0);
    let has_shelf = async || {
        stack.site.ask::<Vec<Vec<u8>>>(&["HKEYS", &state().await]).await.iter().any(|it| it.starts_with(b"shelf:"))
    };
    until("its run to leave too", has_shelf).await;
    finish(&mut backup(&stack)).await.ok();
    let packs = ["/events-", "/runs-", "/ids/"].map(|kind| objects_in(folder.path(), kind).remove(0));
    let contents = packs.each_ref().map(|pack| fs::read(pack).unwrap());
    packs[..2].iter().for_each(|pack| fs::remove_file(pack).unwrap());
    fs::write(&packs[2], &contents[2][1..]).unwrap();

    finish(&mut backup(&stack)).await.ok();
    let kept = Vec::from_iter(files(&dir_of(&stack)).iter().map(|file| fs::read(file).unwrap()));
    assert!(contents.iter().all(|content| kept.contains(content)));
    for line in [&["backup", "fresh"][..], &["restore", "--verify", "fresh"]] {
        finish(&mut stack.site.command(line)).await.assert_fails_with("lacks 3 packs that the archive had lost");
    }
}
