//! The buyers who are entering a draw through this gateway. A repeat of theirs is answered from memory, so a script's
//! hundred clicks spend none of the limits that everyone shares, and keep nobody else out.
//!
//! No number of attempts gives a second entry. So each gateway counts them by itself, and entering costs neither a
//! call to Redis nor the buyer's one attempt a minute.

use std::sync::{Arc, OnceLock};

use moka::{policy::EvictionPolicy, sync::Cache};
use seckill_contract::{
    BuyerId, CouponCode, OrderId, Quantity, SaleId,
    orders::{Accepted, OrderStatus},
};
use seckill_resilience::LocalLimiter;

use super::Purchase;

/// Beyond this, the entrant who clicked longest ago is forgotten, and their next repeat goes to the order service.
const REMEMBERED: u64 = 50_000;

pub(super) struct Entrants(Cache<(SaleId, BuyerId), Arc<Entrant>>);

/// One buyer in one draw.
#[derive(Default)]
pub(super) struct Entrant {
    /// Those that had to be forwarded.
    pub attempts: LocalLimiter,
    entry: OnceLock<(OrderId, Quantity, Option<CouponCode>)>,
}

impl Entrants {
    pub fn new() -> Self {
        Self(Cache::builder().max_capacity(REMEMBERED).eviction_policy(EvictionPolicy::lru()).build())
    }

    /// Nothing unless the draw is still to be made, as only until then is every entry known to be `queued`.
    pub fn of(&self, purchase: &Purchase) -> Option<Arc<Entrant>> {
        let buyer = purchase.is_in_entry_window().then(|| purchase.buyer.id.parse().ok())??;
        Some(self.0.get_with((purchase.listing.sale.sale_id.clone(), buyer), Arc::default))
    }
}

impl Entrant {
    pub fn remember(&self, purchase: &Purchase, accepted: &Accepted) {
        self.entry
            .get_or_init(|| (accepted.order_id.clone(), purchase.body.quantity, purchase.body.coupon_code.clone()));
    }

    /// The answer to a purchase that repeats the entry.
    pub fn repeat(&self, purchase: &Purchase) -> Option<Accepted> {
        let (order_id, quantity, coupon) = self.entry.get()?;
        (*quantity == purchase.body.quantity && *coupon == purchase.body.coupon_code).then(|| Accepted {
            order_id: order_id.clone(),
            status: OrderStatus::Queued,
            reserved: false,
            degraded: Vec::new(),
            request_id: purchase.arrival.id.to_string(),
        })
    }
}
