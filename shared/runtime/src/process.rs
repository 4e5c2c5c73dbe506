//! A service's life: start, serve, and on SIGTERM drain within eight seconds.

use std::{process::ExitCode, time::Duration};

use anyhow::Context;
use seckill_contract::operations::Service;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    ServiceContext, Settings,
    heartbeat::Heartbeats,
    http::{Api, bind},
    open_files, telemetry,
};

type Start<'a> = dyn FnOnce(&ServiceContext) -> anyhow::Result<Api<()>> + 'a;

/// Runs the service that `start` wires up, until SIGTERM or Ctrl-C. A wrong setting gets one line on standard error.
pub fn run_service<S: Send + Sync + 'static>(
    service: Service,
    settings: &Settings,
    start: impl FnOnce(&ServiceContext) -> anyhow::Result<Api<S>>,
) -> ExitCode {
    match try_run(service, settings, Box::new(|context| Ok(start(context)?.without_state()))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{service}: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Chooses the process's TLS implementation. HTTP clients need this even for plain `http://`.
pub fn install_tls() {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but the alternative needs CMake to build")]
    let provider = rustls::crypto::ring::default_provider();
    // Fails only if one is installed already.
    let _ = provider.install_default();
}

fn try_run(service: Service, settings: &Settings, start: Box<Start>) -> anyhow::Result<()> {
    install_tls();
    open_files::raise_limit().context("cannot raise the limit on open files")?;
    open_files::grow_table();
    let telemetry = telemetry::install(service, settings)?;
    let threads = settings.threads.or(std::thread::available_parallelism().ok()).map_or(1, usize::from);
    let mut builder = match threads {
        1 => tokio::runtime::Builder::new_current_thread(),
        _ => tokio::runtime::Builder::new_multi_thread(),
    };
    let runtime = builder.worker_threads(threads).enable_all().build()?;

    let outcome = runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let context = ServiceContext::new(service, settings)?;
        let listener = bind(settings.listen).context("SECKILL_LISTEN")?;
        let address = listener.local_addr()?;
        let api = start(&context)?;
        telemetry.keep_up(&context);
        let heartbeats = Heartbeats::start(&context, address.port())?;
        api.serve(listener, telemetry.metrics());
        tracing::info!(name = context.name(), %address, demo = context.is_demo(), "started");

        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("draining");
        context.tasks.shut_down().await;
        heartbeats.send().await;
        anyhow::Ok(())
    });
    // A Kafka client whose broker is gone can block for most of a minute.
    runtime.shutdown_timeout(Duration::from_millis(500));
    telemetry.flush(Duration::from_secs(1));
    outcome
}
