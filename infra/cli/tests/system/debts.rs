//! What falls due later (expiry, refunds, deferred coupons and points) happens once, and no debt holds up another.

use futures_util::future::join_all;
use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
};
use sqlx::{Connection, PgConnection};

use crate::harness::*;

#[test]
fn payment_and_expiry_at_one_instant_end_in_one_or_the_other() {
    on_shared_stack(async |system| {
        let sale = system.sale(json!({"stock": 40})).await;
        let winners = system.rush(&sale, 40).await;
        join_all(winners.iter().map(async |(buyer, reply)| buyer.until(&reply.order_id(), "confirmed").await)).await;

        // The locks hold every payment back until all are under way. Then the time to pay ends: before any
        // payment's transaction began for ten orders, while they are being written for twenty, and much later for the rest.
        let mut db = PgConnection::connect(&system.status.postgres_url).await.unwrap();
        let mut locks = db.begin().await.unwrap();
        let lock = "SELECT FROM orders.orders WHERE sale_id = $1 FOR UPDATE";
        sqlx::query(lock).bind(&sale).execute(&mut *locks).await.unwrap();
        let end_time_to_pay = async {
            let in_flight = || system.metric("seckill_dependency_in_flight", &[("dependency", "order-status")]);
            until("all the payments are under way", async || in_flight().await >= 40.0).await;
            let update = "
                UPDATE orders.orders SET pay_by =
                    CASE WHEN place <= 10 THEN created_at ELSE clock_timestamp() + (place - 10) * interval '15 ms' END
                FROM unnest($1::text[]) WITH ORDINALITY AS racer (id, place) WHERE order_id = id";
            let racers: Vec<_> = winners[..30].iter().map(|(_, reply)| reply.order_id()).collect();
            sqlx::query(update).bind(racers).execute(&mut *locks).await.unwrap();
            locks.commit().await.unwrap();
        };
        let payments = winners.iter().map(async |(buyer, reply)| buyer.act(&reply.order_id(), "payment").await.status);
        let (statuses, ()) = tokio::join!(join_all(payments), end_time_to_pay);
        assert_eq!((&statuses[..10], &statuses[30..]), (&[409; 10][..], &[200; 10][..]));

        for ((buyer, reply), &status) in winners.iter().zip(&statuses) {
            let ending = if status == 200 { "paid" } else { "expired" };
            buyer.until(&reply.order_id(), ending).await;
            assert_eq!(buyer.notices(2).await, ["confirmed", ending]);
        }
        let paid = statuses.iter().filter(|&&status| status == 200).count() as i64;
        system.until_books(&sale, 40 - paid, paid).await;
    });
}

#[test]
fn points_switched_off_are_credited_later_once() {
    on_shared_stack(async |system| {
        let (sale, buyer) = (system.sale(json!({})).await, system.buyer());
        system.rules(json!({"switches": {"points": "degraded"}})).await;
        let order = buyer.win(&sale, json!(null)).await;
        buyer.act(&order, "payment").await;
        let owed = format!("SELECT count(*) FROM coupon.points WHERE buyer = '{}' AND NOT credited", buyer.id);
        until("the debt is written down", async || system.sql(owed.clone()).await == 1).await;
        repeat_events(system, &order).await;
        assert_eq!(system.sql(owed).await, 1, "a repeated event neither credits the debt nor doubles it");

        system.rules(json!({"switches": {"points": "auto"}})).await;
        assert_eq!(settled_points(&buyer).await, 10);
        repeat_events(system, &order).await;
        assert_eq!(settled_points(&buyer).await, 10);
    });
}

