//! Reading orders. "Queued" is said only after PostgreSQL has answered that there is no row, or of an entry that
//! cannot have one yet.

use std::{collections::HashMap, sync::Arc, time::Duration};

use moka::{policy::EvictionPolicy, sync::Cache};
use seckill_contract::{
    BuyerId, Feature, OrderId,
    error::{Problem, Reason},
    internal::order::{ListOrders, ReadOrder, ReadStatuses, Tally},
    orders::{MAX_PAGE, Order, OrderStatus},
};
use seckill_resilience::{Batcher, CallError, Deadline};
use seckill_runtime::{http::RequestContext, telemetry};

use crate::{
    Orders, draw, lost,
    store::{Row, Store},
};

const FINISHED_KEPT: u64 = 20_000;

/// Finds orders by id. Thousands of buyers poll at once, so concurrent look-ups share one query.
pub(crate) struct Lookup {
    rows: Batcher<OrderId, Option<Row>>,
    /// Orders that can change no more, for when PostgreSQL is down.
    finished: Cache<OrderId, Row>,
}

impl Lookup {
    pub(crate) fn new(store: Store) -> Self {
        let find_all = move |ids: Vec<OrderId>| {
            let store = store.clone();
            async move {
                let rows = store.find(RequestContext::background().deadline, &ids).await?;
                let rows: HashMap<_, _> = rows.into_iter().map(|row| (row.order_id.clone(), row)).collect();
                Ok(ids.iter().map(|id| rows.get(id).cloned()).collect())
            }
        };
        Self {
            rows: Batcher::new(500, Duration::from_millis(20), find_all),
            finished: Cache::builder().max_capacity(FINISHED_KEPT).eviction_policy(EvictionPolicy::lru()).build(),
        }
    }

    pub(crate) async fn row(&self, order: &OrderId, deadline: Deadline) -> Result<Option<Row>, CallError> {
        let row = deadline.bound(self.rows.call(order.clone())).await.map_err(CallError::not_done)?;
        row.iter().for_each(|row| self.remember(row));
        Ok(row)
    }

    pub(crate) async fn status(&self, order: &OrderId, deadline: Deadline) -> Result<OrderStatus, CallError> {
        Ok(self.row(order, deadline).await?.map_or(OrderStatus::Queued, |row| row.status))
    }

    pub(crate) fn remember(&self, row: &Row) {
        if row.is_finished() {
            self.finished.insert(row.order_id.clone(), row.clone());
        }
    }
}

pub(crate) async fn order(orders: Arc<Orders>, call: ReadOrder, request: RequestContext) -> Result<Order, Problem> {
    require_owner(&orders, &call.order_id, &call.buyer)?;
    find(&orders, call.order_id, &call.buyer, &request).await
}

/// One of this buyer's orders, wherever it stands.
pub(crate) async fn find(
    orders: &Orders,
    order_id: OrderId,
    buyer: &BuyerId,
    request: &RequestContext,
) -> Result<Order, Problem> {
    // A winner's order is worth more to them than their rank, so half of the time is kept for it.
    let entry =
        match draw::read::entry(orders, &order_id, buyer, Deadline::after(request.deadline.remaining() / 2)).await {
            Ok(Some(entry)) if !entry.is_within_horizon => return Ok(entry.order),
            entry => entry.map(|entry| entry.map(|entry| entry.order)).map_err(CallError::not_done),
        };
    let mut order = match orders.lookup.row(&order_id, request.deadline).await {
        Ok(Some(row)) => Order::from(row),
        Ok(None) => {
            return Ok(match entry? {
                Some(entry) => entry,
                None if lost::is_lost(orders, &order_id, request).await => {
                    if orders.store.was_deleted(request.deadline, &order_id).await? {
                        return Err(Problem::new(Reason::Unavailable, "the order's record is missing"));
                    }
                    lost_order(order_id)
                }
                None => queued(orders, order_id),
            });
        }
        Err(error) => {
            let Some(row) = orders.lookup.finished.get(&order_id) else { return Err(error.into()) };
            telemetry::fallback(Feature::Postgres, error.cause.as_str());
            let mut order = Order::from(row);
            order.degraded = vec![Feature::Postgres];
            order
        }
    };
    order.rank = entry.ok().flatten().and_then(|entry| entry.rank);
    Ok(order)
}

pub(crate) async fn list(
    orders: Arc<Orders>,
    call: ListOrders,
    request: RequestContext,
) -> Result<seckill_contract::orders::Orders, Problem> {
    let limit = call.limit.clamp(1, MAX_PAGE) as usize;
    let after = call.cursor.map(OrderId::try_from).transpose();
    let after = after.map_err(|_| Problem::invalid("cursor: must be the nextCursor of an earlier page"))?;
    let mut rows = orders.store.list(request.deadline, &call.buyer, after.as_ref(), limit + 1).await?;
    let more = rows.len() > limit;
    rows.truncate(limit);
    let next_cursor = rows.last().filter(|_| more).map(|row| row.order_id.to_string());
    Ok(seckill_contract::orders::Orders::new(rows.into_iter().map(Order::from).collect(), next_cursor))
}

pub(crate) async fn tally(orders: Arc<Orders>, call: Tally, request: RequestContext) -> Result<Vec<i64>, Problem> {
    Ok(orders.store.live_units(request.deadline, &call.sales).await?)
}

pub(crate) async fn statuses(
    orders: Arc<Orders>,
    call: ReadStatuses,
    request: RequestContext,
) -> Result<Vec<OrderStatus>, Problem> {
    let rows = orders.store.find(request.deadline, &call.orders).await?;
    let found: HashMap<_, _> = rows.iter().map(|row| (&row.order_id, row.status)).collect();
    Ok(call.orders.iter().map(|id| found.get(id).copied().unwrap_or(OrderStatus::Queued)).collect())
}

/// To anyone but its buyer, an order does not exist.
pub(crate) fn require_owner(orders: &Orders, order: &OrderId, buyer: &BuyerId) -> Result<(), Problem> {
    if orders.ids.belongs_to(order, buyer) { Ok(()) } else { Err(Reason::NotFound.into()) }
}

/// All that is true of an order that no store has: it holds no units, and it never will unless it is sent again.
fn lost_order(order_id: OrderId) -> Order {
    let mut order = Order::new(order_id, OrderStatus::Rejected);
    order.reason = Some(Reason::NotFound);
    order
}

fn queued(orders: &Orders, order_id: OrderId) -> Order {
    let held_up_by = [
        (orders.stock.is_degraded(), Feature::Stock),
        (orders.kafka.is_degraded(), Feature::Kafka),
        (orders.context.rules.forces(Feature::Postgres), Feature::Postgres),
    ];
    let mut order = Order::new(order_id, OrderStatus::Queued);
    order.degraded = held_up_by.into_iter().filter_map(|(degraded, feature)| degraded.then_some(feature)).collect();
    order
}
