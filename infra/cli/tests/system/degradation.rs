//! Each fallback answers in time, says so, and pays its debt afterwards.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use seckill_stack::{NetworkCondition, Plan};

use crate::harness::*;

/// The next timeout out is at least a second later, so this tells the layers apart even on a busy machine.
#[track_caller]
fn assert_answered_at(reply: &Reply, millis: u64) {
    let window = Duration::from_millis(millis - 100)..Duration::from_millis(millis + 900);
    assert!(window.contains(&reply.took), "expected {millis} ms: {reply:?}");
}

#[test]
fn each_frozen_layer_is_answered_at_its_own_timeout() {
    on_shared_stack(async |system| {
        let sale = system.sale(json!({})).await;
        for (frozen, millis) in [("redis-stock", 500), ("stock-1", 1500), ("order-1", 3000)] {
            let buyer = system.buyer();
            system.stack.freeze(frozen).unwrap();
            let reply = buyer.buy_with(&sale, "key", json!(null)).await;
            system.stack.thaw(frozen).unwrap();
            assert_answered_at(&reply, millis);
            if frozen == "order-1" {
                reply.assert_refused(504, "outcome_unknown");
            } else {
                assert!(reply.body["reserved"] == false && reply.degrades("stock"), "{reply:?}");
            }
            system.until_healthy().await;
            buyer.win(&sale, json!(null)).await;
        }
        system.until_books(&sale, 7, 3).await;
    });
}

#[test]
fn without_its_redis_stock_has_buyers_wait_but_its_own_breaker_stays_closed() {
    on_shared_stack(async |system| {
        let sale = system.sale(json!({"stock": 100})).await;
        let openings = async |name| system.metric("seckill_breaker_openings_total", &[("dependency", name)]).await;
        let before = [openings("stock").await, openings("redis-stock").await];
        system.stack.freeze("redis-stock").unwrap();
        until("stock has given up on Redis", async || openings("redis-stock").await > before[1]).await;

        let waiting = system.rush(&sale, 60).await;
        assert!(waiting.iter().all(|(_, reply)| reply.body["reserved"] == false && reply.degrades("stock")));
        let (buyer, reply) = &waiting[0];
        buyer.until_order(&reply.order_id(), "a poll says why", |order| order["degraded"] == json!(["stock"])).await;
        assert_eq!(openings("stock").await, before[0]);

        system.stack.thaw("redis-stock").unwrap();
        system.until_books(&sale, 40, 60).await;
    });
}

#[test]
fn without_stock_buyers_wait_in_line_and_each_gets_a_final_answer() {
    on_shared_stack(async |system| {
        let sale = system.sale(json!({"stock": 5})).await;
        system.stack.kill("stock-1").await.unwrap();
        let waiting = system.rush(&sale, 30).await;
        assert!(waiting.iter().all(|(_, reply)| reply.body["reserved"] == false && reply.degrades("stock")));
        let path = format!("/sales/{sale}/stock");
        let cached = eventually("the figure is old", async || {
            system.buyer().get(&path).await.ok().filter(|stock| stock["fromCache"] == true)
        });
        assert_eq!(cached.await["remaining"], 5);
        until("the breaker opens", async || {
            system.metric("seckill_breaker_state", &[("dependency", "stock")]).await > 0.0
        })
        .await;
        assert_eq!(system.metric("seckill_breaker_state", &[("dependency", "order")]).await, 0.0);
        assert!(system.metric("seckill_fallbacks_total", &[("feature", "stock")]).await >= 30.0);
        let overflow = system.rush(&sale, 100).await;
        assert_eq!(overflow.iter().filter(|(_, reply)| reply.status == 202).count(), 70, "the list is bounded");

        system.stack.start("stock-1").await.unwrap();
        for (buyer, reply) in &waiting {
            let repeat = buyer.buy_with(&sale, "key", json!(null)).await;
            assert!(matches!(repeat.status, 202 | 503), "{repeat:?}");
            let order =
                buyer.until_order(&reply.order_id(), "it is decided", |order| order["status"] != "queued").await;
            assert!(order["status"] == "confirmed" || order["reason"] == "sold_out", "{order}");
        }
        system.until_books(&sale, 0, 5).await;
    });
}

