//! One service's schema in PostgreSQL.

mod connection;
mod health;
mod host;
mod pool;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use arc_swap::ArcSwapOption;
use futures_util::future::BoxFuture;
use metrics::counter;
use parking_lot::Mutex;
use seckill_contract::rules::Dependency;
use seckill_resilience::{CallError, Cause, Deadline};
use sqlx::{Postgres, migrate::Migrator, pool::PoolConnection};
use tokio::{
    sync::Semaphore,
    time::{sleep, timeout_at},
};
use tracing::Instrument;

pub use self::connection::PostgresConnection;
use self::{
    health::{CHECK_EVERY, Health},
    host::Host,
    pool::{ACQUIRE_TIMEOUT, Pool},
};
use crate::{GuardedDependency, ReadinessCheck, Secret, ServiceContext, telemetry};

const SLOW_QUERY: Duration = Duration::from_millis(100);

/// A pool of connections to the primary, behind its guard.
#[derive(Clone)]
pub struct Database {
    shared: Arc<Shared>,
    guarded: GuardedDependency,
    /// The connections that this handle may use, if not all.
    share: Option<Arc<Semaphore>>,
}

struct Shared {
    schema: &'static str,
    /// Empty until the schema is migrated. Replaced whole on a failover, as the old connections may hang for ever.
    pool: ArcSwapOption<Pool>,
}

impl Database {
    /// Migrates `schema` and connects, in the background. Until that is done, calls fail and the replica is not ready.
    pub fn open(context: &ServiceContext, schema: &'static str, mut migrator: Migrator) -> anyhow::Result<Self> {
        let hosts = Host::all(&context.settings().postgres_url, schema).context("SECKILL_POSTGRES_URL")?;
        // An older replica must still start while a newer one's migrations are in place.
        migrator.set_ignore_missing(true);
        migrator.dangerous_set_table_name(format!("{schema}.migrations"));
        let database = Self::unconnected(context, Dependency::Postgres, schema);
        let readiness = context.readiness.check(Dependency::Postgres.as_str());
        context.tasks.spawn(database.clone().keep_connected(hosts, migrator, readiness));
        Ok(database)
    }

    /// A standby, for reads that may lag. It has a guard of its own, so that losing it leaves the primary's alone.
    pub fn open_replica(context: &ServiceContext, url: &Secret, schema: &'static str) -> anyhow::Result<Self> {
        let host = Host::all(url, schema).context("SECKILL_POSTGRES_REPLICA_URL")?.swap_remove(0);
        let database = Self::unconnected(context, Dependency::PostgresReplica, schema);
        let readiness = context.readiness.waived_check(Dependency::PostgresReplica.as_str());
        let shared = database.shared.clone();
        context.tasks.spawn(async move {
            loop {
                match host.open_standby().await {
                    Ok(pool) => break shared.pool.store(Some(Arc::new(pool))),
                    Err(error) => report(&[error], &readiness),
                }
                sleep(CHECK_EVERY).await;
            }
            readiness.pass();
        });
        Ok(database)
    }

    fn unconnected(context: &ServiceContext, dependency: Dependency, schema: &'static str) -> Self {
        let shared = Arc::new(Shared { schema, pool: ArcSwapOption::empty() });
        Self { shared, guarded: context.dependencies.get(dependency), share: None }
    }

    /// The same connections behind another guard, for work that must not share the fate of the rest.
    pub fn with_guard(&self, guarded: GuardedDependency) -> Self {
        Self { guarded, ..self.clone() }
    }

    /// A bulkhead: calls through the result take at most this many of the pool's eight connections. They wait for one
    /// before the guard, so that their queue is not held against PostgreSQL.
    pub fn with_at_most(&self, connections: usize) -> Self {
        Self { share: Some(Arc::new(Semaphore::new(connections))), ..self.clone() }
    }

    /// Runs `op` on a connection, through the guard. It may be dropped at any await, and its writes may still happen.
    /// Behind a pooler, all that `op` does is one transaction, which commits when it has returned `Ok`.
    pub async fn call<T: Send, F>(
        &self,
        deadline: Deadline,
        op: impl Fn(PostgresConnection) -> F + Sync,
    ) -> Result<T, CallError>
    where
        F: Future<Output = sqlx::Result<T>> + Send,
    {
        let (op, value) = (&op, &Mutex::new(None));
        let op = |db| Box::pin(async move { op(db).await.map(|it| *value.lock() = Some(it)) }) as _;
        self.call_boxed(deadline, &op).await?;
        Ok(value.lock().take().expect("a call that succeeded has left its value"))
    }

