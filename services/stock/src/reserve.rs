//! Handing out units. Concurrent calls are batched, and one script call serves all of a batch's purchases in one sale.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::future::join_all;
use seckill_contract::{
    Cents, SaleId,
    error::{Problem, Reason},
    internal::{
        records::Terms,
        stock::{ReadSoldOutLease, Reservation, Reserve, SoldOutLease},
    },
};
use seckill_resilience::{Batcher, CallError, Deadline};
use seckill_runtime::{http::RequestContext, telemetry};

use crate::{
    Stock,
    backend::Backend,
    store::holds::{Arrival, Standing},
};

const MAX_BATCH: usize = 256;
/// How long a call waits for the batch ahead of it before going in the next.
const LINGER: Duration = Duration::from_millis(2);

type ReserveBatcher = Batcher<(Deadline, Reserve), Vec<Reservation>>;

pub(crate) fn batcher(stock: Arc<Stock>) -> ReserveBatcher {
    Batcher::new(MAX_BATCH, LINGER, move |batch: Vec<(Deadline, Reserve)>| {
        let stock = stock.clone();
        let (deadlines, mut calls): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        let deadline = deadlines.into_iter().max().expect("a batch is never empty");
        let purchases = calls.iter_mut().flat_map(|call| &mut call.purchases);
        let spans = telemetry::follow_all(purchases.map(|purchase| &mut purchase.origin), "reserve");
        telemetry::traced_batch(spans, async move { Ok(reserve_all(&*stock, deadline, &calls).await) })
    })
}

pub(crate) async fn reserve(
    batcher: Arc<ReserveBatcher>,
    call: Reserve,
    request: RequestContext,
) -> Result<Vec<Reservation>, Problem> {
    Ok(batcher.call((request.deadline, call)).await?)
}

pub(crate) async fn sold_out_lease(
    stock: Arc<Stock>,
    call: ReadSoldOutLease,
    request: RequestContext,
) -> Result<SoldOutLease, Problem> {
    let lease = stock.holds.sold_out_lease(request.deadline, &call.sale_id, call.cursor.as_deref()).await;
    Ok(lease.map_err(CallError::not_done)?)
}

/// The answers to each call. Within a sale, purchases are judged in the order given.
pub(crate) async fn reserve_all(
    backend: &impl Backend,
    deadline: Deadline,
    calls: &[Reserve],
) -> Vec<Vec<Reservation>> {
    let mut by_sale: HashMap<&SaleId, Vec<Arrival<'_>>> = HashMap::new();
    for call in calls {
        for purchase in &call.purchases {
            by_sale.entry(&purchase.sale_id).or_default().push(Arrival { purchase, standing: Standing::of(call) });
        }
    }
    let sales: Vec<_> = by_sale.iter().map(|(sale, arrivals)| in_sale(backend, deadline, sale, arrivals)).collect();
    let answers = join_all(sales).await;

    let mut answers: HashMap<_, _> = by_sale.into_keys().zip(answers.into_iter().map(Vec::into_iter)).collect();
    let mut next = |sale| answers.get_mut(sale).and_then(Iterator::next).expect("each purchase has an answer");
    calls.iter().map(|call| call.purchases.iter().map(|purchase| next(&purchase.sale_id)).collect()).collect()
}

async fn in_sale(
    backend: &impl Backend,
    deadline: Deadline,
    sale: &SaleId,
    arrivals: &[Arrival<'_>],
) -> Vec<Reservation> {
    let mut answers = match backend.reserve(deadline, sale, arrivals).await {
        Ok(answers) => answers,
        Err(error) => return vec![Reservation::Unanswered { maybe_done: error.maybe_done }; arrivals.len()],
    };
    // To Redis, a sale that is archived or never existed looks like one that it has lost. Its waiters must not wait for ever.
    let waiters_are_held_up =
        answers.contains(&Reservation::Recovering) && arrivals.iter().any(|arrival| arrival.standing.has_waited());
    if waiters_are_held_up
        && let Ok(row) = backend.read_sale(deadline, sale).await
        && row.as_ref().is_none_or(|row| row.archived)
    {
        let terms = Terms {
            epoch: row.as_ref().map_or(0, |row| row.epoch),
            price_cents: Cents::ZERO,
            pay_within_seconds: 0,
            refusal: Some(row.map_or(Reason::NotFound, |_| Reason::Ended)),
            currency: Default::default(),
        };
        for (answer, _) in answers.iter_mut().zip(arrivals).filter(|(_, arrival)| arrival.standing.has_waited()) {
            *answer = Reservation::Held(terms);
        }
    }
    answers
}
