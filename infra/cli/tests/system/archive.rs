//! P13: a finished sale leaves Redis, the lists and the jobs, and loses nothing that anyone can ask for.

use chrono::Utc;
use seckill_stack::Plan;

use crate::harness::*;

async fn is_listed(system: &System, sale: &str) -> bool {
    system.buyer().get("/sales").await.body["items"].as_array().unwrap().iter().any(|it| it["saleId"] == sale)
}

#[test]
fn an_archived_sale_has_no_keys_and_its_orders_can_still_be_repeated_and_refunded() {
    on_own_stack(Plan::default(), async |system| {
        system.lift_user_limit().await;
        let (sale, live, buyer) = (system.sale(json!({})).await, system.sale(json!({})).await, system.buyer());
        let (path, archive) = (format!("/sales/{sale}"), format!("/sales/{sale}/archive"));
        let order = buyer.buy_with(&sale, "key", json!(null)).await.order_id();
        buyer.until(&order, "confirmed").await;
        system.admin("PUT", &archive, json!(null)).await.assert_refused(409, "wrong_state");
        system.admin_until_ok("PATCH", &path, json!({"endsAt": Utc::now()})).await;
        system.admin("PUT", &archive, json!(null)).await.assert_refused(409, "wrong_state");
        buyer.act(&order, "payment").await;
        eventually("it is archived", async || system.admin("PUT", &archive, json!(null)).await.ok()).await;
        assert_eq!(system.admin_until_ok("PUT", &archive, json!(null)).await["archived"], true);

        assert!(!is_listed(system, &sale).await);
        assert_eq!(buyer.get(&path).await.body["closed"], "ended");
        buyer.get("/sales/never-made").await.assert_refused(404, "not_found");
        assert_eq!(buyer.at(1).buy_with(&sale, "key", json!(null)).await.order_id(), order);
        buyer.buy_with(&sale, "other", json!(null)).await.assert_refused(409, "ended");
        system.admin_until_ok("POST", &format!("/orders/{order}/refund"), json!(null)).await;
        system.until_books(&sale, 10, 0).await;
        system.stock_redis(&["FLUSHALL"]).await;
        system.until_books(&live, 10, 0).await;
        assert_eq!(system.redis_keys_with(&format!("{{{sale}}}")), [""; 0]);
        assert_eq!(system.metric("seckill_repairs_total", &[]).await, 0.0);
        system.assert_audit_passes().await;

        system.put_sale(&sale, json!({"stock": 3})).await;
        system.until_books(&sale, 3, 0).await;
        system.buyer().win(&sale, json!(null)).await;
    });
}

#[test]
fn the_retention_archives_a_finished_sale_and_a_deleted_paid_order_is_never_made_again() {
    let env = [("SECKILL_ARCHIVE_AFTER".to_owned(), "1s".to_owned())].into();
    on_own_stack(Plan { gateways: 1, env, ..Plan::default() }, async |system| {
        let (sale, buyer) = (system.sale(json!({})).await, system.buyer());
        let order = buyer.win(&sale, json!(null)).await;
        buyer.act(&order, "payment").await;
        system.sql("WITH gone AS (DELETE FROM orders.orders) SELECT 0::bigint".into()).await;
        until("the alert's figure rises", async || system.metric("seckill_lost_orders", &[]).await == 1.0).await;
        // The rebuild has the sweeper publish the purchase again.
        system.stock_redis(&["FLUSHALL"]).await;
        until("it is swept", async || system.metric("seckill_repairs_total", &[("kind", "swept")]).await > 0.0).await;
        system.admin_until_ok("PATCH", &format!("/sales/{sale}"), json!({"endsAt": Utc::now()})).await;
        until("it is archived", async || !is_listed(system, &sale).await).await;
        assert_eq!(system.sql("SELECT count(*) FROM orders.orders".into()).await, 0);

        let restore = "WITH kept AS (DELETE FROM orders.deleted RETURNING *), back AS (INSERT INTO orders.orders TABLE kept) SELECT 0::bigint";
        system.sql(restore.into()).await;
        buyer.until(&order, "paid").await;
        system.assert_audit_passes().await;
    });
}

