//! A stack with ten thousand archived sales and a million old orders, against a fresh one (P13).

use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::Utc;
use seckill_contract::{
    back_office::{OrderRecord, Page},
    orders::Accepted,
};
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tokio::time::{Instant, sleep};

use super::{
    Results, SERVICES, Settings, Testbed,
    draws::ORDER_RATE,
    figures::{Series, each, number},
};
use crate::{
    Load,
    admin::{http_client, samples},
    capacity::{Stepper, limits_raised},
    generator::Signer,
};

const MOST: f64 = 1.2;
const STEADY_RATE: u32 = 500;
const ROUNDS: u32 = 5;

type Figures = Vec<(String, f64)>;

/// Both stacks are up throughout, and take turns, so that a machine whose speed drifts slows them alike.
pub(super) async fn measure(settings: &Settings, results: &mut Results) -> Result<()> {
    let (fresh, old) = (start().await?, start().await?);
    fill(&old, settings).await?;
    compare(&[(at_rest(&fresh, settings).await?, at_rest(&old, settings).await?)], results);
    let mut rounds = Vec::new();
    for _ in 0..=settings.rounds.unwrap_or(ROUNDS) {
        rounds.push((selling(&fresh, settings).await?, selling(&old, settings).await?));
    }
    // The first round warms the stacks up.
    compare(&rounds[1..], results);
    drop(fresh);
    find_orders(&old, results).await?;
    export_orders(&old, settings, results).await
}

/// Each round has the fresh stack's figures, and the old one's.
fn compare(rounds: &[(Figures, Figures)], results: &mut Results) {
    for (index, (name, _)) in rounds[0].0.iter().enumerate() {
        let (fresh, old) = (each(rounds, |round| round.0[index].1), each(rounds, |round| round.1[index].1));
        judge_growth(format!("With history: {name}"), &fresh, &old, results);
    }
}

fn judge_growth(path: String, before: &Series, after: &Series, results: &mut Results) {
    let growth = after.over(before);
    let measured = format!("{}: from {} to {}", growth.show("×"), number(before.median()), number(after.median()));
    results.target(path, "Within 1.2×", measured, growth.median() <= MOST);
}

async fn start() -> Result<Testbed> {
    let testbed = Testbed::start(&[]).await?;
    testbed.admin.patch_rules(&limits_raised()).await?;
    Ok(testbed)
}

async fn fill(testbed: &Testbed, settings: &Settings) -> Result<()> {
    let rows = include_str!("history.sql").replace("$SALES", &settings.size(10_000).to_string());
    let rows = rows.replace("$ORDERS", &settings.size(1_000_000).to_string());
    let mut postgres = PgConnection::connect(&testbed.status.postgres_url).await?;
    // Old rows have long been vacuumed and written out.
    for sql in [rows.as_str(), "VACUUM ANALYZE", "CHECKPOINT"] {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut postgres).await?;
    }
    Stepper::new(&testbed.deployment, 0.0)?.recover().await
}

/// Each is the worse for being greater.
async fn at_rest(testbed: &Testbed, settings: &Settings) -> Result<Figures> {
    let (time, stepper) = (settings.time(Duration::from_secs(10)), Stepper::new(&testbed.deployment, 0.0)?);
    // Kafka's JVM is still compiling after its start, and has no part in history.
    let names = Vec::from_iter(testbed.names().into_iter().filter(|name| *name != "kafka"));
    let mut figures = vec![("idle CPU, ms a second".to_owned(), 1e3 * testbed.cores_used(&names, time).await?)];
    for name in SERVICES.into_iter().chain(["redis-stock"]) {
        figures.push((format!("memory of {name}, MB"), testbed.peak_megabytes(name)?));
    }
    let list = http_client()?.get(format!("{}/api/v1/sales", testbed.deployment.gateways[0])).send().await?;
    figures.push(("bytes of `GET /sales`".to_owned(), list.error_for_status()?.bytes().await?.len() as f64));

    let (now, later) = (Utc::now(), Utc::now() + Duration::from_secs(3_600));
    let sale = json!({"title": "Live", "priceCents": 100, "stock": 100_000, "startsAt": now, "endsAt": later});
    testbed.admin.put("/sales/live", &sale).await?;
    testbed.stack.kill("redis-stock").await?;
    figures.push(("seconds to sell after Redis restarts".to_owned(), seconds_to_sell(testbed).await?));
    stepper.recover().await?;
    testbed.stack.wipe("redis-stock").await?;
    figures.push(("seconds to sell after Redis is wiped".to_owned(), seconds_to_sell(testbed).await?));
    stepper.recover().await?;
    sleep(time / 2).await;
    let overview = testbed.admin.overview().await?;
    let swept: f64 = samples(&overview, "seckill_repairs_total").map(|(_, sample)| sample.value).sum();
    let live = testbed.figure("SELECT count(*)::float8 FROM stock.ledger WHERE sale_id = $1", "live").await?;
    ensure!(swept <= 2.0 * live, "{swept} orders were published again, and the live sale has only {live}");
    Ok(figures)
}