    /// Boxed, so that the guard and the pool are compiled once and not for every query.
    fn call_boxed<'a, 'op: 'a>(
        &'a self,
        deadline: Deadline,
        op: &'a (dyn Fn(PostgresConnection) -> BoxFuture<'op, sqlx::Result<()>> + Sync),
    ) -> BoxFuture<'a, Result<(), CallError>> {
        Box::pin(self.run(deadline, |db| op(PostgresConnection::new(db))))
    }

    /// As [`Database::call`], for an `op` that is not `Send`. Each use takes much longer to compile.
    pub async fn run<T, F>(
        &self,
        deadline: Deadline,
        op: impl Fn(PoolConnection<Postgres>) -> F,
    ) -> Result<T, CallError>
    where
        F: Future<Output = sqlx::Result<T>>,
    {
        let _permit = match &self.share {
            Some(share) => {
                Some(timeout_at(deadline.instant(), share.acquire()).await.map_err(|_| Cause::BulkheadFull)?)
            }
            None => None,
        };
        let (op, started) = (&op, Instant::now());
        let attempt = |_| async move { self.pool().await?.run(op).await };
        let outcome = self
            .guarded
            .call(deadline, attempt)
            .instrument(telemetry::store_span("postgresql", self.shared.schema))
            .await;
        if started.elapsed() > SLOW_QUERY {
            counter!("seckill_slow_queries_total").increment(1);
        }
        outcome
    }

    /// The schema that this service owns.
    pub fn schema(&self) -> &'static str {
        self.shared.schema
    }

    /// Whether its breaker is anything but closed.
    pub fn is_degraded(&self) -> bool {
        self.guarded.is_degraded()
    }

    /// Jobs start before the first connection is made. They wait for it, or a new replica would open its own breaker.
    async fn pool(&self) -> Result<Arc<Pool>, CallError> {
        let started = Instant::now();
        loop {
            match self.shared.pool.load_full() {
                Some(pool) => return Ok(pool),
                None if started.elapsed() < ACQUIRE_TIMEOUT => sleep(Duration::from_millis(10)).await,
                None => return Err(CallError::unreachable("not connected yet")),
            }
        }
    }

    async fn keep_connected(self, hosts: Vec<Host>, mut migrator: Migrator, readiness: ReadinessCheck) {
        counter!("seckill_slow_queries_total").increment(0);
        let (mut current, mut health) = (None, Health::default());
        loop {
            let healthy = current.is_some() && health.check(&self).await;
            telemetry::store_up("postgres", healthy);
            if current.is_none() || !healthy && hosts.len() > 1 {
                match first_primary(&hosts, &mut migrator).await {
                    Ok((index, _)) if current == Some(index) => {}
                    Ok((index, pool)) => {
                        tracing::info!(host = %hosts[index], pooler = pool.is_behind_pooler(), "using PostgreSQL");
                        self.shared.pool.store(Some(Arc::new(pool)));
                        current = Some(index);
                        readiness.pass();
                    }
                    Err(errors) => report(&errors, &readiness),
                }
            }
            sleep(if healthy { CHECK_EVERY } else { CHECK_EVERY / 3 }).await;
        }
    }
}

async fn first_primary(hosts: &[Host], migrator: &mut Migrator) -> Result<(usize, Pool), Vec<anyhow::Error>> {
    let mut errors = Vec::new();
    for (index, host) in hosts.iter().enumerate() {
        match host.open_primary(migrator).await {
            Ok(pool) => return Ok((index, pool)),
            Err(error) => errors.push(error),
        }
    }
    Err(errors)
}

fn report(errors: &[anyhow::Error], readiness: &ReadinessCheck) {
    let error = Vec::from_iter(errors.iter().map(super::cause_of)).join("; ");
    tracing::warn!(error, "cannot use PostgreSQL");
    if errors.iter().any(host::is_refusal) { readiness.refuse(error) } else { readiness.explain(error) }
}
