//! HTTP between the services: [`Api`] answers the calls that a [`ServiceClient`] makes.

mod api;
mod batch;
mod client;
mod replicas;
mod request_context;
mod request_queue;
mod route_metrics;
mod server;
#[cfg(test)]
mod tests;

pub use api::Api;
pub use batch::BatchClient;
pub use client::ServiceClient;
pub use replicas::{Replicas, probe};
pub use request_context::RequestContext;
pub use request_queue::Late;
pub use route_metrics::RouteMetrics;
pub use server::{bind, serve};

pub use crate::open_files::connection_limit;

pub(crate) use self::replicas::wrong_token;
