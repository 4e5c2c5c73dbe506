//! A buyer's own orders. These calls have a breaker and bulkhead apart from buying, so polling cannot crowd it out.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    routing::{get, post},
};
use seckill_contract::{
    BuyerId, Call, OrderId,
    error::{Problem, Reason},
    internal::{
        fleet::ForgetWinner,
        order::{Cancel, ListOrders, Pay, ReadOrder},
    },
    orders::{MAX_PAGE, Order, Orders, PaymentBody},
};
use seckill_resilience::{BatchWindow, CallError};
use seckill_runtime::{
    ServiceContext,
    http::{BatchClient, RequestContext, ServiceClient},
    load_shedding::LoadShedder,
};
use serde::Deserialize;
use utoipa::IntoParams;

use super::signed_in::SignedIn;
use crate::{
    buyers::{limits::Limits, sampling::Sampler},
    catalog::Catalog,
    fleet::Fleet,
    http::{Answer, Body, Context, Params, Query, within},
};

const MAX_CURSOR_BYTES: usize = 128;

pub(in crate::buyers) struct OrderRoutes {
    load_shedder: LoadShedder,
    order: ServiceClient,
    polls: BatchClient<ReadOrder>,
    limits: Arc<Limits>,
    window: Arc<BatchWindow>,
    sampler: Arc<Sampler>,
    catalog: Arc<Catalog>,
    fleet: Arc<Fleet>,
}

type Shared = State<Arc<OrderRoutes>>;

pub(in crate::buyers) fn routes(
    context: &ServiceContext,
    order: &ServiceClient,
    limits: &Arc<Limits>,
    window: &Arc<BatchWindow>,
    sampler: &Arc<Sampler>,
    catalog: &Arc<Catalog>,
    fleet: &Arc<Fleet>,
) -> Router {
    let state = OrderRoutes {
        load_shedder: context.load_shedder.clone(),
        order: order.clone(),
        polls: BatchClient::new(order),
        limits: limits.clone(),
        window: window.clone(),
        sampler: sampler.clone(),
        catalog: catalog.clone(),
        fleet: fleet.clone(),
    };
    Router::new()
        .route("/api/v1/orders", get(list_orders))
        .route("/api/v1/orders/{orderId}", get(read_order))
        .route("/api/v1/orders/{orderId}/payment", post(pay))
        .route("/api/v1/orders/{orderId}/cancellation", post(cancel))
        .with_state(Arc::new(state))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(in crate::buyers) struct Page {
    /// The last page's `nextCursor`.
    cursor: Option<String>,
    #[param(minimum = 1, maximum = 100, default = 20)]
    limit: Option<u32>,
}

/// List your orders
#[utoipa::path(
    get, path = "/api/v1/orders", tag = "orders", security(("buyer" = [])), params(Page),
    responses(
        (status = 200, description = "Newest first", body = Orders),
        (status = 503, description = "`overloaded`, `unavailable`"),
    ),
)]
pub(in crate::buyers) async fn list_orders(
    state: Shared,
    SignedIn(buyer): SignedIn,
    Query(page): Query<Page>,
    Context(request): Context,
) -> Answer<Orders> {
    let (cursor, limit) = (page.cursor.filter(|cursor| !cursor.is_empty()), page.limit.unwrap_or(20));
    within("limit", limit, 1, MAX_PAGE)?;
    if cursor.as_ref().is_some_and(|cursor| cursor.len() > MAX_CURSOR_BYTES) {
        return Err(Problem::invalid("cursor: must be the last page's nextCursor").into());
    }
    let call = ListOrders { buyer: buyer.clone(), cursor, limit };
    read::<ListOrders>(&state, &buyer, state.order.relay(&call, &request, |_| false)).await
}

