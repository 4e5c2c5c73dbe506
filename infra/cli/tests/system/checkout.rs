//! P12: the money is where the books say. The provider here is the simulated one, as a process of its own.

use chrono::Utc;
use ring::hmac;
use seckill_stack::Plan;

use crate::harness::*;

/// A buyer who has won in a new sale, and their order.
async fn winner(system: &System, sale: Value, body: Value) -> (Buyer<'_>, String, String) {
    let (buyer, sale) = (system.buyer(), system.sale(sale).await);
    let order = buyer.win(&sale, body).await;
    (buyer, order, sale)
}

/// Moves the order's deadline, and its checkout's with it, so that no test races a short window.
async fn make_overdue(system: &System, order: &str, by: &str) {
    let update = format!(
        "WITH moved AS (UPDATE orders.orders SET pay_by = now() - interval '{by}' WHERE order_id = '{order}' RETURNING 1),
              woken AS (UPDATE orders.checkouts SET due_at = now() WHERE order_id = '{order}')
         SELECT count(*) FROM moved"
    );
    assert_eq!(system.sql(update).await, 1);
}

async fn ask_for_page(buyer: &Buyer<'_>, order: &str) -> Reply {
    Reply::to(buyer.request("POST", &format!("/orders/{order}/checkout"))).await
}

#[test]
fn an_order_has_one_page_and_is_paid_only_when_the_provider_has_the_money() {
    on_shared_stack(async |system| {
        let (buyer, order, sale) = winner(system, json!({"currency": " jpy ", "priceCents": 980}), json!(null)).await;
        let other_gateway = buyer.at(1);
        let (page, double_click) = tokio::join!(buyer.check_out(&order), other_gateway.check_out(&order));
        assert_eq!(page, double_click);
        assert!(system.http.get(&page).send().await.unwrap().text().await.unwrap().contains("<h1>980 JPY</h1>"));
        ask_for_page(&system.buyer(), &order).await.assert_refused(404, "not_found");

        system.provider_faults(json!({"decline": 1})).await;
        assert!(!system.pay_on(&page).await);
        assert_eq!(buyer.until(&order, "confirmed").await["currency"], "JPY");
        system.provider_faults(json!({"repeatWebhooks": 1, "delayWebhooksMs": 300})).await;
        assert_eq!([system.pay_on(&page).await, system.pay_on(&page).await], [true, false]);
        buyer.until(&order, "paid").await;
        assert_eq!(buyer.check_out(&order).await, page);
        assert_eq!(buyer.notices(2).await, ["confirmed", "paid"]);
        system.until_provider_has(&order, 980, 0).await;

        let change =
            async |currency| system.admin("PATCH", &format!("/sales/{sale}"), json!({"currency": currency})).await;
        change("USD").await.assert_refused(409, "wrong_state");
        change("YEN").await.assert_refused(400, "invalid_request");

        let (buyer, free, _) = winner(system, json!({"priceCents": 0}), json!(null)).await;
        assert_eq!(buyer.act(&free, "checkout").await.body, json!({"url": null}));
        buyer.until(&free, "paid").await;
        let (buyer, too_dear, _) = winner(system, json!({"priceCents": 100_000_000}), json!(null)).await;
        buyer.act(&too_dear, "checkout").await.assert_refused(409, "wrong_state");
    });
}

#[test]
fn every_ending_closes_the_page_first_and_a_payment_that_it_finds_stands() {
    on_shared_stack(async |system| {
        system.provider_faults(json!({"loseWebhooks": 1})).await;
        for (ending, ended) in [("cancellation", "cancelled"), ("expiry", "expired"), ("payment", "paid")] {
            for pays_first in [false, true] {
                let (buyer, order, sale) = winner(system, json!({}), json!(null)).await;
                let page = buyer.check_out(&order).await;
                assert!(!pays_first || system.pay_on(&page).await);
                match ending {
                    "expiry" => make_overdue(system, &order, "1 second").await,
                    action => drop(buyer.act(&order, action).await),
                }
                let status = if pays_first { "paid" } else { ended };
                buyer.until(&order, status).await;
                assert!(!system.pay_on(&page).await, "after {ending}");
                system.until_provider_has(&order, if pays_first { 1_000 } else { 0 }, 0).await;
                system.until_books(&sale, 10 - i64::from(status == "paid"), (status == "paid").into()).await;
            }
        }
        let (buyer, order, _) = winner(system, json!({}), json!(null)).await;
        assert!(system.pay_on(&buyer.check_out(&order).await).await);
        buyer.until(&order, "paid").await;
    });
}

#[test]
fn a_discount_after_the_intent_is_refunded_though_refunds_fail_at_first() {
    on_shared_stack(async |system| {
        let code = system.coupon(300, 1).await;
        system.rules(json!({"switches": {"coupon": "degraded"}})).await;
        let (buyer, order, _) = winner(system, json!({}), json!({"couponCode": code})).await;
        let page = buyer.check_out(&order).await;
        system.rules(json!({"switches": {"coupon": "auto"}})).await;
        buyer.until_order(&order, "it is discounted", |order| order["amountCents"] == 700).await;

        system.provider_faults(json!({"failRefunds": 1})).await;
        assert!(system.pay_on(&page).await);
        let paid = buyer.until(&order, "paid").await;
        assert_eq!([&paid["amountCents"], &paid["refundCents"]], [1_000, 300]);
        let failures = format!("SELECT failures::bigint FROM orders.checkouts WHERE order_id = '{order}'");
        until("a refund has failed", async || system.sql(failures.clone()).await > 0).await;
        system.provider_faults(json!({})).await;
        system.until_provider_has(&order, 1_000, 300).await;
    });
}

