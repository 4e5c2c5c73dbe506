//! Offers one steady rate of purchases that all go the whole way, and notes how the deployment bore it.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use seckill_contract::operations::{Overview, Service};
use serde::Serialize;
use serde_json::{Map, Value, json};
use tokio::time::sleep;

use super::knee::Search;
use crate::{
    Admin, Behaviour, Deployment, Load, SalePlan, Scenario, Summary,
    admin::samples,
    machine::CpuTimes,
    readings::{Between, highest},
};

pub(super) const MAX_P99_MS: u32 = 200;
const LONG: u32 = 4;
/// Outlasts a breaker's longest open time.
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(90);

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Step {
    /// Purchases offered in a second.
    pub rate: u32,
    /// Whether it lasted [`LONG`] times as long, to prove its rate.
    pub long: bool,
    pub p99_ms: f64,
    pub max_p99_ms: f64,
    /// The share of purchases that were not reserved.
    pub errors: f64,
    /// Of the consumer group that was furthest behind as the step ended.
    pub backlog: f64,
    pub backlog_halfway: f64,
    pub backlog_group: String,
    pub replicas: Vec<Effort>,
    pub dependency_p99_ms: BTreeMap<String, f64>,
    pub generator_late: bool,
    /// The busy share of this machine's cores, if the deployment runs on it.
    pub machine_busy: Option<f64>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Effort {
    pub name: String,
    pub service: Service,
    pub cores: f64,
    /// By its own account: it knows how many cores it has.
    pub overloaded: bool,
}

/// Sends steady loads to one deployment.
pub(crate) struct Stepper<'a> {
    pub deployment: &'a Deployment,
    pub admin: Admin,
    pub max_p99_ms: f64,
    /// The share of buyers who poll their order.
    watch: f64,
}

impl<'a> Stepper<'a> {
    pub fn new(deployment: &'a Deployment, watch: f64) -> Result<Self> {
        Ok(Self { deployment, admin: Admin::new(deployment)?, max_p99_ms: MAX_P99_MS.into(), watch })
    }

    /// One sale with enough for everyone, and buyers who click once.
    pub fn scenario(&self, rate: u32, duration: Duration) -> Scenario {
        let buyers = (f64::from(rate) * duration.as_secs_f64()).ceil().clamp(1.0, 1e9) as u32;
        let behaviour = Behaviour {
            browse: 0.0,
            double_click: 0.0,
            coupon: 0.0,
            retry: 0.0,
            watch: self.watch,
            pay: 0.0,
            cancel: 0.0,
            reload: 0.0,
            patience: Duration::from_secs(4),
            ..Behaviour::default()
        };
        // Expiries would add a load of their own to later steps.
        let sale = SalePlan { stock: buyers, pay_within: Duration::from_secs(900), ..SalePlan::default() };
        // Enough to carry the rate at a healthy latency. With fewer, an overload would never reach the gateway.
        let connections = (rate / 4).clamp(1_024, 8_192);
        Scenario {
            buyers,
            duration,
            connections,
            sales: vec![sale],
            coupons: Vec::new(),
            behaviour,
            ..Scenario::default()
        }
    }

    /// Runs the search, each step on a deployment that has got over the last.
    pub async fn climb(&self, search: Search, duration: Duration, show: impl Fn(&Step)) -> Result<Vec<Step>> {
        let mut steps = Vec::<Step>::new();
        while let Some((rate, long)) = search.next(&steps) {
            match steps.last() {
                Some(last) if last.errors == 0.0 => self.drain().await?,
                _ => self.recover().await?,
            }
            steps.push(self.step(rate, long, duration).await.inspect(&show)?);
        }
        Ok(steps)
    }

    /// Waits until a trickle is served in full. A breaker closes only on calls, so waiting idly would not do.
    pub async fn recover(&self) -> Result<()> {
        let (trickle, deadline) = (self.scenario(50, Duration::from_millis(500)), Instant::now() + RECOVERY_TIMEOUT);
        loop {
            self.drain().await?;
            let (load, _) = Load::start(self.deployment, &trickle).await?.finish().await?;
            ensure!(load.count("unauthorized") == 0, "the buyers' tokens were refused: set SECKILL_JWT_SECRET");
            if unreserved(&load) == 0.0 {
                return Ok(());
            }
            ensure!(Instant::now() < deadline, "even a trickle gets {:?}: run `seckill preflight`", load.outcomes);
        }
    }

