//! Webhooks from two notify replicas to one receiver.

use base64::{Engine, prelude::BASE64_STANDARD};
use ring::hmac;
use seckill_stack::Plan;

use crate::harness::*;

const SECRET: &str = "a secret for signing the tests' webhooks";

#[test]
fn webhooks_are_signed_paced_and_mindful_of_a_struggling_receiver() {
    let receiver = Receiver::start();
    on_own_stack(posting_to(&receiver), async |system| {
        system.stack.add("notify").await.unwrap();
        let sale = system.sale(json!({"stock": 1000})).await;
        let delivered = || receiver.received().into_iter().filter(|hook| hook.answered == 200).collect::<Vec<_>>();

        let winners = system.rush(&sale, 90).await;
        until("all are delivered", async || delivered().len() >= 90).await;
        assert!(
            delivered()[89].at - delivered()[0].at > SECOND * 5 / 2,
            "90 at 30 a second, for both replicas together"
        );
        for hook in delivered() {
            let header = |name| hook.headers[name].to_str().unwrap();
            let signed =
                [format!("{}.{}.", header("webhook-id"), header("webhook-timestamp")).as_bytes(), &hook.body].concat();
            let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes()), &signed);
            assert_eq!(header("webhook-signature"), format!("v1,{}", BASE64_STANDARD.encode(signature)));
        }

        // Cancellations queue up first, yet the confirmations behind them overtake.
        receiver.answer_with(429);
        for (buyer, reply) in &winners[..10] {
            buyer.act(&reply.order_id(), "cancellation").await;
        }
        for (buyer, _) in system.rush(&sale, 10).await {
            buyer.notices(1).await;
        }
        until("the rate is halved", async || system.metric("seckill_webhook_rate", &[]).await <= 2.0 * 15.0).await;
        let refusals = receiver.received().len();
        until("another is refused", async || receiver.received().len() > refusals).await;
        receiver.answer_with(200);
        until("the rest are delivered", async || delivered().len() >= 110).await;
        let last_refusal = receiver.received().into_iter().rfind(|hook| hook.answered == 429).unwrap();
        let is_confirmation = |n: usize| std::str::from_utf8(&delivered()[n].body).unwrap().contains("\"confirmed\"");
        assert!(delivered()[95].at - last_refusal.at >= 2 * SECOND, "Retry-After is honoured");
        assert!((90..100).filter(|&n| is_confirmation(n)).count() >= 8);
        assert_eq!(system.metric("seckill_breaker_openings_total", &[("dependency", "webhook")]).await, 0.0);

        receiver.answer_with(500);
        system.rush(&sale, 10).await;
        until("faults open the breaker", async || {
            system.metric("seckill_breaker_openings_total", &[("dependency", "webhook")]).await > 0.0
        })
        .await;
        receiver.answer_with(200);
        until("those are delivered too", async || delivered().len() >= 120).await;
    });
}

#[test]
fn a_refused_webhook_is_retried_for_days_and_then_listed_and_replayed() {
    let receiver = Receiver::start();
    on_own_stack(posting_to(&receiver), async |system| {
        let (sale, code, buyer) = (system.sale(json!({})).await, system.coupon(300, 1).await, system.buyer());
        let hooks = |answered: u16, kind: &str| -> Vec<Value> {
            let answered = receiver.received().into_iter().filter(|hook| hook.answered == answered);
            let bodies = answered.map(|hook| serde_json::from_slice::<Value>(&hook.body).unwrap());
            bodies.filter(|body| body["type"] == kind).collect()
        };
        system.rules(json!({"switches": {"coupon": "degraded"}})).await;
        let order = buyer.win(&sale, json!({"couponCode": code})).await;
        until("the confirmation is delivered", async || hooks(200, "order.confirmed").len() == 1).await;

        receiver.answer_with(401);
        buyer.act(&order, "payment").await;
        until("it is refused four times", async || hooks(401, "order.paid").len() >= 4).await;
        receiver.answer_with(200);
        system.rules(json!({"switches": {"coupon": "auto"}})).await;
        until("the payment is delivered", async || hooks(200, "order.paid").len() == 1).await;
        until("the refund is delivered", async || hooks(200, "order.refunded").len() == 1).await;
        let refund = &hooks(200, "order.refunded")[0]["data"];
        assert_eq!((&refund["kind"], &refund["refundCents"]), (&json!("refunded"), &json!(300)));

        receiver.answer_with(401);
        system.rules(json!({"webhooksPerSecond": 200})).await;
        system.rush(&system.sale(json!({"stock": 101})).await, 101).await;
        let owed = "SELECT count(*) FROM notify.webhooks";
        until("all are owed", async || system.sql(owed.to_owned()).await == 101).await;
        let age = "UPDATE notify.webhooks SET owed_since = now() - interval '3 days' RETURNING 1::bigint";
        system.sql(age.to_owned()).await;
        until("all are given up", async || system.metric("seckill_failed_webhooks", &[]).await == 101.0).await;

        let list = async |query: &str| system.admin("GET", &format!("/webhooks/failed{query}"), json!(null)).await;
        let first = list("").await.body;
        let last = list(&format!("?cursor={}", first["nextCursor"].as_str().unwrap())).await.body;
        let sizes = [&first, &last].map(|page| page["items"].as_array().unwrap().len());
        assert_eq!((sizes, &last["nextCursor"]), ([100, 1], &Value::Null));
        assert_eq!(last["items"][0]["error"], "answered 401 Unauthorized");
        assert_eq!(last["items"][0]["notice"]["kind"], "confirmed");
        list("?cursor=soon").await.assert_refused(400, "invalid_request");

        receiver.answer_with(200);
        for count in [101, 0] {
            assert_eq!(system.admin("POST", "/webhooks/replay", json!(null)).await.body, json!({"count": count}));
        }
        until("all are delivered", async || hooks(200, "order.confirmed").len() == 102).await;
        assert_eq!(list("").await.body["items"], json!([]));
        assert_eq!(hooks(200, "order.paid").len(), 1);
    });
}

pub fn posting_to(receiver: &Receiver) -> Plan {
    let env = [("SECKILL_WEBHOOK_URL", receiver.url.as_str()), ("SECKILL_WEBHOOK_SECRET", SECRET)];
    let env = env.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    Plan { gateways: 1, env, ..Plan::default() }
}
