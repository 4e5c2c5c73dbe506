//! Every claim passes on sound books, and fails on books that are spoilt in one way.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use seckill_contract::{
    OrderId, Time,
    error::Reason,
    orders::OrderStatus::{self, Cancelled, Confirmed, Paid, Queued},
    sales::Books,
};

use super::{
    claims::{CLAIMS, Claim, Claim::*},
    examine,
    provider::Account,
    tables::{
        Checkout, Coupon, Draw, DrawEntry, Entry, LostOrder, Notice, Order, Points, Redemption, RefundNotice, Sale,
        Tables, Waiter,
    },
};
use crate::{Answer, Record, Said, draw_formula, record::Basket};

struct World {
    tables: Tables,
    books: Books,
    lag: f64,
    record: Record,
    has_record: bool,
}

fn id(number: u32) -> OrderId {
    format!("{number:032x}").parse().unwrap()
}

fn accepted(number: u32) -> Said {
    Said::Accepted { order: id(number), status: Queued, reserved: true }
}

fn shown(status: OrderStatus, cents: i64) -> Said {
    Said::Shown { order: id(0), status, amount_cents: Some(cents) }
}

fn refused(reason: Reason, request: &str) -> Said {
    Said::Refused { reason: reason.into(), request: Record::fingerprint(request.as_bytes()) }
}

fn second(number: i64) -> Time {
    Time::default() + TimeDelta::seconds(number)
}

impl World {
    /// Buyer 0 paid with a coupon, buyer 1 has an unpaid order, and buyer 2 was refused.
    fn sound() -> Self {
        let mut world = Self {
            tables: Tables {
                sales: vec![Sale {
                    sale_id: "s".into(),
                    price_cents: 1_000,
                    total: 3,
                    sold: 0,
                    revision: 1,
                    frozen: false,
                }],
                coupons: vec![Coupon { code: "C".into(), discount_cents: 300, max_uses: 1, used: 1 }],
                refund_notices: Some(Vec::new()),
                ..Tables::default()
            },
            books: Books {
                sale_id: "s".parse().unwrap(),
                total: 3,
                available: 3,
                pending: 0,
                sold: 0,
                consistent: true,
            },
            lag: 0.0,
            has_record: true,
            record: Record {
                run: "r".into(),
                sales: vec!["s".into()],
                coupons: vec!["C".into()],
                opening_stock: vec![3],
                ..Record::default()
            },
        };
        world.sell(0, 0).sell(1, 1).discount(0).notice(0, "paid");
        world.tables.orders[0].status = "paid".into();
        world.tables.points.push(Points {
            order_id: id(0).to_string(),
            buyer: "r-b0".into(),
            points: 7,
            credited: true,
            reversed: 0,
        });
        world.record.set_basket(0, Basket { quantity: 1, coupon: Some(0) });
        world.record.set_basket(1, Basket { quantity: 1, coupon: None });
        world.tell(0, accepted(0)).tell(0, shown(Confirmed, 700)).tell(0, shown(Paid, 700)).tell(0, accepted(0));
        world.tell(1, accepted(1)).tell(2, refused(Reason::ProductLimit, "other"));
        world
    }

    fn sell(&mut self, number: u32, buyer: u32) -> &mut Self {
        let (order_id, sale_id, buyer) = (id(number).to_string(), "s".to_owned(), self.record.buyer_id(buyer));
        self.tables.orders.push(Order {
            order_id: order_id.clone(),
            sale_id: sale_id.clone(),
            buyer: buyer.clone(),
            quantity: 1,
            status: "confirmed".into(),
            price_cents: 1_000,
            amount_cents: 1_000,
            request_id: format!("request-{number}"),
            ..Order::default()
        });
        self.tables.ledger.push(Entry { order_id, sale_id, buyer, quantity: 1, state: "sold".into() });
        self.tables.sales[0].sold += 1;
        self.books.available -= 1;
        self.notice(self.tables.orders.len() - 1, "confirmed")
    }

    fn discount(&mut self, index: usize) -> &mut Self {
        let order = &mut self.tables.orders[index];
        (order.coupon_code, order.coupon_status) = (Some("C".into()), Some("applied".into()));
        (order.discount_cents, order.amount_cents) = (300, 700);
        let (order_id, status) = (order.order_id.clone(), "applied".into());
        self.tables.redemptions.push(Redemption { order_id, code: "C".into(), status, discount_cents: 300 });
        self
    }

    fn notice(&mut self, index: usize, kind: &str) -> &mut Self {
        let Order { order_id, buyer, .. } = self.tables.orders[index].clone();
        self.tables.notices.push(Notice { order_id, buyer, kind: kind.into(), at: Time::default() });
        self
    }

