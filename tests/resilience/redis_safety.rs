//! Any doubt about the store is a 503, or a refusal to start.

use hookrun_client::api::*;
use hookrun_store::SecretKeys;

use crate::support::*;

#[tokio::test]
async fn a_redis_that_could_lose_deliveries_is_refused_with_the_fix() {
    for (settings, fix) in [
        (&["--appendfsync", "everysec"][..], "set `appendfsync always`"),
        (&["--appendonly", "no"], "set `appendonly yes`"),
        (&["--maxmemory", "0"], "set `maxmemory`"),
        (&["--maxmemory-policy", "allkeys-lru"], "set `maxmemory-policy noeviction`"),
        (&["--no-appendfsync-on-rewrite", "yes"], "set `no-appendfsync-on-rewrite no`"),
        (&["--io-threads", "2"], "set `io-threads 1`"),
        (&["--user", "default", "on", "nopass", "~*", "&*", "+@all", "-config"], "hides its settings"),
        (&["--user", "default", "on", "nopass", "~hookrun:{d*", "&*", "+@all"], "user default off +@all"),
    ] {
        let site = Site::new(settings).await;
        for command in [&["init"][..], &["ingress", "--http", ANY_PORT], &["dispatcher", "--public-url", "http://h"]] {
            finish(&mut site.command(command)).await.assert_fails_with(fix);
        }
    }
    let site = Site::new(&["--appendonly", "no"]).await;
    finish(site.command(&["init"]).env("HOOKRUN_ALLOW_UNSAFE_REDIS", "1")).await.ok();
}

#[tokio::test]
async fn services_start_only_on_their_own_data() {
    let site = Site::new(&[]).await;
    let ingress = || site.command(&["ingress", "--http", ANY_PORT]);
    finish(&mut ingress()).await.assert_fails_with("run `hookrun init`");
    finish(site.command(&["init"]).env("HOOKRUN_SECRET_KEY", "short")).await.assert_fails_with("64 hex digits");
    let printed = finish(&mut site.command(&["init"])).await.ok().to_owned();
    assert!(printed.starts_with("hrk_") && printed.lines().count() == 1, "{printed}");
    finish(&mut site.command(&["init"])).await.assert_fails_with("prepared before");
    finish(ingress().env("HOOKRUN_SECRET_KEY", SecretKeys::random_hex())).await.assert_fails_with("is not the key");
    let public = ["dispatcher", "--public-url", "http://h", "--grpc", "0.0.0.0:0"];
    finish(&mut site.command(&public)).await.assert_fails_with("--allow-plaintext");

    // In protobuf, the last value of a field counts: this sets the marker's format to 3.
    site.ask::<()>(&["APPEND", "hookrun:{directory}:marker", "\u{8}\u{3}"]).await;
    finish(&mut ingress()).await.assert_fails_with("needs a newer Hookrun");
}

#[tokio::test]
async fn a_lost_owner_key_is_replaced_and_the_data_stays() {
    let stack = Stack::start().await;
    stack.live("orders", "").await;
    let new_key = finish(&mut stack.site.command(&["init", "--new-owner-key"])).await.ok().trim_end().to_owned();
    stack.cli(&["trigger", "get", "orders"]).await.assert_fails_with("the API key is not known");
    finish(stack.command(&["trigger", "get", "orders"]).env("HOOKRUN_API_KEY", new_key)).await.ok();
}

#[tokio::test]
async fn an_init_that_was_cut_off_can_be_repeated_with_any_key() {
    let mut site = Site::new(&[]).await;
    finish(&mut site.command(&["init", "--partitions", "3"])).await.ok();
    site.ask::<()>(&["DEL", "hookrun:{directory}:marker"]).await;
    site.secret_key = SecretKeys::random_hex();
    let stack = Stack::on(site, &[]).await;
    post(&stack.live("orders", "").await, "{}").accepted().await;
}

