//! Serves the waiting lists: each sale by itself, from the front.
//!
//! A waiter leaves the list only once the ledger has decided it, so losing Redis or Kafka costs nobody their place.
//! Every replica serves every list. Two that take the same waiters take them in the same order, and get the same answers.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use seckill_contract::{
    OrderId, SaleId,
    internal::{
        records::{Hold, Purchase},
        stock::Reservation,
    },
};
use seckill_resilience::CallError;
use seckill_runtime::{Work, telemetry};

use crate::{Orders, backend::Backend, confirm};

/// Half of the connections to PostgreSQL.
const SALES_AT_ONCE: usize = 4;

pub(crate) async fn round(orders: Arc<Orders>) -> Result<Work, CallError> {
    let turns: Vec<_> = orders.waiting_list.sales().into_iter().map(|sale| take_turn(&orders, sale)).collect();
    let outcomes: Vec<_> = stream::iter(turns).buffer_unordered(SALES_AT_ONCE).collect().await;
    // One sale's error, which its guard has logged, must not make the others back off.
    Ok(if outcomes.contains(&Ok(Work::More)) { Work::More } else { Work::Done })
}

/// The first waiter goes alone, so that a list which cannot move yet costs little.
async fn take_turn(orders: &Orders, sale: SaleId) -> Result<Work, CallError> {
    if serve(orders, &sale, 1).await? == 0 {
        return Ok(Work::Done);
    }
    serve(orders, &sale, orders.context.jobs.batch_size()).await?;
    Ok(Work::More)
}

/// Serves up to `most` waiters of a sale, and says how many have left its list.
pub async fn serve(backend: &impl Backend, sale: &SaleId, most: usize) -> Result<usize, CallError> {
    let mut waiters = backend.first_waiters(sale, most).await?;
    if waiters.is_empty() {
        return Ok(0);
    }
    let spans = telemetry::follow_all(waiters.iter_mut().map(|waiter| &mut waiter.origin), "waiting list serve");
    let serving = async {
        let reservations = backend.reserve_waiters(&waiters).await?;
        decide(backend, waiters, reservations).await
    };
    let served = telemetry::traced_batch(spans, serving).await?;
    if !served.is_empty() {
        backend.remove_waiters(sale, &served).await?;
    }
    Ok(served.len())
}

/// The waiters that are decided. Refusals go to the ledger like holds, so that each `202` ends in an order.
pub(crate) async fn decide(
    backend: &impl Backend,
    waiters: Vec<Purchase>,
    reservations: Vec<Reservation>,
) -> Result<Vec<OrderId>, CallError> {
    let mut served = Vec::new();
    let mut holds = Vec::new();
    for (purchase, reservation) in waiters.into_iter().zip(reservations) {
        match reservation {
            Reservation::Known { .. } => served.push(purchase.order_id),
            Reservation::Held(terms) => {
                served.push(purchase.order_id.clone());
                holds.push(Hold { purchase, terms });
            }
            // The sale is frozen, Redis cannot answer for it yet, or this is an entry and there is no unit for it.
            _ => {}
        }
    }
    if !holds.is_empty() {
        for stale in confirm::decide_and_record(backend, holds).await? {
            served.retain(|order| *order != stale.order_id);
        }
    }
    Ok(served)
}
