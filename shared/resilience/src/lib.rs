//! Rate limiters, circuit breaker, bulkhead, deadline and retry for tokio services. Each pattern is one module, and can
//! be used without the others. Every figure can be changed while running, and everything that queues or remembers is
//! bounded. `examples/axum_service.rs` protects a plain axum service.
//!
//! | To | Use | As a tower layer |
//! |---|---|---|
//! | Limit a rate, in one process or across replicas | [`rate_limit`] | [`layer::RateLimitLayer`] |
//! | Limit the calls in flight | [`Bulkhead`] | [`layer::BulkheadLayer`] |
//! | Stop calling what keeps failing | [`CircuitBreaker`] | [`layer::CircuitBreakerLayer`] |
//! | Try again without making an outage worse | [`Backoff`], [`RetryBudget`] | |
//! | Keep to a dependency's quota | [`Throttle`] | |
//! | Do all of that for one dependency | [`Guard`], with a [`Deadline`] | |
//! | Choose among its replicas | [`Balancer`] | |
//! | Turn many concurrent calls into one | [`Batcher`], [`BatchWindow`] | |
//!
//! The feature `redis`, on by default, adds the limiters that hold across replicas.
//!
//! Metrics go to the [`metrics`] facade. Handles are made once, so install the recorder, and call
//! [`set_metrics_prefix`], before building anything.

#![warn(missing_docs)]

pub mod balancer;
pub mod batch_window;
pub mod batcher;
pub mod bulkhead;
pub mod circuit_breaker;
pub mod deadline;
pub mod guard;
pub mod layer;
pub mod rate_limit;
pub mod retry;
pub mod throttle;

mod compat;
mod error;
mod metrics_help;
mod prefix;
mod rules;
#[cfg(all(test, feature = "redis"))]
mod tests;

pub use balancer::{Balancer, Picked};
pub use batch_window::BatchWindow;
pub use batcher::Batcher;
pub use bulkhead::Bulkhead;
pub use circuit_breaker::{BreakerState, CircuitBreaker};
pub use compat::*;
pub use deadline::Deadline;
pub use error::{CallError, Cause};
pub use guard::{Disabled, Guard};
pub use metrics_help::describe_metrics;
pub use prefix::set_metrics_prefix;
pub use rate_limit::{Grant, LimiterState, LocalLimiter, Refusal};
#[cfg(feature = "redis")]
pub use rate_limit::{KeyedLimiter, LeasedLimiter, Repeat, ScriptRunner, SharedStore, Token};
pub use retry::{Backoff, RetryBudget, jitter};
pub use rules::{Algorithm, BreakerRule, GuardRule, Invalid, Limit};
pub use throttle::{Aimd, Throttle};
