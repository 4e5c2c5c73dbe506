//! `seckill drill`: a sale, a fault in the middle of it, and a check of the books and of what every buyer was told.

mod chaos;
mod environment;
mod file;
mod judge;
mod operator;
mod run;
mod upgrade;
mod watch;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use seckill_contract::rules::Protection;

use self::{
    environment::Environment,
    file::{BUILT_IN, Chaos, Drill, StackNeeds},
};
use crate::{
    Report, ReportArgs, TargetArgs, interrupt,
    report::{exit_code, percent, write_json},
};

/// The flags of `seckill drill`.
#[derive(Args)]
pub struct DrillArgs {
    /// Built-in drills, or paths of TOML files
    #[arg(value_name = "NAME", required_unless_present_any = ["all", "list"])]
    names: Vec<String>,
    /// Run every built-in drill that the target allows
    #[arg(long, conflicts_with = "names")]
    all: bool,
    /// Print the built-in drills
    #[arg(long, conflicts_with_all = ["names", "all"])]
    list: bool,
    /// Run first without these, then compare: limits, shedding, timeouts, bulkheads, breakers, retryBudget, fallbacks
    #[arg(long, value_name = "PROTECTION", value_delimiter = ',')]
    without: Vec<Protection>,
    /// Start on this older `seckill`, so that each restart is an upgrade, and change the rules throughout
    #[arg(long, value_name = "BINARY", conflicts_with = "all")]
    from: Option<PathBuf>,
    /// For chaos: decides the faults and the buyers
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// For chaos: how many seeds to run, counting up from --seed
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=10_000))]
    seeds: Option<u64>,
    /// For chaos: how long faults go on, such as 60s
    #[arg(long, value_parser = crate::scenario::parse_duration)]
    duration: Option<Duration>,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    report: ReportArgs,
}

impl DrillArgs {
    pub(crate) async fn run(self) -> Result<ExitCode> {
        if self.list {
            for name in BUILT_IN.names() {
                println!("{name:<26}{}", Drill::find(&name)?.about);
            }
            return Ok(ExitCode::SUCCESS);
        }
        let (drills, given) = (self.drills()?, self.given()?);
        ensure!(
            self.from.is_none() || given.is_none(),
            "--from starts a stack of its own: give it neither --dir nor URLs"
        );
        let (mut own, mut reports, mut lines) = (None, Vec::new(), Vec::new());
        for drill in &drills {
            let environment = match &given {
                Some(given) => given,
                None => own_environment(&mut own, drill.stack, self.from.as_deref()).await?,
            };
            match environment.check(drill).await {
                Err(why) if self.all => {
                    lines.push(format!("{:<26}LEFT OUT: {why}", drill.name));
                    continue;
                }
                checked => checked.with_context(|| format!("{} cannot run here", drill.name))?,
            }
            println!("\nDrill {}: {}", drill.name, drill.about);
            let report = self.one(environment, drill, given.is_none()).await?;
            if !report.passed || self.from.is_some() {
                own = None;
            }
            lines.push(line(&report));
            reports.push(report);
        }
        if drills.len() > 1 {
            println!("\n{}", lines.join("\n"));
        }
        ensure!(!reports.is_empty(), "no drill could run here");
        match (&self.report.json, reports.as_slice()) {
            (Some(file), [report]) if drills.len() == 1 => write_json(file, report)?,
            (Some(file), reports) => write_json(file, &reports)?,
            (None, _) => {}
        }
        Ok(exit_code(reports.iter().all(|report| report.passed)))
    }

    async fn one(&self, environment: &Environment, drill: &Drill, is_own: bool) -> Result<Report> {
        let report = run::drill(environment, drill).await?;
        let page = report.save(&self.report.report_dir)?;
        println!("{report}\nReport: {}", page.display());
        if is_own && !report.passed {
            let dir = page.with_extension("logs");
            environment.keep_logs(&dir).with_context(|| format!("cannot copy the logs to {}", dir.display()))?;
            println!("Logs: {}", dir.display());
        }
        Ok(report)
    }

    fn given(&self) -> Result<Option<Environment>> {
        let stack = self.target.stack()?;
        let named = stack.is_some() || self.target.by_urls().is_some();
        named.then(|| Environment::given(self.target.deployment()?, stack)).transpose()
    }

    fn drills(&self) -> Result<Vec<Drill>> {
        let mut drills = Vec::new();
        for name in if self.all { BUILT_IN.names() } else { self.names.clone() } {
            let mut drill = Drill::find(&name)?;
            if !self.without.is_empty() {
                drill.without = self.without.clone();
            }
            let Some(chaos) = drill.chaos else {
                let for_chaos = self.seed.is_some() || self.seeds.is_some() || self.duration.is_some();
                ensure!(self.all || !for_chaos, "--seed, --seeds and --duration are for chaos, which {name} is not");
                drills.push(drill);
                continue;
            };
            let (first, duration) = (self.seed.unwrap_or(chaos.seed), self.duration.unwrap_or(chaos.duration));
            let seeds = (0..self.seeds.unwrap_or(1)).map(|next| first.wrapping_add(next));
            drills.extend(seeds.map(|seed| with_chaos(drill.clone(), Chaos { seed, duration })));
        }
        if self.all {
            // Those that need the same stack share one.
            drills.sort_by_key(|drill| (drill.stack.ha.map(|ha| ha as u8), drill.stack.replicas));
        }
        Ok(drills)
    }
}

async fn own_environment<'a>(
    own: &'a mut Option<(StackNeeds, Environment)>,
    needs: StackNeeds,
    from: Option<&Path>,
) -> Result<&'a Environment> {
    let environment = match own.take().filter(|(has, _)| *has == needs) {
        Some((_, environment)) => environment,
        None => {
            println!("Starting a stack for the drill.");
            interrupt::or_stop(Environment::own(needs, from)).await?
        }
    };
    Ok(&own.insert((needs, environment)).1)
}

/// The load is stretched by the time of the faults, at its own rate.
fn with_chaos(mut drill: Drill, chaos: Chaos) -> Drill {
    let longer = drill.load.duration + chaos.duration;
    drill.load.buyers = (f64::from(drill.load.buyers) * longer.div_duration_f64(drill.load.duration)) as u32;
    (drill.load.duration, drill.load.seed) = (longer, chaos.seed);
    drill.faults.extend(chaos::faults(chaos));
    drill.name = format!("{}-{}", drill.name, chaos.seed);
    drill
}

fn line(report: &Report) -> String {
    let served = report.served.map(|share| format!("{:>7} served", percent(share))).unwrap_or_default();
    let recovery = report.recovery_seconds.map(|seconds| format!(", normal after {seconds:.1} s")).unwrap_or_default();
    format!("{:<26}{}{served}{recovery}", report.name, if report.passed { "PASSED " } else { "FAILED " })
}
