//! The ledger's rules, with no I/O: each order id is decided once, under `sold <= total` and one live order a buyer.

use std::collections::{HashMap, HashSet};

use seckill_contract::{
    BuyerId, Currency, OrderId, Quantity, SaleId,
    error::Reason,
    events::OrderEvent,
    internal::{
        records::{Hold, Terms},
        stock::Decision,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub(crate) enum State {
    Sold,
    Refused,
    Released,
}

/// A row of the ledger.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub(crate) sale_id: SaleId,
    pub(crate) order_id: OrderId,
    pub(crate) buyer: BuyerId,
    pub(crate) quantity: Quantity,
    pub(crate) state: State,
    /// Absent only if a release arrived before its request.
    pub(crate) hold: Option<Hold>,
}

pub(crate) struct Tally {
    pub(crate) total: i64,
    pub(crate) sold: i64,
    pub(crate) epoch: i64,
    pub(crate) currency: Currency,
}

/// The part of the ledger that one batch touches, read under its sales' row locks.
#[derive(Default)]
pub(crate) struct Page {
    pub(crate) sales: HashMap<SaleId, Tally>,
    pub(crate) entries: HashMap<(SaleId, OrderId), Entry>,
    pub(crate) live_buyers: HashSet<(SaleId, BuyerId)>,
    /// The entries that have to be written back.
    pub(crate) changed: HashSet<(SaleId, OrderId)>,
}

impl Page {
    /// The id's entry as it stands now, deciding it if need be. Nothing if the hold is from an earlier epoch: Redis
    /// no longer counts it, and may have promised its units to someone else.
    pub(crate) fn commit(&mut self, hold: &Hold) -> Option<Entry> {
        let Hold { purchase, terms } = hold;
        let key = (purchase.sale_id.clone(), purchase.order_id.clone());
        if let Some(entry) = self.entries.get(&key) {
            return Some(entry.clone());
        }
        let (buyer, units) = ((purchase.sale_id.clone(), purchase.buyer.clone()), i64::from(purchase.quantity.get()));
        let refusal = match self.sales.get_mut(&purchase.sale_id) {
            None => Some(Reason::NotFound),
            // A record that cannot be read is refused in any epoch.
            Some(_) if terms.refusal == Some(Reason::InvalidRequest) => terms.refusal,
            Some(sale) if sale.epoch != terms.epoch => return None,
            Some(_) if terms.refusal.is_some() => terms.refusal,
            Some(_) if self.live_buyers.contains(&buyer) => Some(Reason::AlreadyOrdered),
            Some(sale) if sale.sold + units > sale.total => Some(Reason::SoldOut),
            Some(sale) => {
                sale.sold += units;
                self.live_buyers.insert(buyer);
                None
            }
        };
        let currency = self.sales.get(&purchase.sale_id).map(|sale| sale.currency).unwrap_or_default();
        Some(self.write(Entry {
            sale_id: key.0,
            order_id: key.1,
            buyer: purchase.buyer.clone(),
            quantity: purchase.quantity,
            state: if refusal.is_some() { State::Refused } else { State::Sold },
            hold: Some(Hold { purchase: purchase.clone(), terms: Terms { refusal, currency, ..*terms } }),
        }))
    }

    /// Gives a sold entry's units back, once. An id not seen yet is written down as released, for its request to find.
    pub(crate) fn release(&mut self, order: &Release) -> Entry {
        let Release { sale_id, order_id, buyer, quantity } = order.clone();
        match self.entries.get(&(sale_id.clone(), order_id.clone())).cloned() {
            Some(entry) if entry.state == State::Sold => {
                if let Some(sale) = self.sales.get_mut(&sale_id) {
                    sale.sold -= i64::from(entry.quantity.get());
                }
                self.write(Entry { state: State::Released, ..entry })
            }
            Some(entry) => entry,
            None => self.write(Entry { sale_id, order_id, buyer, quantity, state: State::Released, hold: None }),
        }
    }

    fn write(&mut self, entry: Entry) -> Entry {
        let key = (entry.sale_id.clone(), entry.order_id.clone());
        self.changed.insert(key.clone());
        self.entries.insert(key, entry.clone());
        entry
    }
}

/// An order that was cancelled or has expired.
#[derive(Clone, Debug)]
pub(crate) struct Release {
    pub(crate) sale_id: SaleId,
    pub(crate) order_id: OrderId,
    pub(crate) buyer: BuyerId,
    pub(crate) quantity: Quantity,
}

impl From<OrderEvent> for Release {
    fn from(OrderEvent { sale_id, order_id, buyer, quantity, .. }: OrderEvent) -> Self {
        Self { sale_id, order_id, buyer, quantity }
    }
}

impl From<Entry> for Release {
    fn from(Entry { sale_id, order_id, buyer, quantity, .. }: Entry) -> Self {
        Self { sale_id, order_id, buyer, quantity }
    }
}

impl Entry {
    /// The answer to `asked`: the request as first stored, refused unless its units are sold now.
    pub(crate) fn answer(self, asked: Hold) -> Decision {
        let mut hold = self.hold.unwrap_or(asked);
        if self.state == State::Released {
            hold.terms.refusal = Some(Reason::WrongState);
        }
        Decision::Decided(hold)
    }
}
