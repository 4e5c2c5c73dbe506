//! A program written against release 0.1.0, by that release's names. That it compiles is most of the test.

#![allow(deprecated)]

mod provider;
mod risk;
mod shipping;

use std::{panic::catch_unwind, process::ExitCode, sync::Arc, time::Duration};

use clap::{Args, FromArgMatches};
use seckill_contract::{
    Cents, ErrorBody, Language, Problem, Quantity, Reason,
    admin::{SaleBody, Service, Verdict},
    buyer::{Order, OrderStatus, PurchaseBody, Sale},
    calls::{
        fleet::Ping,
        stock::{Board, Closure, ReadBoard, ReadClosure},
    },
    json,
    records::{Hold, OrderEvent},
    rules::{Dependency, Rules},
};
use seckill_messaging::{Group, Kafka, Outbox, Subscription, Topic};
use seckill_order::{Config, DemoPayments, Payments, main_with};
use seckill_resilience::{Deadline, Fault, Gather, Keyed, Leased, Limit, Meter, SharedStore};
use seckill_runtime::{Admission, Api, Convoy, Database, Gate, Link, Node, Peer, Replicas, Scope, Settings};

/// Refuses connections.
const NOBODY: &str = "127.0.0.1:1";

fn node() -> Node {
    let words = ["test", "--demo", "--postgres-url=", "--gateway-peers="];
    let matches = Settings::augment_args(clap::Command::new("test")).get_matches_from(words);
    Node::new(Service::Order, &Settings::from_arg_matches(&matches).unwrap()).unwrap()
}

#[tokio::test]
async fn the_released_manuals_provider_and_dependency_still_work() {
    let payments = provider::Provider::new(format!("http://{NOBODY}"));
    let charged = payments.charge(&"0".repeat(32).parse().unwrap(), Cents::ZERO).await;
    assert_eq!(charged.unwrap_err().reason, Reason::OutcomeUnknown);

    let risk = risk::RiskClient::new(&node(), Some(format!("http://{NOBODY}")));
    assert!(risk.allows(&"ann".parse().unwrap(), Deadline::after(Duration::from_secs(60))).await);
}

#[tokio::test]
async fn the_released_names_still_do_their_jobs() {
    let node = node();
    let gate: Gate = node.gate("warm");
    assert_eq!(node.awaited(), ["warm"]);
    gate.pass();
    assert!(node.awaited().is_empty());

    let link: Link = node.link(Dependency::Stock);
    let peer = Peer { replicas: Replicas::new(&node, "PEERS", NOBODY).unwrap(), link };
    let fault: Fault = Convoy::new(&peer).relay(&Ping {}, &Scope::background(), |()| false).await.unwrap_err();
    assert!(!fault.maybe_done);

    let lengths = Gather::new(9, Duration::ZERO, |words: Vec<&str>| async move { Ok(vec![words.len(); words.len()]) });
    assert_eq!(lengths.call("one").await, Ok(1));
    assert_eq!(Meter::default().take(&Limit::new(3, Duration::from_secs(1)), 0, 9).tokens, 3);
    assert_eq!([Group::CONFIRM.topic.name(), Topic::Dead.name()], ["seckill.requests", "seckill.dead"]);

    let patch = json::parse(br#"{"limits": {"usr": {}}}"#).unwrap();
    let Problem { reason, detail, order_id: _, retry_after: _ } =
        Rules::default().patched(&patch, chrono::Utc::now()).unwrap_err();
    assert_eq!(reason, Reason::InvalidRequest);
    assert!(detail.unwrap().contains("limits.usr"));
}

#[test]
fn the_released_bodies_are_read_and_written_as_their_successors_are() {
    let body = SaleBody {
        title: "Tea".parse().unwrap(),
        price_cents: Cents::ZERO,
        stock: 5,
        starts_at: "2030-01-01T00:00:00Z".parse().unwrap(),
        ends_at: "2030-01-02T00:00:00Z".parse().unwrap(),
        max_per_order: Quantity::ONE,
        pay_within_seconds: 60,
        captcha: true,
    };
    body.validate().unwrap();
    let successor = seckill_contract::body::parse(&serde_json::to_vec(&body).unwrap()).unwrap();
    let sale = seckill_contract::sales::Sale::new("tea".parse().unwrap(), successor);
    let sale: Sale = serde_json::from_value(serde_json::to_value(sale).unwrap()).unwrap();
    assert_eq!((sale.stock, sale.pay_within_seconds, sale.captcha), (5, 60, true));
    assert_eq!(sale.closed(Some(0), body.starts_at), Some(Reason::SoldOut));

    for &reason in Reason::ALL {
        let ErrorBody { code, reason: told, .. } = Problem::from(reason).body(Language::English, "id");
        assert_eq!((told, code), (reason, status_of(reason)));
    }
}

/// Matches the whole enum, as a released program may.
fn status_of(reason: Reason) -> u16 {
    use Reason::*;
    match reason {
        InvalidRequest => 400,
        Unauthorized => 401,
        CaptchaRequired => 403,
        NotFound => 404,
        MethodNotAllowed => 405,
        NotStarted | Ended | Frozen | SoldOut | InsufficientStock | AlreadyOrdered | WrongState => 409,
        TooLarge => 413,
        IdempotencyConflict => 422,
        UserLimit | ProductLimit | TotalLimit | RouteLimit => 429,
        Internal => 500,
        Overloaded | Unavailable => 503,
        OutcomeUnknown => 504,
    }
}

#[expect(dead_code, reason = "it needs the stores to run, and only has to compile")]
mod compiled_only {
    use super::*;

    fn order_main(config: Config, payments_url: Option<String>) -> ExitCode {
        match payments_url {
            Some(url) => main_with(config, provider::Provider::new(url)),
            None => main_with(config, DemoPayments),
        }
    }

    fn shipping_main(config: shipping::Config) -> ExitCode {
        shipping::main(config)
    }

    fn limiters(store: SharedStore) -> (Leased, Keyed) {
        (Leased::new(store.clone(), "total", "all"), Keyed::new(store, "user", 100))
    }

    fn api(node: &Node) -> Api<()> {
        Api::new(node, Arc::new(()))
            .on(|_, _: ReadBoard, _| async { Err::<Board, _>(Reason::Unavailable.into()) })
            .on_convoy(|_, _: ReadClosure, _| async { Ok(Closure::default()) })
    }

    async fn messaging(kafka: &Kafka, database: &Database, event: OrderEvent) -> anyhow::Result<()> {
        let subscription = Subscription { group: Group::CONFIRM, paused_with: None, salvage: |_| None };
        kafka.consume(subscription, (), |(), _: Vec<Hold>| async { Ok(()) })?;
        let deadline = Scope::background().deadline;
        kafka.publish(deadline, Topic::Events, [("key", &event)]).await?;
        kafka.backlog(Group::WAITING)?.measure().await?;
        kafka.replay_dead_letter(&kafka.dead_letters().await?[0].id, deadline).await?;
        let events = &[event];
        database.run(deadline, |mut db| async move { Outbox::append(&mut db, events).await }).await?;
        Outbox::start(kafka, database).wake();
        Ok(())
    }

    fn guarded(admission: Admission) -> bool {
        catch_unwind(|| size_of_val(&admission)).is_ok() && catch_unwind(move || drop(admission)).is_ok()
    }

    fn bodies(order: Order, verdict: Verdict) -> (PurchaseBody, [Option<Reason>; 2], OrderStatus) {
        let body = PurchaseBody { quantity: Quantity::ONE, coupon_code: None, captcha: None };
        (body, [order.reason, verdict.reason], order.status)
    }
}
