//! What every Seckill service runs on: settings, telemetry, HTTP, stores, live rules and shutdown.
//!
//! A service is a function from a [`ServiceContext`] to an [`http::Api`], handed to [`run_service`]. This crate knows
//! nothing of what the services do.

pub mod http;
pub mod load_shedding;
pub mod telemetry;

mod compat;
mod context;
mod dependencies;
mod fault_injection;
mod heartbeat;
mod jobs;
mod live_rules;
mod metrics_help;
mod open_files;
mod process;
mod readiness;
mod settings;
mod stores;
mod tasks;
#[cfg(test)]
mod tests;

pub use self::{
    compat::*,
    context::ServiceContext,
    dependencies::{Dependencies, GuardedDependency},
    fault_injection::FaultInjector,
    jobs::{Jobs, Work},
    live_rules::LiveRules,
    process::{install_tls, run_service},
    readiness::{Readiness, ReadinessCheck},
    settings::{Secret, Settings},
    stores::{Database, PostgresConnection, Redis, RedisConnection, RedisPermissions},
    tasks::Tasks,
};
