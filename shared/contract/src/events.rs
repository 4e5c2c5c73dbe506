//! What the outbox publishes. Kafka and the outbox store these, so a field can be added only with a default, and none
//! can be renamed.

use chrono::Datelike;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use crate::{
    BuyerId, Cents, CouponCode, Currency, OrderId, Quantity, SaleId, Time, error::Reason, orders::OrderStatus,
};

/// The request that started a piece of work. It travels in the record, as batches and stores have no headers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    #[serde(deserialize_with = "storable_text")]
    pub request_id: String,
    /// W3C trace context, present only if the request was sampled.
    #[serde(default, deserialize_with = "optional_storable_text", skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
}

/// An order reached a new status, or was refunded. Events arrive at least once, in any order.
///
/// A refund's event repeats the `paid` one and adds `refundCents`. A consumer that does not know that field takes it for
/// a duplicate, which it has to ignore in any case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OrderEvent {
    pub order_id: OrderId,
    pub sale_id: SaleId,
    pub buyer: BuyerId,
    pub quantity: Quantity,
    pub status: OrderStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    pub amount_cents: Cents,
    #[serde(default, skip_serializing_if = "Currency::is_default")]
    pub currency: Currency,
    /// Only on a refund: how much of `amountCents` goes back in all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refund_cents: Option<Cents>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coupon_code: Option<CouponCode>,
    #[serde(deserialize_with = "storable_time")]
    pub at: Time,
    pub origin: Origin,
}

impl OrderEvent {
    /// With no reason, refund, coupon or origin.
    pub fn new(
        order_id: OrderId,
        sale_id: SaleId,
        buyer: BuyerId,
        quantity: Quantity,
        status: OrderStatus,
        amount_cents: Cents,
        at: Time,
    ) -> Self {
        Self {
            order_id,
            sale_id,
            buyer,
            quantity,
            status,
            reason: None,
            amount_cents,
            currency: Currency::default(),
            refund_cents: None,
            coupon_code: None,
            at,
            origin: Origin::default(),
        }
    }

    /// Whether the order's units and coupon are to be given back.
    pub fn releases(&self) -> bool {
        matches!(self.status, OrderStatus::Cancelled | OrderStatus::Expired)
    }
}

// A record that parsed but that PostgreSQL refused would look like an outage, and block its partition for ever.

pub(crate) fn storable_text<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    optional_storable_text(from).map(Option::unwrap_or_default)
}

pub(crate) fn optional_storable_text<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let text = Option::<String>::deserialize(from)?;
    let valid = text.iter().all(|text| text.len() <= 128 && text.bytes().all(|byte| byte.is_ascii_graphic()));
    valid.then_some(text).ok_or_else(|| D::Error::custom("must be at most 128 printable ASCII characters"))
}

pub(crate) fn storable_time<'de, D: Deserializer<'de>>(from: D) -> Result<Time, D::Error> {
    let time = Time::deserialize(from)?;
    (1970..=9999).contains(&time.year()).then_some(time).ok_or_else(|| D::Error::custom("must be in 1970 to 9999"))
}
