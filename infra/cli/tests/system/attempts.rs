//! What a refused buyer is told, and which refusals cost them their attempt.

use crate::harness::*;

#[test]
fn a_refusal_that_could_not_be_foreseen_gives_the_attempt_back_but_only_three_times() {
    on_shared_stack(async |system| {
        let sale = system.sale(json!({"stock": 2, "maxPerOrder": 3})).await;
        let (modest, script) = (system.buyer(), system.buyer());
        for attempt in 0..4 {
            let reply = script.at(attempt % 2).buy_with(&sale, &fresh("key"), json!({"quantity": 3})).await;
            reply.assert_refused(409, "insufficient_stock");
        }
        script.buy(&sale).await.assert_refused(429, "user_limit");

        modest.buy_with(&sale, "three", json!({"quantity": 3})).await.assert_refused(409, "insufficient_stock");
        modest.buy_with(&sale, "two", json!({"quantity": 2})).await.order_id();
        modest.buy(&system.sale(json!({})).await).await.assert_refused(429, "user_limit");
    });
}

#[test]
fn the_holder_of_the_last_unit_is_led_to_their_order_until_they_cancel_it_anywhere() {
    on_shared_stack(async |system| {
        let (sale, holder) = (system.sale(json!({"stock": 1})).await, system.buyer());
        let order = holder.win(&sale, json!(null)).await;
        let sold_out = async || holder.get(&format!("/sales/{sale}")).await.body["closed"] == "sold_out";
        until("the sale is sold out", sold_out).await;
        for again in [holder.buy(&sale).await, holder.buy_with(&sale, "another", json!(null)).await] {
            again.assert_refused(409, "already_ordered");
            assert_eq!(again.body["orderId"], order);
        }
        assert_eq!(holder.buy_with(&sale, "key", json!(null)).await.order_id(), order);

        assert_eq!(holder.at(1).act(&order, "cancellation").await.status, 200);
        assert_ne!(holder.buy(&sale).await.reason(), "already_ordered");
    });
}

#[test]
fn no_gateway_leads_a_buyer_to_an_order_that_the_operator_has_ended_or_erased() {
    on_shared_stack(async |system| {
        for (gateway, ending) in
            [0, 1].into_iter().flat_map(|at| ["cancellation", "refund", "erasure"].map(|it| (at, it)))
        {
            let (sale, holder) = (system.sale(json!({"stock": 1})).await, system.buyer().at(gateway));
            let order = holder.win(&sale, json!(null)).await;
            if ending != "cancellation" {
                assert_eq!(holder.act(&order, "payment").await.status, 200);
            }
            until("they are led to it", async || holder.buy(&sale).await.reason() == "already_ordered").await;
            let (method, path) = match ending {
                "erasure" => ("DELETE", format!("/buyers/{}", holder.id)),
                _ => ("POST", format!("/orders/{order}/{ending}")),
            };
            eventually("it is done", async || system.admin(method, &path, json!(null)).await.ok()).await;
            assert_ne!(holder.buy(&sale).await.reason(), "already_ordered", "{ending}, gateway {gateway}");
        }
    });
}

#[test]
fn a_winner_who_is_out_of_attempts_gets_no_409_for_repeating_any_accepted_purchase() {
    on_shared_stack(async |system| {
        for has_cancelled in [false, true] {
            let sale = system.sale(json!({"stock": 2, "maxPerOrder": 2})).await;
            let holder = system.buyer_with(json!({"sub": fresh("vip"), "tier": "vip"}));
            let shown = async || holder.get(&format!("/sales/{sale}")).await.body;
            if has_cancelled {
                let order = holder.at(1).buy_with(&sale, "first", json!(null)).await.order_id();
                holder.until(&order, "confirmed").await;
                assert_eq!(holder.act(&order, "cancellation").await.status, 200);
                system.until_books(&sale, 2, 0).await;
            }
            let both = json!({"quantity": 2});
            holder.win(&sale, both.clone()).await;
            until("the sale is sold out", async || shown().await["closed"] == "sold_out").await;
            for _ in 0..5 {
                assert_ne!(holder.buy_with(&sale, &fresh("key"), json!(null)).await.status, 202);
            }

            holder.buy_with(&sale, "key", both).await.assert_refused(429, "user_limit");
            if has_cancelled {
                let repeat =
                    async || Some(holder.buy_with(&sale, "first", json!(null)).await).filter(|it| it.status != 409);
                eventually("a lease has listed both orders", repeat).await.assert_refused(429, "user_limit");
            }
        }
    });
}

#[test]
fn a_changed_price_costs_no_attempt_and_a_winners_repeat_still_gets_its_order() {
    on_shared_stack(async |system| {
        let (sale, winner, late) = (system.sale(json!({})).await, system.buyer(), system.buyer());
        let seen = json!({"priceCents": 1000});
        let order = winner.win(&sale, seen.clone()).await;
        system.admin_until_ok("PATCH", &format!("/sales/{sale}"), json!({"priceCents": 9000})).await;
        assert_eq!(winner.at(1).buy_with(&sale, "key", seen.clone()).await.order_id(), order);

        for attempt in 0..5 {
            let keyless = late.at(attempt % 2).request("POST", &format!("/sales/{sale}/orders")).json(&seen);
            Reply::to(keyless).await.assert_refused(409, "price_changed");
            late.at(attempt % 2)
                .buy_with(&sale, &fresh("key"), seen.clone())
                .await
                .assert_refused(409, "price_changed");
        }
        let order = late.win(&sale, json!({"priceCents": 9000})).await;
        assert_eq!(late.until(&order, "confirmed").await["amountCents"], 9000);
    });
}

#[test]
fn a_user_limit_refusal_states_the_rule_that_was_met() {
    on_shared_stack(async |system| {
        system.rules(json!({"limits": {"repeat": {"count": 1, "periodMs": 7_200_000}}})).await;
        let (sale, buyer) = (system.sale(json!({})).await, system.buyer());
        for _ in 0..2 {
            buyer.buy_with(&sale, "key", json!(null)).await.order_id();
        }
        for (key, count, period_ms, rule) in
            [("another", 1, 60_000, "1 attempt per minute"), ("key", 1, 7_200_000, "1 attempt per 2 hours")]
        {
            let refused = buyer.buy_with(&sale, key, json!(null)).await;
            refused.assert_refused(429, "user_limit");
            assert_eq!(refused.body["limit"], json!({"count": count, "periodMs": period_ms}));
            assert!(refused.body["message"].as_str().unwrap().ends_with(rule), "{refused:?}");
        }
    });
}
