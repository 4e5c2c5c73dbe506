//! A draw's actors, and its judge.
//!
//! - Whoever was told `202` before the fence is in the list, and nobody who asked once `drawAt` had come.
//! - Every replica finds the same list and the same ranks, whenever it looks.
//! - No entry gets units while a better rank that they would do for is undecided.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    time::Duration,
};

use chrono::{TimeDelta, Utc};
use futures_util::future::join_all;
use seckill_contract::{
    OrderId, SaleId,
    internal::{
        records::Purchase,
        stock::{DrawTerms, Offer, Reservation, Reserve},
    },
};
use seckill_order::protocol::draw::{self, Admission, DrawBackend, DrawRow, DrawStore, Entrant, Line};
use seckill_resilience::CallError;

use super::{
    order_backend::SimulatedOrder,
    promises::Promise,
    stores::{Stores, purchase, sale_of, sure},
    world::{World, numbers},
};
use crate::store::sales::{Put, SaleRow};

const BUYERS: usize = 12;

#[derive(Default)]
pub(super) struct Draw {
    /// Entries of all seeds share a table, so each seed has ids of its own.
    first_id: Cell<usize>,
    is_due: Cell<bool>,
    /// With each, whether it came before `drawAt`.
    accepted: RefCell<BTreeMap<OrderId, (Purchase, bool)>>,
    ranks: RefCell<BTreeMap<OrderId, u32>>,
}

impl Draw {
    pub(super) fn has(&self, order: &OrderId) -> bool {
        self.accepted.borrow().contains_key(order)
    }
}

impl DrawBackend for SimulatedOrder<'_> {
    async fn draws(&self) -> &DrawStore {
        self.0.park().await;
        // Time passes here by moving `drawAt`, which terms that were on their way would move back.
        if self.0.draw.is_due.get() {
            time_comes(self.0, true).await;
        }
        &self.0.stores.draws
    }

    async fn bind_draw(&self, sale: &SaleId) -> Result<Option<DrawTerms>, CallError> {
        Ok(self.0.call("bind_draw", async |deadline| self.0.stores.sales.bind_draw(deadline, sale).await).await)
    }

    async fn offer(&self, entries: &[Purchase], offer: Offer) -> Result<Vec<Reservation>, CallError> {
        let (purchases, offer) = (entries.to_vec(), Some(offer));
        let call = Reserve { purchases, from_waiting_list: true, pause_if_frozen: true, behind_waiters: false, offer };
        let answers = self.call_stock(call, 5).await?;
        let World { draw, witness, .. } = self.0;
        let is_held = |answer: &Reservation| matches!(answer, Reservation::Held(_) | Reservation::Known { .. });
        let held: Vec<_> = entries.iter().zip(&answers).filter(|(_, answer)| is_held(answer)).collect();
        let (ranks, accepted) = (draw.ranks.borrow(), draw.accepted.borrow());
        for (winner, _) in
            held.iter().filter(|(_, it)| matches!(it, Reservation::Held(terms) if terms.refusal.is_none()))
        {
            let is_skipped = |(id, rank): &(&OrderId, &u32)| {
                **rank < ranks[&winner.order_id]
                    && accepted[*id].0.quantity <= winner.quantity
                    && !witness.is_decided(id)
                    && held.iter().all(|(entry, _)| entry.order_id != **id)
            };
            let skipped = ranks.iter().find(is_skipped);
            witness.require(skipped.is_none(), || format!("P11: {} got units before {skipped:?}", winner.order_id));
        }
        Ok(answers)
    }

    fn tag(&self, sale: &SaleId) -> String {
        sale.to_string()
    }
}

/// Makes the sale a draw, whose secret is the seed's.
pub(super) async fn announce(world: &World, seed: u64) {
    let (stores, row) = (&world.stores, world.row().await);
    let mut body = sale_of(row.total);
    body.draw_at = Some(Utc::now() + TimeDelta::hours(1));
    let put = sure(async |deadline| stores.sales.put(deadline, &world.sale, &body, row.revision).await).await;
    let Put::Stored(row) = put else { panic!("{put:?}") };
    sure(async |deadline| stores.holds.define(deadline, &row, false).await).await;
    stores.sql("UPDATE stock.sale_options SET secret = 'the same for every run' WHERE sale_id = $1", &world.sale).await;
    world.draw.first_id.set(seed as usize * BUYERS);
}

/// The clocks differ, so order's may be the first to reach `drawAt`.
pub(super) async fn time_comes(world: &World, only_for_order: bool) {
    world.stores.sql("UPDATE orders.draws SET draw_at = now() WHERE sale_id = $1", &world.sale).await;
    if !only_for_order && world.draw.accepted.borrow().len() >= 3 || world.healing.get() {
        world.stores.sql("UPDATE stock.sale_options SET draw_at = now() WHERE sale_id = $1", &world.sale).await;
        world.draw.is_due.set(true);
    }
}

