//! The order service: purchases, and each order's life from `queued` to `paid`, `cancelled`, `expired` or `rejected`.
//!
//! [`buy`] answers the buyer from Redis and Kafka alone. [`confirm`] writes the orders afterwards, in batches.

mod backend;
mod buy;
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

use std::{process::ExitCode, sync::Arc};

use seckill_contract::{demo, operations::Service, topics};
use seckill_messaging::{Kafka, KafkaSettings, outbox::Outbox};
use seckill_runtime::{Database, Secret, ServiceContext, Settings};

pub use crate::clients::payments::{DemoPayments, Payments};
use crate::{
    clients::{coupon::CouponClient, stock::StockClient},
    draw::view::Draws,
    ids::Ids,
    lost::LostOrders,
    read::Lookup,
    store::{DrawStore, PayAndCancel, Store},
    waiting_list::WaitingList,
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

    #[command(flatten)]
    pub kafka: KafkaSettings,

    #[command(flatten)]
    pub settings: Settings,
}

/// Runs the service with payments that always succeed.
pub fn main(config: Config) -> ExitCode {
    main_with(config, DemoPayments)
}

/// Runs the service with a real payment provider.
pub fn main_with(config: Config, payments: impl Payments) -> ExitCode {
    seckill_runtime::run_service(Service::Order, &config.settings, |context| {
        seckill_runtime::telemetry::describe(metrics_help::HELP);
        metrics::gauge!("seckill_payments_move_money").set(u8::from(payments.moves_money()));
        if !payments.moves_money() && !context.is_demo() {
            tracing::warn!("every payment succeeds and no money moves: give `main_with` a payment provider");
        }
        let orders = Orders::open(context, &config, Box::new(payments))?;
        consumer::start(&orders)?;
        jobs::start(&orders);
        Ok(http::api(orders))
    })
}

struct Orders {
    context: ServiceContext,
    ids: Ids,
    store: Store,
    lookup: Lookup,
    pay_and_cancel: PayAndCancel,
    kafka: Kafka,
    waiting_list: WaitingList,
    draws: Draws,
    lost: LostOrders,
    stock: StockClient,
    coupon: CouponClient,
    payments: Box<dyn Payments>,
}

impl Orders {
    fn open(context: &ServiceContext, config: &Config, payments: Box<dyn Payments>) -> anyhow::Result<Arc<Self>> {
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
        Ok(Arc::new_cyclic(|orders| Self {
            context: context.clone(),
            ids: Ids::new(&secret),
            lookup: Lookup::new(store.clone()),
            pay_and_cancel: PayAndCancel::new(&store),
            waiting_list: WaitingList::new(&store),
            draws: Draws::new(DrawStore(store.database.clone()), orders.clone()),
            lost,
            store,
            kafka,
            stock,
            coupon,
            payments,
        }))
    }

    /// How many of a draw's entries may be offered units in a second.
    fn offers_per_second(&self) -> u32 {
        1_000
    }
}