#[test]
fn a_discount_that_comes_after_payment_is_refunded_with_a_notice_and_earns_no_points() {
    on_shared_stack(async |system| {
        let (sale, code) = (system.sale(json!({"priceCents": 4900})).await, system.coupon(500, 5).await);
        let buyer = system.buyer();
        system.rules(json!({"switches": {"coupon": "degraded"}})).await;
        let order = buyer.win(&sale, json!({"couponCode": code})).await;
        assert_eq!(buyer.act(&order, "payment").await.body["amountCents"], 4900);
        let payments = async || system.metric("seckill_orders_total", &[("status", "paid")]).await;
        let paid_before = payments().await;
        assert_eq!(buyer.notices(2).await, ["confirmed", "paid"]);
        let mut stream = buyer.request("GET", "/notifications/stream").send().await.unwrap();

        system.rules(json!({"switches": {"coupon": "auto"}})).await;
        let mut heard = String::new();
        while !heard.contains(r#""refundCents":500"#) {
            let chunk = tokio::time::timeout(60 * SECOND, stream.chunk()).await.unwrap().unwrap();
            heard += std::str::from_utf8(&chunk.expect("the stream stays open")).unwrap();
        }
        until("the points are reversed", async || settled_points(&buyer).await == 44).await;
        assert_eq!(payments().await, paid_before);

        // With what the events left forgotten, they come again: the refund first, and then the payment.
        let forget = format!("DELETE FROM coupon.points WHERE order_id = '{order}' RETURNING 1");
        assert_eq!(system.sql(format!("WITH gone AS ({forget}) SELECT count(*) FROM gone")).await, 1);
        for is_refund in [true, false] {
            let rows = format!("'{order}' = ANY (keys) AND (payloads::text LIKE '%refundCents%') = {is_refund}");
            repeat_outbox_rows(system, &rows).await;
            assert_eq!(settled_points(&buyer).await, 44);
        }
        let inbox = buyer.get("/notifications").await.body;
        let told: Vec<_> =
            inbox["items"].as_array().unwrap().iter().map(|item| json!([item["kind"], item["refundCents"]])).collect();
        assert_eq!(told, [json!(["paid", 500]), json!(["paid", null]), json!(["confirmed", null])]);
    });
}

#[test]
fn an_order_whose_money_would_not_add_up_holds_up_no_other_coupon() {
    on_shared_stack(async |system| {
        let (sale, code) = (system.sale(json!({})).await, system.coupon(300, 5).await);
        system.rules(json!({"switches": {"coupon": "degraded"}})).await;
        let (unlucky, other) = (system.buyer(), system.buyer());
        let bad = unlucky.win(&sale, json!({"couponCode": code})).await;
        let good = other.win(&sale, json!({"couponCode": code})).await;
        edit_order(system, &bad, "amount_cents = 900, discount_cents = 100").await;

        system.rules(json!({"switches": {"coupon": "auto"}})).await;
        other.until_order(&good, "the other is discounted", |order| order["amountCents"] == 700).await;
        until_stuck(system, &bad, "coupon").await;

        edit_order(system, &bad, "amount_cents = 1000, discount_cents = 0").await;
        unlucky.until_order(&bad, "the mended one is discounted", |order| order["amountCents"] == 700).await;
    });
}

#[test]
fn an_order_that_cannot_be_read_keeps_no_other_from_expiring() {
    on_shared_stack(async |system| {
        let sale = system.sale(json!({})).await;
        let (unlucky, other) = (system.buyer(), system.buyer());
        let (bad, good) = tokio::join!(unlucky.win(&sale, json!(null)), other.win(&sale, json!(null)));
        edit_order(system, &bad, "reason = 'nonsense'").await;
        let overdue = format!("UPDATE orders.orders SET pay_by = now() WHERE sale_id = '{sale}' RETURNING 1");
        assert_eq!(system.sql(format!("WITH due AS ({overdue}) SELECT count(*) FROM due")).await, 2);

        other.until(&good, "expired").await;
        until_stuck(system, &bad, "expiry").await;

        edit_order(system, &bad, "reason = NULL").await;
        unlucky.until(&bad, "expired").await;
        system.until_books(&sale, 10, 0).await;
        assert_eq!(system.sql("SELECT count(*) FROM orders.debts WHERE kind = 'expiry'".to_owned()).await, 0);
    });
}

