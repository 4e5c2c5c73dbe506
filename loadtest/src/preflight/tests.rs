use anyhow::anyhow;
use seckill_contract::{
    operations::Service,
    rules::{Protection, Rules, Switch, SwitchName},
};
use serde_json::{from_value, json};

use super::{
    Requirements,
    checks::{self, Outcome},
    facts::{AlertRule, Alerts, Facts},
};

fn healthy() -> Facts {
    let samples = json!([
        {"name": "seckill_store_up", "labels": {"store": "kafka"}, "value": 1},
        {"name": "seckill_kafka_lag", "labels": {"group": "order-confirm"}, "value": 0},
        {"name": "seckill_waiting_list_length", "labels": {}, "value": 0},
        {"name": "seckill_payments_move_money", "labels": {}, "value": 1},
    ]);
    let replicas = Vec::from_iter(Service::ALL.iter().map(|service| {
        json!({"name": service, "service": service, "address": "", "ready": true, "rulesVersion": 0, "demo": false,
            "samples": samples})
    }));
    let overview = json!({"at": "2030-01-01T00:00:00Z", "demo": false, "replicas": replicas, "faults": []});
    let books = json!([{"saleId": "tea", "total": 9, "available": 7, "pending": 0, "sold": 2, "consistent": true}]);
    let rule = AlertRule { name: "Errors".into(), query: "seckill_requests_total".into(), health: "ok".into() };
    Facts {
        overview: from_value(overview).unwrap(),
        rules: Rules::default(),
        books: Ok(from_value(books).unwrap()),
        shown: Ok(from_value(json!([{"saleId": "tea", "remaining": 7, "fromCache": false}])).unwrap()),
        sales: Ok(Vec::new()),
        alerts: Some(Ok(Alerts {
            rules: vec![rule],
            alertmanagers: vec!["http://alertmanager".into()],
            replicas_scraped: 5,
        })),
    }
}

fn missed(facts: &Facts, plan: &Requirements) -> Vec<&'static str> {
    let missed = checks::all(facts, plan).into_iter().filter(|it| it.outcome == Outcome::Missed);
    missed.inspect(|it| assert!(it.to_string().contains(it.remedy.unwrap()))).map(|it| it.check).collect()
}

fn alerts(facts: &mut Facts) -> &mut Alerts {
    facts.alerts.as_mut().unwrap().as_mut().unwrap()
}

#[test]
fn each_flaw_is_caught_by_its_own_check_and_no_other() {
    assert!(missed(&healthy(), &Requirements::default()).is_empty());
    type Flaw = fn(&mut Facts);
    let flaws: [(&str, Flaw); 20] = [
        ("replicas", |facts| facts.overview.replicas[1].replica.ready = false),
        ("replicas", |facts| facts.overview.replicas[1].samples = None),
        ("replicas", |facts| _ = facts.overview.not_ready.insert("order".into(), vec!["kafka: no".into()])),
        ("payments", |facts| facts.overview.replicas[1].samples.as_mut().unwrap()[3].value = 0.0),
        ("stores", |facts| facts.overview.replicas[1].samples.as_mut().unwrap()[0].value = 0.0),
        ("books", |facts| facts.books.as_mut().unwrap()[0].consistent = false),
        ("caches", |facts| facts.shown.as_mut().unwrap()[0].remaining = Some(8)),
        ("caches", |facts| facts.shown.as_mut().unwrap()[0].from_cache = true),
        ("caches", |facts| facts.shown = Err(anyhow!("unreachable"))),
        ("rules", |facts| facts.overview.replicas[2].replica.rules_version = 4),
        ("timeouts", |facts| facts.rules.guards.stock.timeout_ms = 2_900),
        ("backlog", |facts| facts.overview.replicas[1].samples.as_mut().unwrap()[1].value = 3.0),
        ("backlog", |facts| facts.overview.replicas[1].samples.as_mut().unwrap()[2].value = 3.0),
        ("switches", |facts| _ = facts.rules.switches.insert(SwitchName::Coupon, Switch::Degraded)),
        ("switches", |facts| facts.rules.disabled.push(Protection::Limits)),
        ("secrets", |facts| facts.overview.replicas[4].replica.demo = true),
        ("alerts", |facts| facts.alerts = None),
        ("alerts", |facts| alerts(facts).rules.clear()),
        ("alerts", |facts| alerts(facts).alertmanagers.clear()),
        ("alerts", |facts| alerts(facts).replicas_scraped = 4),
    ];
    for (check, flaw) in flaws {
        let mut facts = healthy();
        flaw(&mut facts);
        assert_eq!(missed(&facts, &Requirements::default()), [check]);
    }
}

#[test]
fn a_draw_must_stay_open_long_enough_for_its_crowd() {
    let mut facts = healthy();
    let (from, until) = (facts.overview.at, facts.overview.at + chrono::TimeDelta::seconds(10));
    facts.sales =
        Ok(from_value(json!([{"saleId": "tea", "startsAt": from, "drawAt": until, "endsAt": until}])).unwrap());
    assert_eq!(missed(&facts, &Requirements::default()), ["draws"]);
    assert_eq!(missed(&facts, &Requirements { crowd: Some(25_000), ..Requirements::default() }), [""; 0]);
}

#[test]
fn replicas_must_match_the_plan() {
    let plan = |count| Requirements { replicas: vec![(Service::Order, count)], ..Requirements::default() };
    assert!(missed(&healthy(), &plan(1)).is_empty());
    assert_eq!(missed(&healthy(), &plan(2)), ["replicas"]);
}

#[test]
fn the_flags_allow_a_rehearsal_but_not_a_broken_prometheus() {
    let (mut facts, plan) =
        (healthy(), Requirements { allow_demo: true, allow_no_alerts: true, ..Requirements::default() });
    (facts.overview.demo, facts.alerts) = (true, None);
    assert!(missed(&facts, &plan).is_empty());
    facts.alerts = Some(Err(anyhow!("unreachable")));
    assert_eq!(missed(&facts, &plan), ["alerts"]);
}

#[test]
fn only_a_rehearsal_may_do_without_a_receiver() {
    let (sale, rehearsal) = (Requirements::default(), Requirements { allow_demo: true, ..Requirements::default() });
    assert_eq!(checks::receiver(Some(&Ok(())), &sale).outcome, Outcome::Ok);
    for delivery in [None, Some(&Err(anyhow!("refused")))] {
        assert_eq!(checks::receiver(delivery, &sale).outcome, Outcome::Missed);
        assert_eq!(checks::receiver(delivery, &rehearsal).outcome, Outcome::Allowed);
    }
}
