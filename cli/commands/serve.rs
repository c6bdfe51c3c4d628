//! `init`, `ingress` and `dispatcher`: Hookrun in production.

use anyhow::Result;
use clap::{Args, builder::RangedI64ValueParser, value_parser};
use hookrun_service::Signals;
use hookrun_store::MAX_PARTITIONS;

use crate::{
    print,
    server::{self, GrpcOptions, Lifecycle, Proxies, RedisOptions},
};

#[derive(Args)]
pub struct Init {
    /// How many groups of keys triggers are spread over [default: 1, or in a Cluster 4 for each shard]
    #[arg(long, env = "HOOKRUN_PARTITIONS", value_parser = partition_count(), value_name = "N")]
    partitions: Option<u16>,
    /// For a Redis that is prepared already: add partitions for new triggers, while the services run
    #[arg(long, value_parser = partition_count(), conflicts_with = "new_owner_key", value_name = "N")]
    grow_to: Option<u16>,
    /// For a Cluster of which one shard was emptied or restored: start afresh the partitions that have lost their data
    #[arg(long, conflicts_with_all = ["grow_to", "new_owner_key"])]
    repair: bool,
    /// For a Redis that is prepared already: replace its owner key, and change nothing else
    #[arg(long)]
    new_owner_key: bool,
    #[command(flatten)]
    redis: RedisOptions,
}

fn partition_count() -> RangedI64ValueParser<u16> {
    value_parser!(u16).range(1..=i64::from(MAX_PARTITIONS))
}

impl Init {
    pub async fn run(self) -> Result<()> {
        if let Some(count) = self.grow_to {
            self.redis.open().await?.grow_to(count).await?;
            return Ok(print::line(format!("There are {count} partitions."))?);
        }
        if self.repair {
            let lost = self.redis.open().await?.repair_partitions().await?;
            return Ok(print::line(match lost[..] {
                [] => "No partition had lost its data.".into(),
                _ => format!("The partitions {lost:?} are empty now. Apply your trigger files: theirs get new URLs."),
            })?);
        }
        let (settings, key, owner_key) =
            (self.redis.settings()?, self.redis.secret_key()?, hookrun_store::new_api_key());
        if self.new_owner_key {
            self.redis.open().await?.set_owner_key(&owner_key).await?;
        } else {
            server::with_patience(async || hookrun_store::init(&settings, &key, self.partitions, &owner_key).await)
                .await?;
        }
        Ok(print::line(owner_key)?)
    }
}

#[derive(Args)]
pub struct Ingress {
    /// Where senders connect
    #[arg(long, env = "HOOKRUN_HTTP", default_value = "0.0.0.0:8080", value_name = "ADDR")]
    http: String,
    #[command(flatten)]
    proxies: Proxies,
    #[command(flatten)]
    redis: RedisOptions,
    #[command(flatten)]
    lifecycle: Lifecycle,
}

impl Ingress {
    pub async fn run(self) -> Result<()> {
        let store = self.redis.open().await?;
        let serve = self.lifecycle.run(Signals::catch()?, &store, async |shutdown| {
            hookrun_ingress::serve(
                server::listen("http", &self.http).await?,
                store.clone(),
                self.proxies.trusted_proxies,
                shutdown.stopping,
            )
            .await;
            Ok(())
        });
        serve.await
    }
}

#[derive(Args)]
pub struct Dispatcher {
    /// The URL at which senders reach the ingress, such as https://hooks.example.com
    #[arg(long, env = "HOOKRUN_PUBLIC_URL", value_parser = server::public_url, value_name = "URL")]
    public_url: String,
    #[command(flatten)]
    grpc: GrpcOptions,
    #[command(flatten)]
    redis: RedisOptions,
    #[command(flatten)]
    lifecycle: Lifecycle,
}

impl Dispatcher {
    pub async fn run(self) -> Result<()> {
        let store = self.redis.open().await?;
        let settings = self.grpc.settings(self.public_url);
        let serve = self.lifecycle.run(Signals::catch()?, &store, async |shutdown| {
            Ok(hookrun_dispatcher::serve(self.grpc.listen().await?, store.clone(), settings, shutdown).await?)
        });
        serve.await
    }
}
