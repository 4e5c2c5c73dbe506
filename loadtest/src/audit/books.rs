//! Holds the stores against each other: units, orders, debts and money. Each pass is linear in the rows.

use std::{
    collections::{HashMap, HashSet},
    hash::Hash,
};

use chrono::TimeDelta;
use seckill_contract::sales::Books;

use super::{
    claims::{Claim, Findings},
    tables::{Order, Tables},
};

pub(super) type Orders<'a> = HashMap<&'a str, &'a Order>;

/// A cancellation is timed by a service's clock, and an order by the database's.
const CLOCK_SKEW: TimeDelta = TimeDelta::seconds(1);

pub(super) fn units(tables: &Tables, books: &[Books], found: &mut Findings) {
    let live = || tables.orders.iter().filter(|order| order.is_live());
    let ordered = sums(live().map(|order| (order.sale_id.as_str(), order.quantity.into())));
    let sold = tables.ledger.iter().filter(|entry| entry.state == "sold");
    let entered = sums(sold.map(|entry| (entry.sale_id.as_str(), entry.quantity.into())));
    let books: HashMap<_, _> = books.iter().map(|books| (books.sale_id.as_str(), books)).collect();
    for sale in &tables.sales {
        let (id, total, counted) = (sale.sale_id.as_str(), sale.total, sale.sold);
        let (ordered, entered) = (*ordered.get(id).unwrap_or(&0), *entered.get(id).unwrap_or(&0));
        let most = ordered.max(entered).max(counted);
        let restocked =
            tables.later_totals.get(id).is_some_and(|&later| entered.max(counted) <= total && most <= later);
        found.check(Claim::NotOversold, id, most <= total || restocked, || format!("{most} units are sold of {total}"));
        let redis = books.get(id).map(|books| (books.available, books.pending, books.consistent));
        let in_redis = redis == Some((total - ordered, 0, true)) || tables.archived.contains(id);
        let adds_up = in_redis && (entered, counted) == (ordered, ordered);
        found.check(Claim::UnitsAddUp, id, adds_up, || {
            let redis = redis.map_or("nothing".to_owned(), |(available, pending, consistent)| {
                format!("{available} available, {pending} pending{}", if consistent { "" } else { ", inconsistent" })
            });
            format!("total {total}, live orders {ordered}, ledger {entered}, sold count {counted}; Redis has {redis}")
        });
    }
    for ((sale, buyer), count) in sums(live().map(|order| ((&order.sale_id, &order.buyer), 1))) {
        found.check(Claim::OneLiveOrder, format_args!("{buyer} in {sale}"), count == 1, || format!("has {count}"));
    }
}

/// Finds an oversell that has since cleared, from the time for which each order certainly held its units.
/// `never_lowered` says that no sale's total was ever above what it is; otherwise only unchanged sales can be judged.
pub(super) fn history(tables: &Tables, never_lowered: bool, found: &mut Findings) {
    let cancellations = tables.notices.iter().filter(|notice| notice.kind == "cancelled");
    let cancelled_at: HashMap<_, _> = cancellations.map(|notice| (&notice.order_id, notice.at - CLOCK_SKEW)).collect();
    let mut changes = HashMap::<_, Vec<_>>::new();
    for order in &tables.orders {
        let end = match order.status.as_str() {
            "confirmed" | "paid" => None,
            "expired" => Some(order.pay_by),
            _ => Some(cancelled_at.get(&order.order_id).copied().unwrap_or(order.created_at)),
        };
        if end.is_none_or(|end| end > order.created_at) {
            let (changes, units) = (changes.entry(&order.sale_id).or_default(), i64::from(order.quantity));
            changes.push((order.created_at, units));
            changes.extend(end.map(|end| (end, -units)));
        }
    }
    for sale in tables.sales.iter().filter(|sale| never_lowered || sale.revision == 1) {
        let mut changes = changes.remove(&sale.sale_id).unwrap_or_default();
        changes.sort_unstable();
        let held = changes.into_iter().scan(0, |held, (at, units)| {
            *held += units;
            Some((*held, at))
        });
        let (most, at) = held.max().unwrap_or_default();
        let total = sale.total.max(tables.later_totals.get(&sale.sale_id).copied().unwrap_or_default());
        found.check(Claim::NoPastOversell, &sale.sale_id, most <= total, || {
            format!("{most} units of {total} were held at {at}")
        });
    }
}

