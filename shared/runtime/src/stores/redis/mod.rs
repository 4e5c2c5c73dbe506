//! One Redis, by URL: a single server, a master found through Sentinel, or a cluster.

mod health;
mod permissions;
mod topology;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::Context;
use arc_swap::ArcSwapOption;
use futures_util::future::BoxFuture;
use redis::{
    Cmd, ErrorKind, Pipeline, RedisError, RedisFuture, RedisResult, ScriptInvocation, Value,
    aio::{ConnectionLike, MultiplexedConnection},
    cluster_async::ClusterConnection,
};
use seckill_contract::rules::Dependency;
use seckill_resilience::{CallError, Deadline, Limit, LocalLimiter, ScriptRunner};
use tokio::{sync::Notify, time::timeout};
use tracing::Instrument;

pub use self::permissions::RedisPermissions;
use self::{health::Health, topology::Topology};
use crate::{GuardedDependency, ReadinessCheck, Secret, ServiceContext, telemetry};

const CHECK_EVERY: Duration = Duration::from_millis(500);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// Failed checks after which a connection that reports no error is given up as silently dead.
const PATIENCE: u32 = 6;

/// A connection to Redis that is made again when lost, behind its guard.
#[derive(Clone)]
pub struct Redis {
    shared: Arc<Shared>,
    guarded: GuardedDependency,
}

struct Shared {
    store: &'static str,
    /// Empty while disconnected, when calls fail at once. The client's own wait for a reconnect ignores its timeouts.
    connection: ArcSwapOption<RedisConnection>,
    lost: Notify,
    allows_cross_slot: AtomicBool,
}

/// Shared by all callers, whose commands it pipelines. On a cluster, each command or script must keep to one hash slot.
#[derive(Clone)]
pub struct RedisConnection(Connected);

