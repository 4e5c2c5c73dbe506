//! What the events act on: one order at a time, in a real PostgreSQL. Time passes by moving its deadlines back.

use std::{
    cell::{Cell, RefCell},
    sync::Arc,
    time::Duration,
};

use chrono::Utc;
use clap::Parser;
use seckill_contract::{
    OrderId,
    coupons::CouponStatus,
    internal::coupon::{Claim, Redemption},
    operations::{RulesVersion, Service},
    rules::{Protection, Rules},
    topics,
};
use seckill_messaging::{Kafka, KafkaSettings, outbox::Outbox};
use seckill_runtime::{ServiceContext, Settings, http::RequestContext};
use seckill_stack::Server;
use sqlx::{Connection, PgConnection};
use tokio::sync::Mutex;

use super::{Event, provider::Faulty};
use crate::{
    DemoPayments,
    checkout::{Checkouts, Purpose, guarded::GuardedProvider, jobs},
    pay::Cashier,
    read::Lookup,
    store::{self, PayAndCancel, Row, Store},
};

pub(super) struct World {
    pub(super) provider: Faulty,
    pub(super) was_paid_in_one_call: Cell<bool>,
    pub(super) grace_ran_out: Cell<bool>,
    cashier: Cashier,
    /// Every page that the buyer has been given.
    pub(super) pages: RefCell<Vec<String>>,
    sql: Mutex<PgConnection>,
    _servers: (Server, std::net::TcpListener),
}

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    kafka: KafkaSettings,
    #[command(flatten)]
    settings: Settings,
}

impl World {
    pub(super) async fn start() -> Self {
        let postgres = Server::postgres().await.unwrap();
        let mut sql = PgConnection::connect(postgres.url()).await.unwrap();
        for statement in ["ALTER SYSTEM SET fsync = off", "SELECT pg_reload_conf()"] {
            sqlx::raw_sql(statement).execute(&mut sql).await.unwrap();
        }
        // Events stay in the outbox, so a port that never answers does for Kafka.
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let brokers = silent.local_addr().unwrap().to_string();
        let flags = Flags::parse_from([
            "order",
            "--demo",
            "--gateway-peers",
            "",
            "--postgres-url",
            postgres.url(),
            "--kafka-brokers",
            &brokers,
        ]);
        let context = ServiceContext::new(Service::Order, &flags.settings).unwrap();
        // These two go by the clock, which no seed controls.
        let mut rules = Rules::default();
        (rules.version, rules.disabled) = (1, vec![Protection::Timeouts, Protection::Breakers]);
        context.rules.adopt(RulesVersion { changed_at: Utc::now(), rules });

        let database = store::open_database(&context).unwrap();
        while context.readiness.pending().contains(&"postgres") {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let outbox = Outbox::start(&Kafka::open(&context, &flags.kafka).unwrap(), &database, topics::EVENTS);
        let (store, provider) = (Store { database, standby: None, outbox }, Faulty::default());
        let guarded = GuardedProvider::new(&context, &store, Box::new(provider.clone()), 1_000_000);
        let checkouts = Checkouts::new(&store, Some(guarded), Box::new(DemoPayments), Duration::from_secs(3_600));
        let (lookup, pay_and_cancel) = (Arc::new(Lookup::new(store.clone())), PayAndCancel::new(&store));
        Self {
            provider,
            was_paid_in_one_call: Cell::default(),
            grace_ran_out: Cell::default(),
            cashier: Cashier { lookup, pay_and_cancel, checkouts: Arc::new(checkouts), is_demo: true },
            pages: RefCell::default(),
            sql: Mutex::new(sql),
            _servers: (postgres, silent),
        }
    }

    /// An unpaid order of 1,000 cents, whose coupon is deferred.
    pub(super) async fn new_order(&self, seed: u64) -> OrderId {
        self.provider.reset(seed);
        self.was_paid_in_one_call.set(false);
        self.grace_ran_out.set(false);
        self.pages.take();
        let order = format!("{seed:032x}").parse().unwrap();
        let insert = "INSERT INTO orders.orders (order_id, sale_id, buyer, quantity, status, price_cents, amount_cents,
                          discount_cents, coupon_code, coupon_status, request_id, requested_at, pay_by)
                      VALUES ($1, 'tea', 'ann', 1, 'confirmed', 1000, 1000, 0, 'C', 'deferred', '', now(), now() + interval '10 minutes')";
        self.run(insert, &order).await;
        order
    }