pub(super) fn ledger(tables: &Tables, orders: &Orders, found: &mut Findings) {
    let entries: HashMap<_, _> = tables.ledger.iter().map(|entry| (&entry.order_id, entry)).collect();
    for order in &tables.orders {
        let entry = entries.get(&order.order_id);
        let agrees = entry.is_some_and(|entry| {
            (entry.state == "sold") == order.is_live()
                && (&entry.sale_id, &entry.buyer, entry.quantity) == (&order.sale_id, &order.buyer, order.quantity)
        });
        found.check(Claim::LedgerMatches, &order.order_id, agrees, || {
            let entry = entry.map(|entry| format!("{} {} for {}", entry.quantity, entry.state, entry.buyer));
            let entry = entry.as_deref().unwrap_or("nothing");
            format!("is {} {} for {}, and the ledger has {entry}", order.quantity, order.status, order.buyer)
        });
        let overdue = order.status == "confirmed" && order.past_pay_by;
        found.check(Claim::UnpaidExpires, &order.order_id, !overdue, || "is still confirmed".to_owned());
    }
    for entry in tables.ledger.iter().filter(|entry| entry.state == "sold" && !orders.contains_key(&*entry.order_id)) {
        found.check(Claim::LedgerMatches, &entry.order_id, false, || "is sold in the ledger, with no order".to_owned());
    }
}

pub(super) fn waiters(tables: &Tables, found: &mut Findings) {
    let frozen: HashSet<_> = tables.sales.iter().filter(|sale| sale.frozen).map(|sale| &sale.sale_id).collect();
    for waiter in tables.waiters.iter().flatten() {
        found.check(Claim::WaitersAreServed, &waiter.order_id, frozen.contains(&waiter.sale_id), || {
            format!("still waits in {}", waiter.sale_id)
        });
    }
}

/// A purchase that every store has lost leaves books that agree. Its only trace is that its buyer has asked for it.
pub(super) fn losses(tables: &Tables, orders: &Orders, found: &mut Findings) {
    for lost in tables.lost.iter().flatten() {
        found.check(Claim::NoneKnownLost, &lost.order_id, orders.contains_key(lost.order_id.as_str()), || {
            "was accepted, and is in no store".to_owned()
        });
    }
}

