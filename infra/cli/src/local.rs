//! The commands that act on a stack of local processes. Unless told to detach, they leave none behind.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::{Args, Subcommand};
use seckill_stack::{Ha, Plan, Stack, default_dir};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::status;
use crate::watchdog::CleanupWatchdog;

#[derive(Subcommand)]
pub enum Command {
    /// Start everything, run a flash sale, audit it, and stop everything
    Demo {
        #[command(flatten)]
        shape: PlanArgs,
        #[command(flatten)]
        place: DirArgs,
    },
    /// Run the services, Redis, PostgreSQL and Kafka as local processes, in demo mode
    ///
    /// Nothing that dies is restarted unasked. Services inherit this shell's SECKILL_* variables, such as SECKILL_LOG
    /// and SECKILL_OTLP_ENDPOINT. Without Apache Kafka, an embedded broker that keeps nothing on disk stands in;
    /// SECKILL_BROKER=apache or SECKILL_BROKER=embedded insists on one.
    Up {
        /// Return once everything is ready, and leave it running
        #[arg(long, short)]
        detach: bool,
        #[command(flatten)]
        shape: PlanArgs,
        #[command(flatten)]
        place: DirArgs,
    },
    /// Stop the local stack, and keep its data
    Down(DirArgs),
    /// Start one dead process again on its old port, and wait until it is ready
    Start {
        /// A name that `seckill status` shows, such as order-1 or redis-stock
        name: String,
        #[command(flatten)]
        place: DirArgs,
    },
    /// Show the local stack's addresses and processes
    Status {
        /// Print JSON, with the secrets and the stores' URLs
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        place: DirArgs,
    },
}

#[derive(Args)]
pub struct DirArgs {
    /// Where the stack keeps its data and logs (or set SECKILL_DIR)
    #[arg(long, default_value_os_t = default_dir())]
    dir: PathBuf,
}

#[derive(Args)]
pub struct PlanArgs {
    /// How many gateways to run
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..=32))]
    gateways: u8,
    /// How many replicas of each other service to run
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=32))]
    replicas: u8,
    /// The buyers' port [default: 8080]. The admin port is the next, then come the other gateways'; 0 picks free ones
    #[arg(long)]
    port: Option<u16>,
    /// Replicate everything: Redis under Sentinel, three Kafka brokers, a PostgreSQL standby, two of each service
    #[arg(long)]
    ha: bool,
    /// Like --ha, with Redis Cluster in place of Sentinel (needs Redis 7)
    #[arg(long)]
    cluster: bool,
}

impl PlanArgs {
    fn plan(&self) -> Plan {
        let usual = Plan::default();
        Plan {
            gateways: self.gateways.into(),
            replicas: self.replicas.into(),
            port: self.port.unwrap_or(usual.port),
            ha: if self.cluster { Some(Ha::Cluster) } else { self.ha.then_some(Ha::Sentinel) },
            ..usual
        }
    }
}

impl Command {
    pub async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Demo { shape, place } => return demo(&shape, &place.dir).await,
            Self::Up { detach, shape, place } => up(shape.plan(), &place.dir, detach).await?,
            Self::Down(place) => Stack::open(&place.dir)?.down().await?,
            Self::Start { name, place } => Stack::open(&place.dir)?.start(&name).await?,
            Self::Status { json: true, place } => status::print_json(&Stack::open(&place.dir)?)?,
            Self::Status { json: false, place } => status::print(&Stack::open(&place.dir)?),
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn up(plan: Plan, dir: &Path, detach: bool) -> Result<()> {
    let mut interrupts = Interrupts::listen()?;
    let (stack, watchdog) = start(plan, dir, &mut interrupts).await?;
    status::print(&stack);
    if detach {
        watchdog.disarm();
        return Ok(());
    }
    eprintln!("Ctrl-C stops everything, and keeps the data.");
    let stopped_elsewhere = async {
        while stack.is_running() {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    };
    tokio::select! {
        () = interrupts.next() => stack.down().await?,
        () = stopped_elsewhere => {}
    }
    watchdog.disarm();
    Ok(())
}

async fn demo(shape: &PlanArgs, dir: &Path) -> Result<ExitCode> {
    if is_running(dir) {
        eprintln!("Using the stack that runs in {}, and leaving it running.", dir.display());
        return seckill_loadtest::demo(&Stack::open(dir)?).await;
    }
    let mut plan = shape.plan();
    // A demo needs no port in particular.
    let is_taken = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_err();
    if shape.port.is_none() && (plan.port..).take(2 * plan.gateways.max(2)).any(is_taken) {
        plan.port = 0;
    }
    let (stack, _watchdog) = start(plan, dir, &mut Interrupts::listen()?).await?;
    status::print_addresses(&stack);
    // From here the load test hears Ctrl-C, and puts back the rules that it changed before it returns.
    seckill_loadtest::demo(&stack).await
}

async fn start(plan: Plan, dir: &Path, interrupts: &mut Interrupts) -> Result<(Stack, CleanupWatchdog)> {
    // A stack that ran before this command is not this command's to stop when it fails.
    let watchdog = if is_running(dir) { CleanupWatchdog::none() } else { CleanupWatchdog::spawn(dir)? };
    let stack = tokio::select! {
        stack = Stack::up(dir, plan) => stack,
        () = interrupts.next() => Err(anyhow!("interrupted")),
    };
    Ok((stack?, watchdog))
}

fn is_running(dir: &Path) -> bool {
    Stack::open(dir).is_ok_and(|stack| stack.is_running())
}

struct Interrupts([Signal; 2]);

impl Interrupts {
    fn listen() -> Result<Self> {
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    }
}