#[tokio::test]
async fn a_stopped_redis_gives_503_and_the_retry_makes_one_run() {
    let mut stack = Stack::start().await;
    let url = stack.live("orders", "").await;
    post(&url, "{}").id("before").accepted().await;
    stack.site.redis.stop(Signal::TERM).await;
    for url in [url.clone(), format!("{}/hooks/unknown", stack.ingress.url)] {
        post(&url, "{}").id("during").send().await.assert_error(503, "unavailable");
    }
    stack.cli(&["run", "list"]).await.assert_fails_with("Redis");

    stack.site.redis.launch().await.unwrap();
    assert_eq!(stack.runs().await.len(), 1);
    for id in ["before", "during", "during"] {
        post(&url, "{}").id(id).accepted().await;
    }
    assert_eq!(stack.runs().await.len(), 2);
}

#[tokio::test]
async fn a_frozen_redis_gives_503_and_leases_get_another_term_after_it() {
    let stack = Stack::start().await;
    let url = stack.live("orders", "").await;
    post(&url, "{}").accepted().await;
    let lease = stack.subscribe(std::time::Duration::from_secs(12), 1).await.lease().await;
    stack.site.signal_redis(Signal::STOP);
    post(&url, "{}").id("d1").send().await.assert_error(503, "unavailable");
    stack.dispatcher.process.wait_for("cannot run timers").await;
    stack.site.signal_redis(Signal::CONT);

    let moved = eventually("the lease to move", async || {
        Some(stack.run(lease.run()).await).filter(|run| run.due_time != lease.run().due_time)
    })
    .await;
    assert_eq!((moved.state(), moved.failed_attempts.len()), (RunState::Running, 0));
    post(&url, "{}").id("d1").accepted().await;
    assert_eq!(stack.runs().await.len(), 2);
}

#[tokio::test]
async fn a_service_that_starts_while_redis_stalls_waits_for_it() {
    let stack = Stack::start().await;
    let url = stack.live("orders", "").await;
    stack.site.signal_redis(Signal::STOP);
    let stall = async {
        // Each waits for as long as one try of the new service does.
        for _ in 0..3 {
            post(&url, "{}").send().await.assert_error(503, "unavailable");
        }
        stack.site.signal_redis(Signal::CONT);
    };
    let (ingress, ()) = tokio::join!(stack.site.start_ingress(&[]), stall);
    until("a delivery", async || post(&ingress.rebase(&url), "{}").send().await.status == 202).await;
}

#[tokio::test]
async fn lost_data_never_looks_like_an_unknown_token() {
    let stack = Stack::start().await;
    let url = stack.live("orders", "").await;
    let unknown = format!("{}/hooks/unknown", stack.ingress.url);
    post(&url, "{}").accepted().await;

    stack.site.ask::<()>(&["FLUSHALL"]).await;
    for url in [&url, &unknown] {
        post(url, "{}").send().await.assert_error(503, "unavailable");
    }
    stack.cli(&["trigger", "list"]).await.assert_fails_with("data is not in this Redis");

    // Now Redis looks like a backup from before the trigger was made.
    finish(&mut stack.site.command(&["init", "--partitions", "3"])).await.ok();
    post(&url, "{}").send().await.assert_error(503, "unavailable");
    post(&unknown, "{}").accepted().await;
}

#[tokio::test]
async fn a_redis_that_comes_back_unsafe_is_not_trusted() {
    let stack = Stack::start().await;
    let url = stack.live("orders", "").await;
    post(&url, "{}").accepted().await;
    stack.site.ask::<()>(&["CONFIG", "SET", "appendfsync", "no"]).await;
    stack.site.ask::<()>(&["CLIENT", "KILL", "TYPE", "normal"]).await;
    for _ in 0..2 {
        post(&url, "{}").send().await.assert_error(503, "unavailable");
    }
    stack.site.ask::<()>(&["CONFIG", "SET", "appendfsync", "always"]).await;
    post(&url, "{}").accepted().await;
}

