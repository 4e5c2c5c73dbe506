//! Measures Seckill against its targets and baselines, on stacks that it starts and removes itself.
//!
//! Sign-in checks, metrics, trace sampling and durability stay as they are by default. A run whose answers are not the
//! intended ones, or whose audit fails, gives an error and no figure.

mod back_end;
mod bare_refusal;
mod baselines;
mod checkout;
mod draws;
mod figures;
mod history;
mod memory;
mod orders;
mod overload;
mod pgbench;
mod phase;
mod programs;
mod refusals;
mod scale;
mod wrk;

use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result, ensure};
use chrono::Utc;
use clap::{Args, ValueEnum, value_parser};
use seckill_stack::{Broker, Plan, ProcessStatus, Stack, Status};
use serde_json::json;
use sqlx::{Connection, PgConnection};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use self::figures::Results;
use crate::{
    Admin, Audit, Deployment, Record, Scenario, Summary,
    capacity::Stepper,
    interrupt, load_test, machine,
    report::{exit_code, write_json},
    scenario::parse_duration,
};

const GATEWAY: &str = "gateway-1";
const SERVICES: [&str; 5] = [GATEWAY, "order-1", "stock-1", "coupon-1", "notify-1"];
const STORES: [&str; 4] = ["redis-stock", "redis-limits", "postgres", "kafka"];

/// The flags of `seckill bench`.
#[derive(Args)]
pub struct BenchArgs {
    /// What to measure [default: everything]
    #[arg(value_name = "PART")]
    parts: Vec<Part>,
    #[command(flatten)]
    settings: Settings,
    /// Where the Markdown and JSON reports go
    #[arg(long, env = "SECKILL_REPORT_DIR", value_name = "DIR", default_value = "reports")]
    report_dir: PathBuf,
    /// Also write the JSON report to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Part {
    /// 429 and sold_out on one core, against nginx and a do-nothing server
    Refusals,
    /// Confirmed orders against PostgreSQL alone; then idle, 500 a second, half the rate, and three times it
    Orders,
    /// Overload of a back end on one core, from a gateway on another
    BackEnd,
    /// The default sale, a million buyers, and 10,000 connections
    Memory,
    /// A sale, and one of ten times the size
    Scale,
    /// A draw of a million entries, and one with scripts in its crowd
    Draws,
    /// 5,500 winners pay through a provider that takes 100 calls a second, and loses every webhook
    Checkout,
    /// A stack with 10,000 archived sales and a million old orders, against a fresh one
    History,
}

#[derive(Args)]
struct Settings {
    /// How often to measure [default: 3 for refusals, else 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100))]
    rounds: Option<u32>,
    /// The length of a run [default: 2s for refusals, 30s for orders and back-end, 5m for scale's larger run]
    #[arg(long, value_parser = parse_duration)]
    duration: Option<Duration>,
    /// For orders and back-end: offer this many a second, rather than search for the most that hold
    #[arg(long, value_name = "RATE", value_parser = value_parser!(u32).range(10..=1_000_000))]
    rate: Option<u32>,
    /// Divide the numbers of buyers, sales and connections by this, to try the benchmark out
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1_000))]
    shrink: u32,
}

/// A stack with one replica of each service, which is gone once this is dropped.
struct Testbed {
    stack: Stack,
    status: Status,
    deployment: Deployment,
    admin: Admin,
}

impl BenchArgs {
    pub(crate) async fn run(self) -> Result<ExitCode> {
        ensure!(self.settings.duration.is_none_or(|it| it.as_secs() >= 1), "--duration must be at least 1s");
        let (hardware, started) = (machine::describe().context("the benchmark needs Linux")?, Utc::now());
        let (mut results, mut failed) = (Results::default(), false);
        let cpu_times = machine::CpuTimes::now()?;
        if cfg!(debug_assertions) || self.settings.shrink > 1 {
            results
                .notes
                .push("**A trial, in a debug build or at a reduced size: these figures prove nothing.**".into());
        }
        for &part in if self.parts.is_empty() { Part::value_variants() } else { &self.parts } {
            eprintln!("{part:?}");
            if let Err(error) = interrupt::or_stop(part.measure(&self.settings, &mut results)).await {
                eprintln!("  {error:#}");
                results.notes.push(format!("**{part:?}: not measured.** {}", format!("{error:#}").replace('\n', " ")));
                failed = true;
            }
            if interrupt::happened() {
                break;
            }
        }

        let stolen = 100.0 * cpu_times.stolen_since()?;
        results.notes.push(format!("The host took {stolen:.0}% of the cores' time for other machines."));
        let command = Vec::from_iter(std::env::args().skip(1)).join(" ");
        let page = format!("`seckill {command}` on {hardware}, {}.\n\n{results}", started.format("%F"));
        println!("\n{page}");
        let passed = !failed && results.targets.iter().all(|target| target.met);
        let report = json!({"startedAt": started, "hardware": hardware, "passed": passed, "findings": results});
        let file = self.report_dir.join(format!("{}-bench.json", started.format("%Y%m%d-%H%M%S")));
        self.json.iter().chain([&file]).try_for_each(|file| write_json(file, &report))?;
        std::fs::write(file.with_extension("md"), page)?;
        eprintln!("Report: {}", file.with_extension("md").display());
        Ok(exit_code(passed))
    }
}

