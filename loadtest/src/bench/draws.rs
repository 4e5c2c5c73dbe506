//! Draws: how fast entries are stored, what a million of them cost, and what scripts gain.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use chrono::{TimeDelta, Utc};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use seckill_contract::orders::Order;
use serde_json::json;
use tokio::time::sleep;

use super::{Results, SERVICES, Settings, Testbed, figures::number};
use crate::{
    Load, Record, Said, Scenario,
    admin::http_client,
    capacity::{Stepper, limits_raised},
    generator::Signer,
    readings::Between,
    verify_draw,
};

const POLLS: usize = 100_000;

pub(super) const ORDER_RATE: &str = "
    SELECT (count(*) / extract(epoch FROM max(created_at) - min(requested_at)))::float8
    FROM orders.orders WHERE sale_id = $1 AND status <> 'rejected'";
const ENTRY_RATE: &str = "
    SELECT (count(*) / extract(epoch FROM max(requested_at) - min(requested_at)))::float8
    FROM orders.entries WHERE sale_id = $1";
/// The nth unit to be freed goes to the nth order beyond the stock. Until the first offers are through, it waits for them.
const LONGEST_REOFFER: &str = "
    WITH offered AS (SELECT created_at, row_number() OVER (ORDER BY created_at) - (SELECT total FROM stock.sales WHERE sale_id = $1) AS n
                     FROM orders.orders WHERE sale_id = $1 AND status <> 'rejected'),
         freed AS (SELECT pay_by, row_number() OVER (ORDER BY pay_by) AS n
                   FROM orders.orders WHERE sale_id = $1 AND status = 'expired')
    SELECT max(extract(epoch FROM created_at - pay_by))::float8 FROM offered JOIN freed USING (n)
    WHERE pay_by > (SELECT created_at FROM offered WHERE n = 0)";
const PAID: &str = "SELECT sum(quantity)::float8 FROM orders.orders WHERE sale_id = $1 AND status = 'paid'";

pub(super) async fn measure(settings: &Settings, results: &mut Results) -> Result<()> {
    let testbed = Testbed::start(&[]).await?;
    testbed.admin.patch_rules(&limits_raised()).await?;
    let record = million(&testbed, settings, results).await?;
    far_polls(&testbed, &record, results).await?;
    for service in SERVICES {
        let peak = testbed.peak_megabytes(service)?;
        results.target(format!("A million entries: memory of {service}"), "Under 300 MB", number(peak), peak < 300.0);
    }
    drop(testbed);
    let testbed = Testbed::start(&[]).await?;
    scripts(&testbed, settings, results).await?;
    no_shows(&testbed, settings, results).await
}

async fn million(testbed: &Testbed, settings: &Settings, results: &mut Results) -> Result<Record> {
    let flood = |buyers: u32, draw_after: Option<Duration>| {
        let mut scenario = Stepper::new(&testbed.deployment, 0.0)?.flood(buyers);
        scenario.sales[0].draw_after = draw_after;
        scenario.sales[0].stock = if draw_after.is_some() { 10 } else { buyers };
        anyhow::Ok(scenario)
    };
    let (_, race) = Load::start(&testbed.deployment, &flood(settings.size(150_000), None)?).await?.finish().await?;
    Stepper::new(&testbed.deployment, 0.0)?.drain().await?;
    let orders = testbed.figure(ORDER_RATE, &race.sales[0]).await?;

    // Once a draw has entries its time can only move later, so it is kept just ahead for as long as they come.
    let (buyers, ahead) = (settings.size(1_000_000), TimeDelta::seconds(8));
    let load = Load::start(&testbed.deployment, &flood(buyers, Some(ahead.to_std()?))?).await?;
    let (path, mut draw_at) = (load.first_sale_path(), Utc::now());
    let postpone = async {
        loop {
            draw_at = Utc::now() + ahead;
            testbed.admin.patch(&path, &json!({"drawAt": draw_at})).await?;
            sleep(Duration::from_secs(2)).await;
        }
    };
    let (_, record) =
        tokio::select! { finished = load.finish_leaving_sales() => finished?, failed = postpone => return failed };
    let entries = testbed.figure(ENTRY_RATE, &record.sales[0]).await?;
    let measured = format!("{}× at {}/s, against {}/s", number(entries / orders), number(entries), number(orders));
    results.target("Durable entries a second", "At least 2× confirmed orders", measured, entries >= 2.0 * orders);

    sleep((draw_at - Utc::now()).to_std().unwrap_or_default()).await;
    let (due, first) = (Instant::now(), entrants(&record).next().context("nobody entered")?);
    let (client, signer) = (http_client()?, Signer::new(&testbed.deployment.jwt_secret));
    while !poll(&client, &signer, testbed, &record, first).await.is_ok_and(|order| order.rank.is_some()) {
        ensure!(due.elapsed() < Duration::from_secs(120), "the draw was never made");
        sleep(Duration::from_millis(100)).await;
    }
    let ranked = due.elapsed().as_secs_f64();
    results.target("A million entries: ranked", "In 10 s", format!("{} s", number(ranked)), ranked <= 10.0);

    let began = Instant::now();
    let (draw, list) = verify_draw::download(&format!("{}/api/v1{path}/draw", testbed.deployment.gateways[0])).await?;
    let list: Vec<_> = list.lines().collect();
    ensure!(verify_draw::checks(&draw, &list).iter().all(|(_, holds)| *holds), "the draw does not recompute");
    ensure!(list.len() == buyers as usize, "{} of {buyers} buyers are in the draw", list.len());
    let verified = began.elapsed().as_secs_f64();
    results.target("A million entries: verified", "In 10 s", format!("{} s", number(verified)), verified <= 10.0);
    Ok(record)
}

