//! Holds what each buyer was told against the orders, and against what that buyer had been told before.

use std::collections::HashSet;

use seckill_contract::{OrderId, orders::OrderStatus};

use super::{
    books::{Orders, groups},
    claims::{Claim, Findings},
    tables::{Order, Tables},
};
use crate::{Answer, Record, Said};

/// An answer, and its place in the record.
type Heard<'a> = (u32, &'a Answer);

pub(super) fn check(record: &Record, orders: &Orders, found: &mut Findings) {
    let mut owned = groups(orders.values().map(|order| (order.buyer.as_str(), *order)));
    let mut heard: Vec<Heard> = (0..).zip(&record.answers).collect();
    heard.sort_by_key(|(_, answer)| (answer.buyer, answer.key));
    for answers in heard.chunk_by(|(_, a), (_, b)| a.buyer == b.buyer) {
        let (buyer, sale) = (record.buyer_id(answers[0].1.buyer), &record.sales[usize::from(answers[0].1.sale)]);
        let (mut promised, mut unknown) = (HashSet::new(), 0);
        for answers in answers.chunk_by(|(_, a), (_, b)| a.key == b.key) {
            match answers.iter().find_map(|(place, answer)| Some((*place, accepted(answer)?))) {
                Some((place, id)) => {
                    let order = orders.get(id.as_str()).filter(|order| order.buyer == buyer && order.sale_id == *sale);
                    found.check(Claim::AcceptedExists, id, order.is_some(), || {
                        format!("was accepted for {buyer}, who has no such order in {sale}")
                    });
                    purchases(answers, place, id, order.copied(), found);
                    statuses(answers, id, order.copied(), found);
                    promised.insert(id.as_str());
                }
                None => unknown += usize::from(answers.iter().any(|(_, answer)| answer.said == Said::Unknown)),
            }
        }
        unpromised_orders(
            &buyer,
            answers,
            &owned.remove(buyer.as_str()).unwrap_or_default(),
            &promised,
            unknown,
            found,
        );
    }
    let ours = format!("{}-", record.run);
    for (buyer, orders) in owned.iter().filter(|(buyer, _)| buyer.starts_with(&ours)) {
        unpromised_orders(buyer, &[], orders, &HashSet::new(), 0, found);
    }
}

/// Holds each order against what its buyer asked for.
pub(super) fn baskets(record: &Record, tables: &Tables, found: &mut Findings) {
    for order in &tables.orders {
        let Some(basket) = record.buyer_number(&order.buyer).and_then(|buyer| record.basket(buyer)) else { continue };
        let coupon = basket.coupon.map(|index| &record.coupons[index as usize]);
        let as_asked = order.quantity == basket.quantity && order.coupon_code.as_ref() == coupon;
        found.check(Claim::OrderedAsAsked, &order.order_id, as_asked, || {
            let [stored, asked] = [order.coupon_code.as_ref(), coupon].map(|code| code.map_or("no coupon", |it| it));
            format!("is for {} with {stored}, but {} with {asked} were asked for", order.quantity, basket.quantity)
        });
    }
}

/// How many orders no `202` named.
pub(super) fn unannounced<'a>(record: &Record, orders: impl Iterator<Item = &'a Order>) -> u64 {
    let named: HashSet<_> = record.answers.iter().filter_map(accepted).map(OrderId::as_str).collect();
    orders.filter(|order| !named.contains(order.order_id.as_str())).count() as u64
}

