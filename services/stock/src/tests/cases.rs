//! Single stories, told step by step against the real scripts and SQL.

use std::time::{Duration, SystemTime};

use chrono::{TimeDelta, Utc};
use futures_util::future::join_all;
use seckill_contract::{
    SaleId,
    error::Reason,
    internal::{
        records::{Hold, Purchase, Terms},
        stock::{Decision, Reservation},
    },
};
use seckill_stack::Server;

use super::{
    actors::release_of,
    stores::{Stores, arrivals, purchase, sale_of, sure},
};
use crate::store::sales::Put;
use crate::{
    decide::Entry,
    store::{FencingToken, Shrunk, holds::Standing},
};

#[tokio::test]
async fn a_release_that_overtakes_its_reserve_keeps_it_from_taking_units() {
    let sale = Sale::of(2).await;
    let late = sale.purchase(1, 1);
    sale.release(&late).await;
    assert!(matches!(sale.reserve(&late).await, Reservation::Known { .. }));

    let terms = sale.hold(2, 1).await.terms;
    assert_eq!(sale.commit(&[Hold { purchase: late, terms }]).await, [Some(Reason::WrongState)]);
    assert_eq!(sale.books().await, Books { available: 1, pending: 1, sold: 0 });
}

#[tokio::test]
async fn a_release_made_twice_gives_the_units_back_once() {
    let sale = Sale::of(4).await;
    let holds = [sale.hold(1, 2).await, sale.hold(2, 1).await];
    sale.commit(&holds).await;
    for _ in 0..2 {
        sale.release(&holds[0].purchase).await;
        assert_eq!(sale.books().await, Books { available: 3, pending: 0, sold: 1 });
    }
    assert_eq!(sale.commit(&holds).await, [Some(Reason::WrongState), None]);
    assert_eq!(sale.books().await, Books { available: 3, pending: 0, sold: 1 });
}

#[tokio::test]
async fn buying_goes_on_after_redis_forgets_its_scripts() {
    let redis = Server::redis().await.unwrap();
    let sale = Sale::in_stores(Stores::with_redis(&redis).await, 3).await;
    sale.hold(1, 1).await;
    sale.stores.redis::<()>(redis::cmd("SCRIPT").arg("FLUSH")).await;

    // One attempt: the buyer must not see even a passing fault.
    let deadline = seckill_runtime::http::RequestContext::background().deadline;
    let answers = sale
        .stores
        .holds
        .reserve(deadline, &sale.id, &arrivals(&[sale.purchase(2, 1)], Standing::NobodyWaits))
        .await
        .unwrap();
    assert!(matches!(answers[..], [Reservation::Held(_)]));
    assert_eq!(sale.books().await, Books { available: 1, pending: 2, sold: 0 });
}

#[tokio::test]
async fn a_batch_longer_than_lua_can_unpack_is_judged_as_if_one_by_one() {
    let sale = Sale::of(4_500).await;
    let mut batch: Vec<_> = (0..4_501).map(|buyer| sale.purchase(buyer, 1)).collect();
    batch.extend([sale.purchase(4_499, 1), purchase(&sale.id, 9_000, 4_499, 1)]);
    let arrivals = arrivals(&batch, Standing::NobodyWaits);
    for _ in 0..2 {
        let answers = sure(async |deadline| sale.stores.holds.reserve(deadline, &sale.id, &arrivals).await).await;
        let (held, rest) = answers.split_at(4_500);
        assert!(held.iter().all(|answer| matches!(answer, Reservation::Held(_))));
        let sold_out = Reservation::Refused { reason: Reason::SoldOut, order_id: None };
        let order_id = Some(batch[4_499].order_id.clone());
        assert_eq!(
            rest,
            [sold_out, held[0].clone(), Reservation::Refused { reason: Reason::AlreadyOrdered, order_id }]
        );
        assert_eq!(sale.books().await, Books { available: 0, pending: 4_500, sold: 0 });
    }
}

