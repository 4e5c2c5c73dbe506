//! What every Seckill service runs on: settings, telemetry, HTTP, stores, live rules and shutdown.
//!
//! A service is a function from a [`Node`] to an [`Api`], handed to [`run`]. This crate knows nothing of what the
//! services do.

pub mod telemetry;

mod heartbeat;
mod http;
mod jobs;
mod link;
mod node;
mod overload;
mod process;
mod settings;
mod stores;

pub use self::{
    http::{Api, Convoy, Peer, Replicas, RouteMetrics, Scope, bind, probe, serve},
    jobs::Work,
    link::Link,
    node::{Gate, Node},
    overload::Admission,
    process::{install_tls, run},
    settings::{Secret, Settings},
    stores::{Database, Redis, RedisConnection},
};