/// Beyond the orders that were promised, a buyer may have one for each key whose outcome stayed unknown.
fn unpromised_orders(
    buyer: &str,
    answers: &[Heard],
    orders: &[&Order],
    promised: &HashSet<&str>,
    unknown: usize,
    found: &mut Findings,
) {
    let unpromised = orders.iter().filter(|order| !promised.contains(order.order_id.as_str())).count();
    let made_by_refusal = orders.iter().find_map(|order| {
        let maker = Record::fingerprint(order.request_id.as_bytes());
        answers.iter().find_map(|(_, answer)| match answer.said {
            Said::Refused { reason, request } if request == maker => Some((order, reason)),
            _ => None,
        })
    });
    found.check(Claim::RefusalsCreateNothing, buyer, unpromised <= unknown && made_by_refusal.is_none(), || {
        match made_by_refusal {
            Some((order, reason)) => {
                format!("got {reason} for request {}, which made {}", order.request_id, order.order_id)
            }
            None => format!("has {unpromised} orders that no 202 named, after {unknown} unknown outcomes"),
        }
    });
}

/// `first` is the place of the key's first `202`.
fn purchases(answers: &[Heard], first: u32, id: &OrderId, order: Option<&Order>, found: &mut Findings) {
    for &(place, answer) in answers {
        match &answer.said {
            Said::Accepted { order: named, reserved, .. } => {
                if place != first {
                    found.check(Claim::RepeatsAgree, id, named == id, || format!("became {named} on a repeat"));
                }
                if let (true, Some(order)) = (reserved, order) {
                    found.check(Claim::ReservedConfirms, id, order.status != "rejected", || "was rejected".to_owned());
                }
            }
            Said::Refused { reason, .. } if answer.after > first => {
                let retryable = matches!(reason.status(), 429 | 503);
                found.check(Claim::RepeatsAgree, id, retryable, || format!("got {reason} on a repeat"));
            }
            Said::Shown { .. } | Said::NotFound { .. } => {
                let shown = matches!(answer.said, Said::Shown { .. });
                found.check(Claim::NeverMissing, id, shown, || "was answered with 404".to_owned());
            }
            Said::Refused { .. } | Said::Ranked { .. } | Said::Banned | Said::Unknown => {}
        }
    }
}

fn statuses(answers: &[Heard], id: &OrderId, order: Option<&Order>, found: &mut Findings) {
    let mut furthest: Option<(u32, OrderStatus)> = None;
    let is_refunded = order.is_some_and(|order| order.is_refunded());
    for &(place, answer) in answers {
        let (status, amount) = match answer.said {
            Said::Shown { status, amount_cents, .. } => (status, amount_cents),
            // A repeat's `202` may say `queued` for "not looked up", so it tells nothing unless it says more.
            Said::Accepted { status, .. } if status != OrderStatus::Queued => (status, None),
            _ => continue,
        };
        match furthest {
            Some((earlier, before)) if !leads_to(before, status.as_str(), is_refunded) => {
                let overlapped = answer.after <= earlier;
                found.check(Claim::StatusesAreTrue, id, overlapped, || format!("was shown {before}, then {status}"));
            }
            _ => furthest = Some((place, status)),
        }
        let stored = order.map_or("missing", |order| &order.status);
        found.check(Claim::StatusesAreTrue, id, leads_to(status, stored, is_refunded), || {
            format!("was shown {status}, but is {stored}")
        });
        if let (OrderStatus::Paid, Some(amount)) = (status, amount) {
            let charged =
                order.filter(|order| order.status == "paid" || order.is_refunded()).map(|order| order.amount_cents);
            found.check(Claim::ChargedAsTold, id, charged == Some(amount), || {
                format!("was paid with {amount} cents, but is {stored} at {}", order.map_or(0, |it| it.amount_cents))
            });
        }
    }
}

fn leads_to(earlier: OrderStatus, later: &str, is_refunded: bool) -> bool {
    match earlier {
        OrderStatus::Queued => true,
        OrderStatus::Confirmed => matches!(later, "confirmed" | "paid" | "cancelled" | "expired"),
        OrderStatus::Paid => later == "paid" || later == "cancelled" && is_refunded,
        last => last.as_str() == later,
    }
}

fn accepted(answer: &Answer) -> Option<&OrderId> {
    if let Said::Accepted { order, .. } = &answer.said { Some(order) } else { None }
}