impl Part {
    async fn measure(self, settings: &Settings, results: &mut Results) -> Result<()> {
        let needed: &[&str] = match self {
            Self::Refusals => &["wrk", "nginx", "taskset"],
            Self::Orders => &["pgbench"],
            Self::BackEnd => &["taskset"],
            Self::Memory | Self::Scale | Self::Draws | Self::Checkout | Self::History => &[],
        };
        let missing = Vec::from_iter(needed.iter().filter_map(|it| Some(programs::find(it).err()?.to_string())));
        ensure!(missing.is_empty(), missing.join("\n  "));
        match self {
            Self::Refusals => refusals::measure(settings, results).await,
            Self::Orders => orders::measure(settings, results).await,
            Self::BackEnd => back_end::measure(settings, results).await,
            Self::Memory => memory::measure(settings, results).await,
            Self::Scale => scale::measure(settings, results).await,
            Self::Checkout => checkout::measure(settings, results).await,
            Self::History => history::measure(settings, results).await,
            Self::Draws => draws::measure(settings, results).await,
        }
    }
}

impl Settings {
    fn size(&self, full: u32) -> u32 {
        full.div_ceil(self.shrink)
    }

    fn time(&self, full: Duration) -> Duration {
        (full / self.shrink).max(Duration::from_secs(2))
    }
}

impl Testbed {
    async fn start(env: &[(&str, &str)]) -> Result<Self> {
        let env = env.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        let stack = Stack::scratch(Plan { gateways: 1, env, ..Plan::default() }).await?;
        let (status, deployment) = (stack.status(), Deployment::of(&stack)?);
        ensure!(status.broker == Broker::Apache, "the embedded broker is not durable, so its figures would mislead");
        Stepper::new(&deployment, 0.0)?.recover().await?;
        Ok(Self { admin: Admin::new(&deployment)?, stack, status, deployment })
    }

    async fn load_test(&self, scenario: &Scenario) -> Result<(Summary, Audit, Record)> {
        let (report, record) = load_test(&self.deployment, scenario).await?;
        if !report.passed {
            eprintln!("{report}");
        }
        let (load, audit) = report.load.zip(report.audit).context("the run left no figures")?;
        ensure!(audit.passed, "the audit found {} broken", audit.broken.join(", "));
        Ok((load, audit, record))
    }

    /// Runs SQL that gives one number about one sale.
    async fn figure(&self, query: &'static str, sale: &str) -> Result<f64> {
        let mut postgres = PgConnection::connect(&self.status.postgres_url).await?;
        Ok(sqlx::query_scalar::<_, Option<f64>>(query).bind(sale).fetch_one(&mut postgres).await?.unwrap_or(f64::NAN))
    }

    /// How often a Redis has run any of `commands`, in scripts too, by its own count.
    async fn redis_commands(&self, name: &str, commands: &[&str]) -> Result<f64> {
        let (mut redis, mut stats) = (TcpStream::connect(&self.process(name)?.address).await?, String::new());
        redis.write_all(b"INFO commandstats\r\nQUIT\r\n").await?;
        redis.read_to_string(&mut stats).await?;
        let stats = stats.replace(',', " ");
        let counts = commands.iter().flat_map(|command| programs::after(&stats, &format!("cmdstat_{command}:calls=")));
        counts.reduce(|a, b| a + b).with_context(|| format!("{name} has run none of {commands:?}"))
    }

    fn names(&self) -> Vec<&str> {
        self.status.processes.iter().map(|process| process.name.as_str()).collect()
    }

    fn process(&self, name: &str) -> Result<&ProcessStatus> {
        self.status.processes.iter().find(|it| it.name == name).with_context(|| format!("the stack has no {name}"))
    }

    fn pid(&self, name: &str) -> Result<u32> {
        let process = self.stack.status().processes.into_iter().find(|it| it.name == name);
        process.and_then(|it| it.pid).with_context(|| format!("{name} is not running"))
    }

    fn cpu_seconds(&self, names: &[&str]) -> Result<f64> {
        names.iter().map(|name| machine::cpu_seconds(self.pid(name)?).with_context(|| format!("{name} died"))).sum()
    }

    /// Waits for `time`, and gives the cores that these processes used meanwhile.
    async fn cores_used(&self, names: &[&str], time: Duration) -> Result<f64> {
        let before = self.cpu_seconds(names)?;
        tokio::time::sleep(time).await;
        Ok((self.cpu_seconds(names)? - before) / time.as_secs_f64())
    }

    fn peak_megabytes(&self, name: &str) -> Result<f64> {
        machine::peak_megabytes(self.pid(name)?).with_context(|| format!("{name} died"))
    }
}