#[test]
fn an_outage_is_not_held_against_the_buyer_and_past_the_grace_a_payment_is_refunded() {
    on_shared_stack(async |system| {
        let (early, early_order, sale) = winner(system, json!({}), json!(null)).await;
        let early_page = early.check_out(&early_order).await;
        let (late, late_order, _) = winner(system, json!({}), json!(null)).await;
        let late_page = late.check_out(&late_order).await;
        let (buyer, order, _) = winner(system, json!({}), json!(null)).await;
        system.provider_faults(json!({"loseWebhooks": 1})).await;
        system.stack.kill("payments").await.unwrap();

        ask_for_page(&buyer, &order).await.assert_refused(503, "unavailable");
        Reply::to(early.request("POST", &format!("/orders/{early_order}/cancellation")))
            .await
            .assert_refused(503, "unavailable");
        let breaker = async || system.metric("seckill_breaker_state", &[("dependency", "payments")]).await;
        until("its breaker opens", async || breaker().await > 0.0).await;
        system.buyer().win(&sale, json!(null)).await;
        for order in [&order, &early_order] {
            make_overdue(system, order, "1 second").await;
        }
        make_overdue(system, &late_order, "1 hour").await;
        late.until(&late_order, "expired").await;
        let cut_off = format!("SELECT was_cut_off::int::bigint FROM orders.checkouts WHERE order_id = '{early_order}'");
        until("the outage is noted", async || system.sql(cut_off.clone()).await == 1).await;

        // Order hears nothing of the provider until the late buyer has paid.
        system.stack.freeze("order-1").unwrap();
        system.stack.start("payments").await.unwrap();
        assert!(system.pay_on(&late_page).await && system.pay_on(&early_page).await);
        system.stack.start("order-1").await.unwrap();
        assert!(system.pay_on(&buyer.check_out(&order).await).await);
        buyer.until(&order, "paid").await;
        early.until(&early_order, "paid").await;
        system.until_provider_has(&late_order, 1_000, 1_000).await;
    });
}

#[test]
fn a_429_slows_every_call_to_the_provider() {
    on_shared_stack(async |system| {
        let (buyer, order, _) = winner(system, json!({}), json!(null)).await;
        system.provider_faults(json!({"throttle": 1})).await;
        ask_for_page(&buyer, &order).await.assert_refused(503, "unavailable");
        let is_slowed = "SELECT count(*) FROM orders.provider_turns WHERE share <= 0.5 AND slowed_at > now() - interval '10 seconds'";
        assert_eq!(system.sql(is_slowed.into()).await, 1);
        system.provider_faults(json!({})).await;
        buyer.check_out(&order).await;
    });
}

#[test]
fn a_webhook_that_is_forged_stale_or_oversized_is_refused_and_even_a_true_one_is_only_a_hint() {
    on_shared_stack(async |system| {
        let (buyer, order, _) = winner(system, json!({}), json!(null)).await;
        let page = buyer.check_out(&order).await;
        let session = json!({"id": page.rsplit('/').next(), "payment_status": "paid", "metadata": {"order_id": order}});
        let send = async |secret: &str, age: i64, padding: usize| {
            let body = json!({"id": "evt_1", "data": {"object": session}, "padding": " ".repeat(padding)}).to_string();
            let (time, key) = (Utc::now().timestamp() - age, hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()));
            let signature: String = hmac::sign(&key, format!("{time}.{body}").as_bytes())
                .as_ref()
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect();
            let request = system.http.post(format!("{}/api/v1/payments/webhook", system.status.gateways[0]));
            Reply::to(request.header("Stripe-Signature", format!("t={time},v1={signature}")).body(body)).await
        };
        send("whsec_guessed", 0, 0).await.assert_refused(400, "invalid_request");
        send("whsec_seckill_demo", 600, 0).await.assert_refused(400, "invalid_request");
        send("whsec_seckill_demo", 0, 20_000).await.assert_refused(413, "too_large");
        assert_eq!(send("whsec_seckill_demo", 0, 0).await.status, 200);
        assert_eq!(buyer.act(&order, "cancellation").await.body["status"], "cancelled");
    });
}

#[test]
fn outside_demo_mode_only_the_provider_can_pay_an_order() {
    let secrets = ["ADMIN_TOKEN", "JWT_SECRET", "INTERNAL_TOKEN", "ORDER_ID_SECRET"];
    let env = secrets.iter().map(|name| (format!("SECKILL_{name}"), fresh(name).repeat(2)));
    let env = env.chain([("SECKILL_DEMO".into(), "false".into())]).collect();
    on_own_stack(Plan { gateways: 1, env, ..Plan::default() }, async |system| {
        let (buyer, order, _) = winner(system, json!({}), json!(null)).await;
        buyer.act(&order, "payment").await.assert_refused(409, "wrong_state");
        assert!(system.pay_on(&buyer.check_out(&order).await).await);
        buyer.until(&order, "paid").await;
        assert_eq!(buyer.act(&order, "payment").await.status, 200);
        assert_eq!(system.metric("seckill_payments_move_money", &[]).await, 1.0);
    });
}
