//! Looking at sales, which needs no token. These are L2 and L3: when shed they give their fallback, not an error.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    response::{IntoResponse, Response},
    routing::get,
};
use chrono::Utc;
use http::{
    HeaderMap, StatusCode,
    header::{CACHE_CONTROL, ETAG, IF_NONE_MATCH},
};
use ring::digest;
use seckill_contract::{
    Cents, CouponCode, Feature, Priority, Quantity, SaleId,
    back_office::{Page, blank_as_none},
    coupons::{CouponStatus, Quote},
    error::{Problem, Reason},
    internal::coupon::QuoteCoupon,
    orders::MAX_PAGE,
    sales::{SaleView, Sales, Stock},
};
use seckill_runtime::{LiveRules, ServiceContext, http::ServiceClient, load_shedding::LoadShedder};
use serde::Deserialize;
use tokio::time::Instant;
use utoipa::IntoParams;

use crate::{
    buyers::{
        degradation::{Degradation, fall_back},
        limits::{Limits, PublicRoute},
    },
    catalog::Catalog,
    http::{Answer, Context, Params, Query, Refused, within},
};

const RECOMMENDED: usize = 3;

pub(in crate::buyers) struct SaleRoutes {
    rules: LiveRules,
    load_shedder: LoadShedder,
    coupon: ServiceClient,
    limits: Arc<Limits>,
    catalog: Arc<Catalog>,
    degradation: Arc<Degradation>,
}

type Shared = State<Arc<SaleRoutes>>;

pub(in crate::buyers) fn routes(
    context: &ServiceContext,
    coupon: &ServiceClient,
    limits: &Arc<Limits>,
    catalog: &Arc<Catalog>,
    degradation: &Arc<Degradation>,
) -> Router {
    let state = SaleRoutes {
        rules: context.rules.clone(),
        load_shedder: context.load_shedder.clone(),
        coupon: coupon.clone(),
        limits: limits.clone(),
        catalog: catalog.clone(),
        degradation: degradation.clone(),
    };
    Router::new()
        .route("/api/v1/sales", get(list_sales))
        .route("/api/v1/sales/{saleId}", get(read_sale))
        .route("/api/v1/sales/{saleId}/stock", get(read_stock))
        .route("/api/v1/sales/{saleId}/quote", get(quote))
        .route("/api/v1/sales/{saleId}/recommendations", get(recommend))
        .with_state(Arc::new(state))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(in crate::buyers) struct Paging {
    /// Gives the sales in pages of this size, in the order of their ids.
    #[param(minimum = 1, maximum = 100)]
    #[serde(default, deserialize_with = "blank_as_none")]
    limit: Option<u32>,
    /// The last page's `nextCursor`.
    #[serde(default, deserialize_with = "blank_as_none")]
    cursor: Option<SaleId>,
}

/// List the sales
///
/// Hidden and archived sales are left out. A cache may keep the answer for a second. Its `ETag` covers all but `serverTime`.
#[utoipa::path(
    get, path = "/api/v1/sales", tag = "sales", params(Paging),
    responses((status = 200, description = "The sales", body = Sales), (status = 304, description = "As in `If-None-Match`")),
)]
pub(in crate::buyers) async fn list_sales(
    state: Shared,
    Query(paging): Query<Paging>,
    headers: HeaderMap,
) -> Result<Response, Refused> {
    paging.limit.map_or(Ok(()), |limit| within("limit", limit, 1, MAX_PAGE))?;
    state.limits.pass_public(PublicRoute::Sales).await?;
    let (catalog, in_flight) = (&state.catalog, state.load_shedder.admit(Priority::L2));
    let (mut listings, mut next_cursor) = (catalog.public_listings(), None);
    if let Some(limit) = paging.limit {
        listings.retain(|listing| Some(&listing.sale.sale_id) > paging.cursor.as_ref());
        listings.sort_unstable_by(|a, b| a.sale.sale_id.cmp(&b.sale.sale_id));
        Page { items: listings, next_cursor, .. } =
            Page::cut(listings, limit as usize, |it| it.sale.sale_id.to_string());
    }
    let mut sales = catalog.show(&listings, catalog.withheld(in_flight.is_err()));
    sales.next_cursor = next_cursor;

    let content =
        serde_json::to_vec(&(&sales.items, &sales.degraded, &sales.next_cursor)).map_err(|_| Reason::Internal)?;
    let tag = format!("\"{}\"", hex::encode(&digest::digest(&digest::SHA256, &content).as_ref()[..12]));
    let is_known = headers
        .get_all(IF_NONE_MATCH)
        .iter()
        .any(|tags| tags.to_str().is_ok_and(|tags| tags == "*" || tags.contains(&tag)));
    let caching = [(ETAG, format!("W/{tag}")), (CACHE_CONTROL, "public, max-age=1".to_owned())];
    Ok(if is_known {
        (StatusCode::NOT_MODIFIED, caching).into_response()
    } else {
        (caching, Json(sales)).into_response()
    })
}

