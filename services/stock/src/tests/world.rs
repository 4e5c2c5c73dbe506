//! What one run acts on: a sale in the real stores, models of Kafka, order's tables and a gateway, and the seed's dice.
//!
//! A use case is an ordinary async function that parks before each step. Only one runs at a time, so the seed
//! alone decides the interleaving, and dropping one is a crash.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    future::poll_fn,
    rc::{Rc, Weak},
    task::Poll,
};

use fastrand::Rng;
use futures_util::future::LocalBoxFuture;
use seckill_contract::{
    BuyerId, OrderId, SaleId,
    internal::{
        records::{Hold, Purchase},
        stock::Reserve,
    },
    orders::OrderStatus,
};
use seckill_resilience::{CallError, Deadline};

use super::{
    draw::Draw,
    promises::Witness,
    stores::{Stores, sure},
    topic::Topic,
    waiting_list::WaitingList,
};
use crate::decide::Release;

const KEYS: [&str; 7] = ["sale", "holds", "buyers", "requests", "unrecorded", "accepted", "unpaid"];

/// A safeguard that a run can go without.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Safeguard {
    PostgresFirst,
    Tombstone,
    CurrentState,
    Wait,
    Drain,
    Fence,
    OneFencePerLoss,
    Merge,
    OutwaitLeases,
    WaitersFirst,
}

/// A call whose caller has stopped waiting, and that may take effect at any later time.
pub(super) enum Straggler {
    Reserve(Reserve),
    Publish(Vec<Hold>),
    Join(Vec<Purchase>),
}

/// A gateway's sold-out lease. Leases run out by the clock, which no seed controls, so here time passes in periods.
#[derive(Default)]
pub(super) struct Gateway {
    period: Cell<usize>,
    /// While it has a lease: the buyers whom it must still forward.
    known_buyers: RefCell<Option<Vec<String>>>,
}

impl Gateway {
    pub(super) fn period(&self) -> usize {
        self.period.get()
    }

    /// A lease counts from when it was asked for.
    pub(super) fn take_lease(&self, asked_in: usize, known_buyers: Vec<String>) {
        if asked_in == self.period() {
            self.known_buyers.replace(Some(known_buyers));
        }
    }

    pub(super) fn drop_lease(&self) {
        self.period.update(|period| period + 1);
        self.known_buyers.take();
    }

    pub(super) fn refuses(&self, buyer: &BuyerId) -> bool {
        self.known_buyers.borrow().as_ref().is_some_and(|known| !known.iter().any(|known| known == buyer.as_str()))
    }
}

pub(super) struct World {
    pub(super) stores: Rc<Stores>,
    pub(super) sale: SaleId,
    pub(super) requests: Topic<Hold>,
    pub(super) waiting: WaitingList,
    pub(super) draw: Draw,
    pub(super) gateway: Gateway,
    pub(super) events: Topic<Release>,
    pub(super) orders: RefCell<BTreeMap<OrderId, (Purchase, OrderStatus)>>,
    pub(super) stragglers: RefCell<Vec<Straggler>>,
    pub(super) witness: Witness,
    pub(super) rng: RefCell<Rng>,
    pub(super) healing: Cell<bool>,
    without: Option<Safeguard>,
    /// Multiplies the chance of every mishap.
    misfortune: usize,
    in_flight: RefCell<Vec<Weak<()>>>,
    parked: Cell<bool>,
    story: RefCell<Vec<String>>,
}

impl World {
    pub(super) async fn new(stores: Rc<Stores>, seed: u64, without: Option<Safeguard>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (total, misfortune) = (rng.i64(1..=4), rng.u32(1..=3) as usize);
        Self::with(stores, rng, total, misfortune, without).await
    }

    /// For a story, in which only what is told happens.
    pub(super) async fn without_mishaps(stores: Rc<Stores>, total: i64, without: Option<Safeguard>) -> Self {
        Self::with(stores, Rng::with_seed(0), total, 0, without).await
    }

    async fn with(stores: Rc<Stores>, rng: Rng, total: i64, misfortune: usize, without: Option<Safeguard>) -> Self {
        Self {
            sale: stores.new_sale(total).await,
            stores,
            requests: Topic::new(),
            waiting: WaitingList::default(),
            draw: Draw::default(),
            gateway: Gateway::default(),
            events: Topic::new(),
            orders: RefCell::default(),
            stragglers: RefCell::default(),
            witness: Witness::new(total),
            rng: RefCell::new(rng),
            healing: Cell::new(false),
            without,
            misfortune,
            in_flight: RefCell::default(),
            parked: Cell::new(false),
            story: RefCell::default(),
        }
    }

