//! A simulated payment provider. It speaks the part of Stripe's API that the order service uses, has a page to pay on,
//! keeps a ledger of its own, and misbehaves on request. It moves no money, and shares no code with the services.

mod api;
mod books;
mod faults;
mod page;
mod webhooks;

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use axum::{
    Json, Router,
    extract::State,
    routing::{get, put},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use crate::{books::Books, faults::Faults};

/// The simulated provider's settings.
#[derive(Clone, Debug, clap::Args)]
#[non_exhaustive]
pub struct Config {
    /// Where it listens. Its faults and its ledger need no key, so keep it off any shared network
    #[arg(long, env = "SECKILL_PAYMENTS_LISTEN", default_value = "127.0.0.1:8090")]
    pub listen: SocketAddr,

    /// Its address as a buyer's browser reaches it [default: that of --listen]
    #[arg(long, env = "SECKILL_PAYMENTS_PUBLIC_URL")]
    pub public_url: Option<String>,

    /// Where it sends webhooks. Of several, comma-separated, each try takes the next
    #[arg(long, env = "SECKILL_PAYMENTS_WEBHOOK_URLS", value_delimiter = ',')]
    pub webhook_urls: Vec<String>,

    /// The file in which its ledger outlives a restart
    #[arg(long, env = "SECKILL_PAYMENTS_JOURNAL")]
    pub journal: Option<PathBuf>,

    /// The key that callers must send
    #[arg(long, env = "SECKILL_STRIPE_KEY", hide_env_values = true)]
    pub stripe_key: String,

    /// The secret with which it signs webhooks
    #[arg(long, env = "SECKILL_STRIPE_WEBHOOK_SECRET", hide_env_values = true)]
    pub stripe_webhook_secret: String,
}

struct Provider {
    config: Config,
    books: Mutex<Books>,
    faults: Mutex<Faults>,
    calls: Mutex<api::Calls>,
    client: reqwest::Client,
}

type Shared = State<Arc<Provider>>;

/// Serves until SIGTERM. A TLS provider must have been installed, though none is used.
pub async fn run(config: Config) -> Result<()> {
    let listener =
        TcpListener::bind(config.listen).await.with_context(|| format!("cannot listen on {}", config.listen))?;
    let public_url = config.public_url.clone().unwrap_or(format!("http://{}", listener.local_addr()?));
    let provider = Arc::new(Provider {
        books: Mutex::new(Books::open(config.journal.as_deref(), public_url)?),
        faults: Mutex::default(),
        calls: Mutex::default(),
        client: reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?,
        config,
    });
    let router = Router::new()
        .merge(api::routes(&provider))
        .route("/pay/{id}", get(page::show).post(page::pay))
        .route("/faults", put(faults::set))
        .route("/ledger", get(ledger))
        .route("/calls", get(api::calls))
        .route("/readyz", get("ready\n"))
        .with_state(provider);
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        served = axum::serve(listener, router).into_future() => Ok(served?),
        _ = terminate.recv() => Ok(()),
    }
}

async fn ledger(provider: Shared) -> Json<Value> {
    Json(json!({"items": provider.books.lock().ledger()}))
}