#[test]
fn a_hung_coupon_service_means_the_sale_price_now_and_the_discount_later() {
    on_shared_stack(async |system| {
        let (sale, code) = (system.sale(json!({})).await, system.coupon(300, 5).await);
        let (payer, waiter) = (system.buyer(), system.buyer());
        system.stack.freeze("coupon-1").unwrap();
        let (paid, unpaid) =
            tokio::join!(payer.win(&sale, json!({"couponCode": code})), waiter.win(&sale, json!({"couponCode": code})));
        let delay = format!(
            "SELECT max(extract(epoch FROM created_at - requested_at) * 1000)::bigint FROM orders.orders WHERE sale_id = '{sale}'"
        );
        assert!(system.sql(delay).await < 2500);
        let quote = system.buyer().get(&format!("/sales/{sale}/quote?couponCode={code}")).await;
        assert!(quote.body["amountCents"] == 1000 && quote.degrades("coupon"), "{quote:?}");
        let receipt = payer.act(&paid, "payment").await.body;
        assert_eq!((&receipt["amountCents"], &receipt["couponStatus"]), (&json!(1000), &json!("deferred")));

        system.stack.thaw("coupon-1").unwrap();
        for (buyer, order, amount, refund) in [(payer, paid, 1000, 300), (waiter, unpaid, 700, 0)] {
            let order =
                buyer.until_order(&order, "the coupon is applied", |order| order["couponStatus"] == "applied").await;
            assert_eq!((&order["amountCents"], &order["refundCents"]), (&json!(amount), &json!(refund)));
        }
        assert_eq!(system.admin_until_ok("GET", &format!("/coupons/{code}"), json!(null)).await["used"], 2);
    });
}

#[test]
fn without_notify_the_buyer_is_told_to_poll_and_the_notices_arrive_later_once() {
    on_shared_stack(async |system| {
        let (sale, buyer) = (system.sale(json!({})).await, system.buyer());
        system.stack.kill("notify-1").await.unwrap();
        let inbox = buyer.get("/notifications").await;
        assert!(inbox.status == 200 && inbox.degrades("notify") && inbox.body["message"].is_string(), "{inbox:?}");
        let stream = buyer.request("GET", "/notifications/stream").send().await.unwrap().text().await.unwrap();
        assert!(stream.contains("degraded"), "{stream}");
        until("a 202 says so", async || system.buyer().buy("demo-tea").await.degrades("notify")).await;
        buyer.act(&buyer.win(&sale, json!(null)).await, "payment").await;

        system.stack.start("notify-1").await.unwrap();
        assert_eq!(buyer.notices(2).await, ["confirmed", "paid"]);
    });
}

#[test]
fn every_switch_degrades_its_feature_alone_or_by_tier_and_expires() {
    on_shared_stack(async |system| {
        let (sale, code) = (system.sale(json!({"stock": 1000})).await, system.coupon(1, 1).await);
        let guarded = system.sale(json!({"captcha": true, "stock": 1000})).await;
        let ask = async |feature: &str| match feature {
            "captcha" => system.buyer().buy(&guarded).await,
            "quote" => system.buyer().get(&format!("/sales/{sale}/quote?couponCode={code}")).await,
            "stockDisplay" => system.buyer().get(&format!("/sales/{sale}/stock")).await,
            "recommendations" => system.buyer().get(&format!("/sales/{sale}/recommendations")).await,
            "points" => system.buyer().get("/points").await,
            "notify" => system.buyer().get("/notifications").await,
            _ => system.buyer().buy(&sale).await,
        };
        let (l2, l3) = (["captcha", "quote", "stockDisplay", "coupon"], ["recommendations", "points", "notify"]);
        let alone = l2.iter().chain(&l3).chain(&["stock", "postgres"]).map(|&name| (name, vec![name]));
        for (switch, features) in alone.chain([("tierL2", l2.to_vec()), ("tierL3", l3.to_vec())]) {
            system.rules(json!({"switches": {switch: "degraded"}})).await;
            for feature in &features {
                let counted = system.metric("seckill_fallbacks_total", &[("cause", "forced")]).await;
                let reply = ask(feature).await;
                assert!(reply.status < 300 && reply.degrades(feature), "{switch}: {reply:?}");
                // A purchase with no coupon only warns of it, and falls back on nothing.
                let fell_back = system.metric("seckill_fallbacks_total", &[("cause", "forced")]).await > counted;
                assert!(fell_back || *feature == "coupon", "{feature} is not counted");
            }
            system.rules(json!({"switches": {switch: "auto"}})).await;
            for feature in features {
                until("it recovers", async || !ask(feature).await.degrades(feature)).await;
            }
        }

        system.rules(json!({"switches": {"notify": "degraded"}, "switchesUntil": {"notify": Utc::now() + TimeDelta::seconds(4)}})).await;
        assert!(ask("notify").await.degrades("notify"));
        until("the switch expires", async || !ask("notify").await.degrades("notify")).await;
        assert_eq!(system.admin_until_ok("GET", "/rules", json!(null)).await["switches"]["notify"], "auto");
    });
}