pub(super) async fn enter(world: &World) {
    let buyer = world.below(BUYERS);
    let mut purchase =
        purchase(&world.sale, world.draw.first_id.get() + buyer, buyer, 1 + i32::from(buyer.is_multiple_of(3)));
    purchase.is_entry = true;
    world.note(format!("{:?}", numbers([&purchase.order_id])));
    let attempt = world.witness.attempted(&purchase.order_id, &[]);
    let entrant = Entrant { purchase: purchase.clone(), unless_repeat: None, latecomer_places: 3, has_units: true };
    match draw::admit(&SimulatedOrder(world), &world.sale, &[entrant]).await.as_deref() {
        Ok([Admission::Waiting | Admission::Repeat]) => {
            world.witness.accepted(&attempt, Promise::Decided);
            let in_time = !world.draw.is_due.get();
            world.draw.accepted.borrow_mut().entry(purchase.order_id.clone()).or_insert((purchase, in_time));
        }
        Ok([Admission::Refused(_)]) => world.witness.refused(&attempt),
        Ok(_) => world.witness.put_off(&attempt),
        Err(_) => {}
    }
}

/// A replica that has just started takes the draw's next step. It says whether there was one.
pub(super) async fn take_further(world: &World, is_last: bool) -> Result<bool, CallError> {
    let order = SimulatedOrder(world);
    let Some(row) = draw::follow_terms(&order, &world.sale).await? else { return Ok(false) };
    let mut line = Line::default();
    if let Err(error) = line.catch_up(order.draws().await, &row).await {
        world.witness.require(!error.detail().contains("damaged"), || "P11: the list has changed".to_owned());
        return Err(error);
    }
    let Some(digest) = line.digest() else { return Ok(false) };
    if !row.is_drawn() {
        return order.draws().await.publish_digest(&world.sale, digest).await.map(|()| true);
    }
    check_line(world, &row, &line);
    let served = draw::serve(&order, &row, &line, 1 + world.below(4), is_last).await?;
    order.draws().await.raise_horizon(&world.sale, served.wanted_rank, 3, Duration::ZERO).await?;
    Ok(served.decided > 0)
}

/// With no more faults: every unit that somebody's entry fits is sold, and then everyone gets a final answer.
pub(super) async fn serve_to_the_end(world: &World) {
    time_comes(world, false).await;
    for is_last in [false, true] {
        for _ in 0..3 * BUYERS {
            take_further(world, is_last).await.expect("the stores answer");
        }
        let row = world.row().await;
        let accepted = world.draw.accepted.borrow();
        let mut waiting = accepted.values().filter(|(entry, _)| !world.witness.is_decided(&entry.order_id));
        let unserved = waiting.find(|(entry, _)| i64::from(entry.quantity.get()) <= row.total - row.sold);
        world.witness.require(unserved.is_none(), || format!("P11: {unserved:?} waits beside free units"));
    }
    // The judge of P2 asks Redis what it would sell to a crowd.
    let row = world.row().await;
    let race = SaleRow { draw_at: None, ..row };
    sure(async |deadline| world.stores.holds.define(deadline, &race, false).await).await;
}

fn check_line(world: &World, row: &DrawRow, line: &Line) {
    let mut ranks = world.draw.ranks.borrow_mut();
    for (id, (_, in_time)) in world.draw.accepted.borrow().iter() {
        let rank = line.rank(id);
        let is_in = rank.is_some_and(|rank| Some(rank) <= row.entries);
        world.witness.require(*in_time == is_in, || format!("P11: {id} has rank {rank:?} in {row:?}"));
        if let Some(rank) = rank {
            let first = *ranks.entry(id.clone()).or_insert(rank);
            world.witness.require(first == rank, || format!("P11: {id} had rank {first}, and then {rank}"));
        }
    }
}

#[tokio::test]
async fn replicas_that_create_a_draw_at_once_all_find_it() {
    let stores = Stores::open().await;
    // PostgreSQL stores a long value after it has looked for conflicts and before it writes the indexes, which makes
    // that moment long enough to meet in.
    let commitment = "c".repeat(4 << 20);
    let terms = DrawTerms { draw_at: Utc::now(), beacon: None, commitment, secret: None };
    for number in 0..10 {
        let sale: SaleId = format!("raced-{number}").parse().unwrap();
        for draw in join_all((0..3).map(|_| stores.draws.follow_terms(&sale, sale.as_str(), &terms))).await {
            assert_eq!(draw.map(|draw| draw.is_drawn()), Ok(false));
        }
    }
}
