//! P11 in a draw: the order of service depends on nothing that a buyer controls, and anyone can recompute it.

use std::process::Command;

use chrono::{TimeDelta, Utc};
use futures_util::future::join_all;
use seckill_stack::Plan;

use crate::harness::*;

/// A buyer and their order.
type Entrant<'a> = (Buyer<'a>, String);

/// A draw that takes entries until [`draw_now`], so that no test races its window.
async fn open_draw(system: &System, mut changes: Value) -> String {
    changes["drawAt"] = json!(Utc::now() + TimeDelta::minutes(30));
    system.sale(changes).await
}

pub async fn draw_now(system: &System, sale: &str) {
    for table in ["stock.sale_options", "orders.draws"] {
        let update = format!("UPDATE {table} SET draw_at = now() WHERE sale_id = '{sale}' RETURNING 1");
        system.sql(format!("WITH moved AS ({update}) SELECT count(*) FROM moved")).await;
    }
    system.admin_until_ok("DELETE", &format!("/sales/{sale}/freeze"), json!(null)).await;
}

async fn enter<'a>(system: &'a System, sale: &str, quantities: &[i32]) -> Vec<Entrant<'a>> {
    let one = async |(n, quantity): (usize, &i32)| {
        let buyer = system.buyer().at(n % system.gateways());
        let reply = buyer.buy_with(sale, "key", json!({"quantity": quantity})).await;
        assert_eq!((&reply.body["status"], &reply.body["reserved"]), (&json!("queued"), &json!(false)), "{reply:?}");
        (buyer, reply.order_id())
    };
    join_all(quantities.iter().enumerate().map(one)).await
}

/// In the order of the published list, which is also the rank that each is shown.
async fn ranked<'a>(system: &'a System, sale: &str, mut entrants: Vec<Entrant<'a>>) -> Vec<Entrant<'a>> {
    let list = eventually("the list is published", async || {
        let reply = system.buyer().request("GET", &format!("/sales/{sale}/draw/entries")).send().await.ok()?;
        reply.error_for_status().ok()?.text().await.ok()
    });
    let list = list.await;
    assert_eq!(list.lines().count(), entrants.len());
    entrants.sort_by_key(|(_, order)| list.find(order.as_str()).expect("every 202 is in the list"));
    for (rank, (buyer, order)) in (1..).zip(&entrants) {
        assert_eq!(buyer.until_order(order, "it has a rank", |order| order["rank"].is_number()).await["rank"], rank);
    }
    entrants
}

async fn status((buyer, order): &Entrant<'_>) -> Value {
    buyer.until_order(order, "it can be read", |_| true).await["status"].take()
}

async fn loses((buyer, order): &Entrant<'_>) {
    assert_eq!(buyer.until(order, "rejected").await["reason"], "not_drawn");
    assert_eq!(buyer.notices(1).await, ["rejected"]);
}

async fn patch(system: &System, sale: &str, changes: Value) -> Reply {
    system.admin("PATCH", &format!("/sales/{sale}"), changes).await
}

fn draw_url(system: &System, sale: &str) -> String {
    format!("{}/api/v1/sales/{sale}/draw", system.status.gateways[0])
}

#[test]
fn units_go_down_the_ranks_and_the_rest_lose_once_all_are_paid_for() {
    on_shared_stack(async |system| {
        let sale = open_draw(system, json!({"stock": 2})).await;
        let entrants = enter(system, &sale, &[1; 150]).await;
        let announced = system.buyer().get(&format!("/sales/{sale}/draw")).await.body;
        assert_eq!(Vec::from_iter(announced.as_object().unwrap().keys()), ["beacon", "commitment", "drawAt"]);
        draw_now(system, &sale).await;
        let line = ranked(system, &sale, entrants).await;
        for (buyer, order) in &line[..2] {
            buyer.until(order, "confirmed").await;
        }
        let latecomer = enter(system, &sale, &[1]).await.remove(0);

        line[0].0.act(&line[0].1, "cancellation").await;
        line[2].0.until(&line[2].1, "confirmed").await;
        assert_eq!(line[2].0.notices(1).await, ["confirmed"]);
        let again = line[0].0.buy_with(&sale, "another", json!(null)).await;
        assert_eq!((again.order_id(), &again.body["status"]), (line[0].1.clone(), &json!("cancelled")));
        assert_eq!(patch(system, &sale, json!({"stock": 3})).await.status, 200);
        line[3].0.until(&line[3].1, "confirmed").await;
        assert_eq!([status(&line[4]).await, status(&line[149]).await, status(&latecomer).await], ["queued"; 3]);
        let progress = system.admin_until_ok("GET", &format!("/sales/{sale}/draw"), json!(null)).await;
        assert_eq!([&progress["entered"], &progress["latecomers"]], [150, 1]);

        for (buyer, order) in &line[1..4] {
            assert_eq!(buyer.act(order, "payment").await.status, 200);
        }
        for loser in [&line[4], &line[149], &latecomer] {
            loses(loser).await;
        }
        let rows = system.sql(format!("SELECT count(*) FROM orders.orders WHERE order_id = '{}'", line[149].1)).await;
        assert_eq!(rows, 0, "someone far from winning needs no order row");
        system.buyer().buy(&sale).await.assert_refused(409, "sold_out");

        let verify = |noted: &str| {
            let flags = ["verify-draw", &draw_url(system, &sale), "--order", &line[7].1, "--commitment", noted];
            Command::new(BINARY).args(flags).output().unwrap()
        };
        let verified = verify(announced["commitment"].as_str().unwrap());
        assert!(verified.status.success() && String::from_utf8_lossy(&verified.stdout).contains("at rank 8"));
        assert_eq!(verify("another").status.code(), Some(1));
    });
}

