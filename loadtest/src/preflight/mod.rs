//! The check before a sale. It changes nothing, and whatever it cannot find out counts as a miss.

mod checks;
mod facts;
mod test_alert;
#[cfg(test)]
mod tests;

use std::{
    path::PathBuf,
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::Result;
use clap::Args;
use seckill_contract::operations::Service;
use serde_json::json;

use self::{checks::Outcome, facts::Facts};
use crate::{
    TargetArgs, interrupt,
    report::{exit_code, write_json},
    scenario::parse_duration,
};

/// The flags of `seckill preflight`.
#[derive(Args)]
pub struct PreflightArgs {
    #[command(flatten)]
    plan: Requirements,
    /// How long to look again while there is a miss, as work in progress looks like one
    #[arg(long, default_value = "3s", value_parser = parse_duration)]
    patience: Duration,
    /// Where to send the test alert [default: the Alertmanager that Prometheus knows]
    #[arg(long, env = "SECKILL_ALERTMANAGER_URL", hide_env_values = true)]
    alertmanager_url: Option<String>,
    /// Also write the result to this file, as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    target: TargetArgs,
}

#[derive(Args, Default)]
struct Requirements {
    /// The planned replicas, such as gateway=3,order=2. A service left out needs at least one
    #[arg(long, value_name = "SERVICE=N", value_delimiter = ',', value_parser = parse_count)]
    replicas: Vec<(Service, usize)>,
    /// Accept demo mode and its secrets, for a rehearsal
    #[arg(long)]
    allow_demo: bool,
    /// Accept that no Prometheus watches, as with `seckill up`
    #[arg(long)]
    allow_no_alerts: bool,
    /// Accept that payments move no money, as in a giveaway
    #[arg(long)]
    allow_no_payments: bool,
    /// How many buyers you expect at a draw [default: 100000]
    #[arg(long, value_name = "N")]
    crowd: Option<u32>,
}

impl PreflightArgs {
    pub(crate) async fn run(self) -> Result<ExitCode> {
        let (deployment, deadline) = (self.target.deployment()?, Instant::now() + self.patience);
        let (facts, mut results) = loop {
            let facts = interrupt::or_stop(Facts::gather(&deployment)).await?;
            let results = checks::all(&facts, &self.plan);
            if Instant::now() >= deadline || results.iter().all(|it| it.outcome != Outcome::Missed) {
                break (facts, results);
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        };
        let known = facts.alerts.and_then(|alerts| alerts.ok()?.alertmanagers.into_iter().next());
        let delivery = match self.alertmanager_url.filter(|url| !url.is_empty()).or(known) {
            Some(url) => {
                Some(interrupt::or_stop(async { Ok(test_alert::send(url.trim_end_matches('/')).await) }).await?)
            }
            None => None,
        };
        results.push(checks::receiver(delivery.as_ref(), &self.plan));
        results.iter().for_each(|result| println!("{result}"));
        let missed = results.iter().filter(|it| it.outcome == Outcome::Missed).count();
        match missed {
            0 => println!("\npreflight: PASSED"),
            _ => println!("\npreflight: FAILED ({missed} of {} checks)", results.len()),
        }
        self.json.map_or(Ok(()), |file| write_json(&file, &json!({"passed": missed == 0, "checks": results})))?;
        Ok(exit_code(missed == 0))
    }
}

fn parse_count(text: &str) -> Result<(Service, usize), String> {
    let (service, count) = text.split_once('=').ok_or("write it like gateway=3")?;
    let service = service.trim().parse().map_err(|problem| format!("the service {problem}"))?;
    Ok((service, count.trim().parse().map_err(|_| "the count must be a whole number")?))
}
