//! The buyers who got a sale's units through this gateway, so that one who asks again when it is sold out hears of their
//! order rather than "sold out", and no store is asked.
//!
//! A winner is forgotten as soon as their order may have ended: when it is cancelled or refunded at any gateway, when
//! the time to pay is over, and when any unit is seen to have come back to the sale. So is one who is erased.

use std::collections::HashMap;

use parking_lot::Mutex;
use seckill_contract::{BuyerId, OrderId};
use tokio::time::Instant;

/// Further winners of one sale are not remembered.
const MAX_WINNERS: usize = 10_000;

#[derive(Default)]
pub(crate) struct Winners(Mutex<HashMap<BuyerId, Win>>);

#[derive(Clone)]
pub(crate) struct Win {
    pub order: OrderId,
    /// Of the purchase that made the order, if it had a key.
    pub fingerprint: Option<u64>,
    pub pay_by: Instant,
}

impl Winners {
    pub fn remember(&self, buyer: BuyerId, win: Win) {
        let mut winners = self.0.lock();
        if winners.len() < MAX_WINNERS {
            winners.entry(buyer).or_insert(win);
        }
    }

    pub fn win_of(&self, buyer: &str, now: Instant) -> Option<Win> {
        self.0.lock().get(buyer).filter(|win| now < win.pay_by).cloned()
    }

    pub(super) fn forget(&self, buyer: &BuyerId) {
        self.0.lock().remove(buyer);
    }

    pub(super) fn forget_all(&self) {
        *self.0.lock() = HashMap::new();
    }

    pub(super) fn forget_lapsed(&self, now: Instant) {
        let mut winners = self.0.lock();
        winners.retain(|_, win| now < win.pay_by);
        winners.shrink_to_fit();
    }
}
