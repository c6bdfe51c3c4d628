//! Giving an installation an archive.

use super::{backlog::work_off, body, eager};
use crate::support::*;

#[tokio::test]
async fn an_installation_gains_an_archive_and_then_needs_that_one() {
    let mut stack = Stack::start().await;
    post(&stack.live("t", "").await, body(0, 10)).accepted().await;
    let (url, other) = (
        format!("file://{}", stack.site.archive().display()),
        format!("file://{}/other", stack.site.dir.path().display()),
    );
    let dispatcher = ["dispatcher", "--public-url", "http://localhost", "--grpc", ANY_PORT];
    let run = async |arguments: &[&[&str]]| finish(&mut stack.site.command(&arguments.concat())).await;
    run(&[&dispatcher, &["--archive-url", &url]]).await.assert_fails_with("init --archive-url");
    for (bad, problem) in [
        ("archive", "file:///PATH"),
        ("file://archive/x", "not absolute"),
        ("s3://key:secret@bucket", "AWS_*"),
        ("gs://b", "`gs`"),
    ] {
        run(&[&["init", "--archive-url", bad]]).await.assert_fails_with(problem);
    }
    assert!(run(&[&["init", "--archive-url", &url]]).await.ok().contains("Restart each dispatcher"));
    run(&[&["init", "--archive-url", &other]]).await.assert_fails_with("lacks this installation's folder");
    run(&[&dispatcher]).await.assert_fails_with("--archive-url");
    assert!(stack.diagnosis().await.contains("each dispatcher needs"));

    (stack.dispatcher, stack.client) =
        stack.another_dispatcher(&["--archive-url", &url, "--archive-after", "0s"]).await;
    stack.until_moved("t").await;
    assert_eq!(work_off(&stack, "default", 1).await, [body(0, 10)]);
}

#[tokio::test]
async fn two_installations_share_a_folder_and_touch_only_their_own() {
    let first = eager().await;
    let mut site = Site::new(&[]).await;
    (site.variables, site.secret_key) = (first.site.variables.clone(), first.site.secret_key.clone());
    let second = Stack::on(site, &[]).await;
    for (number, stack) in [&first, &second].into_iter().enumerate() {
        post(&stack.live("t", "").await, body(number, 10)).accepted().await;
        stack.until_moved("t").await;
    }
    assert_eq!((std::fs::read_dir(first.site.archive()).unwrap().count(), first.packs("/events-").len()), (2, 2));
    second.line("trigger delete t --force").await.ok();
    tokio::join!(first.collect_garbage(), second.collect_garbage());
    assert_eq!(first.packs("/events-").len(), 1);
    assert_eq!(work_off(&first, "default", 1).await, [body(0, 10)]);
}

#[tokio::test]
async fn dev_has_an_archive_with_nothing_to_set_up() {
    let dir = tempfile::tempdir().unwrap();
    let options = [
        "dev",
        "--http",
        ANY_PORT,
        "--grpc",
        ANY_PORT,
        "--console",
        ANY_PORT,
        "--max-memory",
        "32MiB",
        "--archive-after",
        "0s",
    ];
    let dev = Process::start(&mut hookrun(dir.path(), &options));
    dev.wait_for("API key").await;
    let cli = async |line: &str| finish(&mut hookrun(dir.path(), &line.split(' ').collect::<Vec<_>>())).await;
    cli("trigger create t").await.ok();
    cli("trigger test t -d {}").await.ok();
    let status = async || cli("status --json").await.rows().remove(0);
    until("the event to move", async || status().await["triggers"][0]["archivedBytes"].as_u64() > Some(0)).await;
    assert_eq!(status().await["redis"]["maxBytes"], 32 << 20);
    assert!(dir.path().join(".hookrun/archive").is_dir());
}
