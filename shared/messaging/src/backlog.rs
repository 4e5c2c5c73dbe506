//! How far a consumer group is behind, asked of the broker, so that it is true for all replicas together.

use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    error::{KafkaError, KafkaResult},
};
use seckill_resilience::CallError;

use crate::{Kafka, client_errors::ClientErrors, settings::NO_REFRESH, stall::Stall};
use seckill_contract::topics::{ConsumerGroup, Topic};

/// For how long a topic that has not grown counts as finished, with no further questions to the broker.
const FINISHED_LASTS: Duration = Duration::from_secs(10);
/// How long a finished topic is left alone, while the group's reader here gets nothing from it.
const IDLE_FOR: Duration = Duration::from_millis(2_500);

/// A client that asks and reads, but joins no group.
pub(crate) type Observer = BaseConsumer<ClientErrors>;

/// Measures what a consumer group has yet to finish.
#[derive(Clone)]
pub struct Backlog {
    kafka: Kafka,
    group: ConsumerGroup,
    /// Carries the group's name to read its offsets, but never joins it.
    observer: Arc<Observer>,
    finished: Arc<Mutex<Option<Finished>>>,
    /// Kept current by [`Backlog::measure`].
    pub(crate) stall: Stall,
}

/// The group had finished the topic, and the topic has not been seen to grow since.
struct Finished {
    end: Offsets,
    found_at: Instant,
    checked_at: Instant,
}

/// A position in each partition of a topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offsets(pub(crate) Vec<i64>);

impl Kafka {
    /// Watches `group`, without joining it.
    pub fn backlog(&self, group: impl Into<ConsumerGroup>) -> anyhow::Result<Backlog> {
        let group = group.into();
        self.0.topics.note(group.topic);
        let observer = self.observer(group.name)?;
        Ok(Backlog {
            kafka: self.clone(),
            group,
            observer: Arc::new(observer),
            finished: Arc::default(),
            stall: Stall::default(),
        })
    }

    pub(crate) fn observer(&self, group: &str) -> anyhow::Result<Observer> {
        let role = [
            ("group.id", group),
            ("enable.auto.commit", "false"),
            ("coordinator.query.interval.ms", "2000"),
            NO_REFRESH,
        ];
        self.0.settings.client(ClientErrors::default(), &role)
    }
}

impl Backlog {
    /// Where the topic ends now.
    pub async fn end(&self) -> Result<Offsets, CallError> {
        let (observer, topic) = (self.observer.clone(), self.group.topic);
        self.kafka.blocking(move |timeout| edge(&observer, topic, Offset::End, timeout)).await
    }

    /// Whether the group has finished all that the topic held when it ended at `end`.
    pub async fn has_passed(&self, end: &Offsets) -> Result<bool, CallError> {
        // A topic that was wiped since then is shorter, and might never reach its old end.
        let reachable = self.end().await?.0.into_iter().zip(&end.0).map(|(now, &then)| now.min(then));
        Ok(self.before(&Offsets(reachable.collect())).await?.iter().all(Range::is_empty))
    }

    /// The whole backlog, which is also reported as `seckill_kafka_lag`.
    pub async fn measure(&self) -> Result<u64, CallError> {
        let left = self.left().await;
        let unfinished = left.iter().flatten().enumerate().filter(|(_, left)| !left.is_empty());
        self.stall.see(Instant::now(), unfinished.map(|(partition, left)| (partition, left.start)));
        let lag = left?.iter().map(|left| (left.end - left.start).max(0).unsigned_abs()).sum();
        metrics::gauge!("seckill_kafka_lag", "group" => self.group.name).set(lag as f64);
        Ok(lag)
    }

    /// Measures, unless the topic has just been found idle. Each request costs an idle broker about a millisecond.
    pub(crate) async fn watch(self) {
        if !self.is_idle(Instant::now()) {
            let _ = self.measure().await;
        }
    }

    pub(crate) fn is_idle(&self, now: Instant) -> bool {
        self.finished.lock().as_ref().is_some_and(|finished| now < finished.checked_at + IDLE_FOR)
    }

