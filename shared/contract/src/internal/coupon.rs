//! Calls that the coupon service answers.

use serde::{Deserialize, Serialize};

use super::call;
use crate::{
    BuyerId, Cents, CouponCode, OrderId, SaleId, Time,
    back_office::Page,
    coupons::{CouponStatus, CouponTerms, CouponView, Points},
    events::Origin,
};

call! {
    /// What the coupon is worth, or nothing if it is no good for this sale. It reserves no use.
    "quote", L2, QuoteCoupon { code: CouponCode, sale_id: Option<SaleId> } -> Option<Cents>
}

call! {
    /// Decides each order id once, and answers a repeat with the current state. The reply keeps the request's order.
    "redeem", Last, Redeem { claims: Vec<Claim> } -> Vec<Redemption>
}

/// One order's use of a coupon.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    pub order_id: OrderId,
    pub code: CouponCode,
    /// The order's full price, which caps the discount.
    pub price_cents: Cents,
    pub origin: Origin,
    /// Earlier releases send none of these three.
    pub buyer: Option<BuyerId>,
    pub sale_id: Option<SaleId>,
    pub requested_at: Option<Time>,
}

/// What came of a [`Claim`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Redemption {
    /// Never `deferred`: that is what the caller says when there is no answer.
    pub status: CouponStatus,
    /// Zero unless `applied`.
    pub discount_cents: Cents,
}

call! {
    /// A buyer's points.
    "points", L3, ReadPoints { buyer: BuyerId } -> Points
}

call! {
    /// Creates or replaces a coupon.
    "coupons/put", Last, PutCoupon { code: CouponCode, body: CouponTerms } -> CouponView
}

call! {
    /// A coupon, and how often it is used.
    "coupons/read", Last, ReadCoupon { code: CouponCode } -> CouponView
}

call! {
    /// A page of the coupons, by code.
    "coupons/list", Last, ListCoupons { after: Option<CouponCode> } -> Page<CouponView>
}