    /// Buyers who are all due at once, so that the run goes as fast as it can.
    pub(crate) fn flood(&self, buyers: u32) -> Scenario {
        let mut scenario = self.scenario(buyers, Duration::from_secs(1));
        // Few enough that the generator's queue, and not the gateway's, holds whoever cannot be served yet.
        scenario.connections = 512;
        scenario.behaviour.patience = Duration::from_secs(900);
        (scenario.behaviour.retry, scenario.behaviour.retries) = (1.0, u8::MAX);
        scenario
    }

    /// Waits until Kafka holds no backlog, or no more than other traffic keeps there.
    pub async fn drain(&self) -> Result<()> {
        let deadline = Instant::now() + RECOVERY_TIMEOUT;
        loop {
            match longest_backlog(&self.admin.overview().await?) {
                (_, ..50.0) => return Ok(()),
                (group, lag) if Instant::now() > deadline => bail!("{group} is still {lag} records behind"),
                _ => sleep(Duration::from_millis(200)).await,
            }
        }
    }

    async fn step(&self, rate: u32, long: bool, duration: Duration) -> Result<Step> {
        let duration = if long { duration * LONG } else { duration };
        let before = self.admin.overview().await?;
        let load = Load::start(self.deployment, &self.scenario(rate, duration)).await?;
        let cpu_times = CpuTimes::now().ok().filter(|_| self.deployment.gateways.iter().all(|url| is_local(url)));
        let after = async |wait| {
            sleep(wait).await;
            // A buried gateway may fail its admin too. The buyers' figures then tell enough.
            self.admin.overview().await.ok()
        };
        let (halfway, end) = tokio::join!(after(duration / 2), after(duration));
        let machine_busy = cpu_times.and_then(|cpu_times| cpu_times.busy_since().ok());
        let (load, _) = load.finish().await?;
        let end = match end {
            Some(end) => end,
            None => self.admin.overview().await?,
        };
        let (halfway, (backlog_group, backlog)) = (halfway.as_ref().unwrap_or(&before), longest_backlog(&end));
        Ok(Step {
            rate,
            long,
            p99_ms: load.latency.p99_ms,
            max_p99_ms: self.max_p99_ms,
            errors: unreserved(&load),
            backlog,
            backlog_halfway: highest(halfway, "seckill_kafka_lag", "group").remove(&backlog_group).unwrap_or_default(),
            backlog_group,
            replicas: efforts(Between(&before, &end)),
            dependency_p99_ms: Between(&before, &end).dependency_p99(),
            generator_late: !load.kept_up,
            machine_busy,
        })
    }
}

/// The patch that sets the product and total limits to `rate`, with a tenth of a second's worth as burst.
pub(crate) fn limits_at(rate: u32) -> Map<String, Value> {
    let limit = json!({"count": rate, "periodMs": 1_000, "burst": rate.div_ceil(10)});
    Map::from_iter([("limits".to_owned(), json!({"product": limit, "total": limit}))])
}

/// Limits so high that they are still checked, but never met.
pub(crate) fn limits_raised() -> Map<String, Value> {
    limits_at(10_000_000)
}

fn unreserved(load: &Summary) -> f64 {
    1.0 - load.count("reserved") as f64 / load.purchases.max(1) as f64
}

fn longest_backlog(overview: &Overview) -> (String, f64) {
    highest(overview, "seckill_kafka_lag", "group").into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
}

fn efforts(during: Between) -> Vec<Effort> {
    let effort = |replica: &seckill_contract::operations::Replica| {
        let cpu = during.growth("seckill_process_cpu_seconds").find(|(name, ..)| *name == replica.name);
        let mut levels = samples(during.1, "seckill_overload_level");
        Effort {
            name: replica.name.clone(),
            service: replica.service,
            cores: cpu.map_or(0.0, |(.., seconds)| seconds / during.seconds()),
            overloaded: levels.any(|(name, level)| name == replica.name && level.value > 0.0),
        }
    };
    let mut efforts = Vec::from_iter(during.1.replicas.iter().map(|it| effort(&it.replica)));
    efforts.sort_by(|a, b| b.cores.total_cmp(&a.cores));
    efforts
}

fn is_local(url: &str) -> bool {
    ["http://127.", "http://localhost:", "http://[::1]"].iter().any(|start| url.starts_with(start))
}
