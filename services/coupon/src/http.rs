//! The calls that this service answers. A read that fails has done nothing, so it is a `503` and never a `504`.

use std::sync::Arc;

use seckill_contract::{
    Cents,
    back_office::Page,
    coupons::{CouponView, Points},
    error::{Problem, Reason},
    internal::{
        coupon::{ListCoupons, PutCoupon, QuoteCoupon, ReadCoupon, ReadPoints, Redeem, Redemption},
        erasure::Erase,
    },
    orders::MAX_PAGE,
};
use seckill_resilience::CallError;
use seckill_runtime::{
    http::{Api, RequestContext},
    telemetry,
};

use crate::{Coupons, quote};

pub(crate) fn api(coupons: Arc<Coupons>) -> Api<Coupons> {
    Api::new(&coupons.context.clone(), coupons)
        .on(quote)
        .on(redeem)
        .on(read_points)
        .on(put_coupon)
        .on(read_coupon)
        .on(list_coupons)
        .on(|coupons, call: Erase, request| async move { Ok(coupons.store.erase(&call, request.deadline).await?) })
}

async fn quote(coupons: Arc<Coupons>, call: QuoteCoupon, request: RequestContext) -> Result<Option<Cents>, Problem> {
    Ok(coupons.quote(call.code, call.sale_id.as_ref(), request.deadline).await.map_err(CallError::not_done)?)
}

async fn redeem(coupons: Arc<Coupons>, mut call: Redeem, request: RequestContext) -> Result<Vec<Redemption>, Problem> {
    let spans = telemetry::follow_all(call.claims.iter_mut().map(|claim| &mut claim.origin), "redeem coupon");
    Ok(telemetry::traced_batch(spans, coupons.redeem(&call.claims, request.deadline)).await?)
}

async fn read_points(coupons: Arc<Coupons>, call: ReadPoints, request: RequestContext) -> Result<Points, Problem> {
    Ok(coupons.points(&call.buyer, request.deadline).await.map_err(CallError::not_done)?)
}

async fn put_coupon(coupons: Arc<Coupons>, call: PutCoupon, request: RequestContext) -> Result<CouponView, Problem> {
    call.body.check()?;
    let coupon = coupons.store.put_coupon(&call.code, &call.body, request.deadline).await?;
    let coupon = coupon.ok_or_else(|| Problem::new(Reason::WrongState, "maxUses: more uses than that are taken"))?;
    // Outlasts what any replica remembers of the old coupon, so that the next quote anywhere shows the new one.
    tokio::time::sleep(quote::FRESH).await;
    Ok(coupon)
}

async fn read_coupon(coupons: Arc<Coupons>, call: ReadCoupon, request: RequestContext) -> Result<CouponView, Problem> {
    let coupon = coupons.store.coupon(&call.code, request.deadline).await.map_err(CallError::not_done)?;
    coupon.ok_or_else(|| Problem::new(Reason::NotFound, "no such coupon"))
}

async fn list_coupons(
    coupons: Arc<Coupons>,
    call: ListCoupons,
    request: RequestContext,
) -> Result<Page<CouponView>, Problem> {
    let limit = MAX_PAGE as usize;
    let found = coupons.store.coupons(call.after.as_ref(), limit + 1, request.deadline).await;
    Ok(Page::cut(found.map_err(CallError::not_done)?, limit, |coupon| coupon.code.to_string()))
}
