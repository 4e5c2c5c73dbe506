//! One steady rate of purchases on one sale, and what it cost.
//!
//! Rates and waits come from the orders' own rows, so that buyers need not poll and nothing counts until it is stored.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, ensure};
use sqlx::{Connection, FromRow, PgConnection};

use super::{SERVICES, Testbed, figures::number};
use crate::{
    Auditor, Load, Record, Summary,
    capacity::{Search, Stepper, best},
    machine,
};

/// The share of buyers who poll, as a check on the tables' times.
pub(super) const WATCH: f64 = 0.01;

const WAL_BYTES: &str = "SELECT (pg_current_wal_lsn() - '0/0')::float8";

const CONFIRMED: &str = "
    WITH run AS (SELECT requested_at, created_at, min(requested_at) OVER () AS began
                 FROM orders.orders WHERE sale_id = $1 AND status <> 'rejected')
    SELECT count(*)::float8 AS count,
           count(*) FILTER (WHERE created_at < began + $2 * interval '1 second')::float8 AS during_load,
           coalesce(extract(epoch FROM max(created_at) - min(began))::float8, 0) AS seconds,
           coalesce(percentile_disc(0.99) WITHIN GROUP
               (ORDER BY extract(epoch FROM created_at - requested_at)::float8 * 1000), 'NaN') AS p99_ms
    FROM run";

#[derive(FromRow)]
pub(super) struct Confirmed {
    pub count: f64,
    during_load: f64,
    /// From the first purchase to the last order.
    seconds: f64,
    pub p99_ms: f64,
}

pub(super) struct Phase {
    pub offered: f64,
    pub seconds: f64,
    pub load: Summary,
    pub confirmed: Confirmed,
    /// Of each service and store.
    pub cpu_seconds: BTreeMap<String, f64>,
    /// The part of the services' that was spent in the kernel.
    pub services_system_seconds: f64,
    pub generator_cpu_seconds: f64,
    pub wal_bytes: f64,
}

pub(super) async fn offer(
    testbed: &Testbed,
    stepper: &Stepper<'_>,
    rate: f64,
    duration: Duration,
) -> Result<(Phase, Record)> {
    let cpu_now = || -> Result<BTreeMap<String, f64>> {
        testbed.names().into_iter().map(|name| Ok((name.to_owned(), testbed.cpu_seconds(&[name])?))).collect()
    };
    let system_now = || SERVICES.iter().map(|name| machine::system_seconds(testbed.pid(name)?)).sum::<Result<f64>>();
    let mut postgres = PgConnection::connect(&testbed.status.postgres_url).await?;
    let wal: f64 = sqlx::query_scalar(WAL_BYTES).fetch_one(&mut postgres).await?;
    let load = Load::start(&testbed.deployment, &stepper.scenario(rate.ceil() as u32, duration)).await?;
    let (cpu, generator, seconds) = (cpu_now()?, machine::own_cpu_seconds()?, duration.as_secs_f64());
    let system = system_now()?;
    let (load, record) = load.finish().await?;
    let generator_cpu_seconds = machine::own_cpu_seconds()? - generator;
    let mut counted = -1.0;
    let (confirmed, mut cpu_seconds) = loop {
        stepper.drain().await?;
        let cpu_seconds = cpu_now()?;
        let query = sqlx::query_as(CONFIRMED).bind(&record.sales[0]).bind(seconds);
        let confirmed: Confirmed = query.fetch_one(&mut postgres).await?;
        if confirmed.count >= load.accepted as f64 || confirmed.count == counted {
            break (confirmed, cpu_seconds);
        }
        counted = confirmed.count;
        tokio::time::sleep(Duration::from_secs(1)).await;
    };
    cpu_seconds.iter_mut().for_each(|(name, seconds)| *seconds -= cpu[name]);
    let services_system_seconds = system_now()? - system;
    let wal_bytes = sqlx::query_scalar::<_, f64>(WAL_BYTES).fetch_one(&mut postgres).await? - wal;
    let phase = Phase {
        offered: rate,
        seconds,
        load,
        confirmed,
        cpu_seconds,
        services_system_seconds,
        generator_cpu_seconds,
        wal_bytes,
    };
    let (sustained, p99) = (number(phase.sustained()), number(phase.load.latency.p99_ms));
    eprintln!("  offered {}/s: confirmed {sustained}/s, p99 {p99} ms, {:?}", number(rate), phase.load.outcomes);
    Ok((phase, record))
}

/// The fastest rate that holds for one `step`.
pub(super) async fn fastest_rate(stepper: &Stepper<'_>, from: u32, step: Duration) -> Result<u32> {
    let search = Search { from, up_to: 1_000_000, precision: 1.1, prove: false };
    let steps = stepper.climb(search, step, |step| eprintln!("{}", step.line())).await?;
    Ok(best(&steps).context("even the lightest load was strained")?.rate)
}

/// A rate counts only if every promise held at it.
pub(super) async fn audit(testbed: &Testbed, record: &Record) -> Result<()> {
    let audit = Auditor::new(&testbed.deployment, Some(record)).run().await?;
    ensure!(audit.passed, "the audit found {} broken", audit.broken.join(", "));
    Ok(())
}

impl Phase {
    pub fn cpu_per_order(&self) -> f64 {
        self.cpu_seconds.values().sum::<f64>() / self.confirmed.count
    }

    pub fn cpu_per_order_in(&self, parts: &[&str]) -> f64 {
        parts.iter().map(|&part| self.cpu_seconds[part]).sum::<f64>() / self.confirmed.count
    }

    pub fn generator_cpu_per_request(&self) -> f64 {
        self.generator_cpu_seconds / self.load.purchases as f64
    }

    /// Counts the time that the backlog took to drain, so accepting faster than confirming gains nothing.
    pub fn sustained(&self) -> f64 {
        self.confirmed.count / self.confirmed.seconds.max(self.seconds)
    }

    /// Orders confirmed a second while the load lasted.
    pub fn goodput(&self) -> f64 {
        self.confirmed.during_load / self.seconds
    }
}
