//! HTTP between the services: [`Api`] answers the calls that a [`Peer`] makes.

mod api;
mod convoy;
mod peer;
mod replicas;
mod route_metrics;
mod scope;
mod server;
#[cfg(test)]
mod tests;

pub use api::Api;
pub use convoy::Convoy;
pub use peer::Peer;
pub use replicas::{Replicas, probe};
pub use route_metrics::RouteMetrics;
pub use scope::Scope;
pub use server::{bind, serve};