    /// Makes buyer 0's discount one that arrived after the payment.
    fn refund(&mut self) -> &mut Self {
        (self.tables.orders[0].amount_cents, self.tables.orders[0].refund_cents) = (1_000, 300);
        (self.tables.points[0].points, self.tables.points[0].reversed) = (10, 3);
        self.tables.refund_notices = Some(vec![RefundNotice { order_id: id(0).to_string(), refund_cents: 300 }]);
        self.record.answers.retain(|answer| !matches!(answer.said, Said::Shown { .. }));
        self
    }

    /// Adds an order for two units that ended unpaid at `end`. The sound orders are made in second 10.
    fn past_order(&mut self, status: &str, end: i64) -> &mut Self {
        self.tables.orders.iter_mut().for_each(|order| order.created_at = second(10));
        self.sell(5, 5).tell(5, accepted(5)).notice(2, status).tables.notices.last_mut().unwrap().at = second(end);
        let order = &mut self.tables.orders[2];
        (order.status, order.quantity, order.pay_by) = (status.into(), 2, second(end));
        self
    }

    fn wait(&mut self) -> &mut Self {
        self.tables.waiters = Some(vec![Waiter { order_id: id(9).to_string(), sale_id: "s".into() }]);
        self
    }

    fn reject(&mut self, reason: &str) -> &mut Self {
        (self.tables.orders[1].status, self.tables.orders[1].reason) = ("rejected".into(), Some(reason.into()));
        self
    }

    fn tell(&mut self, buyer: u32, said: Said) -> &mut Self {
        let after = self.record.answers.len() as u32;
        self.record.answers.push(Answer { buyer, sale: 0, key: 0, after, said });
        self
    }

    /// Makes the sale a draw that the two orders won. A third entry waits for two units, and has the last rank.
    fn draw(&mut self) -> &mut Self {
        let ids = [0, 1, 2].map(|number| id(number).to_string());
        let digest = draw_formula::digest(ids.iter().map(String::as_str).collect());
        let ranks_in_order = |secret: &String| {
            let seed = draw_formula::hash([secret.as_str(), &digest]);
            ids.iter().map(|id| draw_formula::hash([seed.as_str(), id])).is_sorted()
        };
        let secret = (0..).map(|n: u32| n.to_string()).find(ranks_in_order).unwrap();
        self.tables.draws = vec![Draw {
            sale_id: "s".into(),
            draw_at: second(60),
            commitment: draw_formula::hash([secret.as_str()]),
            entries: Some(3),
            secret: Some(secret),
            digest: Some(digest),
            ..Draw::default()
        }];
        let entry = |(number, order_id)| DrawEntry {
            order_id,
            sale_id: "s".into(),
            number,
            quantity: 1 + number / 3,
            ..DrawEntry::default()
        };
        self.tables.entries = (1..).zip(ids).map(entry).collect();
        self
    }

    /// The paid order was paid through the provider. This gives what the provider says of it.
    fn check_out(&mut self) -> &mut Account {
        let Order { order_id, amount_cents, .. } = self.tables.orders[0].clone();
        let checkout =
            Checkout { order_id: order_id.clone(), paid_order: true, grace_seconds: 300, currency: "CNY".into() };
        self.tables.checkouts.push(checkout);
        let account = Account { payments: 1, captured: amount_cents, refunded: 0, currency: "CNY".into() };
        self.tables.provider.insert(Default::default()).entry(order_id).or_insert(account)
    }

    fn violated(&self) -> BTreeSet<Claim> {
        let (books, backlog) = ([self.books.clone()], BTreeMap::from([("order-confirm", self.lag)]));
        examine(&self.tables, &books, &backlog, self.has_record.then_some(&self.record))
            .against
            .keys()
            .map(|(claim, _)| *claim)
            .collect()
    }
}

#[test]
fn sound_books_pass() {
    let mut paid_on_a_page = World::sound();
    paid_on_a_page.check_out();
    assert_eq!(paid_on_a_page.violated(), BTreeSet::new());
    assert_eq!(World::sound().violated(), BTreeSet::new());
    assert_eq!(World::sound().draw().tell(1, Said::Ranked { order: id(1), rank: 2 }).violated(), BTreeSet::new());
}

