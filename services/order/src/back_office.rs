//! An operator's calls: finding, cancelling and refunding anyone's orders, and erasing a buyer.

use std::sync::Arc;

use seckill_contract::{
    OrderId,
    back_office::{OrderRecord, Page},
    error::{Problem, Reason},
    internal::{
        erasure::{Erasable, Erase, FindErasable, UNFINISHED},
        order::{CancelOrder, InspectOrder, IsFinished, ReadRevenue, RefundOrder, SearchOrders},
    },
    orders::OrderStatus,
};
use seckill_resilience::CallError;
use seckill_runtime::http::{Api, RequestContext};

use crate::{Orders, pay::wrong_state};

pub(crate) fn answer_calls(api: Api<Orders>) -> Api<Orders> {
    api.on(search)
        .on(|orders, call: InspectOrder, request| async move { inspect(&orders, &call.order_id, &request).await })
        .on(cancel)
        .on(refund)
        .on(|orders, call: ReadRevenue, request| async move {
            Ok(orders.store.revenue(request.deadline, &call.sales).await?)
        })
        .on(|orders, call: IsFinished, request| async move {
            Ok(orders.store.is_finished(request.deadline, &call.sale_id).await?)
        })
        .on(find_erasable)
        .on(erase)
}

async fn search(
    orders: Arc<Orders>,
    call: SearchOrders,
    request: RequestContext,
) -> Result<Page<OrderRecord>, Problem> {
    let after = call.filter.cursor.as_deref().map(str::parse).transpose();
    let after = after.map_err(|_| Problem::invalid("cursor: must be the nextCursor of an earlier page"))?;
    let limit = call.limit as usize;
    let rows = orders.store.search(request.deadline, &call.filter, after.as_ref(), limit + 1).await?;
    let records = orders.store.with_histories(request.deadline, rows).await?;
    Ok(Page::cut(records, limit, |record| record.order.order_id.to_string()))
}

async fn inspect(orders: &Orders, order: &OrderId, request: &RequestContext) -> Result<OrderRecord, Problem> {
    let row = orders.lookup.row(order, request.deadline).await?.ok_or(Reason::NotFound)?;
    Ok(orders.store.with_histories(request.deadline, vec![row]).await?.remove(0))
}

async fn cancel(orders: Arc<Orders>, call: CancelOrder, request: RequestContext) -> Result<OrderRecord, Problem> {
    orders.lookup.row(&call.order_id, request.deadline).await?.ok_or(Reason::NotFound)?;
    orders.cashier.cancel(&call.order_id, &request).await?;
    inspect(&orders, &call.order_id, &request).await.map_err(|_| Reason::OutcomeUnknown.into())
}

async fn refund(orders: Arc<Orders>, call: RefundOrder, request: RequestContext) -> Result<OrderRecord, Problem> {
    orders.store.refund(&call.order_id, &request).await?;
    let row = orders.lookup.row(&call.order_id, request.deadline).await.map_err(|_| Reason::OutcomeUnknown)?;
    let row = row.ok_or(Reason::NotFound)?;
    if row.status != OrderStatus::Cancelled || row.refund_cents != row.amount_cents {
        return Err(wrong_state(Some(row)));
    }
    Ok(orders.store.with_histories(request.deadline, vec![row]).await.map_err(|_| Reason::OutcomeUnknown)?.remove(0))
}

async fn find_erasable(
    orders: Arc<Orders>,
    call: FindErasable,
    request: RequestContext,
) -> Result<Vec<Erasable>, Problem> {
    let found = orders.store.erasable(request.deadline, &call, |sale| orders.ids.derive_entry(sale, &call.buyer)).await;
    found.map_err(CallError::not_done)?.ok_or_else(|| Problem::new(Reason::WrongState, UNFINISHED))
}

async fn erase(orders: Arc<Orders>, call: Erase, request: RequestContext) -> Result<(), Problem> {
    Ok(orders.store.erase(request.deadline, &call).await?)
}