pub(super) fn debts(tables: &Tables, orders: &Orders, found: &mut Findings) {
    let notices = groups(tables.notices.iter().map(|notice| (notice.order_id.as_str(), notice)));
    let points = groups(tables.points.iter().map(|points| (points.order_id.as_str(), points)));
    for order in &tables.orders {
        let (id, status) = (order.order_id.as_str(), order.status.as_str());
        found.check(Claim::DebtsSettled, id, !order.coupon_is("deferred") && !order.provider_owed, || {
            if order.provider_owed { "is owed to the provider" } else { "still has its coupon deferred" }.to_owned()
        });

        let notices = notices.get(id).map_or(&[][..], Vec::as_slice);
        let told = |kind: &str| notices.iter().any(|notice| notice.kind == kind && notice.buyer == order.buyer);
        let is_refunded = order.is_refunded() && (order.amount_cents > 0 || told("paid") || points.contains_key(id));
        let reached = match status {
            "confirmed" | "rejected" => &[status][..],
            _ if is_refunded => &["confirmed", "paid", status],
            _ => &["confirmed", status],
        };
        let true_ones = reached.iter().filter(|status| told(status)).count();
        let may_be_pruned = Some(order.created_at) < tables.notices_pruned_before;
        let once = notices.len() == true_ones && (true_ones == reached.len() || may_be_pruned);
        let story = || format!("is {status}, with notices {:?}", Vec::from_iter(notices.iter().map(|it| &it.kind)));
        found.check(Claim::NoticesOnce, id, once, story);
        let was = |what: &str| status == what || told(what);
        found.check(
            Claim::PaidOrNot,
            id,
            !(was("paid") && (was("expired") || was("cancelled") && !is_refunded)),
            story,
        );

        let rows = points.get(id).map_or(&[][..], Vec::as_slice);
        let earned = (status == "paid" || is_refunded).then_some(order.amount_cents / 100);
        let right = match rows {
            [] => earned.is_none(),
            [row] => row.credited && row.buyer == order.buyer && Some(row.points) == earned,
            _ => false,
        };
        found.check(Claim::PointsOnce, id, right, || {
            let credited: i64 = rows.iter().filter(|row| row.credited).map(|row| row.points).sum();
            format!("is {status} at {} cents, with {credited} points credited", order.amount_cents)
        });
    }
    for (claim, ids) in
        [(Claim::NoticesOnce, Vec::from_iter(notices.keys())), (Claim::PointsOnce, points.keys().collect())]
    {
        for id in ids.into_iter().filter(|id| !orders.contains_key(*id)) {
            found.check(claim, id, false, || "has them, but is no order".to_owned());
        }
    }
}

/// Release 0.1.0 neither told of a refund nor took its points back. `all_new` says that it stored none of these orders.
pub(super) fn refunds(tables: &Tables, all_new: bool, found: &mut Findings) {
    let Some(notices) = &tables.refund_notices else { return };
    let notices = groups(notices.iter().map(|notice| (&notice.order_id, notice.refund_cents)));
    let reversed = sums(tables.points.iter().map(|points| (&points.order_id, points.reversed)));
    for order in &tables.orders {
        let told = notices.get(&order.order_id).map_or(&[][..], Vec::as_slice);
        let reversed = reversed.get(&order.order_id).copied().unwrap_or_default();
        let is_untouched = told.is_empty() && reversed == 0;
        if is_untouched && (order.refund_cents == 0 || !all_new) {
            continue;
        }
        let due = order.amount_cents / 100 - (order.amount_cents - order.refund_cents) / 100;
        // A late coupon's refund may have come before an operator's.
        let most = told.iter().max().copied();
        let is_told = most == Some(order.refund_cents) && told.len() <= 1 + usize::from(order.is_refunded())
            || told.is_empty() && Some(order.created_at) < tables.notices_pruned_before;
        found.check(Claim::RefundsOnce, &order.order_id, is_told && reversed == due, || {
            format!("was refunded {}, with notices of {told:?} and {reversed} points taken back", order.refund_cents)
        });
    }
}

/// Holds each live order's discount against its coupon, which nobody may have changed since.
pub(super) fn discounts(tables: &Tables, found: &mut Findings) {
    let coupons: HashMap<_, _> = tables.coupons.iter().map(|coupon| (&coupon.code, coupon)).collect();
    let taken = tables.redemptions.iter().filter(|redemption| redemption.status != "invalid");
    let ever_used = sums(taken.map(|redemption| (&redemption.code, 1)));
    for order in tables.orders.iter().filter(|order| order.is_live()) {
        let Some(coupon) = order.coupon_code.as_ref().and_then(|code| coupons.get(code)) else { continue };
        let used = ever_used.get(&coupon.code).copied().unwrap_or_default();
        let is_true = match order.coupon_status.as_deref() {
            Some("applied") => order.discount_cents == coupon.discount_cents.min(order.price_cents),
            Some("invalid") => used >= coupon.max_uses,
            status => status == Some("deferred"),
        };
        found.check(Claim::DiscountsAreTrue, &order.order_id, is_true, || {
            let (worth, uses) = (coupon.discount_cents, coupon.max_uses);
            format!("has {} off, from a coupon of {worth} that was used {used} times of {uses}", order.discount_cents)
        });
    }
}

