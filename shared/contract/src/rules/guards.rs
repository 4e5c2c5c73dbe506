//! The guard of each dependency.

use std::collections::BTreeMap;

use seckill_resilience::{BreakerRule, GuardRule, Limit};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{SECOND, change::at, section};
use crate::{Feature, body, error::Problem, fault_injection::Target, named_enum};

named_enum! {
    /// A guarded path to a service or a store, and the `dependency` label of its metrics.
    Dependency {
        /// Buying.
        Order = "order",
        /// Everything else that the gateway asks of order, so that polling cannot crowd out buying.
        OrderStatus = "order-status",
        Stock = "stock",
        /// Order's commits. Apart from reserving, so that buying goes on without PostgreSQL.
        Ledger = "ledger",
        /// The gateway's reading of the sales, and its admin calls.
        Catalog = "catalog",
        Coupon = "coupon",
        Notify = "notify",
        RedisStock = "redis-stock",
        RedisLimits = "redis-limits",
        Postgres = "postgres",
        PostgresReplica = "postgres-replica",
        Kafka = "kafka",
        Webhook = "webhook",
    }
}

section! {
    /// The guard of each dependency.
    Guards {
        order: GuardRule = service(3_000, 1_024, slow_calls()),
        order_status: GuardRule = service(3_000, 2_048, quick_to_close()),
        stock: GuardRule = GuardRule { rate: Some(Limit::new(100_000, SECOND)), ..service(1_500, 4_096, BreakerRule::default()) },
        ledger: GuardRule = service(1_500, 64, quick_to_close()),
        catalog: GuardRule = service(1_500, 256, quick_to_close()),
        coupon: GuardRule = service(1_500, 512, BreakerRule { error_ratio: Some(0.3), ..seldom_called() }),
        notify: GuardRule = service(1_500, 512, seldom_called()),
        redis_stock: GuardRule = store(500, 4_096),
        redis_limits: GuardRule = GuardRule {
            breaker: BreakerRule { error_ratio: Some(0.2), ..quick_to_close() },
            ..store(50, 8_192)
        },
        postgres: GuardRule = store(500, 1_024),
        postgres_replica: GuardRule = store(500, 1_024),
        kafka: GuardRule = store(500, 8_192),
        webhook: GuardRule = GuardRule { breaker: seldom_called(), ..store(1_500, 64) },
        /// For the dependencies that a service declares itself: by name, the figures that replace the service's own.
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        custom: BTreeMap<String, Map<String, Value>> = BTreeMap::new(),
    }
}

/// With no call to one of these let through, the stack cannot start.
pub(super) const NEEDED_TO_START: [Dependency; 3] =
    [Dependency::Postgres, Dependency::RedisLimits, Dependency::Catalog];

pub(super) fn blocks_every_call(guard: &GuardRule) -> bool {
    guard.rate.is_some_and(|rate| rate.count == 0 && !rate.count_only)
}

impl Guards {
    /// Removes each rate of zero that [`Rules::check`](super::Rules::check) refuses, from rules that were stored unchecked.
    pub fn lift_blocking_rates(&mut self) {
        for guard in [&mut self.postgres, &mut self.redis_limits, &mut self.catalog] {
            if blocks_every_call(guard) {
                guard.rate = None;
            }
        }
    }

    pub fn get(&self, dependency: Dependency) -> &GuardRule {
        self.named(dependency).1
    }

    /// `default`, with the figures that `custom` has for `name`.
    pub fn custom_rule(&self, name: &str, default: &GuardRule) -> Result<GuardRule, Problem> {
        let Some(figures) = self.custom.get(name) else { return Ok(*default) };
        let path = format!("guards.custom.{name}");
        let mut document = json!(default);
        json_patch::merge(&mut document, &Value::Object(figures.clone()));
        let rule: GuardRule = body::from_value(&document)
            .map_err(|mistake| Problem::invalid(format!("{path}.{}", mistake.detail.unwrap_or_default())))?;
        rule.validate().map_err(|invalid| at(&path, &invalid))?;
        Ok(rule)
    }