#[tokio::test]
async fn with_a_replica_to_wait_for_not_even_a_duplicate_succeeds_without_it() {
    let port = spare_port().to_string();
    let site = Site::new(&["--port", &port, "--bind", "127.0.0.1", "--repl-diskless-sync-delay", "0"]).await;
    let replica = Site::new(&["--replicaof", "127.0.0.1", &port]).await;
    until("the replica", async || {
        replica.ask::<String>(&["INFO", "replication"]).await.contains("master_link_status:up")
    })
    .await;
    finish(&mut replica.command(&["init"])).await.assert_fails_with("it is a replica");
    let stack = Stack::on(site, &["--redis-wait-replicas", "1"]).await;
    let url = stack.live("orders", "").await;
    let second = stack.site.start_ingress(&["--redis-wait-replicas", "1"]).await;

    post(&url, "{}").accepted().await;
    let mut executor = stack.subscribe(LONG_LEASE, 0).await;

    replica.signal_redis(Signal::STOP);
    executor.grant(1);
    for url in [url.clone(), second.rebase(&url)] {
        post(&url, "{}").id("d1").send().await.assert_error(503, "unavailable");
    }
    replica.signal_redis(Signal::CONT);
    post(&url, "{}").id("d1").accepted().await;
    assert_eq!(stack.runs().await.len(), 2);
    // The lease that could not be confirmed reached no executor, so it spent no attempt.
    let run = executor.lease().await.run.unwrap();
    assert_eq!((run.delivery_id.as_str(), run.attempt), ("", 1));
}

#[tokio::test]
async fn a_server_without_scripts_or_wait_is_refused_at_the_start() {
    for (settings, lack) in [
        (&["--rename-command", "WAIT", "OTHER"][..], "it refuses WAIT"),
        (&["--user", "default", "on", "nopass", "~*", "&*", "+@all", "-wait"], "it refuses WAIT"),
        (&["--user", "default", "on", "nopass", "~*", "&*", "+@all", "-script"], "begin with `#!lua`"),
    ] {
        let site = Site::new(settings).await;
        for command in [&["init"][..], &["ingress", "--http", ANY_PORT], &["dispatcher", "--public-url", "http://h"]] {
            let command = [command, &["--allow-unsafe-redis", "--redis-wait-replicas", "1"]].concat();
            finish(&mut site.command(&command)).await.assert_fails_with(lack);
        }
    }
    let alone = Stack::on(Site::new(&["--rename-command", "WAIT", "OTHER"]).await, &[]).await;
    post(&alone.live("orders", "").await, "{}").accepted().await;
}

/// `make test-valkey` relies on this to show that it has not tested Redis twice.
#[tokio::test]
async fn doctor_gives_the_own_version_of_the_server_that_is_tested() {
    let stack = Stack::start().await;
    let info: redis::InfoDict = stack.site.ask(&["INFO", "server"]).await;
    let server = info.get("server_name").unwrap_or("redis".to_owned());
    if let Ok(expected) = std::env::var("TEST_SERVER") {
        assert_eq!(server, expected);
    }
    let version: String = info.get(&format!("{server}_version")).unwrap();
    assert!(stack.line("doctor").await.ok().contains(&format!("is durable (version {version},")));
}

#[tokio::test]
async fn scripts_that_redis_has_dropped_are_loaded_again() {
    let stack = Stack::start().await;
    let url = stack.live("orders", "").await;
    post(&url, "{}").id(0).accepted().await;
    stack.site.ask::<()>(&["SCRIPT", "FLUSH"]).await;
    until("a delivery", async || post(&url, "{}").id(1).send().await.status == 202).await;
    let list = || ListRunsRequest { parent: "namespaces/default".into(), ..Default::default() };
    let listed = eventually("the list", async || stack.client.runs().list_runs(list()).await.ok()).await;
    assert_eq!(listed.into_inner().runs.len(), 2);
}
