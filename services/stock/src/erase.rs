//! Stock's part in erasing a buyer. It comes first, since only Redis knows of a purchase that has no order yet.

use std::sync::Arc;

use seckill_contract::{
    error::{Problem, Reason},
    internal::erasure::{Erase, UNFINISHED},
};
use seckill_resilience::CallError;
use seckill_runtime::http::RequestContext;

use crate::Stock;

pub(crate) async fn erase(stock: Arc<Stock>, call: Erase, request: RequestContext) -> Result<(), Problem> {
    let (deadline, known) = (request.deadline, call.order_ids());
    let sales = stock.sales.read_all(deadline).await?;
    let live = stock.holds.live_orders(deadline, &sales, &call.buyer).await.map_err(CallError::not_done)?;
    if live.iter().flatten().any(|order| !known.contains(&order.as_str())) {
        return Err(Problem::new(Reason::WrongState, UNFINISHED));
    }
    stock.ledger.erase(deadline, &call).await?;
    for sale in sales.iter().filter(|sale| call.orders.iter().any(|order| order.sale_id == sale.sale_id)) {
        stock.holds.erase(deadline, &sale.sale_id, &call).await.map_err(|_| Reason::OutcomeUnknown)?;
    }
    Ok(())
}