#[test]
fn every_claim_can_fail() {
    type Spoil = fn(&mut World);
    let cases: &[(Claim, Spoil)] = &[
        (NotOversold, |world| world.tables.sales[0].total = 1),
        (NoPastOversell, |world| _ = world.past_order("expired", 11)),
        (NoPastOversell, |world| _ = world.past_order("cancelled", 12)),
        (UnitsAddUp, |world| world.books.available = 0),
        (UnitsAddUp, |world| world.books.pending = 1),
        (UnitsAddUp, |world| world.tables.sales.clear()),
        (LedgerMatches, |world| world.tables.ledger[1].state = "released".into()),
        (LedgerMatches, |world| _ = world.tables.orders.pop()),
        (UnpaidExpires, |world| world.tables.orders[1].past_pay_by = true),
        (OneLiveOrder, |world| _ = world.sell(2, 1)),
        (RepeatsAgree, |world| _ = world.tell(1, accepted(9))),
        (RepeatsAgree, |world| _ = world.tell(1, refused(Reason::SoldOut, "other"))),
        (AcceptedExists, |world| _ = world.tables.orders.pop()),
        (AcceptedExists, |world| world.tables.orders[1].buyer = "someone".into()),
        (NoneKnownLost, |world| {
            world.has_record = false;
            world.tables.lost = Some(vec![LostOrder { order_id: id(9).to_string() }]);
        }),
        (ReservedConfirms, |world| world.tables.orders[1].status = "rejected".into()),
        (RefusalsCreateNothing, |world| _ = world.sell(2, 2)),
        (RefusalsCreateNothing, |world| _ = world.sell(2, 7)),
        (RefusalsCreateNothing, |world| _ = world.tell(1, refused(Reason::Unavailable, "request-1"))),
        (RefusalsAreTrue, |world| _ = world.tell(2, refused(Reason::SoldOut, "other"))),
        (RefusalsAreTrue, |world| _ = world.tell(2, refused(Reason::SoldOut, "other")).tell(3, accepted(3))),
        (RefusalsAreTrue, |world| _ = world.tell(2, refused(Reason::InsufficientStock, "other"))),
        (RefusalsAreTrue, |world| _ = world.tell(2, refused(Reason::AlreadyOrdered, "other"))),
        (RefusalsAreTrue, |world| _ = world.tell(2, refused(Reason::IdempotencyConflict, "other"))),
        (RefusalsAreTrue, |world| _ = world.reject("sold_out")),
        (RefusalsAreTrue, |world| _ = world.reject("already_ordered")),
        (OrderedAsAsked, |world| world.record.set_basket(1, Basket { quantity: 2, coupon: None })),
        (OrderedAsAsked, |world| world.record.set_basket(1, Basket { quantity: 1, coupon: Some(0) })),
        (NeverMissing, |world| _ = world.tell(1, Said::NotFound { order: id(1) })),
        (StatusesAreTrue, |world| _ = world.tell(0, shown(Queued, 0))),
        (StatusesAreTrue, |world| _ = world.tell(1, shown(Cancelled, 0))),
        (BacklogDrains, |world| world.lag = 3.0),
        (WaitersAreServed, |world| _ = world.wait()),
        (DebtsSettled, |world| world.tables.orders[1].coupon_status = Some("deferred".into())),
        (DebtsSettled, |world| world.tables.orders[1].provider_owed = true),
        (NoticesOnce, |world| _ = world.notice(1, "confirmed")),
        (NoticesOnce, |world| _ = world.tables.notices.pop()),
        (PointsOnce, |world| world.tables.points[0].credited = false),
        (PointsOnce, |world| world.tables.points.clear()),
        (PointsOnce, |world| world.tables.points[0].points = 14),
        (RefundsOnce, |world| world.refund().tables.refund_notices = Some(Vec::new())),
        (RefundsOnce, |world| world.refund().tables.points[0].reversed = 0),
        (RefundsOnce, |world| world.tables.points[0].reversed = 3),
        (MoneyAddsUp, |world| world.tables.orders[1].amount_cents = 999),
        (MoneyAddsUp, |world| world.tables.sales[0].price_cents = 900),
        (CouponsNotOverused, |world| _ = world.discount(1)),
        (DiscountsAreBacked, |world| world.tables.redemptions.clear()),
        (DiscountsAreBacked, |world| world.tables.redemptions[0].discount_cents = 150),
        (DiscountsAreTrue, |world| world.tables.coupons[0].discount_cents = 400),
        (DiscountsAreTrue, |world| {
            world.tables.coupons[0].max_uses = 2;
            let order = &mut world.tables.orders[1];
            (order.coupon_code, order.coupon_status) = (Some("C".into()), Some("invalid".into()));
        }),
        (PaidOrNot, |world| _ = world.notice(0, "expired")),
        (ChargedAsTold, |world| _ = world.tell(0, shown(Paid, 1_000))),
        (DrawsRecompute, |world| world.draw().tables.draws[0].commitment.clear()),
        (DrawsRecompute, |world| _ = world.draw().tables.entries.pop()),
        (EntriesAreFenced, |world| world.draw().tables.entries[2].requested_at = second(62)),
        (EntriesAreFenced, |world| world.draw().tables.draws[0].entries = Some(2)),
        (RanksAreTrue, |world| _ = world.draw().tell(1, Said::Ranked { order: id(1), rank: 1 })),
        (NobodyIsSkipped, |world| _ = world.draw().tables.orders.remove(0)),
        (NobodyIsSkipped, |world| world.draw().tables.draws[0].beacon = Some("never given".into())),
        (UnitsAreOffered, |world| world.draw().tables.entries[2].quantity = 1),
        (NoticesOnce, |world| world.draw().tables.draws[0].cutoff = Some(2)),
        (LedgersAgree, |world| world.check_out().captured += 1),
        (LedgersAgree, |world| world.check_out().refunded = 1),
        (LedgersAgree, |world| world.check_out().currency = "JPY".into()),
        (LedgersAgree, |world| {
            world.check_out();
            world.tables.checkouts.clear();
        }),
        (ChargedOnce, |world| world.check_out().payments = 2),
        (ChargedKeepsOrder, |world| _ = world.notice(0, "expired").check_out()),
    ];
    for (index, (claim, spoil)) in cases.iter().enumerate() {
        let mut world = World::sound();
        spoil(&mut world);
        assert!(world.violated().contains(claim), "case {index} should break {claim:?}");
    }
    assert!(CLAIMS.iter().all(|(claim, ..)| cases.iter().any(|(tested, _)| tested == claim)));
}