#[test]
fn the_shell_lines_in_the_docs_recompute_a_draw_that_waited_for_its_beacon() {
    on_shared_stack(async |system| {
        let sale = open_draw(system, json!({"stock": 1, "beacon": "round 7 of a public beacon"})).await;
        let (entrants, path) = (enter(system, &sale, &[1; 6]).await, format!("/sales/{sale}/draw"));
        let give = async |value: &str| system.admin("PUT", &path, json!({"beaconValue": value})).await;
        give("early").await.assert_refused(409, "wrong_state");
        draw_now(system, &sale).await;
        let fenced = eventually("the digest is published", async || {
            system.buyer().get(&path).await.ok().filter(|draw| draw["digest"].is_string())
        });
        let fenced = fenced.await;
        assert!(fenced["entries"] == 6 && fenced["secret"].is_null(), "{fenced}");
        assert_eq!(status(&entrants[0]).await, "queued");

        assert_eq!([give(" 4f2a ").await.status, give("4f2a").await.status], [200, 200]);
        give("second").await.assert_refused(409, "wrong_state");
        let line = ranked(system, &sale, entrants).await;
        line[0].0.until(&line[0].1, "confirmed").await;

        let docs = include_str!("../../../../docs/draws.md");
        let script =
            docs.split("```sh\n").find(|block| block.contains("sha256sum")).unwrap().split("```").next().unwrap();
        let dir = tempfile::tempdir().unwrap();
        let mut shell = Command::new("bash");
        let ran = shell.args(["-c", script]).current_dir(&dir).env("DRAW", draw_url(system, &sale)).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&ran.stdout), "secret ok\ndigest ok\nseed ok\nranks ok\n", "{ran:?}");
    });
}

#[test]
fn a_buyer_has_one_entry_whatever_they_send_and_it_waits_through_a_freeze_until_the_end() {
    on_shared_stack(async |system| {
        let sale = open_draw(system, json!({"stock": 1, "maxPerOrder": 2})).await;
        let buyer = system.buyer();
        let order = buyer.buy(&sale).await.order_id();
        for click in 0..30 {
            let reply = buyer.at(click % 2).buy_with(&sale, &click.to_string(), json!(null)).await;
            assert_eq!(reply.order_id(), order);
        }
        buyer.buy_with(&sale, "more", json!({"quantity": 2})).await.assert_refused(422, "idempotency_conflict");
        system.buyer().buy_with(&sale, "key", json!({"priceCents": 1})).await.assert_refused(409, "price_changed");
        assert_eq!(system.buyer().get(&format!("/orders/{order}")).await.status, 404);

        let mut entrants = enter(system, &sale, &[1]).await;
        entrants.push((buyer, order));
        draw_now(system, &sale).await;
        let line = ranked(system, &sale, entrants).await;
        line[0].0.until(&line[0].1, "confirmed").await;
        system.admin_until_ok("PUT", &format!("/sales/{sale}/freeze"), json!(null)).await;
        system.buyer().buy(&sale).await.assert_refused(409, "frozen");
        line[0].0.act(&line[0].1, "cancellation").await;
        system.until_books(&sale, 1, 0).await;
        assert_eq!(status(&line[1]).await, "queued");
        assert_eq!(patch(system, &sale, json!({"endsAt": Utc::now()})).await.status, 200);
        loses(&line[1]).await;
        assert_eq!(line[1].0.buy(&sale).await.order_id(), line[1].1);
        system.buyer().buy(&sale).await.assert_refused(409, "ended");
    });
}

