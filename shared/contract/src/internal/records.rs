//! A purchase on its way to an order. Kafka, Redis and the ledger store these, so a field can be added only with a
//! default, and none can be renamed.

use serde::{Deserialize, Serialize};

use crate::{
    BuyerId, Cents, CouponCode, Currency, OrderId, Quantity, SaleId, Time,
    error::Reason,
    events::{Origin, storable_time},
};

/// What a buyer asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Purchase {
    pub order_id: OrderId,
    pub sale_id: SaleId,
    pub buyer: BuyerId,
    pub quantity: Quantity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coupon_code: Option<CouponCode>,
    /// The unit price that the buyer saw. At any other, the purchase is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub price_cents: Option<Cents>,
    #[serde(deserialize_with = "storable_time")]
    pub requested_at: Time,
    pub origin: Origin,
    /// It has a rank in a draw, which offers it units until the ledger has decided it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_entry: bool,
}

/// What Redis made of a purchase.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    /// Which life of the sale's Redis data said so. The ledger accepts only the current one.
    pub epoch: i64,
    pub price_cents: Cents,
    pub pay_within_seconds: i32,
    /// Set when a purchase from the waiting list got no units, and is to be recorded as rejected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Reason>,
    /// Redis knows nothing of it. The ledger sets it.
    #[serde(default, skip_serializing_if = "Currency::is_default")]
    pub currency: Currency,
}

/// A purchase on its way to the ledger. The requests topic holds these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub purchase: Purchase,
    pub terms: Terms,
}
