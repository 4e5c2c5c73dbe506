//! What order's use cases run against. A call to stock runs stock's own use case, unless the network loses it. Kafka, the
//! order rows and the waiting list are models.

use std::time::Duration;

use seckill_contract::{
    OrderId, SaleId,
    internal::{
        records::{Hold, Purchase, Terms},
        stock::{Commit, Decision, ReadSoldOutLease, Recorded, Reservation, Reserve, SoldOutLease},
    },
    orders::OrderStatus,
};
use seckill_order::protocol::{Backend, Position};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::http::RequestContext;

use super::{
    stock_backend::SimulatedStock,
    world::{Safeguard, Straggler, World, any_deadline, numbers},
};
use crate::{commit, reserve};

type Step<T> = Result<T, CallError>;

/// A short list is soon empty again, so that most purchases still go straight to Redis.
const LIST_BOUND: usize = 2;
/// How many steps a later arrival gives those ahead of it.
const OUTWAIT_STEPS: usize = 4;

pub(super) struct SimulatedOrder<'a>(pub(super) &'a World);

impl Backend for SimulatedOrder<'_> {
    async fn reserve(&self, purchase: &Purchase, behind_waiters: bool, _: Deadline) -> Step<Reservation> {
        let purchases = vec![purchase.clone()];
        let call = Reserve { purchases, from_waiting_list: false, pause_if_frozen: false, behind_waiters, offer: None };
        Ok(self.call_stock(call, 8).await?.remove(0))
    }

    async fn reserve_waiters(&self, waiters: &[Purchase]) -> Step<Vec<Reservation>> {
        let from_waiting_list = self.0.has(Safeguard::Tombstone);
        let call = Reserve {
            purchases: waiters.to_vec(),
            from_waiting_list,
            pause_if_frozen: true,
            behind_waiters: false,
            offer: None,
        };
        let mut answers = self.call_stock(call, 5).await?;
        for answer in &mut answers {
            // Only without the tombstone: the refusal goes to the ledger, but Redis keeps no trace of it.
            if let Reservation::Refused { reason, .. } = *answer {
                let row = self.0.row().await;
                let (epoch, price_cents, pay_within_seconds) = (row.epoch, row.price_cents, row.pay_within_seconds);
                *answer = Reservation::Held(Terms {
                    epoch,
                    price_cents,
                    pay_within_seconds,
                    refusal: Some(reason),
                    currency: row.currency,
                });
            }
        }
        Ok(answers)
    }

    async fn commit(&self, holds: &Commit) -> Step<Vec<Decision>> {
        commit::commit(&SimulatedStock(self.0), any_deadline(), holds.clone()).await
    }

    async fn recorded(&self, orders: Recorded) -> Step<()> {
        commit::recorded(&SimulatedStock(self.0), any_deadline(), orders).await
    }

    async fn sold_out_lease(&self, call: &ReadSoldOutLease, _: &RequestContext) -> Step<SoldOutLease> {
        let holds = &self.0.stores.holds;
        Ok(self.0.call("lease", async |deadline| holds.sold_out_lease(deadline, &call.sale_id, None).await).await)
    }

    async fn publish(&self, hold: &Hold, _: Deadline) -> Step<()> {
        self.0.send("publish", Straggler::Publish(vec![hold.clone()])).await
    }

    async fn create_orders(&self, decided: Vec<Hold>) -> Step<()> {
        let Self(world) = self;
        world.park().await;
        world.note(format!("create {:?}", numbers(decided.iter().map(|hold| &hold.purchase.order_id))));
        for Hold { purchase, terms } in decided {
            let status = if terms.refusal.is_some() { OrderStatus::Rejected } else { OrderStatus::Confirmed };
            world.orders.borrow_mut().entry(purchase.order_id.clone()).or_insert((purchase, status));
        }
        world.check_orders();
        Ok(())
    }

    async fn status(&self, order: &OrderId, _: Deadline) -> Step<OrderStatus> {
        Ok(self.0.orders.borrow().get(order).map_or(OrderStatus::Queued, |(_, status)| *status))
    }

    async fn has_waiters(&self, _: &SaleId) -> bool {
        self.0.has(Safeguard::WaitersFirst) && !self.0.waiting.is_empty()
    }

    async fn position(&self, purchase: &Purchase, _: Deadline) -> Step<Position> {
        self.0.park().await;
        Ok(self.0.waiting.position(&purchase.order_id))
    }

    async fn outwait_waiters(&self, purchase: &Purchase, last_place: i64, _: Deadline) -> bool {
        for _ in 0..OUTWAIT_STEPS {
            self.0.park().await;
            if self.0.waiting.position(&purchase.order_id).first_place.is_none_or(|first| first > last_place) {
                return true;
            }
        }
        false
    }

    async fn join(&self, purchase: &Purchase, _: Deadline) -> Step<bool> {
        let has_room = self.0.waiting.first(LIST_BOUND).len() < LIST_BOUND;
        if has_room {
            self.rejoin(std::slice::from_ref(purchase)).await?;
        }
        Ok(has_room)
    }

    async fn rejoin(&self, purchases: &[Purchase]) -> Step<()> {
        self.0.send("join", Straggler::Join(purchases.to_vec())).await
    }

    async fn first_waiters(&self, _: &SaleId, most: usize) -> Step<Vec<Purchase>> {
        Ok(self.0.waiting.first(most))
    }

    async fn remove_waiters(&self, _: &SaleId, orders: &[OrderId]) -> Step<()> {
        self.0.park().await;
        self.0.note(format!("remove {:?}", numbers(orders)));
        self.0.waiting.remove(orders);
        Ok(())
    }

    fn slow_after(&self) -> Duration {
        Duration::MAX
    }
}

impl SimulatedOrder<'_> {
    /// Now and then stock does not answer, though the call may yet reach it.
    pub(super) async fn call_stock(&self, call: Reserve, percent_lost: usize) -> Step<Vec<Reservation>> {
        let Self(world) = self;
        if !world.unlucky(percent_lost) {
            return Ok(deliver(world, call).await);
        }
        if world.below(2) == 0 {
            world.stragglers.borrow_mut().push(Straggler::Reserve(call));
        }
        Err(CallError::timeout())
    }
}

/// The call reaches stock.
pub(super) async fn deliver(world: &World, call: Reserve) -> Vec<Reservation> {
    let answers =
        reserve::reserve_all(&SimulatedStock(world), any_deadline(), std::slice::from_ref(&call)).await.remove(0);
    if call.pause_if_frozen && !answers.contains(&Reservation::Recovering) {
        world.witness.had_their_turn(&call.purchases);
    }
    answers
}
