//! The consumer loop. Offsets move only after a batch is handled; an outage is waited out; a poison message is parked.

mod batch;
#[cfg(test)]
mod tests;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use self::batch::Batch;
use crate::{Kafka, backlog::Backlog, client_errors::ClientErrors, drain_ready::drain_ready, stall::Stranded};
use futures_util::StreamExt;
use parking_lot::Mutex;
use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{Consumer, StreamConsumer},
    error::{KafkaError, RDKafkaErrorCode},
};
use seckill_contract::{Feature, fault_injection::Target, topics::ConsumerGroup};
use seckill_resilience::{CallError, Cause, Limit, LocalLimiter};
use seckill_runtime::{Jobs, ReadinessCheck, ServiceContext};
use serde::de::DeserializeOwned;
use tokio::time::sleep;

/// A replica may get no partition at all, so readiness waits only this long for one.
const JOIN_WAIT: Duration = Duration::from_secs(5);

type Reader = StreamConsumer<ClientErrors>;

/// Which records of type `T` to read, and what to do when they cannot be.
#[non_exhaustive]
pub struct Subscription<T> {
    pub group: ConsumerGroup,
    /// While this feature is switched off, records wait in Kafka.
    pub paused_with: Option<Feature>,
    /// Makes what it can of a record that is being parked, so that whoever waits for it gets an answer.
    pub salvage: fn(&[u8]) -> Option<T>,
    /// For records that are published one by one: the broker gathers them for this long, unless a batch fills sooner.
    pub linger: Option<Duration>,
    /// The size at which such a batch is full.
    pub batch_bytes: u32,
}

impl<T> Subscription<T> {
    /// Never paused, with nothing salvaged and no linger.
    pub fn new(group: ConsumerGroup) -> Self {
        Self { group, paused_with: None, salvage: |_| None, linger: None, batch_bytes: 1_000_000 }
    }
}

impl Kafka {
    /// Hands batches to `handle`, the same batch again and again until it succeeds.
    pub fn consume<S, T, F>(
        &self,
        subscription: impl Into<Subscription<T>>,
        state: S,
        handle: impl Fn(S, Vec<T>) -> F + Send + Sync + 'static,
    ) -> anyhow::Result<()>
    where
        S: Clone + Send + Sync + 'static,
        T: DeserializeOwned + Clone + Send + Sync + 'static,
        F: Future<Output = Result<(), CallError>> + Send,
    {
        let Subscription { group, paused_with, salvage, linger, batch_bytes } = subscription.into();
        let batch = Batch::new(salvage, move |records| handle(state.clone(), records));
        self.start_reading(Subscription { paused_with, linger, batch_bytes, ..Subscription::new(group) }, batch)
    }

    fn start_reading(&self, subscription: Subscription<()>, mut batch: Batch) -> anyhow::Result<()> {
        let (kafka, context, group) = (self.clone(), &self.0.context, subscription.group);
        let consumer = Arc::new(Mutex::new(Arc::new(self.subscribe(&subscription)?)));
        let backlog = self.backlog(group)?;
        context.tasks.every(Duration::from_secs(1), backlog.clone(), Backlog::watch);

        let (current, joining) =
            (consumer.clone(), pass_when_joined(consumer.clone(), context.readiness.check(group.name)));
        let reading = async move {
            loop {
                let reader = current.lock().clone();
                let stuck = kafka.read(&reader, &subscription, &backlog, &mut batch).await;
                tracing::warn!(group = group.name, cause = stuck, "replacing a Kafka consumer");
                match kafka.subscribe(&subscription) {
                    Ok(fresh) => {
                        *current.lock() = Arc::new(fresh);
                        tokio::task::spawn_blocking(move || drop(reader));
                    }
                    Err(error) => tracing::warn!(group = group.name, %error, "cannot make a Kafka consumer"),
                }
            }
        };
        let work = async move { _ = tokio::join!(joining, reading) };
        // Closing commits the stored offsets and hands the partitions over at once, but blocks if the broker is down.
        context
            .tasks
            .spawn_with_cleanup(work, async move { _ = tokio::task::spawn_blocking(move || drop(consumer)).await });
        Ok(())
    }

    fn subscribe(&self, &Subscription { group, linger, batch_bytes, .. }: &Subscription<()>) -> anyhow::Result<Reader> {
        let mut role = vec![
            ("group.id", group.name),
            ("auto.offset.reset", "earliest"),
            ("enable.auto.offset.store", "false"),
            // The broker's minimum: how long a killed replica's partitions wait for a new owner.
            ("session.timeout.ms", "6000"),
            ("heartbeat.interval.ms", "1000"),
            // How long a rebalance waits, for a member that is stuck in a batch or for a reply that a restarting
            // broker has lost. The default would stop the whole group for five minutes.
            ("max.poll.interval.ms", "10000"),
            ("coordinator.query.interval.ms", "2000"),
            // Fetches only once the last fetch has been taken, so that a paced reader asks the broker seldom.
            ("queued.min.messages", "1"),
            ("queued.max.messages.kbytes", "4096"),
            ("fetch.queue.backoff.ms", "20"),
            ("fetch.error.backoff.ms", "100"),
        ];
        let linger = linger.map(|linger| (linger.as_millis().to_string(), batch_bytes.to_string()));
        role.extend_from_slice(&match &linger {
            Some((ms, bytes)) => [
                ("fetch.wait.max.ms", ms.as_str()),
                ("fetch.min.bytes", bytes.as_str()),
                ("auto.commit.interval.ms", "300"),
            ],
            // Each request costs the broker far more than a record does.
            None => [("fetch.wait.max.ms", "1000"), ("fetch.min.bytes", "1"), ("auto.commit.interval.ms", "500")],
        });
        let consumer: Reader = self.0.settings.client(ClientErrors::default(), &role)?;
        consumer.subscribe(&[group.topic.name])?;
        Ok(consumer)
    }