#[test]
fn a_captcha_is_demanded_until_its_redis_dies_and_the_limits_hold_even_then() {
    on_shared_stack(async |system| {
        let (sale, buyer) = (system.sale(json!({"captcha": true})).await, system.buyer());
        buyer.buy(&sale).await.assert_refused(403, "captcha_required");
        let solved = buyer.solve_captcha(&sale).await;
        system.buyer().buy_with(&sale, "key", solved.clone()).await.assert_refused(403, "captcha_required");
        let order = buyer.win(&sale, solved.clone()).await;
        assert_eq!(buyer.at(1).buy_with(&sale, "key", solved.clone()).await.order_id(), order);
        system.lift_user_limit().await;
        let reused = buyer.at(1).request("POST", &format!("/sales/{sale}/orders")).json(&solved);
        Reply::to(reused).await.assert_refused(403, "captcha_required");
        system.rules(json!({"limits": {"user": null}})).await;

        system.stack.kill("redis-limits").await.unwrap();
        let buyer = system.buyer();
        let skipped = buyer.buy(&sale).await;
        assert!(skipped.status == 202 && skipped.degrades("captcha"), "{skipped:?}");
        buyer.buy(&sale).await.assert_refused(429, "user_limit");
        system.stack.start("redis-limits").await.unwrap();
    });
}

#[test]
fn recommendations_go_off_near_the_expected_traffic_and_come_back() {
    on_shared_stack(async |system| {
        let sale = system.sale(json!({"stock": 0})).await;
        let suggest = async || system.buyer().get(&format!("/sales/{sale}/recommendations")).await;
        assert_ne!(suggest().await.body["items"], json!([]));
        system.rules(json!({"recommendations": {"expectedPerSecond": 20}})).await;
        until("they go off", async || {
            system.rush(&sale, 20).await;
            suggest().await.degrades("recommendations")
        })
        .await;
        until("they come back", async || suggest().await.body["items"] != json!([])).await;
    });
}

#[test]
fn a_slow_order_service_opens_its_breaker_and_polling_has_its_own() {
    on_shared_stack(async |system| {
        let (sale, poller) = (system.sale(json!({"stock": 10_000})).await, system.buyer());
        let order = poller.win(&sale, json!(null)).await;
        system
            .rules(json!({"guards": {"order": {"breaker": {"slowMs": 200, "openMs": 3000, "maxOpenMs": 3000}}}}))
            .await;
        system.stack.set_network("order-1", NetworkCondition::Slow(Duration::from_millis(300))).unwrap();
        until("buying is refused", async || system.rush(&sale, 20).await[0].1.reason() == "unavailable").await;
        assert_eq!(poller.get(&format!("/orders/{order}")).await.status, 200);
    });
}

#[test]
fn one_frozen_replica_is_ejected_and_a_killed_ones_partitions_move_on_apache_kafka() {
    on_own_stack(Plan { replicas: 2, ..Plan::default() }, async |system| {
        system.until_healthy().await;
        let sale = system.sale(json!({"stock": 10_000})).await;
        system.stack.freeze("stock-2").unwrap();
        until("purchases avoid it", async || {
            system.rush(&sale, 40).await.iter().all(|(_, reply)| reply.body["reserved"] == true)
        })
        .await;
        system.stack.thaw("stock-2").unwrap();
        system.until_healthy().await;

        let sale = system.sale(json!({"stock": 40})).await;
        system.stack.kill("order-2").await.unwrap();
        for _ in 0..40 {
            until("it is accepted", async || system.buyer().buy(&sale).await.status == 202).await;
        }
        let rows = format!("FROM orders.orders WHERE sale_id = '{sale}'");
        until("all are confirmed", async || system.sql(format!("SELECT count(*) {rows}")).await == 40).await;
        assert!(
            system.sql(format!("SELECT max(extract(epoch FROM created_at - requested_at))::bigint {rows}")).await <= 10
        );
    });
}