/// Read a sale
#[utoipa::path(
    get, path = "/api/v1/sales/{saleId}", tag = "sales", params(("saleId" = SaleId, Path)),
    responses((status = 200, description = "The sale", body = SaleView), (status = 404), (status = 503)),
)]
pub(in crate::buyers) async fn read_sale(state: Shared, Params(sale_id): Params<SaleId>) -> Answer<SaleView> {
    state.limits.pass_public(PublicRoute::Sale).await?;
    let (catalog, in_flight) = (&state.catalog, state.load_shedder.admit(Priority::L2));
    let listing = catalog.find(sale_id.as_str()).await?;
    Ok(Json(catalog.show(&[listing], catalog.withheld(in_flight.is_err())).items.remove(0)))
}

/// Read what is left
#[utoipa::path(
    get, path = "/api/v1/sales/{saleId}/stock", tag = "sales", params(("saleId" = SaleId, Path)),
    responses((status = 200, description = "At most a second old, unless `fromCache`", body = Stock), (status = 404), (status = 503)),
)]
pub(in crate::buyers) async fn read_stock(state: Shared, Params(sale_id): Params<SaleId>) -> Answer<Stock> {
    state.limits.pass_public(PublicRoute::Stock).await?;
    let (catalog, in_flight) = (&state.catalog, state.load_shedder.admit(Priority::L2));
    let listing = catalog.find(sale_id.as_str()).await?;
    Ok(Json(catalog.stock(&listing, catalog.withheld(in_flight.is_err()))))
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub(in crate::buyers) struct Basket {
    /// Blank means none.
    #[param(max_length = 64, example = "WELCOME")]
    coupon_code: Option<String>,
    #[param(value_type = Option<i32>, minimum = 1, maximum = 10_000, default = 1)]
    quantity: Option<Quantity>,
}

/// Get a price
///
/// It reserves nothing. When degraded it gives the sale price, and the coupon is settled after the purchase.
#[utoipa::path(
    get, path = "/api/v1/sales/{saleId}/quote", tag = "sales", params(("saleId" = SaleId, Path), Basket),
    responses((status = 200, description = "What the order would cost", body = Quote), (status = 404), (status = 503)),
)]
pub(in crate::buyers) async fn quote(
    state: Shared,
    Params(sale_id): Params<SaleId>,
    Query(basket): Query<Basket>,
    Context(request): Context,
) -> Answer<Quote> {
    let code = CouponCode::parse_optional(basket.coupon_code.as_deref().unwrap_or_default());
    let code = code.map_err(|mistake| Problem::invalid(format!("couponCode: {mistake}")))?;
    state.limits.pass_public(PublicRoute::Quote).await?;
    let in_flight = state.load_shedder.admit(Priority::L2);
    let (listing, quantity) = (state.catalog.find(sale_id.as_str()).await?, basket.quantity.unwrap_or_default());
    listing.allows(quantity)?;

    let switched_off = state.rules.forces(Feature::Quote);
    let coupon = match code.clone() {
        _ if switched_off => Err("forced"),
        _ if in_flight.is_err() => Err("shed"),
        None => state.degradation.cause(Feature::Coupon).map_or(Ok(None), Err),
        Some(code) => {
            let worth =
                state.coupon.call_excusing_refusals(&QuoteCoupon { code, sale_id: Some(sale_id) }, &request).await;
            worth.map_err(|error| error.cause.as_str())
        }
    };
    let (worth, status, mut degraded) = match coupon {
        Ok(Some(worth)) => (worth, CouponStatus::Applied, Vec::new()),
        Ok(None) => (Cents::ZERO, CouponStatus::Invalid, Vec::new()),
        Err(cause) => (Cents::ZERO, CouponStatus::Deferred, fall_back(Feature::Coupon, cause)),
    };
    if switched_off {
        degraded.extend(fall_back(Feature::Quote, "forced"));
    }
    let price = listing.sale.price_cents.times(quantity);
    let coupon_status = code.map(|_| status);
    Ok(Json(Quote { amount_cents: price.minus(worth), discount_cents: worth.min(price), coupon_status, degraded }))
}

/// Suggest other sales
#[utoipa::path(
    get, path = "/api/v1/sales/{saleId}/recommendations", tag = "sales", params(("saleId" = SaleId, Path)),
    responses((status = 200, description = "Up to three open sales; none when degraded", body = Sales), (status = 404), (status = 503)),
)]
pub(in crate::buyers) async fn recommend(state: Shared, Params(sale_id): Params<SaleId>) -> Answer<Sales> {
    state.limits.pass_public(PublicRoute::Recommendations).await?;
    let (catalog, in_flight) = (&state.catalog, state.load_shedder.admit(Priority::L3));
    catalog.find(sale_id.as_str()).await?;
    let (now, instant) = (Utc::now(), Instant::now());
    if let Some(cause) = state.degradation.cause(Feature::Recommendations).or(in_flight.is_err().then_some("shed")) {
        let degraded = fall_back(Feature::Recommendations, cause);
        return Ok(Json(Sales::new(Vec::new(), now, degraded)));
    }
    let open = catalog
        .public_listings()
        .into_iter()
        .filter(|it| it.sale.sale_id != sale_id && it.closed(now, instant).is_none());
    Ok(Json(catalog.show(&open.take(RECOMMENDED).collect::<Vec<_>>(), catalog.withheld(false))))
}
