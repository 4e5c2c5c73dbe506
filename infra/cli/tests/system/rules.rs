//! The rules are versioned, reach every replica, and outlive any one store.

use futures_util::future::join_all;
use seckill_stack::Plan;

use crate::harness::*;

#[test]
fn a_change_has_a_version_a_history_and_a_way_back() {
    on_shared_stack(async |system| {
        let before = system.admin_until_ok("GET", "/rules", json!(null)).await;
        let mistake = system.admin("PATCH", "/rules", json!({"limits": {"user": {"count": 2}, "usr": {}}})).await;
        mistake.assert_refused(400, "invalid_request");
        assert!(mistake.body["message"].as_str().unwrap().contains("limits.usr"));
        assert_eq!(system.admin_until_ok("GET", "/rules", json!(null)).await, before);

        system.rules(json!({"limits": {"user": {"count": 2}}})).await;
        let history = system.admin_until_ok("GET", "/rules/history", json!(null)).await;
        assert_eq!(
            (&history["items"][0]["rules"]["limits"]["user"]["count"], &history["items"][1]["rules"]),
            (&json!(2), &before)
        );
        let back = system.admin_at(1, "POST", "/rules/rollback", json!(null)).await.body;
        assert_eq!(
            (&back["limits"], back["version"].as_u64()),
            (&before["limits"], before["version"].as_u64().map(|v| v + 2))
        );
    });
}

#[test]
fn changes_at_two_gateways_at_once_are_all_kept() {
    on_shared_stack(async |system| {
        let change = async |n: usize| {
            let patch = json!({"limits": {"classes": {format!("class-{n}"): {"count": n, "periodMs": 1000}}}});
            until("it is taken", async || system.admin_at(n % 2, "PATCH", "/rules", patch.clone()).await.status == 200)
                .await;
        };
        join_all((0..8).map(change)).await;
        let rules = system.admin_until_ok("GET", "/rules", json!(null)).await;
        assert!((0..8).all(|n| rules["limits"]["classes"][format!("class-{n}")]["count"] == n), "{rules}");
    });
}

#[test]
fn a_switch_flips_while_any_one_store_is_frozen() {
    on_shared_stack(async |system| {
        for store in ["postgres", "redis-limits", "redis-stock", "kafka"] {
            system.stack.freeze(store).unwrap();
            for position in ["degraded", "auto"] {
                system.rules(json!({"switches": {"points": position}})).await;
                assert_eq!(system.admin_at(1, "GET", "/rules", json!(null)).await.body["switches"]["points"], position);
            }
            system.stack.thaw(store).unwrap();
        }
    });
}

#[test]
fn a_gateway_restarts_and_sells_by_the_rules_while_either_of_their_stores_is_down() {
    on_shared_stack(async |system| {
        let (open, shut) = (system.sale(json!({})).await, system.sale(json!({})).await);
        system.rules(json!({"limits": {"sales": {&shut: {"count": 0, "periodMs": 1000}}}})).await;
        for store in ["postgres", "redis-limits"] {
            system.stack.kill(store).await.unwrap();
            system.stack.kill("gateway-2").await.unwrap();
            system.stack.start("gateway-2").await.unwrap();
            system.buyer().at(1).buy(&open).await.order_id();
            system.buyer().at(1).buy(&shut).await.assert_refused(429, "product_limit");
            system.stack.start(store).await.unwrap();
        }
    });
}

#[test]
fn a_limit_and_an_order_outlive_a_restart_of_everything() {
    on_shared_stack(async |system| {
        let (sale, buyer) = (system.sale(json!({})).await, system.buyer());
        let order = buyer.win(&sale, json!(null)).await;
        system.rules(json!({"limits": {"sales": {&sale: {"count": 0, "periodMs": 1000}}}})).await;
        let names: Vec<_> = system.status.processes.iter().map(|process| process.name.as_str()).collect();
        join_all(names.iter().map(|name| system.stack.kill(name))).await.into_iter().for_each(Result::unwrap);
        join_all(names.iter().map(|name| system.stack.start(name))).await.into_iter().for_each(Result::unwrap);
        for gateway in 0..2 {
            system.buyer().at(gateway).buy(&sale).await.assert_refused(429, "product_limit");
        }
        buyer.until(&order, "confirmed").await;
        system.until_books(&sale, 9, 1).await;
    });
}

#[test]
fn a_double_click_on_apply_or_roll_back_acts_once() {
    on_shared_stack(async |system| {
        let patch = json!({"limits": {"product": {"count": 100}}});
        let changed = system.admin_until_ok("PATCH", "/rules", patch.clone()).await;
        assert_eq!(system.admin_at(1, "PATCH", "/rules", patch).await.body, changed);

        let undo = json!({"ifVersion": changed["version"]});
        let back = system.admin_until_ok("POST", "/rules/rollback", undo.clone()).await;
        assert_eq!(back["limits"]["product"]["count"], 5000);
        system.admin_at(1, "POST", "/rules/rollback", undo).await.assert_refused(409, "wrong_state");
        assert_eq!(system.admin_until_ok("GET", "/rules", json!(null)).await, back);
    });
}