/// Read an order
#[utoipa::path(
    get, path = "/api/v1/orders/{orderId}", tag = "orders", security(("buyer" = [])), params(("orderId" = OrderId, Path)),
    responses(
        (status = 200, description = "The order, for its buyer alone", body = Order),
        (status = 404), (status = 503, description = "`overloaded`, `unavailable`"),
    ),
)]
pub(in crate::buyers) async fn read_order(
    state: Shared,
    SignedIn(buyer): SignedIn,
    Params(order_id): Params<OrderId>,
    Context(request): Context,
) -> Answer<Order> {
    let call = ReadOrder { buyer: buyer.clone(), order_id };
    read::<ReadOrder>(&state, &buyer, state.polls.relay(&call, &request, |_| false)).await
}

/// Pay for a confirmed order in one call
///
/// Where a hosted checkout is set up, this works only in demo mode. Otherwise it is a `409` unless the order is paid.
#[utoipa::path(
    post, path = "/api/v1/orders/{orderId}/payment", tag = "orders", security(("buyer" = [])),
    params(("orderId" = OrderId, Path)), request_body = Option<PaymentBody>,
    responses(
        (status = 200, description = "The paid order, on a repeat too", body = Order),
        (status = 404), (status = 409), (status = 503, description = "`overloaded`, `unavailable`"), (status = 504),
    ),
)]
pub(in crate::buyers) async fn pay(
    state: Shared,
    SignedIn(buyer): SignedIn,
    Params(order_id): Params<OrderId>,
    Context(request): Context,
    Body(body): Body<PaymentBody>,
) -> Answer<Order> {
    change(&state, &buyer, "payment", Pay { buyer: buyer.clone(), order_id, seen: body.amount_cents }, request).await
}

/// Cancel a confirmed order
#[utoipa::path(
    post, path = "/api/v1/orders/{orderId}/cancellation", tag = "orders", security(("buyer" = [])),
    params(("orderId" = OrderId, Path)),
    responses(
        (status = 200, description = "The cancelled order, on a repeat too", body = Order),
        (status = 404), (status = 409), (status = 503, description = "`overloaded`, `unavailable`"), (status = 504),
    ),
)]
pub(in crate::buyers) async fn cancel(
    state: Shared,
    SignedIn(buyer): SignedIn,
    Params(order_id): Params<OrderId>,
    Context(request): Context,
) -> Answer<Order> {
    let order =
        change(&state, &buyer, "cancellation", Cancel { buyer: buyer.clone(), order_id }, request.clone()).await?;
    if let Some(sale_id) = order.sale_id.clone() {
        let call = ForgetWinner { sale_id, buyer };
        state.catalog.forget_winner(&call);
        state.fleet.ask_other_gateways(&call, &request).await;
    }
    Ok(order)
}

async fn read<C: Call>(
    state: &OrderRoutes,
    buyer: &BuyerId,
    relay: impl Future<Output = Result<Result<C::Reply, Problem>, CallError>>,
) -> Answer<C::Reply> {
    let _in_flight = state.load_shedder.admit(C::PRIORITY)?;
    state.window.wait().await;
    state.limits.pass_buyer(buyer).await?;
    match flat(relay.await) {
        // A read has no outcome to be unsure of.
        Err(problem) if problem.reason == Reason::OutcomeUnknown => Err(Reason::Unavailable.into()),
        answer => Ok(Json(answer?)),
    }
}

async fn change<C: Call>(
    state: &OrderRoutes,
    buyer: &BuyerId,
    name: &'static str,
    call: C,
    mut request: RequestContext,
) -> Answer<C::Reply> {
    let _in_flight = state.load_shedder.admit(C::PRIORITY)?;
    state.window.wait().await;
    state.limits.pass_buyer(buyer).await?;
    let trace = state.sampler.sample(&mut request, name);
    let answer = flat(state.order.relay(&call, &request, |_| false).await);
    trace.finish(answer.as_ref().err().map(|problem| problem.reason));
    Ok(Json(answer?))
}

fn flat<T>(relayed: Result<Result<T, Problem>, CallError>) -> Result<T, Problem> {
    relayed?
}
