//! Coupons, which the coupon service owns.

use axum::{Json, Router, extract::State, routing::get};
use seckill_contract::{
    CouponCode,
    back_office::Page,
    coupons::{CouponTerms, CouponView},
    internal::coupon::{ListCoupons, PutCoupon, ReadCoupon},
};
use seckill_runtime::http::ServiceClient;

use super::commands::{Cursor, command, look_up};
use crate::http::{Answer, Body, Context, Params, Query};

pub(super) fn routes(coupon: &ServiceClient) -> Router {
    Router::new()
        .route("/admin/v1/coupons", get(list_coupons))
        .route("/admin/v1/coupons/{code}", get(read_coupon).put(put_coupon))
        .with_state(coupon.clone())
}

/// List the coupons
#[utoipa::path(get, path = "/admin/v1/coupons", tag = "Coupons", params(Cursor),
    responses((status = 200, description = "A hundred at most, by code", body = Page<CouponView>), (status = 503)),
)]
pub(super) async fn list_coupons(
    State(coupon): State<ServiceClient>,
    Query(page): Query<Cursor>,
    Context(request): Context,
) -> Answer<Page<CouponView>> {
    Ok(Json(look_up(&coupon, &ListCoupons { after: page.parse()? }, &request).await?))
}

/// Read a coupon
#[utoipa::path(get, path = "/admin/v1/coupons/{code}", tag = "Coupons",
    params(("code" = CouponCode, Path)),
    responses((status = 200, description = "The coupon and its uses", body = CouponView), (status = 404), (status = 503)),
)]
pub(super) async fn read_coupon(
    State(coupon): State<ServiceClient>,
    Params(code): Params<CouponCode>,
    Context(request): Context,
) -> Answer<CouponView> {
    Ok(Json(look_up(&coupon, &ReadCoupon { code }, &request).await?))
}

/// Create or change a coupon
///
/// Orders that already have its discount keep it.
#[utoipa::path(put, path = "/admin/v1/coupons/{code}", tag = "Coupons",
    params(("code" = CouponCode, Path)),
    request_body(content = CouponTerms, example = json!({"discountCents": 500, "maxUses": 1000})),
    responses(
        (status = 200, description = "The coupon and its uses", body = CouponView),
        (status = 409, description = "`maxUses` is below the uses already taken"),
        (status = 503), (status = 504),
    ),
)]
pub(super) async fn put_coupon(
    State(coupon): State<ServiceClient>,
    Params(code): Params<CouponCode>,
    Context(request): Context,
    Body(body): Body<CouponTerms>,
) -> Answer<CouponView> {
    body.check()?;
    Ok(Json(command(&coupon, &PutCoupon { code, body }, &request).await?))
}
