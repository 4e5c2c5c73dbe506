//! An operator's work after the sale: orders, refunds, coupons, bans and erasure.

use chrono::{TimeDelta, Utc};
use seckill_stack::Plan;

use crate::harness::*;

async fn read(system: &System, path: &str) -> Value {
    system.admin_until_ok("GET", path, json!(null)).await
}

async fn until_points(buyer: &Buyer<'_>, points: i64) {
    until(&format!("the buyer has {points} points"), async || buyer.get("/points").await.body["points"] == points)
        .await;
}

#[test]
fn a_refund_gives_everything_back_and_an_erased_buyer_is_nowhere_even_after_a_replay() {
    on_own_stack(Plan::default(), async |system| {
        system.lift_user_limit().await;
        let (sale, kept) = (system.sale(json!({"stock": 1})).await, system.sale(json!({})).await);
        let terms = json!({"discountCents": 300, "maxUses": 5, "maxUsesPerBuyer": 2});
        system.admin_until_ok("PUT", "/coupons/BACK", terms).await;
        let buyer = system.buyer_with(json!({"sub": "张\"erase-me"}));
        let (order, other) = (
            buyer.win(&sale, json!({"couponCode": "BACK"})).await,
            buyer.win(&kept, json!({"couponCode": "BACK"})).await,
        );
        let (refund, erase) = (format!("/orders/{order}/refund"), "/buyers/%E5%BC%A0%22erase-me");
        system.admin("POST", &refund, json!(null)).await.assert_refused(409, "wrong_state");
        system.admin("DELETE", erase, json!(null)).await.assert_refused(409, "wrong_state");
        assert!(system.pay_on(&buyer.check_out(&order).await).await);
        buyer.act(&other, "payment").await;
        until_points(&buyer, 14).await;
        system
            .admin("POST", &format!("/orders/{order}/cancellation"), json!(null))
            .await
            .assert_refused(409, "wrong_state");
        let revenue =
            json!({"saleId": sale, "paidOrders": 1, "unpaidOrders": 0, "revenueCents": 700, "currency": "CNY"});
        assert_eq!(read(system, &format!("/sales/{sale}/revenue")).await, revenue);

        let ask = || system.admin_until_ok("POST", &refund, json!(null));
        let (refunded, repeat) = tokio::join!(ask(), ask());
        assert_eq!(refunded, repeat);
        let history = refunded["history"].as_array().unwrap().iter().map(|it| json!([it["status"], it["refundCents"]]));
        assert_eq!(Value::from_iter(history), json!([["confirmed", 0], ["paid", 0], ["cancelled", 700]]));
        assert_eq!(refunded["paidAt"], refunded["history"][1]["at"]);
        system.until_provider_has(&order, 700, 700).await;
        system.until_books(&sale, 1, 0).await;
        until_points(&buyer, 7).await;
        assert_eq!(read(system, "/coupons/BACK").await["used"], 1);
        system.assert_audit_passes().await;

        system.admin_until_ok("PUT", &format!("{erase}/ban"), json!(null)).await;
        for gateway in 0..system.gateways() {
            buyer.at(gateway).buy(&sale).await.assert_refused(403, "banned");
        }
        let erased =
            eventually("nothing is owed", async || system.admin("DELETE", erase, json!(null)).await.ok()).await;
        assert_eq!((&erased["userId"], &erased["banned"]), (&json!(null), &json!(true)));
        assert_eq!(read(system, &format!("/orders/{other}")).await["userId"], erased["pseudonym"]);
        assert_eq!(system.redis_keys_with("erase-me"), [""; 0]);
        // An erased buyer's ban is looked up only after the refusals from memory.
        let is_open = async || buyer.get(&format!("/sales/{sale}")).await.ok().is_some_and(|it| it["closed"].is_null());
        until("the gateway has seen the unit come back", is_open).await;
        buyer.buy(&sale).await.assert_refused(403, "banned");
        buyer.buy(&kept).await.assert_refused(403, "banned");
        system.admin_until_ok("DELETE", &format!("{erase}/ban"), json!(null)).await;
        buyer.at(1).buy(&kept).await.assert_refused(409, "already_ordered");

        // Kafka still has the id, and notify and coupon read it again into tables that have lost their rows.
        for service in ["notify-1", "coupon-1"] {
            system.stack.stop(service).await.unwrap();
        }
        system
            .sql("WITH a AS (DELETE FROM notify.notices), b AS (DELETE FROM coupon.points) SELECT 0::bigint".into())
            .await;
        for group in ["notify-events", "coupon-events"] {
            rewind(system, group).await;
        }
        for service in ["notify-1", "coupon-1"] {
            system.stack.start(service).await.unwrap();
        }
        system.until_healthy().await;
        system.assert_audit_passes().await;
        let dump = std::process::Command::new("pg_dump").arg(&system.status.postgres_url).output().unwrap().stdout;
        let dump = String::from_utf8(dump).unwrap();
        assert!(dump.contains(erased["pseudonym"].as_str().unwrap()));
        assert_eq!(dump.lines().find(|line| line.contains("erase-me")), None);
    });
}