/// `prices_fixed` says that nobody has changed a sale's price since its orders were placed.
pub(super) fn money(tables: &Tables, orders: &Orders, prices_fixed: bool, found: &mut Findings) {
    let prices: HashMap<_, _> = tables.sales.iter().map(|sale| (&sale.sale_id, sale.price_cents)).collect();
    let applied = || tables.redemptions.iter().filter(|redemption| redemption.status == "applied");
    let redemptions: HashMap<_, _> = applied().map(|redemption| (&redemption.order_id, redemption)).collect();
    for order in &tables.orders {
        let Order { price_cents: price, amount_cents: amount, discount_cents: discount, refund_cents: refund, .. } =
            *order;
        let listed = prices.get(&order.sale_id).map(|price| price * i64::from(order.quantity));
        let adds_up = (amount - refund == price - discount || order.is_refunded())
            && [amount, discount, refund, price - discount].iter().all(|cents| *cents >= 0)
            && (refund == 0 || order.status == "paid" || order.is_refunded())
            && (!prices_fixed || order.status == "rejected" || listed == Some(price));
        found.check(Claim::MoneyAddsUp, &order.order_id, adds_up, || {
            format!("is {} with price {price}, discount {discount}, amount {amount}, refund {refund}", order.status)
        });

        let redemption = redemptions.get(&order.order_id);
        if order.coupon_code.is_some() || discount > 0 || redemption.is_some() {
            let backed = match redemption {
                Some(redemption) => {
                    order.is_live()
                        && order.coupon_is("applied")
                        && order.coupon_code.as_ref() == Some(&redemption.code)
                        && discount == redemption.discount_cents.min(price)
                }
                None => !order.is_live() || (discount == 0 && !order.coupon_is("applied")),
            };
            found.check(Claim::DiscountsAreBacked, &order.order_id, backed, || {
                let redeemed = redemption.map_or(0, |redemption| redemption.discount_cents);
                let coupon = order.coupon_status.as_deref().unwrap_or("absent");
                format!("is {} with its coupon {coupon} and {discount} off; {redeemed} are redeemed", order.status)
            });
        }
    }
    for redemption in applied().filter(|redemption| !orders.contains_key(&*redemption.order_id)) {
        found.check(Claim::DiscountsAreBacked, &redemption.order_id, false, || {
            "is redeemed, but is no order".to_owned()
        });
    }

    let redeemed = sums(applied().map(|redemption| (&redemption.code, 1)));
    let discounted = tables.orders.iter().filter(|order| order.is_live() && order.coupon_is("applied"));
    let discounted = sums(discounted.filter_map(|order| Some((order.coupon_code.as_ref()?, 1))));
    for coupon in &tables.coupons {
        let (redeemed, orders) =
            (*redeemed.get(&coupon.code).unwrap_or(&0), *discounted.get(&coupon.code).unwrap_or(&0));
        let (used, allowed) = (coupon.used, coupon.max_uses);
        found.check(Claim::CouponsNotOverused, &coupon.code, used == redeemed && used.max(orders) <= allowed, || {
            format!("allows {allowed} uses and counts {used}, with {redeemed} redemptions and {orders} orders")
        });
    }
}

pub(super) fn groups<K: Eq + Hash, V>(items: impl Iterator<Item = (K, V)>) -> HashMap<K, Vec<V>> {
    let mut groups = HashMap::<K, Vec<V>>::new();
    items.for_each(|(key, item)| groups.entry(key).or_default().push(item));
    groups
}

pub(super) fn sums<K: Eq + Hash>(items: impl Iterator<Item = (K, i64)>) -> HashMap<K, i64> {
    let mut sums = HashMap::new();
    items.for_each(|(key, amount)| *sums.entry(key).or_default() += amount);
    sums
}