#[derive(Clone)]
enum Connected {
    Server(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Redis {
    /// Connects in the background. `url`, from the setting named `variable`, is `redis[s]://HOST:PORT`,
    /// `redis[s]+sentinel://HOST:PORT,.../MASTER` or `redis[s]+cluster://HOST:PORT,...`.
    pub fn open(
        context: &ServiceContext,
        dependency: Dependency,
        variable: &'static str,
        url: &Secret,
    ) -> anyhow::Result<Self> {
        Self::open_needing(RedisPermissions { keys: &[], commands: &[] }, context, dependency, variable, url)
    }

    /// As [`Redis::open`], but the replica is not ready until Redis has shown that it grants `permissions`.
    pub fn open_needing(
        permissions: RedisPermissions,
        context: &ServiceContext,
        dependency: Dependency,
        variable: &'static str,
        url: &Secret,
    ) -> anyhow::Result<Self> {
        let (topology, store) = (Topology::parse(url.expose()).context(variable)?, dependency.as_str());
        let guarded = context.dependencies.get(dependency);
        let redis = Self {
            shared: Arc::new(Shared {
                store,
                connection: ArcSwapOption::empty(),
                lost: Notify::new(),
                allows_cross_slot: false.into(),
            }),
            guarded,
        };
        context.tasks.spawn(redis.clone().keep_connected(topology, permissions, context.readiness.check(store)));
        Ok(redis)
    }

    /// The same connections behind another guard, for work that must not share the fate of the rest.
    pub fn with_guard(&self, guarded: GuardedDependency) -> Self {
        Self { shared: self.shared.clone(), guarded }
    }

    /// Runs `op` through the guard. A command that timed out may still run, and a cluster may run one twice.
    pub async fn run<T, F>(&self, deadline: Deadline, op: impl Fn(RedisConnection) -> F) -> Result<T, CallError>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let op = &op;
        let attempt = |_| async move {
            let connection =
                self.shared.connection.load_full().ok_or_else(|| CallError::unreachable("not connected"))?;
            op(RedisConnection::clone(&connection)).await.map_err(|error| {
                let lost = error.is_io_error() || error.is_unrecoverable_error() || error.code() == Some("READONLY");
                if lost && matches!(connection.0, Connected::Server(_)) {
                    self.shared.connection.compare_and_swap(&Some(connection), None);
                    self.shared.lost.notify_one();
                }
                if lost { CallError::broken(error) } else { CallError::failed(error) }
            })
        };
        self.guarded.call(deadline, attempt).instrument(telemetry::store_span("redis", self.shared.store)).await
    }

    async fn keep_connected(self, topology: Topology, permissions: RedisPermissions, readiness: ReadinessCheck) {
        let (mut address, mut failures, mut permitted) = (None, 0, false);
        let (mut health, log_limiter) = (Health::default(), LocalLimiter::new());
        loop {
            let attempt = async {
                // A connection never learns by itself that its server is no longer the master.
                let server = topology.server().await?;
                let moved = server.as_ref().is_some_and(|server| address.as_ref() != Some(server.addr()));
                if moved || failures >= PATIENCE || self.shared.connection.load().is_none() {
                    self.shared.connection.store(Some(Arc::new(topology.connect(server.clone()).await?)));
                    (address, failures) = (server.map(|server| server.addr().clone()), 0);
                }
                if !permitted && let Some(connection) = self.shared.connection.load_full() {
                    let redis = || RedisConnection::clone(&connection);
                    timeout(CONNECT_TIMEOUT, permissions.try_all(redis())).await.context("no answer")??;
                    let allowed = timeout(CONNECT_TIMEOUT, permissions.try_cross_slot(redis())).await;
                    self.shared.allows_cross_slot.store(allowed.context("no answer")?, Relaxed);
                    permitted = true;
                    readiness.pass();
                }
                anyhow::Ok(())
            };
            if let Err(error) = attempt.await {
                let cause = super::cause_of(&error);
                if log_limiter.check(&Limit::new(1, Duration::from_secs(1))).is_ok() {
                    tracing::warn!(store = self.shared.store, error = cause, "cannot use Redis");
                }
                if is_refusal(&error) { readiness.refuse(cause) } else { readiness.explain(cause) }
            }
            failures = if health.check(&self).await { 0 } else { failures + 1 };
            telemetry::store_up(self.shared.store, failures == 0);
            let _ = timeout(CHECK_EVERY, self.shared.lost.notified()).await;
        }
    }
}

/// Whether the server is there, and the fault is in the credentials, a permission or its certificate.
fn is_refusal(error: &anyhow::Error) -> bool {
    error.downcast_ref::<RedisError>().is_some_and(|error| {
        error.kind() == ErrorKind::AuthenticationFailed
            || matches!(error.code(), Some("NOAUTH" | "NOPERM" | "WRONGPASS"))
            || error.to_string().contains("certificate")
    })
}

impl ScriptRunner for Redis {
    fn run<'a>(&'a self, call: &'a ScriptInvocation<'a>) -> BoxFuture<'a, Result<Value, CallError>> {
        let invoke = move |mut redis| async move { call.invoke_async(&mut redis).await };
        Box::pin(self.run(Deadline::after(CONNECT_TIMEOUT), invoke))
    }

    fn allows_cross_slot(&self) -> bool {
        self.shared.allows_cross_slot.load(Relaxed)
    }
}

impl ConnectionLike for RedisConnection {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        match &mut self.0 {
            Connected::Server(server) => server.req_packed_command(command),
            Connected::Cluster(cluster) => cluster.req_packed_command(command),
        }
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        all: &'a Pipeline,
        skip: usize,
        take: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        match &mut self.0 {
            Connected::Server(server) => server.req_packed_commands(all, skip, take),
            Connected::Cluster(cluster) => cluster.req_packed_commands(all, skip, take),
        }
    }

    fn get_db(&self) -> i64 {
        match &self.0 {
            Connected::Server(server) => server.get_db(),
            Connected::Cluster(cluster) => cluster.get_db(),
        }
    }
}
