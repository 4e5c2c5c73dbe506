//! The public items of release 0.1.0, forwarding to their successors. A copy of this project needs none of them.

#![allow(deprecated)]

mod http;
mod node;

pub use self::{
    http::{Api, Convoy, Peer, Replicas},
    node::{Node, run},
};
pub use crate::http::{RouteMetrics, bind, probe, serve};

/// See [`GuardedDependency`](crate::GuardedDependency).
#[deprecated(note = "use `GuardedDependency`")]
pub type Link = crate::GuardedDependency;

/// See [`ReadinessCheck`](crate::ReadinessCheck).
#[deprecated(note = "use `ReadinessCheck`")]
pub type Gate = crate::ReadinessCheck;

/// See [`Permit`](crate::load_shedding::Permit).
#[deprecated(note = "use `load_shedding::Permit`")]
pub type Admission = crate::load_shedding::Permit;

/// See [`RequestContext`](crate::http::RequestContext).
#[deprecated(note = "use `http::RequestContext`")]
pub type Scope = crate::http::RequestContext;

// As `Admission` was. A permit does nothing but count itself out, so no panic can leave it half changed.
impl std::panic::UnwindSafe for crate::load_shedding::Permit {}
impl std::panic::RefUnwindSafe for crate::load_shedding::Permit {}
