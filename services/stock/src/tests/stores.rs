//! One Redis and one PostgreSQL for all the tests, which keep apart by each having sales of their own.

use std::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use chrono::{TimeDelta, Utc};
use clap::{Args, Command, FromArgMatches};
use redis::{Cmd, FromRedisValue};
use seckill_contract::{
    SaleId,
    events::Origin,
    internal::records::Purchase,
    operations::{RulesVersion, Service},
    rules::{Dependency, Rules},
    sales::SaleBody,
};
use seckill_order::protocol::draw::DrawStore;
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::{Database, Redis, ServiceContext, Settings, http::RequestContext};
use seckill_stack::Server;
use sqlx::{Connection, PgConnection};
use tokio::{sync::OnceCell, time::sleep};

use crate::store::{
    holds::{Arrival, Holds, Standing},
    ledger::Ledger,
    sales::{Put, Sales},
};

const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Stores {
    pub(super) sales: Sales,
    pub(super) ledger: Ledger,
    pub(super) holds: Holds,
    /// Order's own.
    pub(super) draws: DrawStore,
}

impl Stores {
    pub(super) async fn open() -> Self {
        static REDIS: OnceCell<Server> = OnceCell::const_new();
        Self::with_redis(REDIS.get_or_init(async || Server::redis().await.unwrap()).await).await
    }

    pub(super) async fn with_redis(redis: &Server) -> Self {
        static POSTGRES: OnceCell<Server> = OnceCell::const_new();
        let context = patient_context(POSTGRES.get_or_init(postgres_without_fsync).await);
        let database = Database::open(&context, "stock", sqlx::migrate!()).unwrap();
        let draws = DrawStore::open(&context).unwrap();
        let redis = Redis::open(&context, Dependency::RedisStock, "the URL", &redis.url().parse().unwrap()).unwrap();
        let connected = async {
            while !context.readiness.pending().is_empty() {
                sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(PATIENCE, connected).await.expect("both stores answer");
        let stores = Self { sales: Sales(database.clone()), ledger: Ledger(database), holds: Holds(redis), draws };
        stores.redis::<()>(redis::cmd("CONFIG").arg(&["SET", "appendfsync", "no"])).await;
        stores
    }

    /// A sale that is open and warm.
    pub(super) async fn new_sale(&self, total: i64) -> SaleId {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let sale = format!("sale-{}", MADE.fetch_add(1, Relaxed)).parse().unwrap();
        let put = sure(async |deadline| self.sales.put(deadline, &sale, &sale_of(total), 0).await).await;
        let Put::Stored(row) = put else { panic!("{put:?}") };
        sure(async |deadline| self.holds.define(deadline, &row, true).await).await;
        sale
    }

    pub(super) async fn redis<T: FromRedisValue>(&self, command: &Cmd) -> T {
        let send = |mut redis| async move { command.query_async(&mut redis).await };
        sure(async |deadline| self.holds.0.run(deadline, send).await).await
    }

    /// Runs a statement about one sale, which is its `$1`.
    pub(super) async fn sql(&self, statement: &'static str, sale: &SaleId) {
        let run = |mut db: sqlx::pool::PoolConnection<sqlx::Postgres>| async move {
            sqlx::query(statement).bind(sale.as_str()).execute(&mut *db).await
        };
        sure(async |deadline| self.ledger.0.run(deadline, run).await).await;
    }

    /// The id and state of each row of the sale's ledger.
    pub(super) async fn ledger_rows(&self, sale: &SaleId) -> Vec<(String, String)> {
        let read = |mut db: sqlx::pool::PoolConnection<sqlx::Postgres>| async move {
            let query = sqlx::query_as("SELECT order_id, state FROM ledger WHERE sale_id = $1 ORDER BY order_id");
            query.bind(sale.as_str()).fetch_all(&mut *db).await
        };
        sure(async |deadline| self.ledger.0.run(deadline, read).await).await
    }
}

/// Makes a store call. The pool and the server have timeouts of their own that no rule can raise. A call that meets
/// one on a busy machine has done nothing, and is made again.
pub(super) async fn sure<T>(call: impl AsyncFn(Deadline) -> Result<T, CallError>) -> T {
    for _ in 0..10 {
        match call(RequestContext::background().deadline).await {
            Ok(answer) => return answer,
            Err(_) => sleep(Duration::from_millis(300)).await,
        }
    }
    call(RequestContext::background().deadline).await.expect("the store answers")
}

pub(super) fn sale_of(stock: i64) -> SaleBody {
    let mut body = SaleBody::new(
        "Tea".parse().unwrap(),
        100.try_into().unwrap(),
        stock,
        Utc::now() - TimeDelta::days(1),
        Utc::now() + TimeDelta::days(1),
    );
    body.max_per_order = 2.try_into().unwrap();
    body
}

pub(super) fn purchase(sale: &SaleId, number: usize, buyer: usize, quantity: i32) -> Purchase {
    Purchase {
        order_id: format!("{number:032}").parse().unwrap(),
        sale_id: sale.clone(),
        buyer: format!("buyer-{buyer}").parse().unwrap(),
        quantity: quantity.try_into().unwrap(),
        coupon_code: None,
        price_cents: None,
        requested_at: Utc::now(),
        origin: Origin::default(),
        is_entry: false,
    }
}

pub(super) fn arrivals(purchases: &[Purchase], standing: Standing) -> Vec<Arrival<'_>> {
    purchases.iter().map(|purchase| Arrival { purchase, standing }).collect()
}

async fn postgres_without_fsync() -> Server {
    let server = Server::postgres().await.unwrap();
    let mut db = PgConnection::connect(server.url()).await.unwrap();
    for sql in ["ALTER SYSTEM SET fsync = off", "SELECT pg_reload_conf()"] {
        sqlx::raw_sql(sql).execute(&mut db).await.unwrap();
    }
    server
}

fn patient_context(postgres: &Server) -> ServiceContext {
    let flags = ["stock", "--demo", "--gateway-peers", "", "--postgres-url", postgres.url()];
    let flags = Settings::augment_args(Command::new("stock")).try_get_matches_from(flags).unwrap();
    let context = ServiceContext::new(Service::Stock, &Settings::from_arg_matches(&flags).unwrap()).unwrap();
    let mut rules = Rules::default();
    rules.version = 1;
    rules.guards.postgres.timeout_ms = PATIENCE.as_millis() as u64;
    rules.guards.redis_stock.timeout_ms = PATIENCE.as_millis() as u64;
    context.rules.adopt(RulesVersion { changed_at: Utc::now(), rules });
    context
}
