//! What an operator sees of orders, buyers and their own changes.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    BuyerId, Cents, CouponCode, Currency, SaleId,
    orders::{Order, OrderStatus},
};

/// One page of a list.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The `cursor` of the next page. Null on the last.
    pub next_cursor: Option<String>,
}

impl<T> Page<T> {
    /// The first `limit` of `items`. If there are more, `cursor` names the place after the last of those.
    pub fn cut(mut items: Vec<T>, limit: usize, cursor: impl Fn(&T) -> String) -> Self {
        let has_more = items.len() > limit;
        items.truncate(limit);
        Self { next_cursor: items.last().filter(|_| has_more).map(cursor), items }
    }
}

/// The query of `GET /orders`. An order must match all that is given.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
#[non_exhaustive]
pub struct OrderFilter {
    #[serde(default, deserialize_with = "blank_as_none")]
    pub sale_id: Option<SaleId>,
    #[serde(default, deserialize_with = "blank_as_none")]
    pub user_id: Option<BuyerId>,
    #[serde(default, deserialize_with = "blank_as_none")]
    pub status: Option<OrderStatus>,
    /// The last page's `nextCursor`.
    #[serde(default, deserialize_with = "blank_as_none")]
    pub cursor: Option<String>,
}

/// An order, with what only an operator is shown.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OrderRecord {
    #[serde(flatten)]
    pub order: Order,
    pub user_id: BuyerId,
    pub coupon_code: Option<CouponCode>,
    /// Null if it was never paid, or was paid before Seckill kept histories.
    pub paid_at: Option<DateTime<Utc>>,
    /// Oldest first.
    pub history: Vec<OrderChange>,
}

impl OrderRecord {
    pub fn new(order: Order, user_id: BuyerId, coupon_code: Option<CouponCode>, history: Vec<OrderChange>) -> Self {
        let paid_at = history.iter().find(|change| change.status == OrderStatus::Paid).map(|change| change.at);
        Self { order, user_id, coupon_code, paid_at, history }
    }
}

/// An order reached a status, or was granted a refund.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OrderChange {
    pub at: DateTime<Utc>,
    pub status: OrderStatus,
    /// In all, so far.
    pub refund_cents: Cents,
}

impl OrderChange {
    pub fn new(at: DateTime<Utc>, status: OrderStatus, refund_cents: Cents) -> Self {
        Self { at, status, refund_cents }
    }
}

/// `GET /sales/{saleId}/revenue`. `GET /revenue` lists it for every sale that is not archived.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Revenue {
    pub sale_id: SaleId,
    pub paid_orders: i64,
    /// Those that can still be paid.
    pub unpaid_orders: i64,
    /// What was paid, less refunds.
    pub revenue_cents: i64,
    pub currency: Currency,
}

impl Revenue {
    pub fn new(sale_id: SaleId, paid_orders: i64, unpaid_orders: i64, revenue_cents: i64, currency: Currency) -> Self {
        Self { sale_id, paid_orders, unpaid_orders, revenue_cents, currency }
    }
}

/// The answer to a change under `/buyers/{userId}`, and an item of `GET /bans`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BuyerRecord {
    /// Null once erased.
    pub user_id: Option<BuyerId>,
    /// What stands for the id in the change log, and everywhere once it is erased.
    pub pseudonym: BuyerId,
    pub banned: bool,
}

impl BuyerRecord {
    pub fn new(user_id: Option<BuyerId>, pseudonym: BuyerId, banned: bool) -> Self {
        Self { user_id, pseudonym, banned }
    }
}

/// An item of `GET /changes`: a request by which an operator changed something, or may have.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AdminChange {
    pub request_id: String,
    pub at: DateTime<Utc>,
    pub method: String,
    pub path: String,
    /// Its first 2,000 characters.
    pub body: String,
    /// Of the answer. `504` means that the outcome was unknown.
    pub status: u16,
}

impl AdminChange {
    pub fn new(request_id: String, at: DateTime<Utc>, method: String, path: String, body: String, status: u16) -> Self {
        Self { request_id, at, method, path, body, status }
    }
}

/// A form sends its empty fields too.
pub fn blank_as_none<'de, D: serde::Deserializer<'de>, T>(from: D) -> Result<Option<T>, D::Error>
where
    T: std::str::FromStr<Err: std::fmt::Display>,
{
    let text = Option::<String>::deserialize(from)?.filter(|text| !text.is_empty());
    text.map(|text| text.parse()).transpose().map_err(serde::de::Error::custom)
}
