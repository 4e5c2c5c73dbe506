//! Asks the admin API, the gateways and Prometheus all that the checks need.

use anyhow::{Context, Result, anyhow};
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Client;
use seckill_contract::{
    SaleId, Time,
    operations::{Items, Overview},
    rules::Rules,
    sales::Books,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Admin, Deployment, admin::http_client};

pub(super) struct Facts {
    pub overview: Overview,
    pub rules: Rules,
    pub books: Result<Vec<Books>>,
    /// What each gateway shows of each sale that has not ended.
    pub shown: Result<Vec<Shown>>,
    pub sales: Result<Vec<Sale>>,
    /// None if no Prometheus was named.
    pub alerts: Option<Result<Alerts>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Shown {
    #[serde(skip)]
    pub gateway: String,
    pub sale_id: SaleId,
    pub remaining: Option<i64>,
    pub from_cache: bool,
}

pub(super) struct Alerts {
    /// Those about Seckill's metrics.
    pub rules: Vec<AlertRule>,
    /// Their addresses, as Prometheus reaches them.
    pub alertmanagers: Vec<String>,
    pub replicas_scraped: usize,
}

#[derive(Deserialize)]
pub(super) struct AlertRule {
    pub name: String,
    pub query: String,
    pub health: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Sale {
    pub sale_id: SaleId,
    pub starts_at: Time,
    pub draw_at: Option<Time>,
    ends_at: Time,
}

impl Facts {
    /// Fails only if the admin API does not answer, or has no store to read the rules from.
    pub async fn gather(deployment: &Deployment) -> Result<Self> {
        let (admin, client) = (Admin::new(deployment)?, http_client()?);
        let overview = admin.overview().await?;
        let rules = admin.get("/rules").await.with_context(|| {
            let causes = overview.not_ready.iter().map(|(name, causes)| format!("; {name}: {}", causes.join(", ")));
            format!("cannot read the rules{}", String::from_iter(causes))
        })?;
        let books = admin.get::<Items<Books>>("/books").await.map(|books| books.items);
        let shown = shown(&admin, &client, &deployment.gateways, overview.at).await;
        let alerts = match &deployment.prometheus {
            Some(url) => Some(alerts(&client, url).await),
            None => None,
        };
        let sales = admin.get::<Items<Sale>>("/sales").await.map(|sales| sales.items);
        Ok(Self { overview, rules, books, shown, sales, alerts })
    }
}

async fn shown(admin: &Admin, client: &Client, gateways: &[String], now: Time) -> Result<Vec<Shown>> {
    anyhow::ensure!(!gateways.is_empty(), "give the buyers' address: --gateway-urls or SECKILL_GATEWAY_URLS");
    let sales: Items<Sale> = admin.get("/sales").await?;
    let mut asks = Vec::new();
    for sale in sales.items.iter().filter(|sale| sale.ends_at > now) {
        asks.extend(gateways.iter().map(|gateway| async move {
            let shown = get(client, &format!("{gateway}/api/v1/sales/{}/stock", sale.sale_id)).await?;
            Ok(Shown { gateway: gateway.clone(), ..shown })
        }));
    }
    stream::iter(asks).buffered(8).try_collect().await
}

async fn alerts(client: &Client, prometheus: &str) -> Result<Alerts> {
    let ask = async |path, list| {
        let reply: Value = get(client, &format!("{prometheus}/api/v1/{path}")).await?;
        reply["data"][list].as_array().cloned().with_context(|| format!("{prometheus} is not Prometheus"))
    };
    let mut rules = Vec::new();
    for group in ask("rules?type=alert", "groups").await? {
        rules.extend(Vec::<AlertRule>::deserialize(&group["rules"]).context("cannot read Prometheus's rules")?);
    }
    rules.retain(|rule| rule.query.contains("seckill_"));
    let address = |active: &Value| Some(active["url"].as_str()?.split("/api/").next()?.to_owned());
    Ok(Alerts {
        rules,
        alertmanagers: ask("alertmanagers", "activeAlertmanagers").await?.iter().filter_map(address).collect(),
        replicas_scraped: ask("query?query=seckill_process_resident_bytes", "result").await?.len(),
    })
}

async fn get<T: DeserializeOwned>(client: &Client, url: &str) -> Result<T> {
    let reply = async { client.get(url).send().await?.error_for_status()?.json().await };
    reply.await.map_err(|error| anyhow!("cannot read {url}: {}", anyhow!(error.without_url()).root_cause()))
}