    pub(super) fn named(&self, dependency: Dependency) -> (&'static str, &GuardRule) {
        match dependency {
            Dependency::Order => ("order", &self.order),
            Dependency::OrderStatus => ("orderStatus", &self.order_status),
            Dependency::Stock => ("stock", &self.stock),
            Dependency::Ledger => ("ledger", &self.ledger),
            Dependency::Catalog => ("catalog", &self.catalog),
            Dependency::Coupon => ("coupon", &self.coupon),
            Dependency::Notify => ("notify", &self.notify),
            Dependency::RedisStock => ("redisStock", &self.redis_stock),
            Dependency::RedisLimits => ("redisLimits", &self.redis_limits),
            Dependency::Postgres => ("postgres", &self.postgres),
            Dependency::PostgresReplica => ("postgresReplica", &self.postgres_replica),
            Dependency::Kafka => ("kafka", &self.kafka),
            Dependency::Webhook => ("webhook", &self.webhook),
        }
    }
}

impl Dependency {
    /// What stands behind it, if that is part of the stack.
    pub const fn target(self) -> Option<Target> {
        Some(match self {
            Self::Order | Self::OrderStatus => Target::Order,
            Self::Stock | Self::Ledger | Self::Catalog => Target::Stock,
            Self::Coupon => Target::Coupon,
            Self::Notify => Target::Notify,
            Self::RedisStock => Target::RedisStock,
            Self::RedisLimits => Target::RedisLimits,
            Self::Postgres | Self::PostgresReplica => Target::Postgres,
            Self::Kafka => Target::Kafka,
            Self::Webhook => return None,
        })
    }

    /// The feature whose switch holds its breaker open.
    pub const fn switched_off_with(self) -> Option<Feature> {
        match self {
            Self::Stock => Some(Feature::Stock),
            Self::Coupon => Some(Feature::Coupon),
            Self::Notify => Some(Feature::Notify),
            _ => None,
        }
    }

    /// What one call to it may wait for, one after the other. Each list must fit inside its timeout.
    pub(super) const fn waits_for(self) -> &'static [&'static [Self]] {
        match self {
            Self::Order => &[&[Self::Stock, Self::Kafka], &[Self::RedisLimits]],
            Self::OrderStatus => &[&[Self::Stock, Self::Kafka], &[Self::PostgresReplica, Self::Postgres]],
            Self::Stock | Self::Ledger | Self::Catalog => &[&[Self::Postgres, Self::RedisStock]],
            Self::Coupon | Self::Notify => &[&[Self::Postgres]],
            _ => &[],
        }
    }
}

fn service(timeout_ms: u64, max_in_flight: u32, breaker: BreakerRule) -> GuardRule {
    // However long an outage has lasted, buyers must be served again within 15 s of its end.
    let breaker = BreakerRule { max_open_ms: breaker.max_open_ms.min(10_000), ..breaker };
    GuardRule { timeout_ms, max_in_flight, retries: 1, rate: None, breaker }
}

fn store(timeout_ms: u64, max_in_flight: u32) -> GuardRule {
    GuardRule { timeout_ms, max_in_flight, retries: 0, rate: None, breaker: quick_to_close() }
}

fn slow_calls() -> BreakerRule {
    BreakerRule { min_calls: 10, slow_ratio: Some(0.5), slow_ms: 200, ..BreakerRule::default() }
}

/// Batch callers would take too long to reach a ratio's twenty calls.
fn seldom_called() -> BreakerRule {
    BreakerRule { failure_run: Some(3), ..BreakerRule::default() }
}

/// An inner breaker has to close before the outer one probes, or their open times add up.
fn quick_to_close() -> BreakerRule {
    BreakerRule { failure_run: Some(5), open_ms: 1_000, max_open_ms: 2_000, ..BreakerRule::default() }
}
