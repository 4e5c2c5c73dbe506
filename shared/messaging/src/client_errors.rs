//! What goes wrong in a client's own threads, such as a refused password. Calls only time out meanwhile, so this is
//! the one place where the cause appears.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use rdkafka::{
    ClientContext,
    consumer::ConsumerContext,
    error::{KafkaError, RDKafkaErrorCode},
};
use seckill_resilience::{Limit, LocalLimiter};

/// A broker that is away fails every client twice a second.
const LOG_EVERY: Duration = Duration::from_secs(5);

/// Logs one client's errors, and keeps the latest.
#[derive(Clone, Default)]
pub(crate) struct ClientErrors(Arc<Inner>);

#[derive(Default)]
struct Inner {
    latest: Mutex<Option<String>>,
    denial: Mutex<Option<String>>,
    log_limiter: LocalLimiter,
}

impl ClientErrors {
    pub fn latest(&self) -> Option<String> {
        self.0.latest.lock().clone()
    }

    /// The latest that was for want of a permission.
    pub fn denial(&self) -> Option<String> {
        self.0.denial.lock().clone()
    }
}

impl ClientContext for ClientErrors {
    fn error(&self, error: KafkaError, reason: &str) {
        use RDKafkaErrorCode::{AllBrokersDown, GroupAuthorizationFailed, TopicAuthorizationFailed};
        let denied = match error.rdkafka_error_code() {
            // It follows each broker's own error, and says less.
            Some(AllBrokersDown) => return,
            code => matches!(code, Some(GroupAuthorizationFailed | TopicAuthorizationFailed)),
        };
        let new_denial = denied && self.0.denial.lock().replace(reason.to_owned()).is_none();
        if new_denial || self.0.log_limiter.check(&Limit::new(1, LOG_EVERY)).is_ok() {
            tracing::warn!(%error, reason, "a Kafka client has failed");
        }
        *self.0.latest.lock() = Some(reason.to_owned());
    }

    /// Only if an operator sets `statistics.interval.ms`. The default would compile a large parser for them.
    fn stats_raw(&self, json: &[u8]) {
        tracing::info!(statistics = %String::from_utf8_lossy(json), "a Kafka client's statistics");
    }
}

impl ConsumerContext for ClientErrors {}