    /// The topic is not idle.
    pub(crate) fn note_work(&self) {
        *self.finished.lock() = None;
    }

    /// An idle topic costs one request, where a busy one costs three.
    async fn left(&self) -> Result<Vec<Range<i64>>, CallError> {
        let finished = self.finished.lock().take().filter(|it| it.found_at.elapsed() < FINISHED_LASTS);
        if let Some(Finished { end, found_at, .. }) = finished {
            let (observer, topic, partitions) = (self.observer.clone(), self.group.topic, end.0.len());
            let now =
                self.kafka.blocking(move |timeout| offsets_at(&observer, topic, partitions, Offset::End, timeout));
            if now.await? == end {
                *self.finished.lock() = Some(Finished { end, found_at, checked_at: Instant::now() });
                return Ok(Vec::new());
            }
        }
        let end = self.end().await?;
        let left = self.before(&end).await?;
        if !left.is_empty() && left.iter().all(Range::is_empty) {
            let now = Instant::now();
            *self.finished.lock() = Some(Finished { end, found_at: now, checked_at: now });
        }
        Ok(left)
    }

    /// The offsets that each partition has left.
    async fn before(&self, end: &Offsets) -> Result<Vec<Range<i64>>, CallError> {
        let (observer, topic, until) = (self.observer.clone(), self.group.topic, end.clone());
        let done = self.kafka.blocking(move |timeout| finished(&observer, topic, &until, timeout)).await?;
        Ok(end.0.iter().zip(done.0).map(|(&end, done)| done..end).collect())
    }
}

/// The beginning or the end of each partition. A topic that doesn't exist has none.
pub(crate) fn edge(observer: &Observer, topic: Topic, which: Offset, timeout: Duration) -> KafkaResult<Offsets> {
    // Errors queue up while the broker is away, and are logged as they are taken.
    while observer.poll(Duration::ZERO).is_some() {}
    let metadata = observer.fetch_metadata(Some(topic.name), timeout)?;
    let partitions = metadata.topics().first().map_or(0, |topic| topic.partitions().len());
    if partitions == 0 {
        return Ok(Offsets(Vec::new()));
    }
    offsets_at(observer, topic, partitions, which, timeout)
}

fn offsets_at(
    observer: &Observer,
    topic: Topic,
    partitions: usize,
    which: Offset,
    timeout: Duration,
) -> KafkaResult<Offsets> {
    let found = observer.offsets_for_times(each_partition(topic, partitions, which)?, timeout)?;
    let offset = |element: &rdkafka::topic_partition_list::TopicPartitionListElem<'_>| match element.offset() {
        Offset::Offset(offset) => element.error().map(|()| offset),
        _ => Err(KafkaError::OffsetFetch(rdkafka::error::RDKafkaErrorCode::OffsetNotAvailable)),
    };
    found.elements().iter().map(offset).collect::<KafkaResult<_>>().map(Offsets)
}

/// The group's committed offsets, or a partition's beginning where it has none or they have been deleted.
fn finished(observer: &Observer, topic: Topic, end: &Offsets, timeout: Duration) -> KafkaResult<Offsets> {
    if end.0.is_empty() {
        return Ok(end.clone());
    }
    let committed = observer.committed_offsets(each_partition(topic, end.0.len(), Offset::Invalid)?, timeout)?;
    let committed =
        Vec::from_iter(committed.elements().iter().map(|it| it.offset().to_raw().unwrap_or_default().max(0)));
    if committed.iter().zip(&end.0).all(|(committed, end)| committed >= end) {
        return Ok(Offsets(committed));
    }
    let beginning = edge(observer, topic, Offset::Beginning, timeout)?;
    Ok(Offsets(beginning.0.into_iter().zip(committed).map(|(first, committed)| first.max(committed)).collect()))
}

fn each_partition(topic: Topic, partitions: usize, offset: Offset) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    list.add_partition_range(topic.name, 0, partitions as i32 - 1);
    list.set_all_offsets(offset)?;
    Ok(list)
}
