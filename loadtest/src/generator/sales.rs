//! Makes a run's own sales and coupons, under ids that no other run has, and restocks them as its scenario says.

use std::time::Duration;

use anyhow::{Context, Result};
use chrono::Utc;
use futures_util::{StreamExt, TryStreamExt, future::join_all, stream};
use seckill_contract::{SaleId, coupons::CouponBody, sales::SaleBody};
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::{Admin, Deployment, Record, Scenario, admin::http_client};

pub(super) struct Sales {
    admin: Admin,
    pub items: Vec<Sale>,
}

pub(super) struct Sale {
    pub path: String,
    body: SaleBody,
    restock: (u32, Duration),
}

impl Sales {
    pub async fn open(deployment: &Deployment, scenario: &Scenario) -> Result<(Self, Record)> {
        let (admin, now) = (Admin::new(deployment)?, Utc::now());
        let prefix = if scenario.webhooks { SaleId::LOAD_TEST } else { SaleId::MUTED_LOAD_TEST };
        let can_hide = admin.has("/archive").await?;
        let run = format!("{prefix}{}-{:06x}", now.format("%m%d%H%M%S"), fastrand::u32(..1 << 24));
        let mut record = Record { run, crowd: (scenario.buyers, scenario.scripts()), ..Record::default() };
        let mut items = Vec::new();
        for (index, plan) in scenario.each_sale().enumerate() {
            // The deployment's clock may be behind this machine's.
            let mut body = SaleBody::new(
                plan.title.clone(),
                plan.price_cents,
                plan.stock.into(),
                now - Duration::from_secs(600),
                now + scenario.duration.max(plan.draw_after.unwrap_or_default())
                    + scenario.behaviour.patience
                    + Duration::from_secs(120),
            );
            body.hidden = can_hide;
            body.max_per_order = plan.max_per_order;
            body.draw_at = plan.draw_after.map(|after| now + after);
            body.pay_within_seconds = plan.pay_within.as_secs_f64().ceil().max(1.0) as i32;

            let id = format!("{}-s{index}", record.run);
            items.push(Sale { path: format!("/sales/{id}"), body, restock: (plan.restock, plan.restock_every) });
            record.sales.push(id);
            record.opening_stock.push(plan.stock);
        }
        for (index, plan) in scenario.coupons.iter().enumerate() {
            let code = format!("{}-c{index}", record.run).to_uppercase();
            let body = CouponBody { discount_cents: plan.discount_cents, max_uses: plan.max_uses.into() };
            admin.put(&format!("/coupons/{code}"), &body).await?;
            record.coupons.push(code);
        }
        let puts: Vec<_> = items.iter().map(|sale| admin.put(&sale.path, &sale.body)).collect();
        stream::iter(puts).buffered(4).try_collect::<()>().await?;
        await_shown(deployment, record.sales.last().context("a scenario needs a sale")?).await?;
        Ok((Self { admin, items }, record))
    }

    /// Ends the draws that have been made, so that their units stop going down the ranks.
    pub async fn end_draws(&self) -> Result<()> {
        for Sale { path, body, .. } in &self.items {
            if body.draw_at.is_some_and(|at| at < Utc::now()) {
                self.admin.patch(path, &json!({"endsAt": Utc::now()})).await?;
            }
        }
        Ok(())
    }

    /// Never ends. A restock that fails during an outage is made up by the next, as each sets the total.
    pub async fn restock(&self, started: Instant) {
        let restocked = self.items.iter().filter(|sale| sale.restock.0 > 0);
        join_all(restocked.map(async |Sale { path, body, restock: (units, every) }| {
            let mut body = body.clone();
            for round in 1.. {
                sleep_until(started + (*every).max(Duration::from_millis(100)) * round).await;
                body.stock += i64::from(*units);
                let _ = self.admin.put(path, &body).await;
            }
        }))
        .await;
        std::future::pending().await
    }
}

/// Ends a run's sales, and archives those that are finished. The stock service archives the others once they are, and
/// all of them if this is cut short.
pub(crate) async fn retire(deployment: &Deployment, record: &Record) {
    let Ok(admin) = Admin::new(deployment) else { return };
    let retire = async |sale: &String| {
        admin.patch(&format!("/sales/{sale}"), &json!({"endsAt": Utc::now()})).await?;
        admin.put(&format!("/sales/{sale}/archive"), &json!({})).await
    };
    let all = stream::iter(Vec::from_iter(record.sales.iter().map(retire))).buffer_unordered(8).count();
    let _ = timeout(Duration::from_secs(10), all).await;
}

/// Waits until every gateway knows the sale.
async fn await_shown(deployment: &Deployment, sale: &str) -> Result<()> {
    let (client, deadline) = (http_client()?, Instant::now() + Duration::from_secs(10));
    let mut shown = Err(anyhow::anyhow!("give the buyers' address: --gateway-urls or SECKILL_GATEWAY_URLS"));
    for gateway in &deployment.gateways {
        let reply = loop {
            let reply = client.get(format!("{gateway}/api/v1/sales/{sale}")).send().await;
            match reply.and_then(reqwest::Response::error_for_status) {
                Err(error) if !error.is_connect() && Instant::now() < deadline => {
                    sleep(Duration::from_millis(50)).await
                }
                reply => break reply,
            }
        };
        // One gateway is enough, as buyers go round the others.
        shown = shown.or(reply.map(drop).with_context(|| format!("{gateway} does not show the new sale")));
    }
    shown
}