#[tokio::test]
async fn one_rejected_order_leaves_the_rest_of_its_batch_alone() {
    let sale = Sale::of(3).await;
    let (first, last) = (sale.hold(1, 1).await, sale.hold(2, 1).await);
    let same_buyer = Hold { purchase: purchase(&sale.id, 3, 1, 1), terms: first.terms };
    let batch = [first, same_buyer, last];
    for _ in 0..2 {
        assert_eq!(sale.commit(&batch).await, [None, Some(Reason::AlreadyOrdered), None]);
        assert_eq!(sale.books().await, Books { available: 1, pending: 0, sold: 2 });
    }
    let again = sale.reserve(&purchase(&sale.id, 4, 1, 1)).await;
    let order_id = Some(batch[0].purchase.order_id.clone());
    assert_eq!(again, Reservation::Refused { reason: Reason::AlreadyOrdered, order_id });
}

#[tokio::test]
async fn commits_that_race_with_no_sale_to_lock_leave_one_refusal_that_outlasts_the_sales_creation() {
    let other = Sale::of(1).await;
    let terms = other.hold(1, 1).await.terms;
    let sale = Sale { stores: other.stores, id: "not-made-yet".parse().unwrap() };
    let holds = [Hold { purchase: sale.purchase(1, 1), terms }];
    let commit = async || sure(async |deadline| sale.stores.ledger.commit(deadline, &holds).await).await.remove(0);

    let mut entries = join_all((0..4).map(|_| commit())).await;
    sale.put(1, 0).await;
    entries.push(commit().await);
    for entry in entries {
        assert_eq!(entry.unwrap().hold.unwrap().terms.refusal, Some(Reason::NotFound));
    }
    let refused = (holds[0].purchase.order_id.to_string(), "refused".to_owned());
    assert_eq!(sale.stores.ledger_rows(&sale.id).await, [refused]);
}

#[tokio::test]
async fn the_total_cannot_go_below_holds_that_the_ledger_has_yet_to_see() {
    let sale = Sale::of(5).await;
    let holds = [sale.hold(1, 2).await, sale.hold(2, 1).await];
    assert!(matches!(sale.shrink(2, 2).await, Shrunk::MoreIsTaken));
    assert_eq!(sale.books().await, Books { available: 2, pending: 3, sold: 0 });

    assert!(matches!(sale.shrink(3, 2).await, Shrunk::Done));
    assert_eq!(sale.reserve(&sale.purchase(3, 1)).await, SOLD_OUT);
    sale.put(3, 1).await;
    assert_eq!(sale.commit(&holds).await, [None, None]);
}

#[tokio::test]
async fn a_lowering_that_is_overtaken_never_raises_the_total() {
    let sale = Sale::of(5).await;
    // Two operators have both read revision 1.
    sale.shrink(1, 2).await;
    sale.shrink(4, 2).await;
    assert_eq!(sale.books().await.available, 1);

    sale.put(1, 1).await;
    sale.put(6, 2).await;
    sale.shrink(4, 2).await;
    assert_eq!(sale.books().await.available, 6);
}

#[tokio::test]
async fn a_reopened_sale_stays_shut_until_every_lease_has_run_out() {
    let sale = Sale::of(1).await;
    let winner = sale.hold(1, 1).await;
    sale.commit(std::slice::from_ref(&winner)).await;

    let asked_at = SystemTime::now();
    let leased = sure(async |deadline| sale.stores.holds.sold_out_lease(deadline, &sale.id, None).await).await;
    assert_eq!(leased.buyers, ["buyer-1"]);
    let Some((Reason::SoldOut, lease)) = leased.lease else { panic!("no lease in {leased:?}") };

    sale.release(&winner.purchase).await;
    let reopened = async {
        while sale.reserve(&sale.purchase(2, 1)).await == SOLD_OUT {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), reopened).await.expect("the sale reopens");
    // The scripts count whole milliseconds.
    assert!(asked_at.elapsed().unwrap() + Duration::from_millis(1) >= lease);
    assert_eq!(sale.books().await, Books { available: 0, pending: 1, sold: 0 });
}