async fn selling(testbed: &Testbed, settings: &Settings) -> Result<Figures> {
    let (time, stepper) = (settings.time(Duration::from_secs(5)), Stepper::new(&testbed.deployment, 0.0)?);
    let p99 = steady_p99(testbed, time).await?;
    let flood = stepper.flood(settings.size(15_000));
    let (_, record) = Load::start(&testbed.deployment, &flood).await?.finish().await?;
    stepper.recover().await?;
    Ok(vec![
        ("µs for each order, at full speed".to_owned(), 1e6 / testbed.figure(ORDER_RATE, &record.sales[0]).await?),
        (format!("purchase p99 at {STEADY_RATE} a second, ms"), p99),
    ])
}

async fn steady_p99(testbed: &Testbed, time: Duration) -> Result<f64> {
    let scenario = Stepper::new(&testbed.deployment, 0.0)?.scenario(STEADY_RATE, time);
    let (load, _) = Load::start(&testbed.deployment, &scenario).await?.finish().await?;
    ensure!(load.accepted == load.buyers, "only {} of {} buyers were served", load.accepted, load.buyers);
    Ok(load.latency.p99_ms)
}

/// Starts the stock Redis, and waits until a purchase gets its units at once.
async fn seconds_to_sell(testbed: &Testbed) -> Result<f64> {
    testbed.stack.start("redis-stock").await?;
    let (client, signer, began) = (http_client()?, Signer::new(&testbed.deployment.jwt_secret), Instant::now());
    let url = format!("{}/api/v1/sales/live/orders", testbed.deployment.gateways[0]);
    loop {
        let reply =
            client.post(&url).header("authorization", signer.bearer(&fastrand::u64(..).to_string())).send().await?;
        if reply.json::<Accepted>().await.is_ok_and(|accepted| accepted.reserved) {
            return Ok(began.elapsed().as_secs_f64());
        }
        ensure!(began.elapsed().as_secs() < 300, "the live sale never opens again");
        sleep(Duration::from_millis(100)).await;
    }
}

async fn find_orders(testbed: &Testbed, results: &mut Results) -> Result<()> {
    let mut times = Vec::new();
    for id in 2..22 {
        let began = Instant::now();
        let found: Page<OrderRecord> = testbed.admin.get(&format!("/orders?userId=old-buyer-{id}")).await?;
        times.push(began.elapsed().as_secs_f64() * 1e3);
        ensure!(!found.items.is_empty(), "a buyer's orders were not found");
    }
    let slowest = Series::from_iter(times).max();
    results.target(
        "Finding a buyer's orders",
        "Under 50 ms",
        format!("{} ms, the slowest of 20", number(slowest)),
        slowest < 50.0,
    );
    Ok(())
}

async fn export_orders(testbed: &Testbed, settings: &Settings, results: &mut Results) -> Result<()> {
    let (time, mut rounds) = (settings.time(Duration::from_secs(5)), Vec::new());
    for _ in 0..settings.rounds.unwrap_or(ROUNDS) {
        let alone = steady_p99(testbed, time).await?;
        let exporting = async {
            loop {
                export(testbed).await?;
            }
        };
        let beside = tokio::select! { p99 = steady_p99(testbed, time) => p99?, failed = exporting => return failed };
        rounds.push((alone, beside));
    }
    let (alone, beside) = (each(&rounds, |round| round.0), each(&rounds, |round| round.1));
    judge_growth("Exporting a million orders: purchase p99, ms".to_owned(), &alone, &beside, results);

    // The peaks that the buyers left would hide what the export takes.
    let exporters = ["gateway-1", "order-1"];
    for name in exporters {
        testbed.stack.kill(name).await?;
        testbed.stack.start(name).await?;
    }
    Stepper::new(&testbed.deployment, 0.0)?.recover().await?;
    let memory = || exporters.iter().map(|name| testbed.peak_megabytes(name)).sum::<Result<f64>>();
    let (before, began) = (memory()?, Instant::now());
    let rows = export(testbed).await?;
    ensure!(rows == settings.size(1_000_000) as usize, "the export has {rows} rows");
    let growth = memory()? - before;
    let measured = format!("peak up by {} MB, in {} s", number(growth), began.elapsed().as_secs());
    results.target("Exporting a million orders: memory of gateway and order", "Constant", measured, growth < 10.0);
    Ok(())
}

/// Counts the rows.
async fn export(testbed: &Testbed) -> Result<usize> {
    let request = http_client()?.get(format!("{}/admin/v1/sales/old-1/orders.csv", testbed.deployment.admins[0]));
    let request = request.bearer_auth(&testbed.deployment.admin_token).timeout(Duration::from_secs(1_800));
    let (mut reply, mut lines) = (request.send().await?.error_for_status()?, 0);
    while let Some(chunk) = reply.chunk().await? {
        lines += chunk.iter().filter(|&&byte| byte == b'\n').count();
    }
    Ok(lines - 1)
}
