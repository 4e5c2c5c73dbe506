//! The `million` scenario against a tenth of it, each on a fresh stack and at the same rate of arrivals.
//!
//! Arrivals keep to a schedule, so the clock alone would prove little. CPU time is what shows work that grows too fast.

use std::{env, process::Stdio, time::Duration};

use anyhow::{Result, ensure};
use sqlx::{Connection, PgConnection};
use tokio::{process::Command, time::timeout};

use super::{
    Results, SERVICES, STORES, Settings, Testbed,
    figures::{Series, each, number},
};
use crate::{Auditor, Record, Scenario, machine, report::grouped};

const TIMES: u32 = 10;
const AUDITS: usize = 3;

/// The seconds in which each sale sold something. A figure may be a second old, so each takes a read, however well
/// snapshots skip the sales that stand still.
const CHANGES: &str = "
    SELECT count(DISTINCT (sale_id, date_trunc('second', requested_at)))::float8
    FROM orders.orders WHERE status <> 'rejected'";

/// What is compared, in the order of a run's figures.
const FIGURES: [(&str, &str); 8] = [
    ("time of the sale", " s"),
    ("CPU of the services", " s"),
    ("CPU of the stores", " s"),
    ("memory of the services", " MB"),
    ("time of the audit", " s"),
    ("memory of `seckill audit`", " MB"),
    ("sold-out leases asked of Redis", ""),
    ("reads of a sale in Redis, mostly for snapshots", ""),
];

struct Run {
    figures: [f64; FIGURES.len()],
    orders: f64,
    changes: f64,
}

pub(super) async fn measure(settings: &Settings, results: &mut Results) -> Result<()> {
    let million = Scenario::find("million")?;
    let duration = settings.duration.unwrap_or(settings.time(million.duration)) / TIMES;
    let (buyers, sales) = (settings.size(million.buyers / TIMES), settings.size(million.sales[0].count / TIMES));
    let [small, large] = [1, TIMES].map(|times| {
        let mut scenario = Scenario { buyers: buyers * times, duration: duration * times, ..million.clone() };
        // Short enough for the small run to have its share of expiries.
        (scenario.sales[0].count, scenario.sales[0].pay_within) = (sales * times, Duration::from_secs(3));
        scenario
    });
    let (mut smalls, mut larges) = (Vec::new(), Vec::new());
    for _ in 0..settings.rounds.unwrap_or(1) {
        smalls.push(run(&small).await?);
        larges.push(run(&large).await?);
    }

    for (index, (name, unit)) in FIGURES.into_iter().enumerate() {
        let [small, large] = [&smalls, &larges].map(|runs| each(runs, |run| run.figures[index]));
        let growth = large.over(&small);
        let measured =
            format!("{}: from {} to {}{unit}", growth.show("×"), number(small.median()), number(large.median()));
        results.target(format!("Ten times the size: {name}"), "At most 10×", measured, growth.median() <= TIMES.into());
    }
    let changes = each(&larges, |run| run.changes).over(&each(&smalls, |run| run.changes));
    results.detail("Scale: the ceiling, were a sale read only in a second in which it sold", &changes, "×");
    results.detail("Scale: orders in the small run", &each(&smalls, |run| run.orders), "");
    results.detail("Scale: orders in the large run", &each(&larges, |run| run.orders), "");
    let (buyers, sales, seconds) = (grouped(large.buyers.into()), sales * TIMES, large.duration.as_secs());
    let (sales, units) = (grouped(sales.into()), grouped((sales * large.sales[0].stock).into()));
    results.notes.push(format!("Scale: {buyers} buyers, {units} units and {sales} sales in {seconds} s, and a tenth."));
    Ok(())
}

async fn run(scenario: &Scenario) -> Result<Run> {
    let testbed = Testbed::start(&[]).await?;
    eprintln!("  {} buyers", grouped(scenario.buyers.into()));
    let (services, stores) = (testbed.cpu_seconds(&SERVICES)?, testbed.cpu_seconds(&STORES)?);
    let (load, audit, record) = testbed.load_test(scenario).await?;
    let (services, stores) = (testbed.cpu_seconds(&SERVICES)? - services, testbed.cpu_seconds(&STORES)? - stores);
    // Only a lease reads the list of buyers.
    let leases = testbed.redis_commands("redis-stock", &["lrange"]).await?;
    let reads = testbed.redis_commands("redis-stock", &["hmget", "llen"]).await?;
    let memory = SERVICES.iter().map(|name| testbed.peak_megabytes(name)).sum::<Result<f64>>()?;
    ensure!(load.count("not_sent") == 0, "this machine could not send every buyer in time: give a longer --duration");
    let figures = [
        load.seconds,
        services,
        stores,
        memory,
        audit_seconds(&testbed, &record).await?,
        audit_megabytes(&testbed).await?,
        leases,
        reads,
    ];
    let mut postgres = PgConnection::connect(&testbed.status.postgres_url).await?;
    let changes = sqlx::query_scalar(CHANGES).fetch_one(&mut postgres).await?;
    Ok(Run { figures, orders: audit.orders.values().sum::<u64>() as f64, changes })
}

/// The median of further audits. The run's own includes a wait for the stores to settle, which is none of its work.
async fn audit_seconds(testbed: &Testbed, record: &Record) -> Result<f64> {
    let mut seconds = Vec::new();
    for _ in 0..AUDITS {
        seconds.push(Auditor::new(&testbed.deployment, Some(record)).run().await?.seconds);
    }
    Ok(Series::from_iter(seconds).median())
}

/// In a process of its own, as this one's memory is mostly the generator's.
async fn audit_megabytes(testbed: &Testbed) -> Result<f64> {
    let mut command = Command::new(env::current_exe()?);
    command.args(["audit", "--dir"]).arg(testbed.stack.dir()).stdout(Stdio::null()).kill_on_drop(true);
    let (mut audit, mut peak) = (command.spawn()?, f64::NAN);
    loop {
        peak = audit.id().and_then(|pid| machine::peak_megabytes(pid).ok()).unwrap_or(peak);
        if let Ok(ended) = timeout(Duration::from_millis(5), audit.wait()).await {
            ensure!(ended?.success(), "`seckill audit` failed");
            return Ok(peak);
        }
    }
}
