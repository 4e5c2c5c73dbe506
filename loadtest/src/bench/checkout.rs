//! A crowd of winners against the payment provider's quota, with every webhook lost. The calls are counted by the
//! provider, and the times are its own and the notices'.

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, Result, ensure};
use chrono::Utc;
use seckill_contract::Time;
use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};
use tokio::time::sleep;

use super::{Results, Settings, Testbed, figures::number};
use crate::{Auditor, Load, Scenario, admin::http_client};

const QUOTA: f64 = 100.0;
const WINDOW: usize = 5;
const UNPAID: &str = "SELECT count(*)::float8 FROM orders.orders WHERE sale_id = $1 AND status = 'confirmed'";

pub(super) async fn measure(settings: &Settings, results: &mut Results) -> Result<()> {
    let testbed = Testbed::start(&[]).await?;
    let (client, stripe) = (http_client()?, testbed.deployment.stripe.as_ref().context("the stack has no provider")?);
    client.put(format!("{}/faults", stripe.url)).json(&json!({"loseWebhooks": 1})).send().await?.error_for_status()?;
    let toml = "duration = '5s'\nsales = [{ payWithin = '20s' }]\n\
                behaviour = { watch = 1.0, pay = 1.0, checkout = 1.0, retry = 1.0, retries = 20, patience = '5m' }";
    let scenario = Scenario { buyers: settings.size(5_500), ..Scenario::parse("checkout", toml)? };
    let (load, record) = Load::start(&testbed.deployment, &scenario).await?.finish().await?;
    let left_at = Utc::now();
    while testbed.figure(UNPAID, &record.sales[0]).await? > 0.0 {
        ensure!((Utc::now() - left_at).num_seconds() < 300, "some orders never end");
        sleep(Duration::from_millis(500)).await;
    }

    // Before anything here calls its API.
    let calls: Value = client.get(format!("{}/calls", stripe.url)).send().await?.json().await?;
    let calls: Vec<f64> = calls["perSecond"].as_array().into_iter().flatten().filter_map(|it| it[1].as_f64()).collect();
    let busiest = |seconds: usize| {
        calls.windows(seconds).map(|it| it.iter().sum::<f64>() / seconds as f64).fold(f64::NAN, f64::max)
    };
    let measured = format!(
        "{}/s in the busiest {WINDOW} s; {} in the busiest second",
        number(busiest(WINDOW)),
        number(busiest(1))
    );
    results.target(
        "Calls to a provider that takes 100 a second",
        "Within 2%",
        measured,
        busiest(WINDOW) <= QUOTA * 1.02,
    );

    let audit = Auditor::new(&testbed.deployment, Some(&record)).run().await?;
    ensure!(audit.passed, "the audit found {} broken", audit.broken.join(", "));
    let paid = audit.orders.get("paid").copied().unwrap_or_default();
    let measured = format!("{paid} of {} paid, in {} s", load.accepted, number(load.seconds));
    results.target("Winners who tried to pay in time", "None expires", measured, paid == load.accepted);

    let mut postgres = PgConnection::connect(&testbed.status.postgres_url).await?;
    let query = sqlx::query_as("SELECT order_id, at FROM notify.notices WHERE kind = 'paid' AND sale_id = $1");
    let found_at: HashMap<String, Time> =
        query.bind(&record.sales[0]).fetch_all(&mut postgres).await?.into_iter().collect();
    let (mut longest, mut after) = (f64::NAN, String::new());
    loop {
        let url = format!("{}/v1/events?type=checkout.session.completed&limit=100{after}", stripe.url);
        let page: Value = client.get(url).bearer_auth(&stripe.key).send().await?.json().await?;
        let Some(last) = page["data"].as_array().and_then(|events| events.last()) else { break };
        for event in page["data"].as_array().into_iter().flatten() {
            let found = event["data"]["object"]["client_reference_id"].as_str().and_then(|order| found_at.get(order));
            let took = found.zip(event["created"].as_i64()).map(|(found, paid)| (found.timestamp() + 1 - paid) as f64);
            longest = longest.max(took.unwrap_or(f64::INFINITY));
        }
        after = format!("&starting_after={}", last["id"].as_str().unwrap_or_default());
    }
    results.target(
        "Every webhook lost: a payment is found",
        "Within 30 s",
        format!("{longest} s at most"),
        longest <= 30.0,
    );
    Ok(())
}
