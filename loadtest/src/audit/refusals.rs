//! Checks that a buyer who was turned down for a lack of units, or for an earlier order, was told the truth.
//!
//! Nobody outside can see the stock at the instant of a refusal. So each is held against the most that could have been
//! taken by then: every purchase sent before it was heard, unless that was refused too. Units that came back or were
//! added later do not count as free, since during a fault they may be on their way for any length of time.

use std::collections::HashMap;

use seckill_contract::error::Reason;

use super::{
    books::{groups, sums},
    claims::{Claim, Findings},
    tables::{Order, Tables},
};
use crate::{Record, Said};

/// A purchase that got a `202`, or an unknown outcome, and so may have taken units.
#[derive(Clone, Copy)]
struct Taker {
    buyer: u32,
    key: u16,
    sale: u16,
    /// How many answers had been heard when it was first sent.
    sent_after: u32,
    units: i64,
}

pub(super) fn check(record: &Record, tables: &Tables, found: &mut Findings) {
    let takers = takers(record);
    refusals(record, tables, &takers, found);
    rejections(record, tables, &takers, found);
}

fn refusals(record: &Record, tables: &Tables, takers: &[Taker], found: &mut Findings) {
    let by_buyer = groups(takers.iter().map(|taker| (taker.buyer, taker)));
    // Anyone may buy in a run's sale, and there is no telling when they did.
    let strangers = tables.orders.iter().filter(|order| record.buyer_number(&order.buyer).is_none());
    let strangers = sums(strangers.map(|order| (&order.sale_id, order.quantity.into())));
    let mut taken = Vec::from_iter(record.sales.iter().map(|sale| strangers.get(sale).copied().unwrap_or_default()));
    let mut unsent = takers.iter().peekable();

    for (place, answer) in (0..).zip(&record.answers) {
        while let Some(taker) = unsent.next_if(|taker| taker.sent_after <= place) {
            taken[usize::from(taker.sale)] += taker.units;
        }
        let Said::Refused { reason, .. } = answer.said else { continue };
        let sale = usize::from(answer.sale);
        let Some(&stock) = record.opening_stock.get(sale) else { continue };
        let left = i64::from(stock) - taken[sale];
        let is_earlier_order = |taker: &&Taker| taker.key != answer.key && taker.sent_after <= place;
        let has_another = || by_buyer.get(&answer.buyer).is_some_and(|takers| takers.iter().any(is_earlier_order));
        let reason = Reason::from(reason);
        let is_true = match reason {
            // In a draw it says that there is no room for another latecomer.
            Reason::SoldOut if tables.draws.iter().any(|draw| draw.sale_id == record.sales[sale]) => continue,
            Reason::SoldOut => left <= 0,
            Reason::InsufficientStock => left < units(record, answer.buyer),
            Reason::AlreadyOrdered => has_another(),
            // A buyer sends the same basket every time.
            Reason::IdempotencyConflict => false,
            _ => continue,
        };
        found.check(Claim::RefusalsAreTrue, format_args!("{}-b{}", record.run, answer.buyer), is_true, || {
            format!("got {reason}, with {} or more units left in {}", left.max(0), record.sales[sale])
        });
    }
}

/// A waiting purchase is decided at a time of which the record knows nothing, so here the whole run counts.
fn rejections(record: &Record, tables: &Tables, takers: &[Taker], found: &mut Findings) {
    let lacked_units = |order: &&Order| matches!(order.reason.as_deref(), Some("sold_out" | "insufficient_stock"));
    let others = tables.orders.iter().filter(|order| !lacked_units(order));
    let taken = sums(others.map(|order| (&order.sale_id, order.quantity.into())));
    let stocks: HashMap<_, _> = record.sales.iter().zip(&record.opening_stock).collect();
    for order in tables.orders.iter().filter(lacked_units) {
        let Some(&&stock) = stocks.get(&order.sale_id) else { continue };
        let left = i64::from(stock) - taken.get(&order.sale_id).unwrap_or(&0);
        found.check(Claim::RefusalsAreTrue, &order.order_id, left < order.quantity.into(), || {
            format!("was rejected for a lack of units, though {left} were never sold")
        });
    }

    let purchases = sums(takers.iter().map(|taker| (taker.buyer, 1)));
    for order in tables.orders.iter().filter(|order| order.reason.as_deref() == Some("already_ordered")) {
        let Some(buyer) = record.buyer_number(&order.buyer) else { continue };
        found.check(Claim::RefusalsAreTrue, &order.order_id, purchases.get(&buyer) > Some(&1), || {
            "was rejected as a second order, but is its buyer's only one".to_owned()
        });
    }
}

/// In the order in which they were sent.
fn takers(record: &Record) -> Vec<Taker> {
    let mut takers = HashMap::new();
    for answer in record.answers.iter().filter(|it| matches!(it.said, Said::Accepted { .. } | Said::Unknown)) {
        let (buyer, key) = (answer.buyer, answer.key);
        let first = Taker { buyer, key, sale: answer.sale, sent_after: answer.after, units: units(record, buyer) };
        let taker = takers.entry((buyer, key)).or_insert(first);
        taker.sent_after = taker.sent_after.min(answer.after);
    }
    let mut takers = Vec::from_iter(takers.into_values());
    takers.sort_by_key(|taker| taker.sent_after);
    takers
}

fn units(record: &Record, buyer: u32) -> i64 {
    record.basket(buyer).map_or(1, |basket| basket.quantity.into())
}
