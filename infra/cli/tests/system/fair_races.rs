//! What keeps a script from doing as it likes in a race.

use chrono::{TimeDelta, Utc};

use crate::harness::*;

#[test]
fn a_buyer_who_keeps_not_paying_is_stopped_even_after_redis_is_wiped() {
    on_shared_stack(async |system| {
        system.lift_user_limit().await;
        let sale = system.sale(json!({"stock": 1, "payWithinSeconds": 1, "maxUnpaidOrders": 2})).await;
        let script = system.buyer();
        let answer = async |key: &str| {
            let is_final = |reply: &Reply| reply.body["reserved"] == true || reply.reason() == "unpaid_limit";
            eventually("the unit is on sale", async || {
                Some(script.buy_with(&sale, key, json!(null)).await).filter(is_final)
            })
            .await
        };
        for key in ["first", "second"] {
            script.until(&answer(key).await.order_id(), "expired").await;
            system.until_books(&sale, 1, 0).await;
        }
        answer("third").await.assert_refused(409, "unpaid_limit");
        system.stock_redis(&["FLUSHALL"]).await;
        system.until_books(&sale, 1, 0).await;
        answer("fourth").await.assert_refused(409, "unpaid_limit");
        system.buyer().buy(&sale).await.order_id();
    });
}

#[test]
fn each_purchase_needs_a_captcha_of_its_own_but_a_repeat_needs_none() {
    on_shared_stack(async |system| {
        system.rules(json!({"switches": {"captcha": "degraded"}, "limits": {"user": {"count": 2}}})).await;
        let (sale, buyer) = (system.sale(json!({"captcha": true})).await, system.buyer());
        let order = buyer.win(&sale, json!(null)).await;
        system.rules(json!({"switches": {"captcha": "auto"}})).await;
        assert_eq!(buyer.buy_with(&sale, "key", json!(null)).await.order_id(), order);

        buyer.act(&order, "cancellation").await;
        system.until_books(&sale, 10, 0).await;
        buyer.buy_with(&sale, "new", json!(null)).await.assert_refused(403, "captcha_required");
        assert_ne!(buyer.buy_with(&sale, "new", buyer.solve_captcha(&sale).await).await.order_id(), order);
    });
}

#[test]
fn captchas_can_be_neither_guessed_at_leisure_nor_solved_before_the_start() {
    on_shared_stack(async |system| {
        let (sale, buyer) = (system.sale(json!({"captcha": true})).await, system.buyer());
        let guess = async || {
            let mut body = buyer.solve_captcha(&sale).await;
            body["captcha"]["answer"] = json!("wrong");
            buyer.buy_with(&sale, "key", body).await
        };
        for _ in 0..5 {
            guess().await.assert_refused(403, "captcha_required");
        }
        guess().await.assert_refused(429, "user_limit");

        let later = system.sale(json!({"captcha": true, "startsAt": Utc::now() + TimeDelta::minutes(5)})).await;
        Reply::to(buyer.request("POST", &format!("/sales/{later}/captcha"))).await.assert_refused(409, "not_started");
    });
}
