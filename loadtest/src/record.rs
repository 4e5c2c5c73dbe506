//! What each buyer was told, in the order in which they heard it. The audit holds this against the stores.

use std::hash::{DefaultHasher, Hasher};

use seckill_contract::{OrderId, Reason, orders::OrderStatus};

/// The sales of one run, what its buyers asked for, and every answer that they got.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Record {
    /// Begins every sale id, coupon code and buyer id of this run, and of no other.
    pub run: String,
    pub sales: Vec<String>,
    pub coupons: Vec<String>,
    pub answers: Vec<Answer>,
    /// The units with which each sale opened.
    pub(crate) opening_stock: Vec<u32>,
    /// How many buyers there were to be, and how many of them, from the first on, were scripts.
    pub(crate) crowd: (u32, u32),
    /// By buyer.
    pub(crate) baskets: Vec<Option<Basket>>,
}

/// What a buyer asked for, in each of their purchases.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Basket {
    pub quantity: i32,
    /// An index into [`Record::coupons`].
    pub coupon: Option<u32>,
}

/// One reply to one buyer, about one of their purchases.
#[derive(Clone, Debug)]
pub struct Answer {
    pub buyer: u32,
    /// An index into [`Record::sales`].
    pub sale: u16,
    /// Which of the buyer's idempotency keys this is about.
    pub key: u16,
    /// How many answers had been heard when the request was sent: it was sent after exactly those.
    pub after: u32,
    pub said: Said,
}

/// What an [`Answer`] told the buyer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Said {
    /// A purchase got `202`.
    Accepted { order: OrderId, status: OrderStatus, reserved: bool },
    /// A purchase got `4xx` or `503`. `request` is the [`Record::fingerprint`] of its request id.
    Refused { reason: Reason, request: u64 },
    /// A purchase got `504`, another `5xx`, or no answer.
    Unknown,
    /// Reading, paying for or cancelling the order got `200`.
    Shown { order: OrderId, status: OrderStatus, amount_cents: Option<i64> },
    /// Reading an entry showed its rank.
    Ranked { order: OrderId, rank: u32 },
    /// A purchase got `403 banned`, as a repeat may too.
    Banned,
    /// One of those got `404`.
    NotFound { order: OrderId },
}

impl Record {
    /// The token's `sub`.
    pub fn buyer_id(&self, buyer: u32) -> String {
        format!("{}-b{buyer}", self.run)
    }

    /// The inverse of [`Self::buyer_id`].
    pub(crate) fn buyer_number(&self, id: &str) -> Option<u32> {
        id.strip_prefix(&self.run)?.strip_prefix("-b")?.parse().ok()
    }

    pub(crate) fn basket(&self, buyer: u32) -> Option<Basket> {
        *self.baskets.get(buyer as usize)?
    }

    pub(crate) fn set_basket(&mut self, buyer: u32, basket: Basket) {
        self.baskets.resize(self.baskets.len().max(buyer as usize + 1), None);
        self.baskets[buyer as usize] = Some(basket);
    }

    /// Stands in for a request id, of which a run has millions.
    pub fn fingerprint(request_id: &[u8]) -> u64 {
        let mut hasher = DefaultHasher::new();
        hasher.write(request_id);
        hasher.finish()
    }
}
