//! The settings of every Kafka client. They may hold a password, so no error repeats any part of them.

use anyhow::anyhow;
use rdkafka::{
    ClientConfig,
    config::{FromClientConfigAndContext, RDKafkaLogLevel},
    error::KafkaError,
};
use seckill_runtime::Secret;

use crate::client_errors::ClientErrors;

/// For a client that asks for the metadata whenever it needs it.
pub(crate) const NO_REFRESH: (&str, &str) = ("topic.metadata.refresh.interval.ms", "60000");

/// How to reach Kafka, and how to make its topics.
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

impl KafkaSettings {
    /// Makes a client for one `role`. The operator's settings come last, and so override ours.
    pub(crate) fn client<T>(&self, errors: ClientErrors, role: &[(&str, &str)]) -> anyhow::Result<T>
    where
        T: FromClientConfigAndContext<ClientErrors>,
    {
        let shared = [
            ("bootstrap.servers", self.kafka_brokers.as_str()),
            ("allow.auto.create.topics", "false"),
            ("reconnect.backoff.max.ms", "500"),
            ("topic.metadata.refresh.interval.ms", "2000"),
            ("socket.nagle.disable", "true"),
        ];
        let given = pairs(self.kafka_settings.as_ref().map_or("", Secret::expose));
        let mut config = ClientConfig::new();
        for (name, value) in shared.iter().chain(role).chain(&given) {
            config.set(*name, *value);
        }
        config.set_log_level(RDKafkaLogLevel::Critical).create_with_context(errors).map_err(|error| match error {
            KafkaError::ClientConfig(_, _, refused, _) => {
                let place = given.iter().position(|(name, _)| *name == refused).map_or(0, |index| index + 1);
                anyhow!("SECKILL_KAFKA_SETTINGS: librdkafka does not know the name, or take the value, of setting number {place}")
            }
            error => anyhow!("SECKILL_KAFKA_SETTINGS: {error}"),
        })
    }
}

/// A `;` ends a value only where a name and `=` follow it, or nothing does, so a password may hold one.
fn pairs(text: &str) -> Vec<(&str, &str)> {
    let is_name = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'_'))
    };
    let begins_a_pair = |rest: &str| {
        let next = rest.split(';').next().unwrap_or_default();
        rest.trim().is_empty() || next.split_once('=').is_some_and(|(name, _)| is_name(name.trim()))
    };
    let ends = text.match_indices(';').map(|(at, _)| at).filter(|at| begins_a_pair(&text[at + 1..]));
    let mut pairs = Vec::new();
    let mut start = 0;
    for end in ends.chain([text.len()]) {
        let pair = text[start..end].trim();
        if !pair.is_empty() {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            pairs.push((name.trim(), value.trim()));
        }
        start = end + 1;
    }
    pairs
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rdkafka::producer::FutureProducer;

    use super::*;

    #[test]
    fn a_password_may_hold_semicolons() {
        let text = "sasl.password=a;b;C=d; sasl.username = ann ;";
        assert_eq!(pairs(text), [("sasl.password", "a;b;C=d"), ("sasl.username", "ann")]);
    }

    #[test]
    fn a_refused_setting_is_named_by_its_place_and_never_repeated() {
        for text in ["sasl.password=top;hunter2=hunter2", "acks=all;linger.ms=hunter2"] {
            let settings = KafkaSettings {
                kafka_brokers: "127.0.0.1:1".into(),
                kafka_partitions: 1,
                kafka_replication: 1,
                kafka_settings: text.parse().ok(),
            };
            let error =
                format!("{:#}", settings.client::<FutureProducer<_>>(ClientErrors::default(), &[]).err().unwrap());
            assert!(error.ends_with("setting number 2") && !error.contains("hunter2"), "{error}");
        }
    }

    proptest! {
        #[test]
        fn fuzzed_settings_read_back_as_written(
            given in prop::collection::vec(("[a-z][a-z0-9._]{0,6}", "([a-z=:密]|;[A-Z]){0,8}"), 0..4),
            (between, end) in (" ?; ?", ";? ?"),
        ) {
            let written = Vec::from_iter(given.iter().map(|(name, value)| format!("{name}={value}"))).join(&between) + &end;
            prop_assert_eq!(pairs(&written), Vec::from_iter(given.iter().map(|(name, value)| (&**name, &**value))));
        }
    }
}