#[test]
fn the_list_of_sales_comes_in_pages_leaves_out_hidden_ones_and_can_be_revalidated() {
    on_own_stack(Plan { gateways: 1, ..Plan::default() }, async |system| {
        let (hidden, buyer) = (system.sale(json!({"hidden": true})).await, system.buyer());
        buyer.win(&hidden, json!(null)).await;
        let ids = |list: &Value| {
            Vec::from_iter(list["items"].as_array().unwrap().iter().map(|it| it["saleId"].as_str().unwrap().to_owned()))
        };
        let (mut all, mut paged, mut cursor) = (ids(&buyer.get("/sales").await.body), Vec::new(), json!(""));
        while let Some(after) = cursor.as_str() {
            let page = buyer.get(&format!("/sales?limit=2&cursor={after}")).await.body;
            paged.extend(ids(&page));
            cursor = page["nextCursor"].clone();
        }
        all.sort();
        assert!(all.len() > 2 && !all.contains(&hidden));
        assert_eq!(paged, all);
        buyer.get("/sales?limit=0").await.assert_refused(400, "invalid_request");

        let tag = eventually("an unchanged list is not sent again", async || {
            let first = buyer.request("GET", "/sales").send().await.unwrap();
            assert_eq!(first.headers()["cache-control"], "public, max-age=1");
            let tag = first.headers()["etag"].clone();
            (buyer.request("GET", "/sales").header("if-none-match", &tag).send().await.unwrap().status() == 304)
                .then_some(tag)
        });
        let tag = tag.await;
        system.admin_until_ok("PATCH", &format!("/sales/{hidden}"), json!({"hidden": false})).await;
        assert_eq!(buyer.request("GET", "/sales").header("if-none-match", tag).send().await.unwrap().status(), 200);
    });
}

#[test]
fn old_notices_are_removed_and_a_load_test_leaves_no_sale_and_sends_no_webhook() {
    let receiver = Receiver::start();
    on_own_stack(crate::webhooks::posting_to(&receiver), async |system| {
        system.until_healthy().await;
        let deployment = seckill_loadtest::Deployment::of(&system.stack).unwrap();
        let toml = "buyers = 20\nduration = '1s'\nsales = [{ payWithin = '2s' }]";
        let scenario = seckill_loadtest::Scenario::parse("muted", toml).unwrap();
        let (_, record) = seckill_loadtest::load_test(&deployment, &scenario).await.unwrap();
        let archived = async || system.admin_until_ok("GET", "/archive", json!(null)).await["items"][0].clone();
        until("its sale is archived", async || archived().await["saleId"] == record.sales[0]).await;
        assert_eq!(archived().await["hidden"], true);

        let sale = system.sale(json!({"maxPerOrder": 2, "currency": "EUR"})).await;
        system.buyer().win(&sale, json!({"quantity": 2})).await;
        let sent = || {
            receiver
                .received()
                .into_iter()
                .map(|hook| serde_json::from_slice::<Value>(&hook.body).unwrap()["data"].take())
        };
        let data = eventually("a real buyer's webhook comes", async || sent().find(|it| it["saleId"] == sale)).await;
        assert_eq!(json!([data["quantity"], data["amountCents"], data["currency"]]), json!([2, 2000, "EUR"]));
        assert!(sent().all(|it| it["saleId"] != record.sales[0]));

        let age = format!(
            "WITH began AS (UPDATE notify.retention SET began_at = '2000-01-01'),
                  aged AS (UPDATE notify.notices SET at = now() - interval '91 days' WHERE sale_id <> '{sale}' RETURNING 1)
             SELECT count(*) FROM aged"
        );
        assert!(system.sql(age).await >= 20);
        system.stack.stop("notify-1").await.unwrap();
        system.stack.start("notify-1").await.unwrap();
        until("only the new one is left", async || system.sql("SELECT count(*) FROM notify.notices".into()).await == 1)
            .await;
    });
}
