//! Paying and cancelling. One guarded update decides between them and expiry, so an order ends in only one way.

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use seckill_contract::{
    OrderId,
    error::{Problem, Reason},
    internal::order::{Cancel, Pay},
    orders::{Order, OrderStatus},
};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::http::RequestContext;

use crate::{Orders, read::require_owner, store::Row};

const LOCK_RETRY_DELAY: Duration = Duration::from_millis(25);

pub(crate) async fn pay(orders: Arc<Orders>, call: Pay, request: RequestContext) -> Result<Order, Problem> {
    require_owner(&orders, &call.order_id, &call.buyer)?;
    let row = orders.lookup.row(&call.order_id, request.deadline).await?;
    let Some(row) = row.clone().filter(is_payable) else {
        return repeat_of(OrderStatus::Paid, row);
    };
    if call.seen.is_some_and(|seen| seen != row.amount_cents && seen != row.price_cents) {
        return Err(Problem::new(
            Reason::WrongState,
            format!("amountCents: the order costs {}", row.amount_cents.get()),
        ));
    }

    let charge =
        tokio::time::timeout(request.deadline.remaining(), orders.payments.charge(&row.order_id, row.amount_cents));
    let charged = charge.await.map_err(|_| Reason::OutcomeUnknown)??;
    if charged < row.amount_cents {
        tracing::warn!(order = %row.order_id, "the payment provider holds less than it was asked to take");
        return Err(Reason::OutcomeUnknown.into());
    }
    // If expiry wins from here, it has marked the order for the provider to give the money back.
    let pay = || orders.pay_and_cancel.pay(&row.order_id, charged, &request);
    let ended = end(&orders, &row.order_id, request.deadline, pay, is_payable).await;
    repeat_of(OrderStatus::Paid, ended.map_err(|_| Reason::OutcomeUnknown)?)
}

pub(crate) async fn cancel(orders: Arc<Orders>, call: Cancel, request: RequestContext) -> Result<Order, Problem> {
    require_owner(&orders, &call.order_id, &call.buyer)?;
    let cancel = || orders.pay_and_cancel.cancel(&call.order_id, &request);
    let ended =
        end(&orders, &call.order_id, request.deadline, cancel, |row| row.status == OrderStatus::Confirmed).await;
    repeat_of(OrderStatus::Cancelled, ended?)
}

fn is_payable(row: &Row) -> bool {
    row.status == OrderStatus::Confirmed && Utc::now() < row.pay_by
}

/// The order as `attempt` left it. If that changed nothing although it `could`, someone else had the row locked.
async fn end<F: Future<Output = Result<Option<Row>, CallError>>>(
    orders: &Orders,
    order: &OrderId,
    deadline: Deadline,
    attempt: impl Fn() -> F,
    could: fn(&Row) -> bool,
) -> Result<Option<Row>, CallError> {
    loop {
        if let Some(row) = attempt().await? {
            orders.lookup.remember(&row);
            return Ok(Some(row));
        }
        let row = orders.lookup.row(order, deadline).await?;
        if !row.as_ref().is_some_and(could) {
            return Ok(row);
        }
        tokio::time::sleep(LOCK_RETRY_DELAY).await;
    }
}

/// An order that is already as the buyer wants it is a success, so that a repeat is safe.
fn repeat_of(wanted: OrderStatus, row: Option<Row>) -> Result<Order, Problem> {
    match row {
        Some(row) if row.status == wanted => Ok(row.into()),
        Some(row) if row.status == OrderStatus::Confirmed && row.pay_by <= Utc::now() => {
            Err(Problem::new(Reason::WrongState, "the time to pay has passed"))
        }
        row => {
            let detail =
                row.map_or("the order is not confirmed".to_owned(), |row| format!("the order was {}", row.status));
            Err(Problem::new(Reason::WrongState, detail))
        }
    }
}
