//! Bulkheads and the breakers' finer rules, changed while the system runs.

use std::time::Duration;

use seckill_stack::NetworkCondition;

use crate::harness::*;

#[test]
fn a_full_bulkhead_before_a_store_turns_the_rest_to_the_fallback() {
    on_shared_stack(async |system| {
        let sale = system.sale(json!({"stock": 100})).await;
        let full = [("dependency", "kafka"), ("outcome", "bulkhead_full")];
        let before = system.metric("seckill_dependency_calls_total", &full).await;
        system.rules(json!({"guards": {"kafka": {"maxInFlight": 2}}})).await;
        system.stack.set_network("kafka", NetworkCondition::Slow(Duration::from_millis(100))).unwrap();
        let replies = system.rush(&sale, 40).await;
        assert!(replies.iter().all(|(_, reply)| reply.body["reserved"] == true), "Redis holds them all");
        assert!(system.metric("seckill_dependency_calls_total", &full).await > before);

        system.stack.set_network("kafka", NetworkCondition::Open).unwrap();
        system.rules(json!({"guards": {"kafka": null}})).await;
        system.until_books(&sale, 60, 40).await;
    });
}

#[test]
fn a_count_of_errors_opens_a_breaker_and_a_crowd_then_sends_only_its_probes() {
    on_shared_stack(async |system| {
        let sale = system.sale(json!({"stock": 1000})).await;
        let stock = ("dependency", "stock");
        let state = async || system.metric("seckill_breaker_state", &[stock]).await;
        let timeouts = async || system.metric("seckill_dependency_calls_total", &[stock, ("outcome", "timeout")]).await;
        let no_trigger = json!({"errorRatio": null, "failureRun": null});
        // Order may not have seen the sale before stock freezes, and then gives it the shortest waiting list.
        let guards = json!({"stock": {"retries": 0, "breaker": no_trigger}});
        system.rules(json!({"guards": guards, "waitingList": {"min": 1000}})).await;
        system.stack.freeze("stock-1").unwrap();
        system.rush(&sale, 30).await;
        assert_eq!(state().await, 0.0);
        system.rules(json!({"guards": {"stock": {"breaker": {"errorCount": 3}}}})).await;
        system.rush(&sale, 3).await;
        assert!(state().await > 0.0);

        tokio::time::sleep(2 * SECOND).await;
        let before = timeouts().await;
        for (_, reply) in system.rush(&sale, 100).await {
            assert_eq!(reply.body["reserved"], false, "{}", reply.body);
        }
        assert!(timeouts().await - before <= 4.0, "two probes at a time, and two rounds at most");
        system.stack.thaw("stock-1").unwrap();
    });
}
