//! Coupons, quotes and points.

use chrono::{DateTime, Datelike, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Cents, CouponCode, Feature, SaleId,
    error::{Problem, require},
    named_enum,
};

/// `PUT /coupons/{code}`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(as = CouponBody)]
#[non_exhaustive]
pub struct CouponTerms {
    pub discount_cents: Cents,
    pub max_uses: i64,
    /// It counts the uses made while the coupon had such a limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_uses_per_buyer: Option<i64>,
    /// Purchases from this time on get no discount.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ends_at: Option<DateTime<Utc>>,
    /// The only sales that it is good for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sale_ids: Option<Vec<SaleId>>,
}

impl CouponTerms {
    /// For any buyer and any sale, with no end.
    pub fn new(discount_cents: Cents, max_uses: i64) -> Self {
        Self { discount_cents, max_uses, max_uses_per_buyer: None, ends_at: None, sale_ids: None }
    }

    /// Whether every figure is within its range. The error names the field.
    pub fn check(&self) -> Result<(), Problem> {
        CouponBody { discount_cents: self.discount_cents, max_uses: self.max_uses }.check()?;
        let per_buyer = self.max_uses_per_buyer.unwrap_or(1);
        require((1..=1_000_000_000).contains(&per_buyer), "maxUsesPerBuyer: must be from 1 to 10^9")?;
        let year = self.ends_at.unwrap_or_default().year();
        require((1970..=9999).contains(&year), "endsAt: must be in the years 1970 to 9999")?;
        require(
            (1..=100).contains(&self.sale_ids.as_ref().map_or(1, Vec::len)),
            "saleIds: may name from 1 to 100 sales",
        )
    }
}

/// The answer to `GET` and `PUT /coupons/{code}`, and an item of `GET /coupons`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Coupon)]
#[non_exhaustive]
pub struct CouponView {
    pub code: CouponCode,
    pub discount_cents: Cents,
    pub max_uses: i64,
    pub used: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_uses_per_buyer: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ends_at: Option<DateTime<Utc>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sale_ids: Option<Vec<SaleId>>,
}

impl CouponView {
    pub fn new(code: CouponCode, terms: CouponTerms, used: i64) -> Self {
        let CouponTerms { discount_cents, max_uses, max_uses_per_buyer, ends_at, sale_ids } = terms;
        Self { code, discount_cents, max_uses, used, max_uses_per_buyer, ends_at, sale_ids }
    }

    /// Whether it has a use left for a purchase in `sale` at the time `at`, whoever the buyer is.
    pub fn is_good_for(&self, sale: Option<&SaleId>, at: DateTime<Utc>) -> bool {
        self.used < self.max_uses
            && self.ends_at.is_none_or(|end| at < end)
            && self.sale_ids.as_ref().is_none_or(|sales| sale.is_some_and(|sale| sales.contains(sale)))
    }
}

/// The required fields of [`CouponTerms`].
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CouponBody {
    pub discount_cents: Cents,
    pub max_uses: i64,
}

impl CouponBody {
    /// Whether every figure is within its range. The error names the field.
    pub fn check(&self) -> Result<(), Problem> {
        require(self.discount_cents <= Cents::MAX_PRICE, "discountCents: must be at most 10^11")?;
        require((0..=1_000_000_000).contains(&self.max_uses), "maxUses: must be from 0 to 10^9")
    }
}

/// The fields that every [`CouponView`] has.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Coupon {
    pub code: CouponCode,
    pub discount_cents: Cents,
    pub max_uses: i64,
    pub used: i64,
}

named_enum! {
    /// What has become of an order's coupon.
    CouponStatus {
        Applied = "applied",
        /// Owed: it will lower the amount if the order is still unpaid, and be refunded otherwise.
        Deferred = "deferred",
        /// Unknown, used up, ended, or not for this sale.
        Invalid = "invalid",
        /// The order was cancelled or expired, so the use was given back.
        Released = "released",
    }
}

/// `GET /sales/{saleId}/quote?couponCode=&quantity=`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Quote {
    pub amount_cents: Cents,
    pub discount_cents: Cents,
    pub coupon_status: Option<CouponStatus>,
    pub degraded: Vec<Feature>,
}

/// `GET /points`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Points {
    /// One for each whole 100 cents paid and not refunded. Null when unknown.
    pub points: Option<i64>,
    pub degraded: Vec<Feature>,
}