#[test]
fn without_postgres_the_breakers_of_coupon_and_notify_stay_closed() {
    on_shared_stack(async |system| {
        let (sale, code) = (system.sale(json!({"stock": 100})).await, system.coupon(300, 50).await);
        let openings = async |name| system.metric("seckill_breaker_openings_total", &[("dependency", name)]).await;
        let before = [openings("coupon").await, openings("notify").await];

        // Only coupon loses its tables at first, so that order gets as far as asking it.
        let mut db = PgConnection::connect(&system.status.postgres_url).await.unwrap();
        let mut lock = db.begin().await.unwrap();
        sqlx::raw_sql("LOCK coupon.coupons").execute(&mut *lock).await.unwrap();
        let buyer = system.buyer();
        let order = buyer.win(&sale, json!({"couponCode": code})).await;
        let attempts =
            format!("SELECT coalesce(max(attempts), 0)::bigint FROM orders.debts WHERE order_id = '{order}'");
        until("order has asked again and again", async || system.sql(attempts.clone()).await >= 4).await;
        lock.rollback().await.unwrap();

        system.stack.stop("postgres").await.unwrap();
        let quote = format!("/sales/{sale}/quote?couponCode={code}");
        for (path, feature) in [("/points", "points"), (&quote, "coupon"), ("/notifications", "notify")] {
            let replies = join_all((0..25).map(async |_| system.buyer().get(path).await)).await;
            assert!(replies.iter().all(|reply| reply.degrades(feature)), "{replies:?}");
        }
        let listen = async |_| system.buyer().request("GET", "/notifications/stream").send().await?.text().await;
        assert!(join_all((0..25).map(listen)).await.into_iter().all(|stream| stream.unwrap().contains("degraded")));
        system.stack.start("postgres").await.unwrap();

        buyer.until_order(&order, "the coupon is applied", |order| order["couponStatus"] == "applied").await;
        assert_eq!([openings("coupon").await, openings("notify").await], before);
    });
}

async fn edit_order(system: &System, order: &str, changes: &str) {
    let update = format!("UPDATE orders.orders SET {changes} WHERE order_id = '{order}' RETURNING 1::bigint");
    system.sql(update).await;
}

/// Until the order's debt has failed and been tried again, and its age shows where the alert looks.
async fn until_stuck(system: &System, order: &str, kind: &str) {
    let retried = format!("SELECT count(*) FROM orders.debts WHERE order_id = '{order}' AND attempts > 1");
    until("the debt is tried again", async || system.sql(retried.clone()).await == 1).await;
    until("its age is reported", async || system.metric("seckill_debt_age_seconds", &[("kind", kind)]).await > 1.0)
        .await;
}

/// The buyer's points, once none are owed.
async fn settled_points(buyer: &Buyer<'_>) -> Value {
    let settled = async || buyer.get("/points").await.ok().filter(|points| points["degraded"] == json!([]));
    eventually("no points are owed", settled).await["points"].take()
}

async fn repeat_events(system: &System, order: &str) {
    repeat_outbox_rows(system, &format!("'{order}' = ANY (keys)")).await;
}

/// Has the outbox publish the rows that meet a condition again, and waits until coupon and notify have handled them.
async fn repeat_outbox_rows(system: &System, rows: &str) {
    let update = format!("UPDATE orders.outbox SET published_in = 0 WHERE {rows} RETURNING id");
    assert!(system.sql(format!("WITH due AS ({update}) SELECT count(*) FROM due")).await > 0);
    let unpublished = format!("SELECT count(*) FROM orders.outbox WHERE {rows} AND published_in = 0");
    until("the events are published", async || system.sql(unpublished.clone()).await == 0).await;
    until_events_are_handled(system).await;
}

async fn until_events_are_handled(system: &System) {
    const TOPIC: &str = "seckill.events";
    for group in ["coupon-events", "notify-events"] {
        let observer: BaseConsumer = system.kafka().set("group.id", group).create().unwrap();
        let metadata = observer.fetch_metadata(Some(TOPIC), 10 * SECOND).unwrap();
        let partitions: Vec<_> = metadata.topics()[0].partitions().iter().map(|partition| partition.id()).collect();
        for partition in partitions {
            let (_, end) = observer.fetch_watermarks(TOPIC, partition, 10 * SECOND).unwrap();
            let mut asked = TopicPartitionList::new();
            asked.add_partition(TOPIC, partition);
            until("the group has caught up", async || {
                let committed = observer.committed_offsets(asked.clone(), 10 * SECOND).unwrap();
                end == 0 || matches!(committed.elements()[0].offset(), Offset::Offset(next) if next >= end)
            })
            .await;
        }
    }
}
