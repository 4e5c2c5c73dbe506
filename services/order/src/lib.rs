//! The order service: purchases, and each order's life from `queued` to `paid`, `cancelled`, `expired` or `rejected`.
//!
//! [`buy`] answers the buyer from Redis and Kafka alone. [`confirm`] writes the orders afterwards, in batches.

mod back_office;
mod backend;
mod buy;
mod checkout;
mod clients;
mod confirm;
mod consumer;
mod draw;
mod http;
mod ids;
mod jobs;
mod lost;
mod metrics_help;
mod pay;
mod read;
mod serve;
mod settle;
mod store;
#[cfg(test)]
mod tests;
mod waiting_list;

/// The purchase protocol's use cases, for the simulation in stock's tests. They may change in any release.
#[doc(hidden)]
pub mod protocol {
    pub use crate::{
        backend::Backend,
        buy::{buy, sold_out_lease},
        confirm::confirm,
        serve::serve,
        store::Position,
    };

    /// The same for draws.
    pub mod draw {
        pub use crate::{
            draw::{
                backend::DrawBackend,
                enter::{admit, follow_terms},
                line::Line,
                serve::serve,
            },
            store::{Admission, DrawRow, DrawStore, Entrant},
        };
    }
}

use std::{process::ExitCode, sync::Arc, time::Duration};

use seckill_contract::{demo, operations::Service, topics};
use seckill_messaging::{Kafka, KafkaSettings, outbox::Outbox};
use seckill_resilience::BatchWindow;
use seckill_runtime::{Database, Secret, ServiceContext, Settings};

use crate::{
    checkout::{Checkouts, guarded::GuardedProvider, provider::Provider, stripe::Stripe},
    clients::{coupon::CouponClient, stock::StockClient},
    draw::view::Draws,
    ids::Ids,
    lost::LostOrders,
    pay::Cashier,
    read::Lookup,
    store::{DrawStore, PayAndCancel, Store},
    waiting_list::WaitingList,
};
pub use crate::{
    checkout::{provider, stripe::StripeSettings},
    clients::payments::{DemoPayments, Payments},
};

#[derive(Clone, Debug, clap::Args)]
#[non_exhaustive]
pub struct Config {
    /// The key from which order ids are derived. It must not change while a buyer may still repeat a purchase
    #[arg(long, env = "SECKILL_ORDER_ID_SECRET", hide_env_values = true)]
    pub order_id_secret: Option<Secret>,

    /// The stock service's replicas, as HOST:PORT,...
    #[arg(long, env = "SECKILL_STOCK_PEERS")]
    pub stock_peers: String,

    /// The coupon service's replicas, as HOST:PORT,...
    #[arg(long, env = "SECKILL_COUPON_PEERS")]
    pub coupon_peers: String,

    /// A PostgreSQL standby for the later pages of a buyer's list of orders
    #[arg(long, env = "SECKILL_POSTGRES_REPLICA_URL", hide_env_values = true)]
    pub postgres_replica_url: Option<Secret>,

    /// How many calls a second the payment provider takes, from all replicas together
    #[arg(long, env = "SECKILL_PAYMENT_CALLS_PER_SECOND", default_value_t = 25, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub payment_calls_per_second: u32,

    /// For how many seconds an overdue order waits for a payment provider that is away
    #[arg(long, env = "SECKILL_PAYMENT_GRACE_SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..=86_400))]
    pub payment_grace_seconds: u32,

    #[command(flatten)]
    pub stripe: StripeSettings,

    #[command(flatten)]
    pub kafka: KafkaSettings,

    #[command(flatten)]
    pub settings: Settings,
}

/// Runs the service with Stripe's checkout if that is set up, and else with payments that always succeed.
pub fn main(config: Config) -> ExitCode {
    main_with(config, DemoPayments)
}

/// Runs the service with a payment provider that charges in one call.
pub fn main_with(config: Config, payments: impl Payments) -> ExitCode {
    run(&config, Box::new(payments), || Ok(Stripe::new(&config.stripe)?.map(|stripe| Box::new(stripe) as _)))
}

