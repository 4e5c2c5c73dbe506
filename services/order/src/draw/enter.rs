//! Entering a draw, and the fence at `drawAt`.
//!
//! `202` is said only once PostgreSQL has the entry. Entries are added under their draw's row lock, and the fence takes
//! that lock too, so each is wholly before it or behind it. Between `drawAt` and the fence nobody is added at all: the
//! operator may have moved `drawAt`, and only stock can say.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::future::join_all;
use seckill_contract::{
    SaleId,
    error::{Problem, Reason},
    internal::records::Purchase,
    orders::{Accepted, OrderStatus},
};
use seckill_resilience::{Batcher, CallError};
use seckill_runtime::http::RequestContext;

use super::backend::DrawBackend;
use crate::{
    Orders,
    clients::stock::list_bound,
    read,
    store::{Admission, DrawRow, Entrant},
};

const MAX_BATCH: usize = 1_000;
/// Batches of one draw take its lock in turn, so a second in flight gains nothing.
const LINGER: Duration = Duration::from_millis(100);

pub(crate) type EntryBatcher = Batcher<Entrant, Result<Admission, CallError>>;

pub(crate) fn batcher(orders: Weak<Orders>) -> EntryBatcher {
    Batcher::new(MAX_BATCH, LINGER, move |entrants| {
        let orders = orders.upgrade();
        async move { Ok(admit_all(&*orders.ok_or_else(|| CallError::unreachable("shutting down"))?, entrants).await) }
    })
}

/// Enters the purchase, or finds the entry that it repeats.
pub(crate) async fn answer(
    orders: &Arc<Orders>,
    purchase: Purchase,
    unless_repeat: Option<Reason>,
    request: &RequestContext,
) -> Result<Accepted, Problem> {
    let (order_id, buyer) = (purchase.order_id.clone(), purchase.buyer.clone());
    let remaining = orders.stock.last_seen(&purchase.sale_id).map_or(0, |seen| seen.1);
    let latecomer_places = list_bound(remaining, &orders.context.rules.current().waiting_list);
    let entrant = Entrant { purchase, unless_repeat, latecomer_places, has_units: remaining > 0 };
    let status = match request.deadline.bound(orders.draws.entering.call(entrant)).await?? {
        Admission::Waiting => OrderStatus::Queued,
        Admission::Repeat => read::find(orders, order_id.clone(), &buyer, request).await?.status,
        Admission::Refused(Reason::IdempotencyConflict) => {
            let detail = "your entry has another quantity or coupon, and the first stands";
            return Err(Problem::new(Reason::IdempotencyConflict, detail));
        }
        Admission::Refused(reason) => return Err(reason.into()),
        Admission::TermsNeeded => return Err(Problem::new(Reason::Unavailable, "the sale has just been changed")),
    };
    let reserved = !matches!(status, OrderStatus::Queued | OrderStatus::Rejected);
    Ok(Accepted { order_id, status, reserved, degraded: Vec::new(), request_id: request.origin.request_id.clone() })
}

/// Admits entrants of one sale.
pub async fn admit(
    backend: &impl DrawBackend,
    sale: &SaleId,
    entrants: &[Entrant],
) -> Result<Vec<Admission>, CallError> {
    let admissions = backend.draws().await.admit(sale, entrants).await?;
    // If the terms cannot be had, that stands for those who need them, and nothing was stored for anyone.
    if admissions.contains(&Admission::TermsNeeded) && matches!(follow_terms(backend, sale).await, Ok(Some(_))) {
        return backend.draws().await.admit(sale, entrants).await;
    }
    Ok(admissions)
}

/// Copies the draw's terms from stock, which fences its entries if they say that its time has come. Nothing if the sale
/// is no draw.
pub async fn follow_terms(backend: &impl DrawBackend, sale: &SaleId) -> Result<Option<DrawRow>, CallError> {
    let Some(terms) = backend.bind_draw(sale).await? else { return Ok(None) };
    backend.draws().await.follow_terms(sale, &backend.tag(sale), &terms).await.map(Some)
}

async fn admit_all(orders: &Orders, entrants: Vec<Entrant>) -> Vec<Result<Admission, CallError>> {
    let sales: Vec<SaleId> = entrants.iter().map(|entrant| entrant.purchase.sale_id.clone()).collect();
    let mut by_sale: HashMap<&SaleId, Vec<Entrant>> = HashMap::new();
    for (sale, entrant) in sales.iter().zip(entrants) {
        by_sale.entry(sale).or_default().push(entrant);
    }
    let admitting: Vec<_> = by_sale.iter().map(|(sale, entrants)| admit(orders, sale, entrants)).collect();
    let outcomes = join_all(admitting).await.into_iter().map(|outcome| outcome.map(Vec::into_iter));
    let mut outcomes: HashMap<_, _> = by_sale.keys().zip(outcomes).collect();
    let next = |sale| match outcomes.get_mut(&sale).expect("each sale has an outcome") {
        Ok(admissions) => Ok(admissions.next().expect("each entrant has an admission")),
        Err(error) => Err(error.clone()),
    };
    sales.iter().map(next).collect()
}
