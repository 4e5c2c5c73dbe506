//! The commands, as the `seckill` binary offers them.

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use seckill_stack::Stack;

use crate::{
    Admin, Auditor, Deployment, Load, Record, Report, ReportArgs, Scenario, TargetArgs, interrupt,
    report::{exit_code, write_json},
    verdict,
};

/// The subcommands that load, check or measure a deployment.
#[derive(Subcommand)]
#[non_exhaustive]
pub enum Command {
    /// Run a flash sale, then audit it. Exits 1 if buyers were not served, or a promise is broken
    Loadtest {
        /// default, spike, steady, intermittent, million, bots, checkout, or the path of a TOML file
        #[arg(default_value = "default")]
        scenario: String,
        /// In place of the scenario's number of buyers
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        buyers: Option<u32>,
        /// In place of the time over which they arrive, such as 60s
        #[arg(long, value_parser = crate::scenario::parse_duration)]
        duration: Option<std::time::Duration>,
        #[command(flatten)]
        target: TargetArgs,
        #[command(flatten)]
        report: ReportArgs,
    },
    /// Check the books of every sale. Exits 1 if a promise is broken
    Audit {
        /// How long to wait for stores that have stopped catching up with each other
        #[arg(long, default_value = "40s", value_parser = crate::scenario::parse_duration)]
        patience: std::time::Duration,
        /// Also write the result to this file, as JSON
        #[arg(long, value_name = "FILE")]
        json: Option<std::path::PathBuf>,
        #[command(flatten)]
        target: TargetArgs,
    },
    /// Break something in the middle of a sale, then check the books and every answer. Exits 1 on a miss
    Drill(crate::drill::DrillArgs),
    /// Check a deployment before a sale. Exits 1 on a miss
    Preflight(crate::preflight::PreflightArgs),
    /// Step the load up to the knee, name the bottleneck, and print the rules that keep it safe
    Capacity(crate::capacity::CapacityArgs),
    /// Print signed buyers' tokens, one a line, for a load tool of your own
    Tokens(crate::tokens::TokensArgs),
    /// Measure speed and memory against the targets, beside nginx and PostgreSQL. Exits 1 on a miss
    Bench(crate::bench::BenchArgs),
    /// Recompute a draw from its public address. Exits 1 on a mismatch
    VerifyDraw(crate::verify_draw::VerifyDrawArgs),
}

impl Command {
    pub async fn run(self) -> Result<ExitCode> {
        interrupt::listen()?;
        match self {
            Self::Drill(drill) => drill.run().await,
            Self::Preflight(preflight) => preflight.run().await,
            Self::Capacity(capacity) => capacity.run().await,
            Self::Tokens(tokens) => tokens.run(),
            Self::Bench(bench) => bench.run().await,
            Self::VerifyDraw(verify) => verify.run().await,
            Self::Loadtest { scenario, buyers, duration, target, report } => {
                let mut scenario = Scenario::find(&scenario)?;
                scenario.buyers = buyers.unwrap_or(scenario.buyers);
                scenario.duration = duration.unwrap_or(scenario.duration);
                announce_and_run(&target.deployment()?, &scenario, &report).await
            }
            Self::Audit { patience, json, target } => {
                let (deployment, mut report) = (target.deployment()?, Report::new("audit", ""));
                let auditor = Auditor::new(&deployment, None).with_patience(patience);
                auditor.check_access().await?;
                report.add_audit(interrupt::or_stop(auditor.run()).await?);
                println!("{report}");
                json.map_or(Ok(()), |file| write_json(&file, &report))?;
                Ok(exit_code(report.passed))
            }
        }
    }
}

/// Runs the default load test on a stack that is up.
pub async fn demo(stack: &Stack) -> Result<ExitCode> {
    interrupt::listen()?;
    announce_and_run(&Deployment::of(stack)?, &Scenario::find("default")?, &ReportArgs::from_env()).await
}

/// Runs the scenario under its rules, puts the rules back, and judges how buyers were served and what was stored.
pub async fn load_test(deployment: &Deployment, scenario: &Scenario) -> Result<(Report, Record)> {
    let mut report = Report::new(&scenario.name, &scenario.about);
    report.size = Some(scenario.size());
    Auditor::new(deployment, None).check_access().await?;
    let load = async { Load::start(deployment, scenario).await?.finish_in_view(scenario.buyers).await };
    let (summary, record) = Admin::new(deployment)?.with_rules(&scenario.rules, load).await?;
    anyhow::ensure!(summary.count("unauthorized") == 0, "the buyers' tokens were refused: set SECKILL_JWT_SECRET");
    // This is a wrong address sooner than a finding.
    let unheard = summary.count("not_sent") + summary.count("unanswered") + summary.count("unreadable");
    anyhow::ensure!(unheard < summary.purchases, "no gateway answered a purchase");
    verdict::judge(scenario, &summary, &mut report);
    report.load = Some(summary);
    verdict::add_audit(interrupt::or_stop(Auditor::new(deployment, Some(&record)).run()).await?, &mut report);
    crate::generator::retire(deployment, &record).await;
    Ok((report, record))
}

async fn announce_and_run(deployment: &Deployment, scenario: &Scenario, output: &ReportArgs) -> Result<ExitCode> {
    println!("Load test {}: {} {}", scenario.name, scenario.size(), scenario.about);
    output.publish(&load_test(deployment, scenario).await?.0)
}
