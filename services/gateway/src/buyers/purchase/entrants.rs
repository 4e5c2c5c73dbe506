//! The buyers who have entered a draw through this gateway. A repeat of theirs is answered from memory, so a script's
//! hundred clicks spend none of the limits that everyone shares, and keep nobody else out.

use moka::{policy::EvictionPolicy, sync::Cache};
use seckill_contract::{
    BuyerId, CouponCode, OrderId, Quantity, SaleId,
    orders::{Accepted, OrderStatus},
};

use super::Purchase;

/// Beyond this, the entrant who clicked longest ago is forgotten, and their next repeat goes to the order service.
const REMEMBERED: u64 = 50_000;

pub(super) struct Entrants(Cache<(SaleId, BuyerId), (OrderId, Quantity, Option<CouponCode>)>);

impl Entrants {
    pub fn new() -> Self {
        Self(Cache::builder().max_capacity(REMEMBERED).eviction_policy(EvictionPolicy::lru()).build())
    }

    pub fn remember(&self, purchase: &Purchase, accepted: &Accepted) {
        if let Some(key) = key(purchase) {
            self.0.insert(key, (accepted.order_id.clone(), purchase.body.quantity, purchase.body.coupon_code.clone()));
        }
    }

    /// The answer to a purchase that repeats its buyer's entry.
    pub fn repeat(&self, purchase: &Purchase) -> Option<Accepted> {
        let (order_id, quantity, coupon) = self.0.get(&key(purchase)?)?;
        (quantity == purchase.body.quantity && coupon == purchase.body.coupon_code).then(|| Accepted {
            order_id,
            status: OrderStatus::Queued,
            reserved: false,
            degraded: Vec::new(),
            request_id: purchase.arrival.id.to_string(),
        })
    }
}

/// Nothing unless the draw is still to be made, as only until then is every entry known to be `queued`.
fn key(purchase: &Purchase) -> Option<(SaleId, BuyerId)> {
    purchase
        .is_in_entry_window()
        .then(|| Some((purchase.listing.sale.sale_id.clone(), purchase.buyer.id.parse().ok()?)))?
}