/// The order service's jobs call its stores whether or not anyone polls. What they make in as long a time is taken off.
async fn far_polls(testbed: &Testbed, record: &Record, results: &mut Results) -> Result<()> {
    let (client, signer) = (http_client()?, Signer::new(&testbed.deployment.jwt_secret));
    let polls: Vec<_> = entrants(record).take(POLLS).map(|it| poll(&client, &signer, testbed, record, it)).collect();
    let (hundreds, began) = (polls.len() as f64 / 100.0, Instant::now());
    let polling = stream::iter(polls).buffer_unordered(128).try_for_each(async |_| Ok(()));
    let all = calls_during(testbed, polling).await? / hundreds;
    let jobs = calls_during(testbed, sleep(began.elapsed()).map(Ok)).await? / hundreds;
    let measured =
        format!("{}: {} in all, and {} with nobody polling", number((all - jobs).max(0.0)), number(all), number(jobs));
    results.target("Polls by those far from winning", "Under 1 store call per 100", measured, all - jobs < 1.0);
    Ok(())
}

/// The order service's calls to all its dependencies.
async fn calls_during(testbed: &Testbed, work: impl Future<Output = Result<()>>) -> Result<f64> {
    let before = testbed.admin.overview().await?;
    work.await?;
    let after = testbed.admin.overview().await?;
    let calls = Between(&before, &after).growth("seckill_dependency_calls_total");
    Ok(calls.filter(|(replica, ..)| replica.starts_with("order")).map(|(.., calls)| calls).sum())
}

async fn scripts(testbed: &Testbed, settings: &Settings, results: &mut Results) -> Result<()> {
    let mut scenario = Scenario::find("bots")?;
    scenario.sales.retain(|sale| sale.draw_after.is_some());
    (scenario.buyers, scenario.duration) = (settings.size(100_000), settings.time(Duration::from_secs(60)));
    scenario.sales[0].stock = settings.size(5_500);
    scenario.sales[0].draw_after = Some(scenario.duration + Duration::from_secs(10));
    scenario.behaviour.patience = scenario.duration * 3;
    let (load, audit, _) = testbed.load_test(&scenario).await?;
    let share = audit.scripts.first().context("no unit was sold")?;
    let (units, accounts) = (100.0 * share.units, 100.0 * share.accounts);
    let measured = format!(
        "{}% of {} units, after {} requests",
        number(units),
        share.units_confirmed,
        number(load.purchases as f64)
    );
    let met = (units - accounts).abs() <= 1.5;
    results.target("Scripts with 10% of the accounts", "10% of the units, within 1.5 points", measured, met);
    Ok(())
}

async fn no_shows(testbed: &Testbed, settings: &Settings, results: &mut Results) -> Result<()> {
    let toml = "duration = '5s'\nsales = [{ drawAfter = '7s', payWithin = '6s' }]\n\
                behaviour = { watch = 1.0, pay = 0.7, cancel = 0.0, retry = 1.0, patience = '120s' }";
    let mut scenario = Scenario::parse("no-shows", toml)?;
    let stock = settings.size(500);
    (scenario.buyers, scenario.sales[0].stock) = (settings.size(5_000), stock);
    let (.., record) = testbed.load_test(&scenario).await?;
    let paid = testbed.figure(PAID, &record.sales[0]).await?;
    results.target(
        "30% of winners never pay",
        "It sells out",
        format!("{paid} of {stock} paid for"),
        paid == f64::from(stock),
    );
    let longest = testbed.figure(LONGEST_REOFFER, &record.sales[0]).await?;
    results.target(
        "A freed unit is offered again",
        "Within 2 s",
        format!("{} s at most", number(longest)),
        longest <= 2.0,
    );
    Ok(())
}

/// Each buyer who was accepted, with their order's id.
fn entrants(record: &Record) -> impl Iterator<Item = (u32, &str)> {
    record.answers.iter().filter_map(|answer| match &answer.said {
        Said::Accepted { order, .. } => Some((answer.buyer, order.as_str())),
        _ => None,
    })
}

async fn poll(
    client: &reqwest::Client,
    signer: &Signer,
    testbed: &Testbed,
    record: &Record,
    (buyer, order): (u32, &str),
) -> Result<Order> {
    let request = client.get(format!("{}/api/v1/orders/{order}", testbed.deployment.gateways[0]));
    let reply = request.header("authorization", signer.bearer(&record.buyer_id(buyer))).send().await?;
    Ok(reply.error_for_status()?.json().await?)
}
