//! The limits, across two gateways, and each replica's care for itself.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use seckill_stack::NetworkCondition;

use crate::harness::*;

/// So slow to refill that only the burst passes while a test runs.
fn per_day(count: u32) -> Value {
    json!({"count": count, "periodMs": 86_400_000})
}

fn accepted(replies: &[(Buyer<'_>, Reply)]) -> usize {
    replies.iter().filter(|(_, reply)| reply.status == 202).count()
}

#[test]
fn the_user_limit_holds_across_gateways_and_sales_and_retry_after_is_enough() {
    on_shared_stack(async |system| {
        system.rules(json!({"limits": {"user": {"periodMs": 3000}}})).await;
        let (first, second, buyer) = (system.sale(json!({})).await, system.sale(json!({})).await, system.buyer());
        let order = buyer.buy_with(&first, "key", json!(null)).await.order_id();
        let again = buyer.at(1).request("POST", &format!("/sales/{second}/orders")).header("Accept-Language", "zh-CN");
        let refused = Reply::to(again).await;
        refused.assert_refused(429, "user_limit");
        assert_eq!(refused.body["message"], "操作太频繁，请稍后再试：每位买家每 3 秒可尝试 1 次");
        assert_eq!(
            buyer.at(1).buy_with(&first, "key", json!(null)).await.order_id(),
            order,
            "repeats have their own budget"
        );
        let verdict = system
            .admin_until_ok("GET", &format!("/requests/{}", refused.body["requestId"].as_str().unwrap()), json!(null))
            .await;
        assert_eq!((&verdict["step"], &verdict["gateway"]), (&json!("user_limit"), &json!("gateway-2")));

        tokio::time::sleep(SECOND * refused.headers["retry-after"].to_str().unwrap().parse().unwrap()).await;
        buyer.at(1).buy(&second).await.order_id();
    });
}

#[test]
fn a_buyers_class_picks_a_larger_limit() {
    on_shared_stack(async |system| {
        let (sale, vip) =
            (system.sale(json!({})).await, system.buyer_with(json!({"sub": fresh("vip"), "tier": "vip"})));
        let mut statuses = Vec::new();
        for n in 0..6 {
            statuses.push(vip.at(n % 2).buy(&sale).await.status);
        }
        assert_eq!(statuses, [202, 409, 409, 409, 409, 429]);
    });
}

#[test]
fn each_algorithm_holds_a_sales_own_limit_across_gateways() {
    on_shared_stack(async |system| {
        for (algorithm, passes) in [("tokenBucket", 20), ("slidingWindow", 20), ("fixedWindow", 20), ("leakyBucket", 1)]
        {
            let sale = system.sale(json!({"stock": 100})).await;
            let mut limit = per_day(20);
            limit["algorithm"] = json!(algorithm);
            system.rules(json!({"limits": {"sales": {&sale: limit}}})).await;
            let mut passed = 0;
            for n in 0..40 {
                let reply = system.buyer().at(n % 2).buy(&sale).await;
                if reply.status == 202 { passed += 1 } else { reply.assert_refused(429, "product_limit") }
            }
            assert_eq!(passed, passes, "{algorithm}");
        }
        assert_eq!(accepted(&system.rush(&system.sale(json!({"stock": 30})).await, 30).await), 30);
    });
}

#[test]
fn a_refusal_by_one_limit_spends_no_others_quota() {
    on_shared_stack(async |system| {
        let (sale, bot, patient) = (system.sale(json!({})).await, system.buyer(), system.buyer());
        system.rules(json!({"limits": {"sales": {&sale: per_day(2)}, "total": {"count": 0}}})).await;
        for _ in 0..5 {
            patient.buy(&sale).await.assert_refused(429, "total_limit");
        }
        system.rules(json!({"limits": {"total": null}})).await;
        bot.buy(&sale).await.order_id();
        for _ in 0..5 {
            bot.buy(&sale).await.assert_refused(429, "user_limit");
        }
        patient.buy(&sale).await.order_id();
    });
}

#[test]
fn a_rule_on_trial_only_counts_and_a_short_wait_saves_a_refusal() {
    on_shared_stack(async |system| {
        let sale = system.sale(json!({"stock": 100})).await;
        let would_reject = async || system.metric("seckill_limit_would_reject_total", &[("limit", "product")]).await;
        let before = would_reject().await;
        system.rules(json!({"limits": {"sales": {&sale: {"count": 0, "periodMs": 1000, "countOnly": true}}}})).await;
        assert_eq!(accepted(&system.rush(&sale, 10).await), 10);
        assert_eq!(would_reject().await - before, 10.0);

        let spaced = json!({"count": 20, "periodMs": 1000, "burst": 1, "countOnly": false, "maxWaitMs": 250});
        system.rules(json!({"limits": {"sales": {&sale: spaced}}})).await;
        assert_eq!(accepted(&system.rush(&sale, 2).await), 2);
        assert!(system.metric("seckill_limit_wait_seconds_count", &[("limit", "product")]).await > 0.0);
    });
}

#[test]
fn without_the_limits_redis_each_gateway_holds_its_share() {
    on_shared_stack(async |system| {
        let sale = system.sale(json!({"stock": 100})).await;
        system.rules(json!({"limits": {"sales": {&sale: per_day(40)}}})).await;
        system.stack.kill("redis-limits").await.unwrap();
        let replies = system.rush(&sale, 80).await;
        assert_eq!(accepted(&replies), 36, "two gateways, each with 40 / 2 x 0.9");
        assert!(replies.iter().all(|(_, reply)| reply.status == 429 || reply.degrades("limits")));
        system.stack.start("redis-limits").await.unwrap();
    });
}

#[test]
fn every_other_public_route_has_a_limit_too() {
    on_shared_stack(async |system| {
        let buyer = system.buyer();
        let open = async || buyer.request("GET", "/notifications/stream").send().await.unwrap();
        let streams = join_all((0..5).map(|_| open())).await;
        assert_eq!(streams.iter().filter(|stream| stream.status() == 429).count(), 1);

        system.rules(json!({"limits": {"streams": 0}})).await;
        let refused = system.buyer().request("GET", "/notifications/stream").send().await.unwrap();
        assert_eq!(refused.status(), 429);

        let none = json!({"count": 0});
        system.rules(json!({"limits": {"buyerRoutes": none, "publicRoutes": none, "signIn": none}})).await;
        let order = format!("/orders/{}", "0".repeat(32));
        let reads = [
            "/sales",
            "/sales/demo-tea",
            "/sales/demo-tea/stock",
            "/sales/demo-tea/quote",
            "/orders",
            &order,
            "/points",
            "/notifications",
        ];
        for path in reads {
            buyer.get(path).await.assert_refused(429, "route_limit");
        }
        for path in ["/sales/demo-concert/captcha", &format!("{order}/payment"), &format!("{order}/cancellation")] {
            Reply::to(buyer.request("POST", path)).await.assert_refused(429, "route_limit");
        }
        Reply::to(buyer.request("POST", "/sessions").json(&json!({"userId": "a"})))
            .await
            .assert_refused(429, "route_limit");
    });
}

#[test]
fn an_overloaded_system_sheds_notices_and_buying_but_still_takes_payment() {
    on_shared_stack(async |system| {
        let (sale, buyer) = (system.sale(json!({})).await, system.buyer());
        let order = buyer.win(&sale, json!(null)).await;
        system.rules(json!({"overload": {"memoryMb": 1}})).await;
        until("all six replicas shed all they can", async || {
            system.metric("seckill_overload_level", &[]).await == 18.0
        })
        .await;
        assert!(buyer.get("/notifications").await.degrades("notify"));
        system.buyer().buy(&sale).await.assert_refused(503, "overloaded");
        assert_eq!(buyer.act(&order, "payment").await.body["status"], "paid");
    });
}

#[test]
fn each_replica_has_a_rate_and_an_in_flight_cap_of_its_own() {
    on_shared_stack(async |system| {
        let (sale, buyer) = (system.sale(json!({"stock": 100})).await, system.buyer());
        let order = buyer.win(&sale, json!(null)).await;
        system.rules(json!({"overload": {"rate": {"count": 0}}})).await;
        system.buyer().buy(&sale).await.assert_refused(503, "overloaded");
        assert_eq!(buyer.act(&order, "payment").await.body["status"], "paid");

        system.rules(json!({"overload": {"rate": null, "maxInFlight": 10}})).await;
        system.until_healthy().await;
        system.stack.set_network("order-1", NetworkCondition::Slow(SECOND)).unwrap();
        let replies = system.rush(&sale, 60).await;
        assert!((1..=18).contains(&accepted(&replies)), "two gateways, each with nine tenths of its cap");
        assert!(replies.iter().all(|(_, reply)| reply.status == 202 || reply.reason() == "overloaded"));
    });
}

#[test]
fn a_busy_cpu_sheds_notices_while_buying_goes_on() {
    on_shared_stack(async |system| {
        let sale = system.sale(json!({"stock": 100_000})).await;
        system.rules(json!({"overload": {"cpuPercent": 1}})).await;
        until("the inbox is shed", async || {
            assert_eq!(accepted(&system.rush(&sale, 40).await), 40);
            system.buyer().get("/notifications").await.degrades("notify")
        })
        .await;
    });
}

#[test]
fn a_slow_stock_redis_or_a_backlog_lowers_the_product_limit_until_it_passes() {
    on_shared_stack(async |system| {
        let factor = async || system.metric("seckill_admission_factor", &[]).await / 2.0;
        system.rules(json!({"adaptive": {"redisSlowMs": 100, "floor": 0.7, "maxBacklog": 5}})).await;
        system.stack.set_network("redis-stock", NetworkCondition::Slow(Duration::from_millis(200))).unwrap();
        until("the limit drops to its floor", async || factor().await == 0.7).await;
        assert_eq!(system.metric("seckill_limit_threshold", &[("limit", "product")]).await, 2.0 * 3500.0);
        system.stack.set_network("redis-stock", NetworkCondition::Open).unwrap();
        until("it climbs back", async || factor().await == 1.0).await;

        system.rules(json!({"switches": {"postgres": "degraded"}})).await;
        system.rush(&system.sale(json!({})).await, 10).await;
        until("the backlog lowers it", async || factor().await < 1.0).await;
        system.rules(json!({"switches": {"postgres": "auto"}})).await;
        until("it climbs back again", async || factor().await == 1.0).await;
    });
}

#[test]
fn a_backlog_lowers_the_limit_in_flight_to_its_floor_and_buying_goes_on() {
    on_shared_stack(async |system| {
        let sale = system.sale(json!({"stock": 10_000})).await;
        let floor = 2.0 * 64.0;
        let limit = async || system.metric("seckill_concurrency_limit", &[]).await;
        system.rules(json!({"switches": {"postgres": "degraded"}})).await;
        until("quick replies raise the limit", async || {
            assert_eq!(accepted(&system.rush(&sale, 6).await), 6);
            limit().await > floor
        })
        .await;

        system.rules(json!({"adaptive": {"maxBacklog": 5}})).await;
        until("the backlog lowers it", async || limit().await == floor).await;
        assert_eq!(accepted(&system.rush(&sale, 6).await), 6);
    });
}

#[test]
fn a_backlog_drains_at_the_pace_of_the_rules() {
    on_shared_stack(async |system| {
        let sale = system.sale(json!({"stock": 30})).await;
        let slow = json!({"batch": 2, "pace": {"count": 5, "burst": 1}});
        system.rules(json!({"switches": {"postgres": "degraded"}, "background": slow})).await;
        assert_eq!(accepted(&system.rush(&sale, 30).await), 30);
        let released = Instant::now();
        system.rules(json!({"switches": {"postgres": "auto"}})).await;
        system.until_books(&sale, 0, 30).await;
        assert!(released.elapsed() > 2 * SECOND, "fifteen batches at five a second");
    });
}
