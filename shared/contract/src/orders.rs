//! Buying, and the order that comes of it.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use utoipa::ToSchema;

use crate::{
    Cents, CouponCode, Currency, Feature, OrderId, Quantity, SaleId, WebUrl, coupons::CouponStatus, error::Reason,
    named_enum, sessions::CaptchaAnswer,
};

/// The most items on one page of orders or notices.
pub const MAX_PAGE: u32 = 100;

/// `POST /sales/{saleId}/orders`. The body may be left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[non_exhaustive]
pub struct PurchaseBody {
    #[serde(deserialize_with = "null_as_default")]
    pub quantity: Quantity,
    #[serde(deserialize_with = "blank_as_none", skip_serializing_if = "Option::is_none")]
    pub coupon_code: Option<CouponCode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub captcha: Option<CaptchaAnswer>,
    /// The unit price that the buyer saw. If the sale has another, the answer is `price_changed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub price_cents: Option<Cents>,
}

named_enum! {
    /// `queued` becomes `confirmed` or `rejected`; `confirmed` becomes `paid`, `cancelled` or `expired`. An operator's
    /// refund makes a `paid` order `cancelled`.
    OrderStatus {
        Queued = "queued",
        Confirmed = "confirmed",
        Paid = "paid",
        Cancelled = "cancelled",
        Expired = "expired",
        Rejected = "rejected",
    }
}

/// The `202` of a purchase.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Accepted {
    pub order_id: OrderId,
    pub status: OrderStatus,
    /// True when units were set aside for this order; false on the waiting list or in a draw, where it may yet be rejected.
    pub reserved: bool,
    pub degraded: Vec<Feature>,
    pub request_id: String,
}

/// `GET /orders/{orderId}`. While `queued`, only the id and the status are known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Order {
    pub order_id: OrderId,
    pub sale_id: Option<SaleId>,
    pub status: OrderStatus,
    /// Why it was rejected.
    pub reason: Option<Reason>,
    pub quantity: Option<Quantity>,
    /// What is to be paid, or was.
    pub amount_cents: Option<Cents>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub currency: Option<Currency>,
    pub discount_cents: Option<Cents>,
    /// The part of the discount that arrived after payment, or all of the amount if an operator refunded it.
    pub refund_cents: Option<Cents>,
    pub coupon_status: Option<CouponStatus>,
    pub pay_by: Option<DateTime<Utc>>,
    pub created_at: Option<DateTime<Utc>>,
    /// Its place in a draw, from 1, once that is drawn. Latecomers stand behind all entries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    pub degraded: Vec<Feature>,
}

impl Order {
    /// An order of which only the status is known.
    pub fn new(order_id: OrderId, status: OrderStatus) -> Self {
        Self {
            order_id,
            sale_id: None,
            status,
            reason: None,
            quantity: None,
            amount_cents: None,
            currency: None,
            discount_cents: None,
            refund_cents: None,
            coupon_status: None,
            pay_by: None,
            created_at: None,
            rank: None,
            degraded: Vec::new(),
        }
    }
}

/// `GET /orders?cursor=&limit=`, newest first.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Orders {
    pub items: Vec<Order>,
    pub next_cursor: Option<String>,
}

impl Orders {
    /// One page.
    pub fn new(items: Vec<Order>, next_cursor: Option<String>) -> Self {
        Self { items, next_cursor }
    }
}

/// `POST /orders/{orderId}/payment`. The body may be left out.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PaymentBody {
    /// What the buyer saw: the order's amount, or its price before a coupon that has been applied since.
    pub amount_cents: Option<Cents>,
}

/// `POST /orders/{orderId}/checkout`. The body may be left out.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct CheckoutBody {
    /// Where the provider's page sends the buyer afterwards. The first one given stands.
    pub return_url: Option<WebUrl>,
}

/// The answer to `POST /orders/{orderId}/checkout`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Checkout {
    /// The provider's page. Null if the order is paid and never had one, as when it was free.
    pub url: Option<String>,
}

impl Checkout {
    pub fn new(url: Option<String>) -> Self {
        Self { url }
    }
}

pub(crate) fn null_as_default<'de, D: Deserializer<'de>>(from: D) -> Result<Quantity, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

pub(crate) fn blank_as_none<'de, D: Deserializer<'de>>(from: D) -> Result<Option<CouponCode>, D::Error> {
    let text = Option::<String>::deserialize(from)?.unwrap_or_default();
    CouponCode::parse_optional(&text).map_err(D::Error::custom)
}