async fn rewind(system: &System, group: &str) {
    use rdkafka::{
        Offset, TopicPartitionList,
        consumer::{BaseConsumer, CommitMode, Consumer},
    };
    let consumer: BaseConsumer = system.kafka().set("group.id", group).create().unwrap();
    let mut start = TopicPartitionList::new();
    let topics = consumer.fetch_metadata(Some("seckill.events"), 10 * SECOND).unwrap();
    start.add_partition_range("seckill.events", 0, topics.topics()[0].partitions().len() as i32 - 1);
    start.set_all_offsets(Offset::Offset(0)).unwrap();
    until("the group is empty", async || consumer.commit(&start, CommitMode::Sync).is_ok()).await;
}

#[test]
fn orders_are_found_in_pages_and_exported_as_a_spreadsheet_can_read_them() {
    on_shared_stack(async |system| {
        let sale = system.sale(json!({"stock": 700})).await;
        let script = system.buyer_with(json!({"sub": format!("=1+1,\"张{sale}")}));
        let order = script.win(&sale, json!(null)).await;
        script.act(&order, "payment").await;
        let copies = format!(
            "WITH copies AS (
                 INSERT INTO orders.orders (order_id, sale_id, buyer, quantity, status, price_cents, amount_cents, discount_cents,
                                            request_id, requested_at, pay_by)
                 SELECT md5('{sale}' || n), '{sale}', n, 1, 'rejected', 0, 0, 0, '', now(), now() FROM generate_series(1, 600) AS n)
             SELECT 0::bigint"
        );
        system.sql(copies).await;

        let (mut found, mut cursor) = (std::collections::BTreeSet::new(), json!(""));
        while let Some(after) = cursor.as_str() {
            let page = read(system, &format!("/orders?saleId={sale}&userId=&status=&cursor={after}")).await;
            assert!(page["items"].as_array().unwrap().iter().all(|item| found.insert(item["orderId"].to_string())));
            cursor = page["nextCursor"].clone();
        }
        assert_eq!(found.len(), 601);
        system.admin("GET", "/orders?status=shipped", json!(null)).await.assert_refused(400, "invalid_request");

        let export = async |query: &str| {
            let url = format!("{}/admin/v1/sales/{sale}/orders.csv{query}", system.status.admin);
            let bytes =
                system.http.get(url).bearer_auth(&system.status.admin_token).send().await.unwrap().bytes().await;
            String::from_utf8(bytes.unwrap().to_vec()).unwrap()
        };
        assert_eq!(export("").await.lines().count(), 602);
        let paid = export("?status=paid").await;
        let [header, row] = Vec::from_iter(paid.split_terminator("\r\n"))[..] else { panic!("{paid}") };
        assert!(header.starts_with("\u{feff}orderId,saleId,userId,status,"), "{header}");
        assert!(row.starts_with(&format!("{order},{sale},\"'=1+1,\"\"张{sale}\",paid,,1,1000,CNY,0,0,")), "{row}");
    });
}