#[test]
fn an_entry_that_is_too_large_stays_first_while_smaller_ones_pass_it() {
    on_shared_stack(async |system| {
        let sale = open_draw(system, json!({"stock": 1, "maxPerOrder": 3})).await;
        let large = enter(system, &sale, &[3]).await;
        draw_now(system, &sale).await;
        let large = ranked(system, &sale, large).await.remove(0);
        let (small, last) = (enter(system, &sale, &[1]).await.remove(0), enter(system, &sale, &[1]).await.remove(0));
        small.0.until(&small.1, "confirmed").await;
        assert_eq!(patch(system, &sale, json!({"stock": 4})).await.status, 200);
        large.0.until(&large.1, "confirmed").await;
        assert_eq!(status(&last).await, "queued");

        system.rules(json!({"waitingList": {"min": 1, "max": 1}})).await;
        system.buyer().buy(&sale).await.assert_refused(409, "sold_out");
        patch(system, &sale, json!({"endsAt": Utc::now()})).await;
        loses(&last).await;
    });
}

#[test]
fn a_change_that_would_wrong_the_entrants_is_refused_and_changes_nothing() {
    on_shared_stack(async |system| {
        let sale = open_draw(system, json!({})).await;
        let minutes = |count| Utc::now() + TimeDelta::minutes(count);
        let refused = async |mut changes: Value, status, field: &str| {
            let before = system.buyer().get(&format!("/sales/{sale}")).await.body;
            changes["stock"] = json!(5);
            let reply = patch(system, &sale, changes).await;
            assert!(reply.status == status && reply.body["message"].as_str().unwrap().contains(field), "{reply:?}");
            assert_eq!(system.buyer().get(&format!("/sales/{sale}")).await.body, before);
            system.until_books(&sale, 10, 0).await;
        };
        refused(json!({"drawAt": minutes(61)}), 400, "drawAt").await;
        refused(json!({"drawAt": minutes(-61)}), 400, "drawAt").await;
        refused(json!({"drawAt": minutes(-1)}), 409, "drawAt").await;
        let commitment =
            patch(system, &sale, json!({"drawAt": minutes(20), "beacon": "b"})).await.body["commitment"].take();

        enter(system, &sale, &[1]).await;
        refused(json!({"drawAt": minutes(10)}), 409, "drawAt").await;
        refused(json!({"drawAt": null, "beacon": null}), 409, "drawAt").await;
        refused(json!({"beacon": "c"}), 409, "beacon").await;
        assert_eq!(patch(system, &sale, json!({"drawAt": minutes(40)})).await.body["commitment"], commitment);

        draw_now(system, &sale).await;
        refused(json!({"drawAt": minutes(50)}), 409, "drawAt").await;
        assert_eq!(patch(system, &sale, json!({"title": "Renamed"})).await.status, 200);

        let race = system.sale(json!({})).await;
        system.buyer().win(&race, json!(null)).await;
        patch(system, &race, json!({"drawAt": minutes(5)})).await.assert_refused(409, "wrong_state");
        system.buyer().get(&format!("/sales/{race}/draw")).await.assert_refused(404, "not_found");
    });
}

#[test]
fn a_draw_is_made_at_its_time_and_counts_those_whom_a_limit_turned_away() {
    on_own_stack(Plan { replicas: 2, ..Plan::default() }, async |system| {
        let sale = fresh("sale");
        system.rules(json!({"limits": {"sales": {&sale: {"count": 0, "periodMs": 1000}}}})).await;
        system.put_sale(&sale, json!({"drawAt": Utc::now() + TimeDelta::minutes(1)})).await;
        for (_, reply) in system.rush(&sale, 4).await {
            reply.assert_refused(429, "product_limit");
        }
        assert_eq!(system.admin_until_ok("GET", &format!("/sales/{sale}/draw"), json!(null)).await["turnedAway"], 4);

        system.rules(json!({"limits": {"sales": null}})).await;
        assert_eq!(
            patch(system, &sale, json!({"stock": 3, "drawAt": Utc::now() + TimeDelta::seconds(6)})).await.status,
            200
        );
        let entrants = enter(system, &sale, &[1; 20]).await;
        let line = ranked(system, &sale, entrants).await;
        for (buyer, order) in &line[..3] {
            buyer.until(order, "confirmed").await;
        }
        assert_eq!(status(&line[3]).await, "queued");
    });
}

#[test]
fn entering_spends_no_attempt_and_one_who_keeps_asking_for_another_entry_is_limited() {
    on_shared_stack(async |system| {
        system.rules(json!({"limits": {"repeat": {"count": 3, "periodMs": 600_000}}})).await;
        let (buyer, race) = (system.buyer().at(0), system.sale(json!({})).await);
        let draws = [open_draw(system, json!({})).await, open_draw(system, json!({"maxPerOrder": 2})).await];
        let mut entry = String::new();
        for draw in &draws {
            entry = buyer.buy(draw).await.order_id();
        }
        buyer.buy(&race).await.order_id();

        for (status, reason) in [(422, "idempotency_conflict"), (422, "idempotency_conflict"), (429, "user_limit")] {
            buyer.buy_with(&draws[1], "other", json!({"quantity": 2})).await.assert_refused(status, reason);
        }
        assert_eq!(buyer.buy(&draws[1]).await.order_id(), entry);
    });
}
