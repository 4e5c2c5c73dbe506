//! What a buyer is told when an order's status changes or it is refunded, and the webhooks that failed to pass it on.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{BuyerId, Cents, Currency, Feature, OrderId, Quantity, SaleId, error::Reason, orders::OrderStatus};

/// An inbox item, and the data of a `notice` event on the stream.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Notice {
    /// Also the event's id, for `Last-Event-ID`.
    pub id: String,
    pub order_id: OrderId,
    pub sale_id: SaleId,
    /// The order's new status.
    pub kind: OrderStatus,
    pub reason: Option<Reason>,
    /// Only on the notice of a refund, which follows the order's `paid` notice and is no second payment: how much goes
    /// back in all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refund_cents: Option<Cents>,
    /// This and the next two are the order's. Notices that earlier releases wrote have none of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantity: Option<Quantity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount_cents: Option<Cents>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub currency: Option<Currency>,
    pub at: DateTime<Utc>,
}

impl Notice {
    /// With no reason or refund.
    pub fn new(id: String, order_id: OrderId, sale_id: SaleId, kind: OrderStatus, at: DateTime<Utc>) -> Self {
        Self {
            id,
            order_id,
            sale_id,
            kind,
            reason: None,
            refund_cents: None,
            quantity: None,
            amount_cents: None,
            currency: None,
            at,
        }
    }
}

/// `GET /notifications`, newest first. Also the data of the `degraded` event that ends a stream.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Notices {
    pub items: Vec<Notice>,
    pub degraded: Vec<Feature>,
    /// When degraded, tells the buyer to poll the order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl Notices {
    /// With no message.
    pub fn new(items: Vec<Notice>, degraded: Vec<Feature>) -> Self {
        Self { items, degraded, message: None }
    }
}

/// A webhook that was given up.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FailedWebhook {
    pub notice: Notice,
    pub user_id: BuyerId,
    /// What came of the last attempt, such as `answered 401 Unauthorized`.
    pub error: String,
    /// When it was given up.
    pub failed_at: DateTime<Utc>,
}

impl FailedWebhook {
    pub fn new(notice: Notice, user_id: BuyerId, error: String, failed_at: DateTime<Utc>) -> Self {
        Self { notice, user_id, error, failed_at }
    }
}

/// `GET /webhooks/failed`, oldest notice first.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FailedWebhooks {
    pub items: Vec<FailedWebhook>,
    /// The `cursor` of the next page. Null on the last.
    pub next_cursor: Option<String>,
}

impl FailedWebhooks {
    pub fn new(items: Vec<FailedWebhook>, next_cursor: Option<String>) -> Self {
        Self { items, next_cursor }
    }
}