    pub(super) async fn row(&self, order: &OrderId) -> Row {
        self.cashier.lookup.row(order, RequestContext::background().deadline).await.unwrap().unwrap()
    }

    /// Errors are what the faults are for, so they end the event and no more.
    pub(super) async fn act(&self, event: Event, order: &OrderId) {
        let (cashier, checkouts, request) = (&self.cashier, &*self.cashier.checkouts, RequestContext::background());
        match event {
            Event::CheckOut => {
                // A repeat would otherwise wait for the first request, which is paused.
                self.run(
                    "UPDATE orders.checkouts SET heard_at = now() - interval '2 seconds' WHERE order_id = $1",
                    order,
                )
                .await;
                let checkout = cashier.check_out(Some(self.row(order).await), "Tea", None, &request).await;
                self.pages.borrow_mut().extend(checkout.ok().and_then(|checkout| checkout.url));
            }
            Event::PayOnPage => self.pages.borrow().iter().for_each(|page| self.provider.pay(page)),
            Event::PayInOneCall => {
                let _ = cashier.pay(order, None, &request).await;
                let by_checkout =
                    checkouts.read(order, request.deadline).await.unwrap().is_some_and(|it| it.paid_order);
                self.was_paid_in_one_call.set(self.row(order).await.net_paid().get() > 0 && !by_checkout);
            }
            Event::Cancel => drop(cashier.cancel(order, &request).await),
            Event::Settle => {
                // Leases and pauses run out, but a checkout that is not due at all stays so.
                self.run(
                    "UPDATE orders.checkouts SET due_at = now() WHERE order_id = $1 AND due_at IS NOT NULL",
                    order,
                )
                .await;
                for (order, leased_until) in checkouts.store.lease_checkouts(1, true).await.unwrap() {
                    jobs::settle(checkouts, &order, leased_until).await.unwrap();
                }
            }
            Event::Poll => drop(checkouts.resolve(order, Purpose::Poll, request.deadline).await),
            Event::Sweep => {
                self.run("UPDATE orders.provider_turns SET sweep_at = now() WHERE $1 <> ''", order).await;
                drop(jobs::sweep(checkouts).await);
            }
            Event::Expire => drop(checkouts.store.expire_overdue(request.deadline, 10).await.unwrap()),
            Event::Discount => {
                let price_cents = 1_000.try_into().unwrap();
                let claim = Claim {
                    buyer: None,
                    sale_id: None,
                    requested_at: None,
                    order_id: order.clone(),
                    code: "C".parse().unwrap(),
                    price_cents,
                    origin: Default::default(),
                };
                let redemption = Redemption { status: CouponStatus::Applied, discount_cents: 300.try_into().unwrap() };
                checkouts.store.apply_coupons(request.deadline, &[(claim, redemption)]).await.unwrap();
            }
            Event::PayByPasses => {
                self.run("UPDATE orders.orders SET pay_by = least(pay_by, now()) WHERE order_id = $1", order).await;
            }
            Event::GraceRunsOut => {
                self.grace_ran_out.set(true);
                self.run("UPDATE orders.orders SET pay_by = now() - interval '1 day' WHERE order_id = $1", order).await;
                checkouts.store.expire_overdue(request.deadline, 10).await.unwrap();
            }
            Event::LateCallLands => self.provider.land_late_calls(),
        }
    }

    async fn run(&self, statement: &'static str, order: &OrderId) {
        sqlx::query(statement).bind(order.as_str()).execute(&mut *self.sql.lock().await).await.unwrap();
    }
}
