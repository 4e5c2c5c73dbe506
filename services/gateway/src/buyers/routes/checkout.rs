//! Paying on the provider's page. These calls have a breaker and bulkhead of their own, so a slow provider crowds out
//! neither buying nor polling.

use std::sync::Arc;

use axum::{Json, Router, extract::State, routing::post};
use bytes::Bytes;
use http::HeaderMap;
use seckill_contract::{
    Call, OrderId,
    error::Problem,
    internal::order::{HearWebhook, StartCheckout},
    orders::{Checkout, CheckoutBody},
};
use seckill_resilience::BatchWindow;
use seckill_runtime::{
    ServiceContext,
    http::{RequestContext, ServiceClient},
    load_shedding::LoadShedder,
};

use super::signed_in::SignedIn;
use crate::{
    buyers::limits::{Limits, PublicRoute},
    http::{Answer, Body, Context, Params, Refused},
};

pub(in crate::buyers) struct CheckoutRoutes {
    load_shedder: LoadShedder,
    order: ServiceClient,
    limits: Arc<Limits>,
    window: Arc<BatchWindow>,
}

type Shared = State<Arc<CheckoutRoutes>>;

pub(in crate::buyers) fn routes(
    context: &ServiceContext,
    order: &ServiceClient,
    limits: &Arc<Limits>,
    window: &Arc<BatchWindow>,
) -> Router {
    let state = CheckoutRoutes {
        load_shedder: context.load_shedder.clone(),
        order: order.clone(),
        limits: limits.clone(),
        window: window.clone(),
    };
    Router::new()
        .route("/api/v1/orders/{orderId}/checkout", post(check_out))
        .route("/api/v1/payments/webhook", post(hear_webhook))
        .with_state(Arc::new(state))
}

/// Get the page on which to pay
///
/// The order stays `confirmed` until the provider has the money. After a `503`, ask again: the order is kept, and the
/// time lost is given back. A free order becomes `paid` at once.
#[utoipa::path(
    post, path = "/api/v1/orders/{orderId}/checkout", tag = "orders", security(("buyer" = [])),
    params(("orderId" = OrderId, Path)), request_body = Option<CheckoutBody>,
    responses(
        (status = 200, description = "The provider's page, the same on a repeat", body = Checkout),
        (status = 404, description = "No such order, or no provider is set up"),
        (status = 409), (status = 503, description = "`overloaded`, `unavailable`"), (status = 504),
    ),
)]
pub(in crate::buyers) async fn check_out(
    state: Shared,
    SignedIn(buyer): SignedIn,
    Params(order_id): Params<OrderId>,
    Context(request): Context,
    Body(body): Body<CheckoutBody>,
) -> Answer<Checkout> {
    state.limits.pass_buyer(&buyer).await?;
    Ok(Json(state.relay(&StartCheckout { buyer, order_id, return_url: body.return_url }, &request).await?))
}

/// Take the payment provider's webhook
///
/// Only the provider calls this. It must be signed, and is taken as no more than a hint to ask about an order.
#[utoipa::path(
    post, path = "/api/v1/payments/webhook", tag = "orders",
    responses(
        (status = 200, description = "It need not be sent again"),
        (status = 404, description = "No provider is set up"), (status = 503, description = "`overloaded`, `unavailable`"), (status = 504),
    ),
)]
pub(in crate::buyers) async fn hear_webhook(
    state: Shared,
    Context(request): Context,
    headers: HeaderMap,
    body: Bytes,
) -> Result<String, Refused> {
    state.limits.pass_public(PublicRoute::Webhook).await?;
    let headers = headers.iter().filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())));
    let call = HearWebhook { headers: headers.collect(), body: String::from_utf8_lossy(&body).into_owned() };
    Ok(state.relay(&call, &request).await?)
}

impl CheckoutRoutes {
    async fn relay<C: Call>(&self, call: &C, request: &RequestContext) -> Result<C::Reply, Problem> {
        let _in_flight = self.load_shedder.admit(C::PRIORITY)?;
        self.window.wait().await;
        self.order.relay(call, request, |_| true).await?
    }
}
