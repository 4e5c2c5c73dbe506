//! The connection to Kafka, and publishing through the guard. An acknowledged record is on every in-sync replica.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::Context;
use futures_util::future::try_join_all;
use parking_lot::RwLock;
use rdkafka::{
    ClientConfig,
    admin::AdminClient,
    client::DefaultClientContext,
    config::RDKafkaLogLevel,
    error::KafkaResult,
    producer::{FutureProducer, FutureRecord, Producer},
};
use seckill_contract::rules::Dependency;
use seckill_resilience::{Deadline, Fault};
use seckill_runtime::{Gate, Link, Node, Scope, Secret, telemetry};
use serde::Serialize;
use tokio::time::sleep;

use crate::Topic;

/// How long holds go to one partition before the next has its turn.
const TURN: Duration = Duration::from_millis(50);

#[derive(Clone, Debug, clap::Args)]
#[non_exhaustive]
pub struct KafkaSettings {
    /// Kafka's bootstrap servers, as HOST:PORT,...
    #[arg(long, env = "SECKILL_KAFKA_BROKERS")]
    pub kafka_brokers: String,

    /// Partitions of a new topic, and so the most replicas that can share its work
    #[arg(long, env = "SECKILL_KAFKA_PARTITIONS", default_value_t = 4, value_parser = clap::value_parser!(i32).range(1..))]
    pub kafka_partitions: i32,

    /// Copies of each partition of a new topic
    #[arg(long, env = "SECKILL_KAFKA_REPLICATION", default_value_t = 1, value_parser = clap::value_parser!(i32).range(1..))]
    pub kafka_replication: i32,

    /// Any librdkafka settings, such as SASL and TLS, as NAME=VALUE;NAME=VALUE
    #[arg(long, env = "SECKILL_KAFKA_SETTINGS", hide_env_values = true)]
    pub kafka_settings: Option<Secret>,
}

#[derive(Clone)]
pub struct Kafka(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) node: Node,
    pub(crate) settings: KafkaSettings,
    pub(crate) link: Link,
    pub(crate) admin: Arc<AdminClient<DefaultClientContext>>,
    /// Of the requests topic; 0 while that is not known.
    pub(crate) partitions: AtomicU32,
    opened: Instant,
    producer: RwLock<FutureProducer>,
}

pub(crate) type Record<'a> = FutureRecord<'a, [u8], [u8]>;

impl Kafka {
    /// Connects in the background, and creates topics whenever they are missing.
    pub fn open(node: &Node, settings: &KafkaSettings) -> anyhow::Result<Self> {
        let admin = settings.client(&[]).create().context("SECKILL_KAFKA_SETTINGS")?;
        let kafka = Self(Arc::new(Inner {
            node: node.clone(),
            settings: settings.clone(),
            link: node.link(Dependency::Kafka),
            admin: Arc::new(admin),
            partitions: AtomicU32::new(0),
            opened: Instant::now(),
            producer: RwLock::new(settings.producer().context("SECKILL_KAFKA_SETTINGS")?),
        }));
        node.spawn(kafka.clone().keep_up(node.gate("kafka")));
        Ok(kafka)
    }

    /// Publishes `(key, record)` pairs. After a fault, any of them may still arrive.
    pub async fn publish<'a, T: Serialize + 'a>(
        &self,
        deadline: Deadline,
        topic: Topic,
        records: impl IntoIterator<Item = (&'a str, &'a T)>,
    ) -> Result<(), Fault> {
        let encode = |(key, record)| Ok((key, serde_json::to_string(record).map_err(Fault::unreachable)?));
        let records = records.into_iter().map(encode).collect::<Result<Vec<_>, Fault>>()?;
        self.publish_text(deadline, topic, &records).await
    }

    /// Whether its breaker is anything but closed.
    pub fn is_degraded(&self) -> bool {
        self.0.link.is_degraded()
    }

    pub(crate) async fn publish_text(
        &self,
        deadline: Deadline,
        topic: Topic,
        records: &[(&str, String)],
    ) -> Result<(), Fault> {
        if records.is_empty() {
            return Ok(());
        }
        let attempt = |_| {
            let partition = if topic == Topic::Requests { self.partition_in_turn() } else { None };
            let mut sends = Vec::with_capacity(records.len());
            for (key, payload) in records {
                let record = Record::to(topic.name()).key(key.as_bytes()).payload(payload.as_bytes());
                sends.push(self.send(Record { partition, ..record }));
            }
            try_join_all(sends)
        };
        self.0.link.call(deadline, attempt).await.map(drop)
    }