#[test]
fn no_rule_cuts_off_the_way_to_change_the_rules() {
    on_shared_stack(async |system| {
        let both = |guard: Value| json!({"guards": {"postgres": guard, "redisLimits": guard}});
        let zero = system.admin("PATCH", "/rules", both(json!({"rate": {"count": 0, "periodMs": 1000}}))).await;
        zero.assert_refused(400, "invalid_request");

        let once_a_day = json!({"count": 1, "periodMs": 86_400_000});
        let mut choking = both(json!({"rate": once_a_day, "maxInFlight": 1}));
        choking["background"] = json!({"pace": once_a_day});
        choking["overload"] = json!({"rate": {"count": 0}});
        system.rules(choking).await;
        system.stack.kill("gateway-2").await.unwrap();
        for traces in [1, 2, 3] {
            assert_eq!(system.admin("PATCH", "/rules", json!({"tracesPerSecond": traces})).await.status, 200);
        }
        system.rules(json!({"guards": null, "background": null, "overload": null})).await;
        system.stack.start("gateway-2").await.unwrap();
    });
}

#[test]
fn overrides_end_at_the_operators_own_values_by_request_or_by_themselves() {
    on_shared_stack(async |system| {
        let counts = async || {
            let limits = &system.admin_until_ok("GET", "/rules", json!(null)).await["limits"];
            json!([limits["product"]["count"], limits["total"]["count"]])
        };
        let put = async |gateway, name: &str, count: u32, seconds: u32| {
            let patch = json!({"limits": {"product": {"count": count}, "total": {"count": count}}});
            let body = json!({"patch": patch, "seconds": seconds});
            system.admin_at(gateway, "PUT", &format!("/rules/overrides/{name}"), body).await
        };
        system.rules(json!({"limits": {"product": {"count": 700}}})).await;
        put(0, "first", 100, 0).await.assert_refused(400, "invalid_request");
        let first = put(0, "first", 100, 600).await.ok().unwrap();
        assert_eq!(put(1, "first", 100, 600).await.body, first, "a renewal makes no version");
        assert_eq!(put(1, "second", 60, 600).await.status, 200);
        assert_eq!(put(1, "second", 50, 600).await.status, 200);
        for _ in 0..2 {
            assert_eq!(system.admin("DELETE", "/rules/overrides/first", json!(null)).await.status, 204);
        }
        assert_eq!(counts().await, json!([50, 50]));

        // The last one lapses with the gateway that took it gone, and one of the two stores too.
        system.rules(json!({"limits": {"total": {"count": 9}}})).await;
        assert_eq!(put(1, "second", 50, 2).await.status, 200);
        for name in ["gateway-2", "redis-limits"] {
            system.stack.kill(name).await.unwrap();
        }
        until("it lapses", async || counts().await == json!([700, 9])).await;
        for name in ["redis-limits", "gateway-2"] {
            system.stack.start(name).await.unwrap();
        }
    });
}

#[test]
fn a_newer_releases_fields_outlive_a_change_and_rules_that_cannot_be_run_keep_a_gateway_out() {
    on_own_stack(Plan { gateways: 1, ..Plan::default() }, async |system| {
        let store_next = async |path: &str, value: &str| {
            system
                .sql(format!(
                    "WITH new AS (
                         INSERT INTO gateway.rules (version, changed_at, rules)
                         SELECT version + 1, date_trunc('second', now()),
                                jsonb_set(rules || jsonb_build_object('version', version + 1), '{{{path}}}', '{value}')
                         FROM gateway.rules ORDER BY version DESC LIMIT 1 RETURNING version)
                     SELECT version FROM new"
                ))
                .await
        };
        system.rules(json!({"tracesPerSecond": 1})).await;
        store_next("limits,product,jitterMs", "5").await;
        // This returns once every replica runs the version, so they have all read the field.
        system.rules(json!({"limits": {"product": {"count": 77}}})).await;
        let stored =
            "SELECT (rules #>> '{limits,product,jitterMs}')::bigint + (rules #>> '{limits,product,count}')::bigint
                      FROM gateway.rules ORDER BY version DESC LIMIT 1";
        assert_eq!(system.sql(stored.to_owned()).await, 5 + 77);

        store_next("limits,product,algorithm", r#""gcra""#).await;
        system.stack.kill("gateway-1").await.unwrap();
        let address = &system.status.processes.iter().find(|it| it.name == "gateway-1").unwrap().address;
        let says_why = async || {
            let Ok(reply) = reqwest::get(format!("http://{address}/readyz")).await else { return false };
            reply.status() == 503
                && reply.text().await.unwrap().contains("cannot read the rules: limits.product.algorithm")
        };
        tokio::select! {
            started = system.stack.start("gateway-1") => panic!("the start ended with {started:?}"),
            () = until("/readyz names the field", says_why) => {}
        }
    });
}