    pub(super) fn has(&self, safeguard: Safeguard) -> bool {
        self.without != Some(safeguard)
    }

    pub(super) fn below(&self, limit: usize) -> usize {
        self.rng.borrow_mut().u32(..limit as u32) as usize
    }

    pub(super) fn unlucky(&self, percent: usize) -> bool {
        !self.healing.get() && self.below(100) < percent * self.misfortune
    }

    /// Lets the scheduler run something else.
    pub(super) async fn park(&self) {
        let mut first = true;
        poll_fn(|_| {
            self.parked.set(first);
            if std::mem::take(&mut first) { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
    }

    /// Runs a use case until it parks, and says whether it has finished instead.
    pub(super) async fn resume(&self, work: &mut LocalBoxFuture<'_, ()>) -> bool {
        poll_fn(|context| match work.as_mut().poll(context) {
            Poll::Ready(()) => Poll::Ready(true),
            Poll::Pending if self.parked.take() => Poll::Ready(false),
            Poll::Pending => Poll::Pending,
        })
        .await
    }

    /// One step. Now and then the store runs it twice, and the first answer is lost.
    pub(super) async fn call<T>(&self, name: &str, call: impl AsyncFn(Deadline) -> Result<T, CallError>) -> T {
        self.park().await;
        self.note(name);
        if self.unlucky(3) {
            sure(&call).await;
        }
        sure(&call).await
    }

    /// A write to Kafka or the waiting list. If it is not acknowledged, it is lost or lands late.
    pub(super) async fn send(&self, name: &str, write: Straggler) -> Result<(), CallError> {
        self.park().await;
        self.note(name);
        if !self.unlucky(15) {
            self.land(write);
            return Ok(());
        }
        self.note("fails");
        if self.below(4) > 0 {
            self.stragglers.borrow_mut().push(write);
        }
        Err(CallError::timeout())
    }

    pub(super) fn land(&self, write: Straggler) {
        match write {
            Straggler::Publish(holds) => self.requests.append(holds),
            Straggler::Join(purchases) => {
                purchases.into_iter().for_each(|purchase| self.waiting.join(purchase));
                // P3 states this limit: a lease does not know of those who join the list while it lasts.
                self.gateway.drop_lease();
            }
            Straggler::Reserve(_) => unreachable!("a reserve takes steps of its own"),
        }
    }

    /// Held by work that timeouts keep within one request's time.
    pub(super) fn begin_request(&self) -> Rc<()> {
        let request = Rc::new(());
        self.in_flight.borrow_mut().push(Rc::downgrade(&request));
        request
    }

    /// The model's "sleep for one request's time".
    pub(super) async fn outwait_requests(&self) {
        let begun = self.in_flight.borrow().clone();
        while begun.iter().any(|request| request.strong_count() > 0) {
            self.park().await;
        }
    }

    pub(super) fn key(&self, part: &str) -> String {
        crate::store::key(&self.sale, part)
    }

    pub(super) fn keys(&self) -> [String; 7] {
        KEYS.map(|part| self.key(part))
    }

    /// If a script has just shut the sale to outwait its leases, it stays so until [`World::end_leases`].
    pub(super) async fn stop_the_lease_clock(&self) {
        let script = "if (redis.call('HGET', KEYS[1], 'shutUntil') or '0') ~= '0' then
                          redis.call('HSET', KEYS[1], 'shutUntil', ARGV[1])
                      end";
        let until = if self.has(Safeguard::OutwaitLeases) { 1_i64 << 50 } else { 0 };
        self.stores.redis::<()>(redis::cmd("EVAL").arg(script).arg(1).arg(self.key("sale")).arg(until)).await;
    }

    /// Enough time passes for every lease to run out.
    pub(super) async fn end_leases(&self) {
        self.gateway.drop_lease();
        self.stores.redis::<()>(redis::cmd("HDEL").arg(self.key("sale")).arg("shutUntil")).await;
    }

    pub(super) fn note(&self, line: impl Into<String>) {
        self.story.borrow_mut().push(line.into());
    }

    pub(super) fn times_taken(&self, step: &str) -> usize {
        self.story.borrow().iter().filter(|line| *line == step).count()
    }

    pub(super) fn story(&self) -> String {
        self.story.borrow().join(" ")
    }
}

/// The simulated steps take as long as they need.
pub(super) fn any_deadline() -> Deadline {
    Deadline::after(std::time::Duration::MAX)
}

/// Order ids without their leading zeros.
pub(super) fn numbers<'a>(ids: impl IntoIterator<Item = &'a OrderId>) -> Vec<usize> {
    ids.into_iter().map(|id| id.as_str().parse().unwrap()).collect()
}
