//! The purchase route. Its checks are in [`Purchases::buy`].

use std::sync::Arc;

use axum::{Json, Router, extract::State, response::IntoResponse, routing::post};
use bytes::Bytes;
use chrono::Utc;
use http::{HeaderMap, StatusCode, header::LOCATION};
use seckill_contract::{
    SaleId,
    orders::{Accepted, PurchaseBody},
};

use crate::{
    buyers::purchase::{Attempt, Purchases},
    http::{Arrival, PURCHASE_ROUTE, Params, Refused},
    identity::Buyer,
};

pub(in crate::buyers) fn routes(purchases: &Arc<Purchases>) -> Router {
    Router::new().route(PURCHASE_ROUTE, post(buy)).with_state(purchases.clone())
}

/// Buy
///
/// A `4xx` or `503` created nothing. After a `504`, or no answer, send the same request again with the same key.
///
/// In a draw this is the buyer's entry, and every repeat gets the same order, whatever its key.
#[utoipa::path(
    post, path = "/api/v1/sales/{saleId}/orders", tag = "orders", security(("buyer" = [])),
    params(
        ("saleId" = SaleId, Path),
        ("Idempotency-Key" = Option<String>, Header, nullable = false, min_length = 1, max_length = 255,
            description = "A repeat with the same key gets the same order. Without one, each request is a new attempt."),
    ),
    request_body(content = Option<PurchaseBody>, example = json!({"quantity": 1})),
    responses(
        (status = 202, description = "Accepted. Poll the order until it is confirmed or rejected.", body = Accepted,
            headers(("Location" = String, description = "The order's address"))),
        (status = 403, description = "`captcha_required`, `banned`"), (status = 404),
        (status = 409, description = "`not_started`, `ended`, `frozen`, `sold_out`, `insufficient_stock`, \
            `already_ordered`, `price_changed`, `unpaid_limit`"),
        (status = 422),
        (status = 429, description = "`user_limit`, `product_limit`, `total_limit`"),
        (status = 503, description = "`overloaded`, `unavailable`"),
        (status = 504),
    ),
)]
pub(in crate::buyers) async fn buy(
    purchases: State<Arc<Purchases>>,
    buyer: Buyer<'static>,
    Params(sale_id): Params<String>,
    arrival: Arrival,
    headers: HeaderMap,
    body: Bytes,
) -> Result<impl IntoResponse, Refused> {
    let attempt = Attempt {
        arrival: &arrival,
        buyer: &buyer,
        sale_id: &sale_id,
        headers: &headers,
        body: &body,
        now: Utc::now(),
    };
    let accepted = purchases.buy(attempt).await?;
    Ok((StatusCode::ACCEPTED, [(LOCATION, format!("/api/v1/orders/{}", accepted.order_id))], Json(accepted)))
}
