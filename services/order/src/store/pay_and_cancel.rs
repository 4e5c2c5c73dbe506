//! Paying and cancelling, in batches. A crowd confirmed in one moment pays in one moment, and a transaction for each
//! would take every connection from the orders still to be confirmed.
//!
//! An order that someone else has locked is left out, so that it can neither hold up the batch nor deadlock it. Orders
//! are judged only once locked, so that the planner goes by the ids and not by the index of unpaid orders.

use std::{collections::HashMap, time::Duration};

use seckill_contract::{Cents, OrderId, events::Origin};
use seckill_resilience::{Batcher, CallError};
use seckill_runtime::{http::RequestContext, telemetry};

use super::{
    Row, Store,
    bad_rows::{BadRow, skipping_bad_rows},
    row::returning_orders,
    writes::column,
};

const MAX_BATCH: usize = 200;
const LINGER: Duration = Duration::from_millis(100);

pub(crate) struct PayAndCancel {
    payments: Batcher<Request, Option<Row>>,
    cancellations: Batcher<Request, Option<Row>>,
}

#[derive(Clone, Copy)]
enum Action {
    Pay,
    Cancel,
}

struct Request {
    order: OrderId,
    charged: Cents,
    origin: Origin,
}

impl PayAndCancel {
    pub(crate) fn new(store: &Store) -> Self {
        let batcher = |action| {
            let store = store.clone();
            Batcher::new(MAX_BATCH, LINGER, move |batch| run_batch(store.clone(), action, batch))
        };
        Self { payments: batcher(Action::Pay), cancellations: batcher(Action::Cancel) }
    }

    /// Gives nothing unless the order was confirmed, in time, not locked and in no checkout. `charged` must cover its amount.
    pub(crate) async fn pay(
        &self,
        order: &OrderId,
        charged: Cents,
        request: &RequestContext,
    ) -> Result<Option<Row>, CallError> {
        let payment = Request { order: order.clone(), charged, origin: request.origin.clone() };
        request.deadline.bound(self.payments.call(payment)).await
    }

    /// Gives nothing unless the order was confirmed, not locked and in no checkout.
    pub(crate) async fn cancel(&self, order: &OrderId, request: &RequestContext) -> Result<Option<Row>, CallError> {
        let cancellation = Request { order: order.clone(), charged: Cents::ZERO, origin: request.origin.clone() };
        request.deadline.bound(self.cancellations.call(cancellation)).await
    }
}

/// An order that is in the batch twice changes once, and both callers get its row.
async fn run_batch(store: Store, action: Action, mut batch: Vec<Request>) -> Result<Vec<Option<Row>>, CallError> {
    let spans = telemetry::follow_all(batch.iter_mut().map(|request| &mut request.origin), "end order");
    let changed = skipping_bad_rows(&batch, |request| request.order.as_str(), |part| write(&store, action, part));
    let changed = telemetry::traced_batch(spans, changed).await?;
    let changed: HashMap<_, _> = changed.iter().map(|row| (&row.order_id, row)).collect();
    Ok(batch.iter().map(|request| changed.get(&request.order).copied().cloned()).collect())
}

async fn write(store: &Store, action: Action, batch: &[Request]) -> Result<Result<Vec<Row>, BadRow>, CallError> {
    let order_ids = column(batch, |request| request.order.as_str());
    // A coupon may have lowered the amount since it was charged. The difference is then a refund.
    let pay = || {
        returning_orders!(
            "UPDATE orders.orders SET status = 'paid', amount_cents = charged, refund_cents = charged - amount_cents,
                                      provider_owed = charged > amount_cents
             FROM unnest($1::text[], $2::bigint[]) AS payment (id, charged)
             WHERE order_id = id AND order_id = ANY (ARRAY(
                 WITH asked AS MATERIALIZED (
                     SELECT order_id, status, pay_by FROM orders.orders WHERE order_id = ANY ($1) FOR UPDATE SKIP LOCKED)
                 SELECT order_id FROM asked WHERE status = 'confirmed' AND now() < pay_by
                   AND NOT EXISTS (SELECT FROM orders.unresolved_checkouts WHERE order_id = asked.order_id)))",
            order_ids as _,
            &column(batch, |request| request.charged.get()),
        )
    };
    let cancel = || {
        returning_orders!(
            "UPDATE orders.orders SET status = 'cancelled', provider_owed = true,
                 coupon_status = CASE WHEN coupon_status IN ('applied', 'deferred') THEN 'released' ELSE coupon_status END
             WHERE order_id = ANY (ARRAY(
                 WITH asked AS MATERIALIZED (
                     SELECT order_id, status FROM orders.orders WHERE order_id = ANY ($1) FOR UPDATE SKIP LOCKED)
                 SELECT order_id FROM asked WHERE status = 'confirmed'
                   AND NOT EXISTS (SELECT FROM orders.unresolved_checkouts WHERE order_id = asked.order_id)))",
            order_ids as _,
        )
    };
    let deadline = RequestContext::background().deadline;
    let causes = batch.iter().map(|request| (&request.order, &request.origin)).collect();
    match action {
        Action::Pay => store.change_status(deadline, &causes, pay).await,
        Action::Cancel => store.change_status(deadline, &causes, cancel).await,
    }
}
