//! Kafka for Seckill: producer, consumer loop, outbox and dead letters. No other crate names rdkafka.
//!
//! Delivery is at least once, so every consumer must be idempotent. Records are JSON.

pub mod embedded;

mod at_hand;
mod backlog;
mod consumer;
mod dead_letters;
mod kafka;
mod outbox;
mod stall;
mod topics;

pub use backlog::{Backlog, Offsets};
pub use consumer::Subscription;
pub use kafka::{Kafka, KafkaSettings};
pub use outbox::Outbox;
pub use topics::{Group, Topic};
