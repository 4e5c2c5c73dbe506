//! The judge. It remembers what buyers were told and compares that with the order rows and both stores, sharing no
//! logic with what it judges.
//!
//! - **P1** Live orders never add up to more than the total.
//! - **P2** Once faults heal, available units and live orders add up to the total, in Redis and PostgreSQL alike.
//! - **P3** A buyer has one live order, and the repeat of an accepted request is never refused.
//! - **P4** A refusal creates nothing, a `202` ends in an order, and `reserved: true` in a confirmed one.
//! - **P11** No purchase gets units before those that were waiting when it arrived.
//!
//! A `202` binds only while a store that recorded it survives, and `reserved: true` not across a failover.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
};

use seckill_contract::{
    OrderId,
    internal::{records::Purchase, stock::Reservation},
    orders::OrderStatus,
};

use super::{
    stores::{arrivals, purchase, sure},
    world::World,
};
use crate::store::{holds::Standing, sales::SaleRow};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Promise {
    /// `202 reserved: false`.
    Decided,
    /// `202 reserved: true`.
    Confirmed,
}

/// One click, and what was true when it was made.
pub(super) struct Attempt {
    id: OrderId,
    /// It repeats an accepted one.
    is_repeat: bool,
    /// Who was waiting, if this is the purchase's first attempt.
    behind: Vec<OrderId>,
}

#[derive(Default)]
pub(super) struct Witness {
    total: Cell<i64>,
    promised: RefCell<BTreeMap<OrderId, Promise>>,
    /// How many of each id's attempts were not answered with a refusal.
    unrefused: RefCell<BTreeMap<OrderId, u32>>,
    /// Ids whose promise went with the stores that had it.
    lost: RefCell<BTreeSet<OrderId>>,
    decided: RefCell<BTreeSet<OrderId>>,
    /// Waiters whom Redis has judged.
    had_turn: RefCell<BTreeSet<OrderId>>,
    broken: RefCell<Vec<String>>,
}

impl Witness {
    pub(super) fn new(total: i64) -> Self {
        Self { total: Cell::new(total), ..Self::default() }
    }

    pub(super) fn total_set(&self, total: i64) {
        self.total.set(total);
    }

    pub(super) fn attempted(&self, id: &OrderId, waiters: &[Purchase]) -> Attempt {
        let is_first = !self.unrefused.borrow().contains_key(id);
        *self.unrefused.borrow_mut().entry(id.clone()).or_default() += 1;
        Attempt {
            id: id.clone(),
            is_repeat: self.promised.borrow().contains_key(id),
            behind: waiters.iter().filter(|_| is_first).map(|waiter| waiter.order_id.clone()).collect(),
        }
    }

    /// A `202`.
    pub(super) fn accepted(&self, Attempt { id, behind, .. }: &Attempt, promise: Promise) {
        let passed_over = behind.iter().find(|waiter| !self.had_turn.borrow().contains(*waiter));
        let is_fair = promise == Promise::Decided || passed_over.is_none();
        self.require(is_fair, || format!("P11: {id} got units while {passed_over:?} was waiting"));
        let mut promised = self.promised.borrow_mut();
        let strongest = promised.entry(id.clone()).or_insert(promise);
        *strongest = promise.max(*strongest);
    }

    /// A `409`.
    pub(super) fn refused(&self, attempt: &Attempt) {
        self.put_off(attempt);
        let Attempt { id, is_repeat, .. } = attempt;
        self.require(!is_repeat || self.lost.borrow().contains(id), || format!("P3: a repeat of {id} was refused"));
    }

    /// A `503`.
    pub(super) fn put_off(&self, attempt: &Attempt) {
        *self.unrefused.borrow_mut().entry(attempt.id.clone()).or_default() -= 1;
    }

    pub(super) fn had_their_turn(&self, waiters: &[Purchase]) {
        self.had_turn.borrow_mut().extend(waiters.iter().map(|waiter| waiter.order_id.clone()));
    }

    pub(super) fn first_decision(&self, id: &OrderId) -> bool {
        self.decided.borrow_mut().insert(id.clone())
    }

    pub(super) fn is_decided(&self, id: &OrderId) -> bool {
        self.decided.borrow().contains(id)
    }

    pub(super) fn excuse_failover(&self) {
        let decided = self.decided.borrow();
        for (_, promise) in self.promised.borrow_mut().iter_mut().filter(|(id, _)| !decided.contains(*id)) {
            *promise = Promise::Decided;
        }
    }

