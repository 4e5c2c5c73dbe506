//! Anyone's orders: finding, cancelling and refunding them, and what each sale has earned.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    routing::{get, post},
};
use seckill_contract::{
    OrderId, SaleId,
    back_office::{OrderFilter, OrderRecord, Page, Revenue},
    error::Problem,
    internal::{
        fleet::ForgetWinner,
        order::{CancelOrder, InspectOrder, ReadRevenue, RefundOrder, SearchOrders},
    },
    operations::Items,
    orders::MAX_PAGE,
    sales::Sale,
};
use seckill_resilience::BatchWindow;
use seckill_runtime::http::{RequestContext, ServiceClient};

use super::{
    commands::{command, look_up},
    export,
};
use crate::{
    catalog::Catalog,
    fleet::Fleet,
    http::{Answer, Context, Params, Query},
};

pub(super) struct OrderRoutes {
    pub order: ServiceClient,
    pub catalog: Arc<Catalog>,
    pub window: Arc<BatchWindow>,
    fleet: Arc<Fleet>,
}

pub(super) type Shared = State<Arc<OrderRoutes>>;

pub(super) fn routes(
    order: &ServiceClient,
    catalog: &Arc<Catalog>,
    window: &Arc<BatchWindow>,
    fleet: &Arc<Fleet>,
) -> Router {
    let state =
        OrderRoutes { order: order.clone(), catalog: catalog.clone(), window: window.clone(), fleet: fleet.clone() };
    Router::new()
        .route("/admin/v1/orders", get(search_orders))
        .route("/admin/v1/orders/{orderId}", get(inspect_order))
        .route("/admin/v1/orders/{orderId}/cancellation", post(cancel_order))
        .route("/admin/v1/orders/{orderId}/refund", post(refund_order))
        .route("/admin/v1/sales/{saleId}/orders.csv", get(export::export_orders))
        .route("/admin/v1/sales/{saleId}/revenue", get(read_revenue))
        .route("/admin/v1/revenue", get(list_revenue))
        .with_state(Arc::new(state))
}

/// Find orders
///
/// A purchase that is still `queued` has no order to find.
#[utoipa::path(get, path = "/admin/v1/orders", tag = "Orders", params(OrderFilter),
    responses((status = 200, description = "A hundred at most, newest first", body = Page<OrderRecord>), (status = 503)),
)]
pub(super) async fn search_orders(
    state: Shared,
    Query(filter): Query<OrderFilter>,
    Context(request): Context,
) -> Answer<Page<OrderRecord>> {
    Ok(Json(look_up(&state.order, &SearchOrders { filter, limit: MAX_PAGE }, &request).await?))
}

/// Read an order
#[utoipa::path(get, path = "/admin/v1/orders/{orderId}", tag = "Orders", params(("orderId" = OrderId, Path)),
    responses((status = 200, description = "The order", body = OrderRecord), (status = 404), (status = 503)),
)]
pub(super) async fn inspect_order(
    state: Shared,
    Params(order_id): Params<OrderId>,
    Context(request): Context,
) -> Answer<OrderRecord> {
    Ok(Json(look_up(&state.order, &InspectOrder { order_id }, &request).await?))
}

/// Cancel an unpaid order
#[utoipa::path(post, path = "/admin/v1/orders/{orderId}/cancellation", tag = "Orders", params(("orderId" = OrderId, Path)),
    responses(
        (status = 200, description = "The order, on a repeat too", body = OrderRecord),
        (status = 400), (status = 404), (status = 409, description = "It is paid, or has ended in another way"),
        (status = 503), (status = 504),
    ),
)]
pub(super) async fn cancel_order(
    state: Shared,
    Params(order_id): Params<OrderId>,
    Context(request): Context,
) -> Answer<OrderRecord> {
    let ended = command(&state.order, &CancelOrder { order_id }, &request).await?;
    state.forget_winner(&ended, &request).await;
    Ok(Json(ended))
}

/// Refund a paid order
///
/// It becomes `cancelled`, with `refundCents` equal to `amountCents`. Its units, coupon, points and money then go back.
#[utoipa::path(post, path = "/admin/v1/orders/{orderId}/refund", tag = "Orders", params(("orderId" = OrderId, Path)),
    responses(
        (status = 200, description = "The order, on a repeat too", body = OrderRecord),
        (status = 400), (status = 404), (status = 409, description = "It was never paid"),
        (status = 503), (status = 504),
    ),
)]
pub(super) async fn refund_order(
    state: Shared,
    Params(order_id): Params<OrderId>,
    Context(request): Context,
) -> Answer<OrderRecord> {
    let ended = command(&state.order, &RefundOrder { order_id }, &request).await?;
    state.forget_winner(&ended, &request).await;
    Ok(Json(ended))
}

/// Read a sale's revenue
#[utoipa::path(get, path = "/admin/v1/sales/{saleId}/revenue", tag = "Orders", params(("saleId" = SaleId, Path)),
    responses((status = 200, description = "Its paid and unpaid orders", body = Revenue), (status = 404), (status = 503)),
)]
pub(super) async fn read_revenue(
    state: Shared,
    Params(sale_id): Params<SaleId>,
    Context(request): Context,
) -> Answer<Revenue> {
    let listing = state.catalog.find(sale_id.as_str()).await?;
    Ok(Json(state.revenue(&[&listing.sale], &request).await?.remove(0)))
}

/// Read every sale's revenue
#[utoipa::path(get, path = "/admin/v1/revenue", tag = "Orders",
    responses((status = 200, description = "For the sales that are not archived", body = Items<Revenue>), (status = 503)),
)]
pub(super) async fn list_revenue(state: Shared, Context(request): Context) -> Answer<Items<Revenue>> {
    let listings = state.catalog.listings();
    Ok(Json(Items { items: state.revenue(&Vec::from_iter(listings.iter().map(|it| &it.sale)), &request).await? }))
}

impl OrderRoutes {
    async fn forget_winner(&self, ended: &OrderRecord, request: &RequestContext) {
        if let Some(sale_id) = ended.order.sale_id.clone() {
            let winner = ForgetWinner { sale_id, buyer: ended.user_id.clone() };
            self.catalog.forget_winner(&winner);
            self.fleet.ask_other_gateways(&winner, request).await;
        }
    }

    async fn revenue(&self, sales: &[&Sale], request: &RequestContext) -> Result<Vec<Revenue>, Problem> {
        let call = ReadRevenue { sales: sales.iter().map(|sale| sale.sale_id.clone()).collect() };
        let mut all = look_up(&self.order, &call, request).await?;
        // The order service learns a sale's currency only from its first order.
        all.iter_mut().zip(sales).for_each(|(revenue, sale)| revenue.currency = sale.currency);
        Ok(all)
    }
}
