//! The topics and their consumer groups, and keeping the topics in being.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use rdkafka::{
    admin::{AdminOptions, NewTopic, TopicReplication},
    error::RDKafkaErrorCode,
};
use seckill_resilience::Fault;

use crate::Kafka;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// Holds on their way to the ledger.
    Requests,
    /// Purchases accepted while stock was unreachable.
    Waiting,
    /// Orders' changes of status, from the outbox.
    Events,
    /// Records that a consumer could not read.
    Dead,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    pub name: &'static str,
    pub topic: Topic,
}

impl Topic {
    pub(crate) const ALL: [Self; 4] = [Self::Requests, Self::Waiting, Self::Events, Self::Dead];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Requests => "seckill.requests",
            Self::Waiting => "seckill.waiting",
            Self::Events => "seckill.events",
            Self::Dead => "seckill.dead",
        }
    }
}

impl Group {
    pub const CONFIRM: Self = Self { name: "order-confirm", topic: Topic::Requests };
    pub const WAITING: Self = Self { name: "order-waiting", topic: Topic::Waiting };
    pub const RELEASE: Self = Self { name: "stock-release", topic: Topic::Events };
    pub const COUPON: Self = Self { name: "coupon-events", topic: Topic::Events };
    pub const NOTIFY: Self = Self { name: "notify-events", topic: Topic::Events };
}

impl Kafka {
    /// The topics that the cluster lacks: all of them when it is new, or has been wiped. The same look counts the
    /// partitions that holds take in turn.
    pub(crate) async fn missing_topics(&self) -> Result<Vec<Topic>, Fault> {
        let kafka = self.0.clone();
        self.blocking(move |timeout| {
            let metadata = kafka.admin.inner().fetch_metadata(None, timeout)?;
            let find = |topic: Topic| metadata.topics().iter().find(|known| known.name() == topic.name());
            kafka.partitions.store(find(Topic::Requests).map_or(0, |topic| topic.partitions().len() as u32), Relaxed);
            Ok(Topic::ALL.into_iter().filter(|&topic| find(topic).is_none()).collect())
        })
        .await
    }

    pub(crate) async fn create(&self, topic: Topic) -> Result<(), Fault> {
        let settings = &self.0.settings;
        let partitions = if topic == Topic::Dead { 1 } else { settings.kafka_partitions };
        let wanted = NewTopic::new(topic.name(), partitions, TopicReplication::Fixed(settings.kafka_replication));
        let options = AdminOptions::new().request_timeout(Some(Duration::from_secs(3)));
        match self.0.admin.create_topics([&wanted], &options).await.map_err(Fault::failed)?.pop() {
            Some(Err((_, code))) if code != RDKafkaErrorCode::TopicAlreadyExists => {
                tracing::warn!(topic = topic.name(), %code, "cannot create the topic");
                Err(Fault::failed(code))
            }
            _ => Ok(()),
        }
    }
}