    pub(super) fn require(&self, kept: bool, otherwise: impl FnOnce() -> String) {
        if !kept {
            self.broken.borrow_mut().push(otherwise());
        }
    }

    pub(super) fn broken(&self) -> Vec<String> {
        self.broken.borrow().clone()
    }
}

impl World {
    pub(super) async fn row(&self) -> SaleRow {
        sure(async |deadline| self.stores.sales.read(deadline, &self.sale).await).await.unwrap()
    }

    /// Called when a store has lost something.
    pub(super) async fn excuse_what_no_store_has(&self) {
        let in_redis: BTreeSet<String> = self.stores.redis(redis::cmd("HKEYS").arg(self.key("holds"))).await;
        let (epoch, witness) = (self.row().await.epoch, &self.witness);
        witness.promised.borrow_mut().retain(|id, promise| {
            let in_kafka = self.requests.holds(|hold| hold.purchase.order_id == *id && hold.terms.epoch == epoch);
            if in_kafka || in_redis.contains(id.as_str()) || witness.decided.borrow().contains(id) {
                return true;
            }
            // The waiting list keeps the purchase, but not its units.
            *promise = Promise::Decided;
            let waiting = self.waiting.position(id).is_waiting || self.draw.has(id);
            if !waiting {
                witness.lost.borrow_mut().insert(id.clone());
            }
            waiting
        });
    }

    /// What must hold at every moment.
    pub(super) fn check_orders(&self) {
        let (live, total) = (self.live_orders(), self.witness.total.get());
        self.witness.require(units(&live) <= total, || format!("P1: {} units are ordered, of {total}", units(&live)));
        let buyers: BTreeSet<_> = live.iter().map(|order| &order.buyer).collect();
        self.witness.require(buyers.len() == live.len(), || "P3: a buyer has two live orders".to_owned());
    }

    /// What must hold once the faults have healed.
    pub(super) async fn check_healed(&self) {
        let (witness, live, total) = (&self.witness, self.live_orders(), self.witness.total.get());
        for (id, promise) in witness.promised.borrow().iter() {
            let status = self.orders.borrow().get(id).map(|(_, status)| *status);
            let kept = status.is_some_and(|status| *promise == Promise::Decided || status != OrderStatus::Rejected);
            witness.require(kept, || format!("P4: {id} was to be {promise:?}, but its order is {status:?}"));
        }
        for id in self.orders.borrow().keys() {
            witness.require(witness.unrefused.borrow()[id] > 0, || format!("P4: {id} was refused, but has an order"));
        }

        let ordered: Vec<_> = live.iter().map(|order| order.order_id.to_string()).collect();
        let rows = self.stores.ledger_rows(&self.sale).await;
        let sold: Vec<_> = rows.into_iter().filter(|(_, state)| state == "sold").map(|(id, _)| id).collect();
        witness.require(sold == ordered, || format!("P2: the ledger has sold {sold:?}, the orders {ordered:?}"));
        let (row, left) = (self.row().await, total - units(&live));
        witness.require((row.total, row.total - row.sold) == (total, left), || format!("P2: {left} left, but {row:?}"));

        // Redis is judged by what it will sell, not by its counters.
        let crowd: Vec<_> = (1_000..=1_000 + total as usize).map(|new| purchase(&self.sale, new, new, 1)).collect();
        let crowd = arrivals(&crowd, Standing::NobodyWaits);
        self.end_leases().await;
        let answers = sure(async |deadline| self.stores.holds.reserve(deadline, &self.sale, &crowd).await).await;
        let served = answers.iter().filter(|answer| matches!(answer, Reservation::Held(_))).count() as i64;
        witness.require(served == left, || format!("P2: {left} left, but Redis sells {served}"));
        let barred: BTreeSet<String> = self.stores.redis(redis::cmd("HVALS").arg(self.key("buyers"))).await;
        let right = barred.len() == ordered.len() + served as usize && ordered.iter().all(|id| barred.contains(id));
        witness.require(right, || format!("P3: Redis bars the buyers of {barred:?}, but {ordered:?} are live"));
    }

    fn live_orders(&self) -> Vec<Purchase> {
        let orders = self.orders.borrow();
        orders
            .values()
            .filter(|(_, status)| *status == OrderStatus::Confirmed)
            .map(|(order, _)| order.clone())
            .collect()
    }
}

fn units(orders: &[Purchase]) -> i64 {
    orders.iter().map(|order| i64::from(order.quantity.get())).sum()
}