#[test]
fn an_unknown_outcome_may_have_made_an_order() {
    let mut world = World::sound();
    world.sell(2, 2).tell(2, Said::Unknown);
    assert_eq!(world.violated(), BTreeSet::new());
}

#[test]
fn a_ban_may_refuse_a_repeat() {
    assert!(World::sound().tell(1, Said::Banned).violated().is_empty());
}

#[test]
fn a_refusal_that_was_sent_before_the_202_arrived_is_no_repeat() {
    let mut world = World::sound();
    world.tell(1, refused(Reason::SoldOut, "other")).record.answers.last_mut().unwrap().after = 0;
    assert!(!world.violated().contains(&RepeatsAgree));
}

#[test]
fn a_reserved_purchase_that_stays_queued_or_is_rejected_is_broken() {
    let mut world = World::sound();
    world.tell(2, accepted(2)).tell(2, Said::Shown { order: id(2), status: Queued, amount_cents: None });
    assert_eq!(world.violated(), BTreeSet::from([AcceptedExists]));
    assert!(World::sound().reject("unavailable").violated().contains(&ReservedConfirms));
}

#[test]
fn sold_out_is_true_once_a_purchase_in_flight_may_hold_the_last_unit() {
    let mut world = World::sound();
    world.tell(2, refused(Reason::SoldOut, "other")).tell(3, Said::Unknown).record.answers.last_mut().unwrap().after =
        0;
    assert_eq!(world.violated(), BTreeSet::new());
}

#[test]
fn the_waiters_of_a_frozen_sale_may_stay() {
    let mut world = World::sound();
    world.wait().tables.sales[0].frozen = true;
    assert_eq!(world.violated(), BTreeSet::new());
}

#[test]
fn units_that_came_back_may_be_sold_again() {
    for status in ["expired", "cancelled"] {
        assert!(!World::sound().past_order(status, 10).violated().contains(&NoPastOversell));
    }
}

#[test]
fn a_restock_between_the_snapshots_of_two_databases_is_no_oversell() {
    let mut world = World::sound();
    world.tables.ledger.pop();
    (world.tables.sales[0].total, world.tables.sales[0].sold) = (1, 1);
    world.tables.later_totals.insert("s".into(), 3);
    assert!(!world.violated().iter().any(|claim| claim.is_invariant()));
}

#[test]
fn a_refund_with_its_notice_and_its_points_passes() {
    assert_eq!(World::sound().refund().violated(), BTreeSet::new());
}

#[test]
fn a_paid_order_may_be_shown_cancelled_only_if_it_was_refunded_and_then_never_paid_again() {
    let is_true = |refund_cents, then: &[OrderStatus]| {
        let mut world = World::sound();
        (world.tables.orders[0].status, world.tables.orders[0].refund_cents) = ("cancelled".into(), refund_cents);
        then.iter().for_each(|&status| _ = world.tell(0, shown(status, 700)));
        !world.violated().contains(&StatusesAreTrue)
    };
    assert!(is_true(700, &[Cancelled]));
    assert!(!is_true(0, &[Cancelled]));
    assert!(!is_true(700, &[Cancelled, Paid]));
}
