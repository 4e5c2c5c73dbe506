//! The `seckill` binary: every service and tool in one file, with nothing to read from a checkout.

// Unlike the standard ones, these do not panic once a reader such as `head` has gone.
#[macro_use(eprintln, println)]
extern crate anstream;

mod local;
mod serve;
mod status;
mod watchdog;

use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(version, about, after_help = "Start with `seckill demo`. Every command has a --help of its own.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Local(local::Command),
    #[command(flatten)]
    Tool(Box<seckill_loadtest::Command>),
    /// Run one service, set up by flags or SECKILL_* variables
    #[command(subcommand)]
    Serve(Box<serve::Service>),
    /// Run the simulated payment provider, which `up` also does
    Payments(Box<seckill_payments::Config>),
    /// Exit with 0 if a replica is ready, for a container's health check
    Probe {
        /// The replica's internal address
        #[arg(long, env = "SECKILL_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:9000")]
        listen: SocketAddr,
    },
    /// Host the broker that `up` falls back on where Apache Kafka is missing
    #[command(hide = true)]
    EmbeddedBroker { address: SocketAddr },
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    seckill_stack::raise_open_files_limit();
    let outcome = match command {
        Command::Local(command) => block_on(command.run()),
        Command::Tool(command) => block_on(command.run()),
        Command::Serve(service) => Ok(service.run()),
        Command::Payments(config) => {
            seckill_runtime::install_tls();
            block_on(seckill_payments::run(*config)).map(|()| ExitCode::SUCCESS)
        }
        Command::Probe { listen } => block_on(seckill_runtime::http::probe(listen)).map(|()| ExitCode::SUCCESS),
        Command::EmbeddedBroker { address } => seckill_messaging::embedded::run(address).map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("seckill: {error:#}");
        ExitCode::FAILURE
    })
}

/// Services build runtimes of their own, so `main` itself has none.
fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Runtime::new()?.block_on(command)
}