    /// A buyer waits for each hold's publish, and a batch spread by key is one request for every partition, which the
    /// broker answers one after another. The ledger takes holds in any order, so for them the partitions take turns.
    fn partition_in_turn(&self) -> Option<i32> {
        let turn = self.0.opened.elapsed().div_duration_f64(TURN) as u64;
        Some(turn.checked_rem(self.0.partitions.load(Relaxed).into())? as i32)
    }

    /// Unguarded. Fails at once if the producer's queue is full.
    pub(crate) async fn send(&self, record: Record<'_>) -> Result<(), Fault> {
        let delivery = self.0.producer.read().send_result(record).map_err(|(error, _)| Fault::unreachable(error))?;
        delivery.await.map_err(Fault::failed)?.map(drop).map_err(|(error, _)| Fault::failed(error))
    }

    /// Runs one of librdkafka's blocking queries through the guard. It is handed the time that it may take.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        query: impl Fn(Duration) -> KafkaResult<T> + Clone + Send + Sync + 'static,
    ) -> Result<T, Fault> {
        let attempt = |_| {
            let (query, timeout) = (query.clone(), self.0.link.timeout());
            async move {
                tokio::task::spawn_blocking(move || query(timeout)).await.map_err(Fault::failed)?.map_err(Fault::failed)
            }
        };
        self.0.link.call(Scope::background().deadline, attempt).await
    }

    async fn keep_up(self, gate: Gate) {
        let mut warm = false;
        loop {
            self.replace_dead_producer();
            let missing = self.missing_topics().await;
            telemetry::store_up("kafka", missing.is_ok());
            // The outbox makes the events topic, because it has to replay what the old one held.
            for &topic in missing.iter().flatten().filter(|&&topic| topic != Topic::Events) {
                let _ = self.create(topic).await;
            }
            // An idempotent producer's first send takes longer than a purchase may wait. Readers skip the empty record.
            if !warm && missing.is_ok() && self.send(Record::to(Topic::Dead.name())).await.is_ok() {
                warm = true;
                gate.pass();
            }
            sleep(Duration::from_millis(if warm { 1_000 } else { 200 })).await;
        }
    }

    /// An idempotent producer gives up for good once it can no longer vouch for its sequence numbers.
    fn replace_dead_producer(&self) {
        let Some((code, reason)) = self.0.producer.read().client().fatal_error() else { return };
        tracing::warn!(%code, reason, "replacing the Kafka producer");
        if let Ok(fresh) = self.0.settings.producer() {
            let dead = std::mem::replace(&mut *self.0.producer.write(), fresh);
            tokio::task::spawn_blocking(move || drop(dead));
        }
    }
}

impl KafkaSettings {
    /// The operator's settings come last, and so override ours.
    pub(crate) fn client(&self, role: &[(&str, &str)]) -> ClientConfig {
        let shared = [
            ("bootstrap.servers", self.kafka_brokers.as_str()),
            ("allow.auto.create.topics", "false"),
            ("reconnect.backoff.max.ms", "500"),
            ("topic.metadata.refresh.interval.ms", "1000"),
            ("socket.nagle.disable", "true"),
        ];
        let given = self.kafka_settings.iter().flat_map(|settings| settings.expose().split(';'));
        let given = given.filter(|pair| !pair.trim().is_empty()).map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        let mut config = ClientConfig::new();
        for (name, value) in shared.into_iter().chain(role.iter().copied()).chain(given) {
            config.set(name.trim(), value.trim());
        }
        config.set_log_level(RDKafkaLogLevel::Critical);
        config
    }

    fn producer(&self) -> KafkaResult<FutureProducer> {
        self.client(&[
            ("enable.idempotence", "true"),
            ("acks", "all"),
            // Under load this makes one request to the broker out of dozens of purchases.
            ("linger.ms", "10"),
            ("message.timeout.ms", "3000"),
            ("queue.buffering.max.kbytes", "32768"),
        ])
        .create()
    }
}