/// Runs the service with a hosted checkout other than Stripe's.
pub fn main_with_checkout(config: Config, provider: impl Provider) -> ExitCode {
    run(&config, Box::new(DemoPayments), || Ok(Some(Box::new(provider))))
}

fn run(
    config: &Config,
    payments: Box<dyn Payments>,
    provider: impl FnOnce() -> anyhow::Result<Option<Box<dyn Provider>>>,
) -> ExitCode {
    seckill_runtime::run_service(Service::Order, &config.settings, |context| {
        seckill_runtime::telemetry::describe(metrics_help::HELP);
        let provider = provider()?;
        // In demo mode anyone can still pay with no money.
        let moves_money = payments.moves_money() || provider.is_some() && !context.is_demo();
        metrics::gauge!("seckill_payments_move_money").set(u8::from(moves_money));
        if !moves_money && !context.is_demo() {
            tracing::warn!("every payment succeeds and no money moves: set SECKILL_STRIPE_KEY, or add a provider");
        }
        let orders = Orders::open(context, config, payments, provider)?;
        consumer::start(&orders)?;
        jobs::start(&orders);
        Ok(http::api(orders))
    })
}

struct Orders {
    context: ServiceContext,
    ids: Ids,
    store: Store,
    lookup: Arc<Lookup>,
    cashier: Cashier,
    /// A stream of payments and cancellations shares its transactions.
    payment_window: BatchWindow,
    kafka: Kafka,
    waiting_list: WaitingList,
    draws: Draws,
    lost: LostOrders,
    stock: StockClient,
    coupon: CouponClient,
}

impl Orders {
    fn open(
        context: &ServiceContext,
        config: &Config,
        payments: Box<dyn Payments>,
        provider: Option<Box<dyn Provider>>,
    ) -> anyhow::Result<Arc<Self>> {
        let secret = config.order_id_secret.as_ref();
        let secret = config.settings.secret("SECKILL_ORDER_ID_SECRET", secret, demo::ORDER_ID_SECRET)?;
        let database = store::open_database(context)?;
        let standby = config.postgres_replica_url.as_ref().filter(|url| !url.expose().is_empty());
        let standby = standby.map(|url| Database::open_replica(context, url, "orders")).transpose()?;
        let kafka = Kafka::open(context, &config.kafka)?;
        let store = Store { outbox: Outbox::start(&kafka, &database, topics::EVENTS), database, standby };
        let lost = LostOrders::new(&store, &kafka)?;
        let stock = StockClient::new(context, &config.stock_peers)?;
        let coupon = CouponClient::new(context, &config.coupon_peers)?;
        let lookup = Arc::new(Lookup::new(store.clone()));
        let provider = provider.map(|it| GuardedProvider::new(context, &store, it, config.payment_calls_per_second));
        let grace = Duration::from_secs(config.payment_grace_seconds.into());
        let checkouts = Arc::new(Checkouts::new(&store, provider, payments, grace));
        let pay_and_cancel = PayAndCancel::new(&store);
        Ok(Arc::new_cyclic(|orders| Self {
            context: context.clone(),
            ids: Ids::new(&secret),
            cashier: Cashier { lookup: lookup.clone(), pay_and_cancel, checkouts, is_demo: context.is_demo() },
            payment_window: BatchWindow::new(Duration::from_millis(25)..=Duration::from_millis(100)),
            lookup,
            waiting_list: WaitingList::new(&store),
            draws: Draws::new(DrawStore(store.database.clone()), orders.clone()),
            lost,
            store,
            kafka,
            stock,
            coupon,
        }))
    }

    /// How many of a draw's entries may be offered units in a second. Each winner needs a call to the provider.
    fn offers_per_second(&self) -> u32 {
        self.cashier.checkouts.provider.as_ref().map_or(1_000, |provider| provider.calls_per_second)
    }
}