#[tokio::test]
async fn a_snapshot_renews_a_lease_only_while_every_unit_is_taken_no_buyer_is_new_and_nothing_is_lost() {
    let sale = Sale::of(1).await;
    let Stores { sales, holds, .. } = &sale.stores;
    let row = [sure(async |deadline| sales.read(deadline, &sale.id).await).await.unwrap()];
    let renews =
        async || sure(async |deadline| holds.levels(deadline, &row, Utc::now()).await).await.remove(0).sold_out_at;
    assert_eq!(renews().await, None);

    let winner = sale.hold(1, 1).await;
    let leased = sure(async |deadline| holds.sold_out_lease(deadline, &sale.id, None).await).await.cursor;
    assert!(leased.is_some() && renews().await == leased);

    // Buyers are told "sold out" for a moment longer, but that moment must not be prolonged.
    sale.release(&winner.purchase).await;
    assert_eq!(renews().await, None);

    let waiter = [sale.purchase(2, 1)];
    let waited = arrivals(&waiter, Standing::Waited { pause_if_frozen: true });
    sure(async |deadline| holds.reserve(deadline, &sale.id, &waited).await).await;
    assert!(renews().await.is_some_and(|cursor| Some(cursor) != leased));

    let fail_over =
        redis::cmd("HSET").arg(format!("seckill:stock:{{{}}}:sale", sale.id)).arg(&["runId", "gone"]).clone();
    sale.stores.redis::<()>(&fail_over).await;
    assert_eq!(renews().await, None);
}

#[tokio::test]
async fn replicas_that_rebuild_after_the_same_loss_share_one_fence() {
    let sale = Sale::of(1).await;
    let fence = async |epoch, token: &str| {
        let token = FencingToken(token.to_owned());
        let row = sure(async |deadline| sale.stores.sales.fence(deadline, &sale.id, epoch, &token).await).await;
        row.map(|row| row.epoch)
    };
    assert_eq!(fence(1, "first loss").await, Some(2));
    assert_eq!(fence(2, "first loss").await, Some(2));
    assert_eq!(fence(2, "second loss").await, Some(3));
    assert_eq!(fence(2, "first loss").await, None);
}

#[tokio::test]
async fn a_purchase_at_a_price_that_has_changed_takes_nothing_but_a_repeat_keeps_its_order() {
    let sale = Sale::of(3).await;
    let at = |buyer, cents: i64| Purchase { price_cents: cents.try_into().ok(), ..sale.purchase(buyer, 1) };
    let first = sale.reserve(&at(1, 100)).await;
    assert!(matches!(first, Reservation::Held(Terms { refusal: None, .. })));
    sale.set_in_redis("price", 900).await;

    assert_eq!(sale.reserve(&at(1, 100)).await, first);
    assert_eq!(sale.reserve(&at(2, 100)).await, Reservation::Refused { reason: Reason::PriceChanged, order_id: None });
    let waiter = sale.reserve_as(WAITED, &at(3, 100)).await;
    assert!(matches!(waiter, Reservation::Held(Terms { refusal: Some(Reason::PriceChanged), .. })));
    assert_eq!(sale.books().await, Books { available: 2, pending: 1, sold: 0 });
    assert!(matches!(sale.reserve(&at(2, 900)).await, Reservation::Held(Terms { refusal: None, .. })));
}

#[tokio::test]
async fn a_purchase_behind_waiters_takes_nothing_but_is_told_of_a_repeat_or_a_refusal() {
    let sale = Sale::of(2).await;
    let behind = async |buyer| sale.reserve_as(Standing::BehindWaiters, &sale.purchase(buyer, 1)).await;
    let held = sale.hold(1, 1).await;
    assert_eq!(behind(1).await, Reservation::Held(held.terms));
    assert_eq!(behind(2).await, Reservation::Behind);
    sale.hold(3, 1).await;
    assert_eq!(behind(2).await, SOLD_OUT);
}

#[tokio::test]
async fn a_freeze_pauses_a_waiter_until_the_sale_ends() {
    let sale = Sale::of(2).await;
    let (first, second) = (sale.purchase(1, 1), sale.purchase(2, 1));
    sale.set_in_redis("frozen", 1).await;
    assert_eq!(sale.reserve_as(WAITED, &first).await, Reservation::Refused { reason: Reason::Frozen, order_id: None });
    sale.set_in_redis("frozen", 0).await;
    assert!(matches!(sale.reserve_as(WAITED, &first).await, Reservation::Held(Terms { refusal: None, .. })));

    let second = Purchase { requested_at: second.requested_at - TimeDelta::hours(2), ..second };
    sale.set_in_redis("frozen", 1).await;
    sale.set_in_redis("endsAt", (second.requested_at + TimeDelta::hours(1)).timestamp_millis()).await;
    let ended = sale.reserve_as(WAITED, &second).await;
    assert!(matches!(ended, Reservation::Held(Terms { refusal: Some(Reason::Ended), .. })));
}

