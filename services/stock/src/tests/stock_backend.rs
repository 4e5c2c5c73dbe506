//! What stock's use cases run against: the real scripts and SQL, a pause before each, and a model of Kafka.
//!
//! A safeguard is removed here, by a step that does less than it is asked to.

use std::{slice, time::Duration};

use seckill_contract::{
    OrderId, SaleId,
    internal::{records::Hold, stock::Reservation},
    sales::SaleBody,
};
use seckill_resilience::{CallError, Deadline};

use super::{
    stores::sure,
    world::{Safeguard, Straggler, World, numbers},
};
use crate::{
    backend::Backend,
    decide::{Entry, Release, State},
    store::{
        FencingToken, Shrunk,
        holds::Arrival,
        sales::{Put, SaleRow},
    },
};

type Step<T> = Result<T, CallError>;

pub(super) struct SimulatedStock<'a>(pub(super) &'a World);

impl Backend for SimulatedStock<'_> {
    async fn read_sale(&self, _: Deadline, _: &SaleId) -> Step<Option<SaleRow>> {
        self.0.park().await;
        Ok(Some(self.0.row().await))
    }

    async fn put_sale(&self, _: Deadline, sale: &SaleId, body: &SaleBody, revision: i64) -> Step<Put> {
        let Self(world) = self;
        let put = async |deadline| {
            let row = world.stores.sales.put(deadline, sale, body, revision).await?;
            if let Put::Stored(row) = &row {
                world.witness.total_set(row.total);
            }
            Ok(row)
        };
        let row = world.call("put_sale", put).await;
        world.check_orders();
        Ok(row)
    }

    async fn objection(&self, _: Deadline, sale: &SaleId, body: &SaleBody) -> Step<Option<&'static str>> {
        Ok(sure(async |deadline| self.0.stores.sales.objection(deadline, sale, body).await).await)
    }

    async fn fence(&self, deadline: Deadline, row: &SaleRow, token: &FencingToken) -> Step<Option<SaleRow>> {
        let Self(world) = self;
        if !world.has(Safeguard::Fence) {
            return self.read_sale(deadline, &row.sale_id).await;
        }
        let token =
            &if world.has(Safeguard::OneFencePerLoss) { token.clone() } else { FencingToken(row.epoch.to_string()) };
        let fence = async |deadline| world.stores.sales.fence(deadline, &row.sale_id, row.epoch, token).await;
        Ok(world.call("fence", fence).await)
    }

    async fn commit(&self, _: Deadline, holds: &[Hold]) -> Step<Vec<Option<Entry>>> {
        let Self(world) = self;
        let mut entries =
            world.call("commit", async |deadline| world.stores.ledger.commit(deadline, holds).await).await;
        for (entry, asked) in entries.iter_mut().zip(holds) {
            let state = entry.as_ref().map(|entry| entry.state);
            world.note(format!("{:?} of epoch {}: {state:?}", numbers([&asked.purchase.order_id]), asked.terms.epoch));
            // Without the row's current state, a repeat is only told "done already", and takes its own copy for the truth.
            if let Some(entry) = entry
                && !world.witness.first_decision(&entry.order_id)
                && !world.has(Safeguard::CurrentState)
            {
                entry.state = if asked.terms.refusal.is_some() { State::Refused } else { State::Sold };
                entry.hold = Some(asked.clone());
            }
        }
        Ok(entries)
    }

    async fn release(&self, deadline: Deadline, orders: &[Release]) -> Step<Vec<Entry>> {
        let Self(world) = self;
        if !world.has(Safeguard::PostgresFirst) {
            for Release { sale_id, order_id, buyer, quantity } in orders.iter().cloned() {
                let dead = Entry { sale_id, order_id, buyer, quantity, state: State::Released, hold: None };
                self.advance(deadline, &world.sale, slice::from_ref(&&dead)).await?;
            }
        }
        Ok(world.call("release", async |deadline| world.stores.ledger.release(deadline, orders).await).await)
    }

    async fn ledger_page(&self, _: Deadline, sale: &SaleId, after: Option<&OrderId>) -> Step<Vec<Entry>> {
        let Self(world) = self;
        let page =
            world.call("ledger_page", async |deadline| world.stores.ledger.page(deadline, sale, after).await).await;
        if after.is_none() && !world.has(Safeguard::Merge) {
            // The ledger's copy replaces what Redis has.
            world.park().await;
            world.stores.redis::<()>(redis::cmd("DEL").arg(&world.keys()[1..])).await;
            world.stores.redis::<()>(redis::cmd("HDEL").arg(world.key("sale")).arg(&["taken", "pending"])).await;
        }
        Ok(page)
    }

    async fn reserve(&self, _: Deadline, sale: &SaleId, arrivals: &[Arrival<'_>]) -> Step<Vec<Reservation>> {
        let Self(world) = self;
        let answers =
            world.call("reserve", async |deadline| world.stores.holds.reserve(deadline, sale, arrivals).await).await;
        world.note(format!("{:?}: {answers:?}", numbers(arrivals.iter().map(|arrival| &arrival.purchase.order_id))));
        Ok(answers)
    }

    async fn advance(&self, _: Deadline, sale: &SaleId, entries: &[&Entry]) -> Step<()> {
        let Self(world) = self;
        world.call("advance", async |deadline| world.stores.holds.advance(deadline, sale, entries).await).await;
        world.stop_the_lease_clock().await;
        Ok(())
    }

    async fn forget(&self, _: Deadline, sale: &SaleId, orders: &[&OrderId]) -> Step<()> {
        let Self(world) = self;
        world.call("forget", async |deadline| world.stores.holds.forget(deadline, sale, orders).await).await;
        Ok(())
    }

    async fn sweep(&self, _: Deadline, sale: &SaleId, age: Duration, most: usize) -> Step<Vec<Hold>> {
        let Self(world) = self;
        let mut holds =
            world.call("sweep", async |deadline| world.stores.holds.sweep(deadline, sale, age, most).await).await;
        // They come in the order of the clock, which no seed controls.
        holds.sort_by(|a, b| a.purchase.order_id.cmp(&b.purchase.order_id));
        Ok(holds)
    }

    async fn define(&self, _: Deadline, row: &SaleRow, new: bool) -> Step<()> {
        let Self(world) = self;
        world.call("define", async |deadline| world.stores.holds.define(deadline, row, new).await).await;
        world.stop_the_lease_clock().await;
        Ok(())
    }

    async fn shrink(&self, _: Deadline, sale: &SaleId, total: i64, revision: i64) -> Step<Shrunk> {
        let Self(world) = self;
        Ok(world
            .call("shrink", async |deadline| world.stores.holds.shrink(deadline, sale, total, revision).await)
            .await)
    }

    async fn begin_rebuild(&self, _: Deadline, row: &SaleRow) -> Step<Option<FencingToken>> {
        let Self(world) = self;
        Ok(world.call("begin_rebuild", async |deadline| world.stores.holds.begin_rebuild(deadline, row).await).await)
    }

    async fn reopen(&self, _: Deadline, row: &SaleRow, token: &FencingToken) -> Step<bool> {
        let Self(world) = self;
        let reopened =
            world.call("reopen", async |deadline| world.stores.holds.reopen(deadline, row, token).await).await;
        world.note(format!("in epoch {}: {reopened}", row.epoch));
        Ok(reopened)
    }

    async fn publish(&self, _: Deadline, holds: &[Hold]) -> Step<()> {
        self.0.send("publish", Straggler::Publish(holds.to_vec())).await
    }

    async fn drain(&self) -> Step<()> {
        let Self(world) = self;
        let end = world.requests.end();
        while world.has(Safeguard::Drain) && !world.requests.has_passed(end) {
            world.park().await;
        }
        Ok(())
    }

    async fn outwait_requests(&self) {
        if self.0.has(Safeguard::Wait) {
            self.0.outwait_requests().await;
        }
        // No lease lasts as long as a request may.
        self.0.gateway.drop_lease();
    }
}