    /// Returns only if the client seems to be stuck, and says why.
    async fn read(
        &self,
        consumer: &Reader,
        subscription: &Subscription<()>,
        backlog: &Backlog,
        batch: &mut Batch,
    ) -> String {
        let (context, group, pace) = (&self.0.context, subscription.group, LocalLimiter::new());
        let (mut messages, mut stranded) = (consumer.stream(), Stranded::default());
        let log_limiter = LocalLimiter::new();
        let judge = |error: KafkaError| {
            if log_limiter.check(&Limit::new(1, Duration::from_secs(1))).is_ok() {
                tracing::warn!(group = group.name, %error, "cannot read from Kafka");
            }
            is_stuck_after(&error).then(|| error.to_string())
        };
        loop {
            let idle_since = Instant::now();
            let first_record = async {
                while let Some(message) = messages.next().await {
                    match message.map_err(&judge) {
                        Ok(record) => return Ok(record),
                        Err(Some(stuck)) => return Err(stuck),
                        Err(None) => {}
                    }
                }
                Err("its stream ended".to_owned())
            };
            let first = tokio::select! {
                first = first_record => match first {
                    Ok(record) => record,
                    Err(stuck) => return stuck,
                },
                () = backlog.stall.noticed() => return "it reads nothing while records wait".to_owned(),
            };
            backlog.note_work();
            let waiting = stranded.after_idling(&backlog.stall, idle_since, Instant::now());
            let mut stuck = waiting
                .into_iter()
                .find(|&record| has_yet_to_read(consumer, record))
                .map(|(partition, _)| format!("it reads nothing from partition {partition} while records wait there"));
            batch.add(&first);
            context.jobs.pace(&pace).await;
            for message in drain_ready(&mut messages).take(context.jobs.batch_size().saturating_sub(1)) {
                match message {
                    Ok(record) => batch.add(&record),
                    Err(error) => stuck = stuck.or(judge(error)),
                }
            }

            for poison in &batch.poison {
                retry_forever(|| self.park(group, poison)).await;
            }
            if !batch.records.is_empty() {
                retry_forever(|| async {
                    unless_paused(context, subscription.paused_with).await?;
                    batch.records.handle().await
                })
                .await;
            }

            let mut done = TopicPartitionList::new();
            for (partition, last) in batch.finish() {
                let _ = done.add_partition_offset(group.topic.name, partition, Offset::Offset(last + 1));
            }
            // Fails for a partition that has moved meanwhile. Its new owner does the work again.
            let _ = consumer.store_offsets(&done);
            if let Some(cause) = stuck {
                return cause;
            }
        }
    }
}

/// Whether this record is in one of the consumer's own partitions, and has not been handed out.
fn has_yet_to_read(consumer: &Reader, (partition, offset): (usize, i64)) -> bool {
    consumer.position().is_ok_and(|positions| {
        positions.elements().iter().any(|at| at.partition() == partition as i32 && at.offset().to_raw() <= Some(offset))
    })
}

/// librdkafka reconnects by itself, with one exception: when the broker that it asks for the group's offsets is no
/// longer the coordinator, it reports that once and never asks again. The client stays in the group, and reads nothing.
fn is_stuck_after(error: &KafkaError) -> bool {
    use RDKafkaErrorCode::{CoordinatorLoadInProgress, CoordinatorNotAvailable, NotCoordinator};
    matches!(
        error,
        KafkaError::MessageConsumption(NotCoordinator | CoordinatorNotAvailable | CoordinatorLoadInProgress)
            | KafkaError::MessageConsumptionFatal(_)
    )
}

async fn retry_forever<F: Future<Output = Result<(), CallError>>>(attempt: impl Fn() -> F) {
    let mut backoff = Jobs::backoff();
    while attempt().await.is_err() {
        sleep(backoff.next_wait()).await;
    }
}

async fn unless_paused(context: &ServiceContext, feature: Option<Feature>) -> Result<(), CallError> {
    // A fault injected into Kafka or into this service stops its consumers too, as a real one would.
    for target in context.service().as_str().parse().into_iter().chain([Target::Kafka]) {
        context.fault_injector.apply(target).await?;
    }
    if feature.is_some_and(|feature| context.rules.forces(feature)) { Err(Cause::Forced.into()) } else { Ok(()) }
}

async fn pass_when_joined(current: Arc<Mutex<Arc<Reader>>>, readiness: ReadinessCheck) {
    let started = Instant::now();
    loop {
        let consumer = current.lock().clone();
        let joined = consumer.assignment().is_ok_and(|partitions| partitions.count() > 0);
        match consumer.context().denial().filter(|_| !joined) {
            Some(denial) => readiness.refuse(denial),
            None if joined || started.elapsed() >= JOIN_WAIT => return readiness.pass(),
            None => {}
        }
        drop(consumer);
        sleep(Duration::from_millis(100)).await;
    }
}