const WAITED: Standing = Standing::Waited { pause_if_frozen: true };
const SOLD_OUT: Reservation = Reservation::Refused { reason: Reason::SoldOut, order_id: None };

struct Sale {
    stores: Stores,
    id: SaleId,
}

/// The first two by Redis, the last by the ledger.
#[derive(Debug, PartialEq)]
struct Books {
    available: i64,
    pending: i64,
    sold: i64,
}

impl Sale {
    async fn of(total: i64) -> Self {
        Self::in_stores(Stores::open().await, total).await
    }

    async fn in_stores(stores: Stores, total: i64) -> Self {
        Self { id: stores.new_sale(total).await, stores }
    }

    fn purchase(&self, buyer: usize, quantity: i32) -> Purchase {
        purchase(&self.id, buyer, buyer, quantity)
    }

    async fn reserve(&self, purchase: &Purchase) -> Reservation {
        self.reserve_as(Standing::NobodyWaits, purchase).await
    }

    async fn reserve_as(&self, standing: Standing, purchase: &Purchase) -> Reservation {
        let arrivals = arrivals(std::slice::from_ref(purchase), standing);
        sure(async |deadline| self.stores.holds.reserve(deadline, &self.id, &arrivals).await).await.remove(0)
    }

    async fn hold(&self, buyer: usize, quantity: i32) -> Hold {
        let purchase = self.purchase(buyer, quantity);
        match self.reserve(&purchase).await {
            Reservation::Held(terms) => Hold { purchase, terms },
            other => panic!("not held: {other:?}"),
        }
    }

    /// Gives each hold's refusal.
    async fn commit(&self, holds: &[Hold]) -> Vec<Option<Reason>> {
        let entries = sure(async |deadline| self.stores.ledger.commit(deadline, holds).await).await;
        self.advance(entries.iter().flatten().collect()).await;
        let refusal = |(entry, hold): (Option<Entry>, &Hold)| match entry.map(|entry| entry.answer(hold.clone())) {
            Some(Decision::Decided(hold)) => hold.terms.refusal,
            _ => panic!("stale: {hold:?}"),
        };
        entries.into_iter().zip(holds).map(refusal).collect()
    }

    async fn release(&self, purchase: &Purchase) {
        let entries = sure(async |deadline| self.stores.ledger.release(deadline, &[release_of(purchase)]).await).await;
        self.advance(entries.iter().collect()).await;
    }

    async fn advance(&self, entries: Vec<&Entry>) {
        sure(async |deadline| self.stores.holds.advance(deadline, &self.id, &entries).await).await;
    }

    async fn shrink(&self, total: i64, revision: i64) -> Shrunk {
        sure(async |deadline| self.stores.holds.shrink(deadline, &self.id, total, revision).await).await
    }

    async fn put(&self, total: i64, revision: i64) {
        let row =
            sure(async |deadline| self.stores.sales.put(deadline, &self.id, &sale_of(total), revision).await).await;
        let Put::Stored(row) = row else { panic!("the revision is not the current one") };
        sure(async |deadline| self.stores.holds.define(deadline, &row, false).await).await;
    }

    async fn set_in_redis(&self, field: &str, value: i64) {
        self.stores
            .redis::<()>(redis::cmd("HSET").arg(crate::store::key(&self.id, "sale")).arg(field).arg(value))
            .await;
    }

    async fn books(&self) -> Books {
        let rows =
            sure(async |deadline| self.stores.sales.read_these(deadline, std::slice::from_ref(&self.id)).await).await;
        let counts = sure(async |deadline| self.stores.holds.counts(deadline, &rows).await).await[0];
        Books { available: counts.total - counts.taken, pending: counts.pending, sold: rows[0].sold }
    }
}
