//! The connection to Kafka, and publishing through the guard. An acknowledged record is on every in-sync replica.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::try_join_all;
use parking_lot::RwLock;
use rdkafka::{
    admin::AdminClient,
    error::KafkaResult,
    producer::{FutureProducer, FutureRecord, Producer},
};
use seckill_contract::{
    rules::Dependency,
    topics::{DEAD_LETTERS, Partitioning, Topic},
};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::{GuardedDependency, ReadinessCheck, ServiceContext, http::RequestContext, telemetry};
use serde::Serialize;
use tokio::time::sleep;

use crate::{KafkaSettings, client_errors::ClientErrors, settings::NO_REFRESH, topics::TopicsInUse};

/// How long a round-robin topic's records go to one partition before the next has its turn.
const ROUND_ROBIN_PERIOD: Duration = Duration::from_millis(50);

/// A producer behind its guard, from which consumers and outboxes are started too.
#[derive(Clone)]
pub struct Kafka(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) context: ServiceContext,
    pub(crate) settings: KafkaSettings,
    pub(crate) dependency: GuardedDependency,
    pub(crate) admin: Arc<AdminClient<ClientErrors>>,
    pub(crate) topics: TopicsInUse,
    opened: Instant,
    producer: RwLock<FutureProducer<ClientErrors>>,
    producer_errors: ClientErrors,
}

pub(crate) type Record<'a> = FutureRecord<'a, [u8], [u8]>;

impl Kafka {
    /// Connects in the background, and creates the topics that it uses whenever they are missing.
    pub fn open(context: &ServiceContext, settings: &KafkaSettings) -> anyhow::Result<Self> {
        telemetry::describe(crate::metrics_help::HELP);
        let (admin, producer_errors) =
            (settings.client(ClientErrors::default(), &[NO_REFRESH])?, ClientErrors::default());
        let kafka = Self(Arc::new(Inner {
            context: context.clone(),
            settings: settings.clone(),
            dependency: context.dependencies.get(Dependency::Kafka),
            admin: Arc::new(admin),
            topics: TopicsInUse::default(),
            opened: Instant::now(),
            producer: RwLock::new(producer(settings, &producer_errors)?),
            producer_errors,
        }));
        kafka.0.topics.note(DEAD_LETTERS);
        context.tasks.spawn(kafka.clone().keep_up(context.readiness.check("kafka")));
        Ok(kafka)
    }

    /// Publishes `(key, record)` pairs. After an error, any of them may still arrive.
    pub async fn publish<'a, T: Serialize + 'a>(
        &self,
        deadline: Deadline,
        topic: impl Into<Topic>,
        records: impl IntoIterator<Item = (&'a str, &'a T)>,
    ) -> Result<(), CallError> {
        let encode = |(key, record)| Ok((key, serde_json::to_string(record).map_err(CallError::unreachable)?));
        let records = records.into_iter().map(encode).collect::<Result<Vec<_>, CallError>>()?;
        self.publish_text(deadline, topic.into(), &records).await
    }

    /// Whether its breaker is anything but closed.
    pub fn is_degraded(&self) -> bool {
        self.0.dependency.is_degraded()
    }

    pub(crate) async fn publish_text(
        &self,
        deadline: Deadline,
        topic: Topic,
        records: &[(&str, String)],
    ) -> Result<(), CallError> {
        if records.is_empty() {
            return Ok(());
        }
        let attempt = |_| {
            let partition = self.partition(topic);
            let mut sends = Vec::with_capacity(records.len());
            for (key, payload) in records {
                let record = Record::to(topic.name).key(key.as_bytes()).payload(payload.as_bytes());
                sends.push(self.send(Record { partition, ..record }));
            }
            try_join_all(sends)
        };
        self.0.dependency.call(deadline, attempt).await.map(drop)
    }

    /// Nothing if the record's key is to choose.
    fn partition(&self, topic: Topic) -> Option<i32> {
        let partitions = self.0.topics.note(topic);
        let turn = || self.0.opened.elapsed().div_duration_f64(ROUND_ROBIN_PERIOD) as u64;
        (topic.partitioning == Partitioning::RoundRobin && partitions > 0)
            .then(|| (turn() % u64::from(partitions)) as i32)
    }

    /// Unguarded. Fails at once if the producer's queue is full.
    pub(crate) async fn send(&self, record: Record<'_>) -> Result<(), CallError> {
        let delivery =
            self.0.producer.read().send_result(record).map_err(|(error, _)| CallError::unreachable(error))?;
        delivery.await.map_err(CallError::failed)?.map(drop).map_err(|(error, _)| CallError::failed(error))
    }

    /// Runs one of librdkafka's blocking queries through the guard. It is handed the time that it may take.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        query: impl Fn(Duration) -> KafkaResult<T> + Clone + Send + Sync + 'static,
    ) -> Result<T, CallError> {
        let attempt = |_| {
            let (query, timeout) = (query.clone(), self.0.dependency.timeout());
            async move {
                tokio::task::spawn_blocking(move || query(timeout))
                    .await
                    .map_err(CallError::failed)?
                    .map_err(CallError::failed)
            }
        };
        self.0.dependency.call(RequestContext::background().deadline, attempt).await
    }

    async fn keep_up(self, readiness: ReadinessCheck) {
        let mut warm = false;
        loop {
            self.replace_dead_producer();
            let missing = self.missing_topics().await;
            telemetry::store_up("kafka", missing.is_ok());
            // An outbox makes its own topic, because it has to replay what the old one held.
            for &topic in missing.iter().flatten().filter(|topic| !topic.has_outbox) {
                // It has logged the error, and the next round tries again.
                let _ = self.create(topic).await;
            }
            // An idempotent producer's first send takes longer than a purchase may wait. Readers skip the empty record.
            if !warm {
                let sent = match missing {
                    Ok(_) => self.send(Record::to(DEAD_LETTERS.name)).await.map_err(|error| {
                        tracing::warn!(topic = DEAD_LETTERS.name, %error, "cannot write to Kafka");
                        format!("cannot write to {}: {error}", DEAD_LETTERS.name)
                    }),
                    Err(error) => Err(self.0.producer_errors.latest().unwrap_or_else(|| error.to_string())),
                };
                warm = sent.is_ok();
                sent.map_or_else(|cause| readiness.explain(cause), |()| readiness.pass());
            }
            sleep(Duration::from_millis(if warm { 2_000 } else { 200 })).await;
        }
    }

    /// An idempotent producer gives up for good once it can no longer vouch for its sequence numbers.
    fn replace_dead_producer(&self) {
        let Some((code, reason)) = self.0.producer.read().client().fatal_error() else { return };
        tracing::warn!(%code, reason, "replacing the Kafka producer");
        match producer(&self.0.settings, &self.0.producer_errors) {
            Ok(fresh) => {
                let dead = std::mem::replace(&mut *self.0.producer.write(), fresh);
                tokio::task::spawn_blocking(move || drop(dead));
            }
            Err(error) => tracing::warn!(%error, "cannot make a Kafka producer"),
        }
    }
}

fn producer(settings: &KafkaSettings, errors: &ClientErrors) -> anyhow::Result<FutureProducer<ClientErrors>> {
    let role = [
        ("enable.idempotence", "true"),
        ("acks", "all"),
        // Purchases come in groups, and this is long enough for most of a group to share one request to the broker.
        ("linger.ms", "3"),
        ("message.timeout.ms", "3000"),
        ("queue.buffering.max.kbytes", "32768"),
    ];
    settings.client(errors.clone(), &role)
}
