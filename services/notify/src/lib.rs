//! Each buyer's inbox, the live stream and webhook delivery. It knows orders only by their events.

mod consumer;
mod http;
mod jobs;
mod metrics_help;
mod store;
mod streams;
mod webhook;

use std::{process::ExitCode, sync::Arc, time::Duration};

use seckill_contract::operations::Service;
use seckill_messaging::{Kafka, KafkaSettings};
use seckill_runtime::{Database, Secret, ServiceContext, Settings, http::Api};

use crate::{store::Store, streams::Streams, webhook::Webhooks};

/// The notify service's settings.
#[derive(Clone, Debug, clap::Args)]
pub struct Config {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    kafka: KafkaSettings,

    /// Where to POST every notice
    #[arg(long, env = "SECKILL_WEBHOOK_URL", hide_env_values = true)]
    webhook_url: Option<Secret>,

    /// The key that signs webhooks: whsec_ and base64, as Standard Webhooks libraries expect, or plain text
    #[arg(long, env = "SECKILL_WEBHOOK_SECRET", hide_env_values = true)]
    webhook_secret: Option<Secret>,

    /// For how many days a notice is kept. At least 8, so that no replayed event can make it anew
    #[arg(long, env = "SECKILL_NOTICE_RETENTION_DAYS", default_value_t = 90, value_parser = clap::value_parser!(u32).range(8..=36_500))]
    notice_retention_days: u32,
}

/// Runs the service until SIGTERM or Ctrl-C.
pub fn main(config: Config) -> ExitCode {
    seckill_runtime::run_service(Service::Notify, &config.settings, |context| start(context, &config))
}

struct Notify {
    context: ServiceContext,
    store: Store,
    streams: Streams,
    webhooks: Option<Arc<Webhooks>>,
}

fn start(context: &ServiceContext, config: &Config) -> anyhow::Result<Api<Notify>> {
    seckill_runtime::telemetry::describe(metrics_help::HELP);
    let store = Store::new(Database::open(context, "notify", sqlx::migrate!())?);
    let webhooks = Webhooks::new(context, &store, config)?.map(Arc::new);
    let notify = Arc::new(Notify { context: context.clone(), store, streams: Streams::default(), webhooks });
    consumer::start(&notify, &Kafka::open(context, &config.kafka)?)?;
    jobs::start(&notify, Duration::from_hours(24) * config.notice_retention_days);
    Ok(http::api(notify))
}