#[test]
fn a_coupon_keeps_to_its_buyers_limit_its_sales_and_its_end() {
    on_shared_stack(async |system| {
        system.lift_user_limit().await;
        let [first, second, third] =
            [system.sale(json!({})).await, system.sale(json!({})).await, system.sale(json!({})).await];
        let (code, later) = (fresh("code").to_uppercase(), Utc::now() + TimeDelta::hours(1));
        let path = format!("/coupons/{code}");
        let mut terms = json!({"discountCents": 100, "maxUses": 9, "maxUsesPerBuyer": 1, "endsAt": later, "saleIds": [first, second]});
        system.admin_until_ok("PUT", &path, terms.clone()).await;
        let status = async |buyer: &Buyer<'_>, sale: &str| {
            let order = buyer.win(sale, json!({"couponCode": code})).await;
            buyer.until_order(&order, "its coupon is decided", |it| it["couponStatus"] != "deferred").await["couponStatus"].clone()
        };
        let (ann, bob) = (system.buyer(), system.buyer());
        assert_eq!([status(&ann, &first).await, status(&ann, &second).await], ["applied", "invalid"]);
        assert_eq!([status(&bob, &third).await, status(&bob, &second).await], ["invalid", "applied"]);
        assert_eq!(bob.get(&format!("/sales/{third}/quote?couponCode={code}")).await.body["couponStatus"], "invalid");

        terms["endsAt"] = json!(Utc::now() - TimeDelta::seconds(1));
        system.admin_until_ok("PUT", &path, terms.clone()).await;
        assert_eq!(status(&system.buyer(), &first).await, "invalid");
        terms["saleIds"] = json!([]);
        system.admin("PUT", &path, terms).await.assert_refused(400, "invalid_request");
        let listed = read(system, "/coupons").await;
        assert!(listed["items"].as_array().unwrap().iter().any(|it| it["code"] == code && it["used"] == 2), "{listed}");
        let logged = async || {
            let changes = read(system, "/changes").await;
            changes["items"].as_array().unwrap().iter().filter(|it| it["path"] == format!("/admin/v1{path}")).count()
                >= 2
        };
        until("both changes are logged", logged).await;
    });
}

#[test]
fn a_large_sale_is_listed_and_found_unfinished_without_reading_the_orders_of_others() {
    on_own_stack(Plan { gateways: 1, ..Plan::default() }, async |system| {
        let sale = system.sale(json!({})).await;
        system.admin_until_ok("PATCH", &format!("/sales/{sale}"), json!({"endsAt": Utc::now()})).await;
        // Three sales, one after another, whose orders are all unpaid. This one is the second.
        let fill = format!(
            "WITH made AS (
                 INSERT INTO orders.orders (order_id, sale_id, buyer, quantity, status, price_cents, amount_cents,
                                            discount_cents, request_id, requested_at, created_at, pay_by)
                 SELECT md5(n::text), (ARRAY['earlier', '{sale}', 'later'])[1 + n / 5000], n, 1, 'confirmed', 1, 1, 0, '',
                        at, at, at + interval '1 day'
                 FROM generate_series(0, 14999) AS n, LATERAL (SELECT now() + (n - 15000) * interval '1 ms' AS at) AS t
                 RETURNING 1)
             SELECT count(*) FROM made"
        );
        assert_eq!(system.sql(fill).await, 15_000);
        system.execute("ANALYZE orders.orders").await;

        let page = read(system, &format!("/orders?saleId={sale}")).await;
        let next =
            read(system, &format!("/orders?saleId={sale}&cursor={}", page["nextCursor"].as_str().unwrap())).await;
        let buyers = [&page, &next].map(|page| page["items"][0]["userId"].as_str().unwrap().parse::<usize>().unwrap());
        assert_eq!(buyers, [9_999, 9_999 - page["items"].as_array().unwrap().len()]);
        let archive = format!("/sales/{sale}/archive");
        once_sure(async || system.admin("PUT", &archive, json!(null)).await).await.assert_refused(409, "wrong_state");

        // A connection reports what it has read when it ends, if not before.
        system
            .execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                 WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()",
            )
            .await;
        let across_sales = "SELECT sum(idx_tup_read)::bigint FROM pg_stat_user_indexes
                            WHERE indexrelname IN ('unpaid', 'orders_in_time')";
        let entries = system.sql(across_sales.into()).await;
        assert!(entries < 1_000, "{entries} entries were read");
    });
}
