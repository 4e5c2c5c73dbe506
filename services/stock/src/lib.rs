//! The stock service: sales, their holds in Redis, and the ledger in PostgreSQL.
//!
//! Redis hands out units ([`reserve`]); the ledger decides, and Redis follows it ([`commit`]). Three jobs make that
//! last: [`sweep`] sends again what Kafka lost, [`rebuild`] restores what Redis lost, and [`reconcile`] compares.

mod archive;
mod backend;
mod books;
mod commit;
mod consumer;
mod decide;
mod define;
mod demo;
mod erase;
mod http;
mod jobs;
mod metrics_help;
mod rebuild;
mod reconcile;
mod reserve;
mod round_robin;
mod snapshot;
mod store;
mod sweep;
mod terms;
#[cfg(test)]
mod tests;

use std::{process::ExitCode, sync::Arc, time::Duration};

use seckill_contract::{operations::Service, rules::Dependency, topics};
use seckill_messaging::{Backlog, Kafka, KafkaSettings};
use seckill_runtime::{
    Database, Redis, Secret, ServiceContext, Settings,
    http::{Replicas, ServiceClient},
};

use crate::{
    snapshot::SnapshotCache,
    store::{holds::Holds, ledger::Ledger, sales::Sales},
};

/// The stock service's settings.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct Config {
    /// The Redis for holds, run with `appendfsync always` and `noeviction`: redis://HOST:PORT,
    /// redis+sentinel://HOST:PORT,.../MASTER or redis+cluster://HOST:PORT,... (rediss for TLS)
    #[arg(long, env = "SECKILL_STOCK_REDIS_URL", hide_env_values = true)]
    pub stock_redis_url: Secret,

    /// The order service's replicas, as HOST:PORT,...
    #[arg(long, env = "SECKILL_ORDER_PEERS")]
    pub order_peers: String,

    /// How long after its end a finished sale is archived
    #[arg(long, env = "SECKILL_ARCHIVE_AFTER", default_value = "1day", value_parser = humantime::parse_duration)]
    pub archive_after: Duration,

    #[command(flatten)]
    pub kafka: KafkaSettings,

    #[command(flatten)]
    pub settings: Settings,
}

/// Runs the service until it is told to stop.
pub fn main(config: Config) -> ExitCode {
    seckill_runtime::run_service(Service::Stock, &config.settings, |context| {
        seckill_runtime::telemetry::describe(metrics_help::HELP);
        let stock = Arc::new(Stock::open(context, &config)?);
        consumer::start(&stock)?;
        jobs::start(&stock, config.archive_after);
        Ok(http::api(stock))
    })
}

struct Stock {
    context: ServiceContext,
    sales: Sales,
    ledger: Ledger,
    holds: Holds,
    kafka: Kafka,
    /// Holds that wait in Kafka to be confirmed.
    requests: Backlog,
    order: ServiceClient,
    snapshot: SnapshotCache,
}

impl Stock {
    fn open(context: &ServiceContext, config: &Config) -> anyhow::Result<Self> {
        let database = Database::open(context, "stock", sqlx::migrate!())?;
        let kafka = Kafka::open(context, &config.kafka)?;
        let order = Replicas::new(context, "SECKILL_ORDER_PEERS", &config.order_peers)?;
        Ok(Self {
            context: context.clone(),
            sales: Sales(database.clone()),
            ledger: Ledger(database),
            holds: Holds(Redis::open_needing(
                store::PERMISSIONS,
                context,
                Dependency::RedisStock,
                "SECKILL_STOCK_REDIS_URL",
                &config.stock_redis_url,
            )?),
            requests: kafka.backlog(topics::CONFIRM_GROUP)?,
            kafka,
            order: ServiceClient::new(order, context.dependencies.get(Dependency::OrderStatus)),
            snapshot: SnapshotCache::default(),
        })
    }
}
