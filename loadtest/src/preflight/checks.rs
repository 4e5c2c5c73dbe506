//! Judges the facts. Each check gives what it found, and a miss comes with what to do about it.

use std::fmt;

use seckill_contract::{
    operations::{Sample, Service},
    rules::SwitchName,
};
use serde::Serialize;

use super::{Requirements, facts::Facts};
use crate::{
    admin::samples,
    readings::{highest, label_of},
};

#[derive(Serialize)]
pub(super) struct CheckResult {
    pub check: &'static str,
    pub outcome: Outcome,
    pub found: String,
    pub remedy: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Outcome {
    Ok,
    /// A miss that a flag accepts.
    Allowed,
    Missed,
}

/// What was found, good or bad.
type Finding = Result<String, String>;

fn result(check: &'static str, finding: Finding, remedy: &'static str) -> CheckResult {
    match finding {
        Ok(found) => CheckResult { check, outcome: Outcome::Ok, found, remedy: None },
        Err(found) => CheckResult { check, outcome: Outcome::Missed, found, remedy: Some(remedy) },
    }
}

fn allow(allowed: bool, result: CheckResult) -> CheckResult {
    match result.outcome {
        Outcome::Missed if allowed => CheckResult { outcome: Outcome::Allowed, remedy: None, ..result },
        _ => result,
    }
}

/// What became of the test alert, if there was an Alertmanager to send it to.
pub(super) fn receiver(delivery: Option<&anyhow::Result<()>>, plan: &Requirements) -> CheckResult {
    let delivered = delivery.ok_or("no Alertmanager is known".to_owned()).and_then(known);
    let finding = delivered.map(|()| "a receiver took the test alert: see that it reached somebody".to_owned());
    let remedy = "Give Alertmanager a receiver, and name it in SECKILL_ALERTMANAGER_URL if Prometheus's name for it is no use here";
    allow(plan.allow_demo || plan.allow_no_alerts, result("receiver", finding, remedy))
}

/// All but [`receiver`], which is tried only once.
pub(super) fn all(facts: &Facts, plan: &Requirements) -> Vec<CheckResult> {
    let provider = "Give order a payment provider, as docs/payments.md shows, or pass --allow-no-payments";
    let real_secrets = "Unset SECKILL_DEMO and give the four secrets, or pass --allow-demo for a rehearsal";
    let load_alerts = "Run Prometheus with infra/prometheus, and name it in SECKILL_PROMETHEUS_URL";
    vec![
        result("replicas", replicas(facts, plan), "Scale to the plan, and mend what keeps any from being ready"),
        result("stores", stores(facts), "Bring it back; the services reconnect by themselves"),
        result("books", books(facts), "Wait for stock to rebuild Redis; if this stays, run `seckill audit`"),
        result("caches", caches(facts), "Check that the gateway reaches stock, and that nobody is buying yet"),
        result("rules", rules(facts), "Check that replica's SECKILL_GATEWAY_PEERS, or restart it"),
        result("timeouts", timeouts(facts), "PATCH /admin/v1/rules so that each timeout exceeds those inside it"),
        result("backlog", backlog(facts), "Let it drain; if it does not, read the log of the service that owes it"),
        result("switches", switches(facts), "Undo it with PATCH /admin/v1/rules, or in the control room"),
        result(
            "draws",
            draws(facts, plan),
            "Move drawAt later, or raise the limits; or say --crowd if fewer will come",
        ),
        allow(plan.allow_demo, result("secrets", secrets(facts), real_secrets)),
        allow(plan.allow_no_payments, result("payments", payments(facts), provider)),
        allow(plan.allow_no_alerts && facts.alerts.is_none(), result("alerts", alerts(facts), load_alerts)),
    ]
}

/// Whoever a limit turns away has no entry, and scripts try harder than people do. So a window should be long enough for
/// the limits to let the crowd in twice over.
fn draws(Facts { sales, rules, overview, .. }: &Facts, plan: &Requirements) -> Finding {
    let crowd = plan.crowd.unwrap_or(100_000);
    let (mut coming, mut too_short) = (0, Vec::new());
    for sale in known(sales)? {
        let Some(draw_at) = sale.draw_at.filter(|at| *at > overview.at) else { continue };
        let rate = rules.limits.for_sale(sale.sale_id.as_str()).per_second().min(rules.limits.total.per_second());
        let (window, needed) = ((draw_at - sale.starts_at).as_seconds_f64(), 2.0 * f64::from(crowd) / rate);
        coming += 1;
        if window < needed {
            let id = &sale.sale_id;
            too_short.push(format!(
                "{id} takes entries for {window:.0} s, and {crowd} buyers need {needed:.0} s at {rate:.0} a second"
            ));
        }
    }
    unless(too_short, format!("{coming} to come, each with time for {crowd} buyers"))
}

fn replicas(Facts { overview, .. }: &Facts, plan: &Requirements) -> Finding {
    // The causes come first, and whole: a list that is cut short might lose the one that explains the rest.
    let causes =
        overview.not_ready.iter().map(|(name, causes)| format!("{name} is not ready ({}); ", causes.join("; ")));
    let (mut counts, mut wrong) = (Vec::new(), Vec::new());
    for &service in Service::ALL {
        let ready = overview.replicas.iter().filter(|it| it.replica.service == service && it.replica.ready).count();
        counts.push(format!("{ready} {service}"));
        match plan.replicas.iter().rfind(|(name, _)| *name == service) {
            Some(&(_, planned)) if planned != ready => {
                wrong.push(format!("{service}: {ready} ready, {planned} planned"))
            }
            None if ready == 0 => wrong.push(format!("no {service} is ready")),
            _ => {}
        }
    }
    let unwell = overview.replicas.iter().filter(|it| !it.replica.ready || it.samples.is_none());
    let unexplained = unwell.filter(|it| !overview.not_ready.contains_key(&it.replica.name));
    wrong.extend(unexplained.map(|it| format!("{} is not ready or does not answer", it.replica.name)));
    match (String::from_iter(causes), unless(wrong, format!("ready: {}", counts.join(", ")))) {
        (causes, finding) if causes.is_empty() => finding,
        (causes, Ok(rest) | Err(rest)) => Err(causes + &rest),
    }
}

fn stores(Facts { overview, .. }: &Facts) -> Finding {
    let down = samples(overview, "seckill_store_up").filter(|(_, sample)| sample.value == 0.0);
    let down = down.map(|(replica, sample)| format!("{replica} cannot reach {}", label_of(sample, "store")));
    let stores = Vec::from_iter(highest(overview, "seckill_store_up", "store").into_keys());
    let silent = stores.is_empty().then(|| "no replica reports on its stores".to_owned());
    unless(down.chain(silent), format!("reachable: {}", stores.join(", ")))
}

fn books(facts: &Facts) -> Finding {
    let books = known(&facts.books)?;
    let wrong = books.iter().filter(|it| !it.consistent).map(|it| {
        format!(
            "{}: {} available + {} pending + {} sold, of {}",
            it.sale_id, it.available, it.pending, it.sold, it.total
        )
    });
    unless(wrong, format!("Redis is warm and equals the ledger in all {} sales", books.len()))
}

fn caches(facts: &Facts) -> Finding {
    let (books, shown) = (known(&facts.books)?, known(&facts.shown)?);
    let wrong = shown.iter().filter_map(|it| {
        let available = books.iter().find(|books| books.sale_id == it.sale_id).map(|books| books.available);
        match it.remaining.filter(|_| !it.from_cache) {
            None => Some(format!("{} has no fresh figure for {}", it.gateway, it.sale_id)),
            left if left == available => None,
            Some(left) => Some(format!("{} shows {left} of {}, unlike the books", it.gateway, it.sale_id)),
        }
    });
    let none = shown.is_empty().then(|| "no sale is open or to come: PUT /admin/v1/sales/{saleId}".to_owned());
    unless(wrong.chain(none), "the gateways show the books' stock for every sale that is open or to come")
}

fn rules(Facts { overview, rules, .. }: &Facts) -> Finding {
    let other = overview.replicas.iter().map(|it| &it.replica).filter(|it| it.rules_version != rules.version);
    let other = other.map(|it| format!("{} runs version {}, not {}", it.name, it.rules_version, rules.version));
    unless(other, format!("version {} everywhere", rules.version))
}

fn timeouts(Facts { rules, .. }: &Facts) -> Finding {
    rules.check().map_err(|problem| problem.detail.unwrap_or_default())?;
    Ok(format!("nested, within {} ms for a purchase", rules.guards.order.timeout_ms))
}

fn backlog(Facts { overview, .. }: &Facts) -> Finding {
    let (lags, debts) = (highest(overview, "seckill_kafka_lag", "group"), highest(overview, "seckill_debts", "kind"));
    let behind = lags.iter().filter(|(_, lag)| **lag > 0.0).map(|(group, lag)| format!("{group} is {lag} behind"));
    let owed = debts.iter().filter(|(_, owed)| **owed > 0.0).map(|(kind, owed)| format!("{owed} {kind} owed"));
    let silent = lags.is_empty().then(|| "no replica reports Kafka's backlog".to_owned());
    let waiting = highest(overview, "seckill_waiting_list_length", "").into_values().filter(|&buyers| buyers > 0.0);
    let waiting = waiting.map(|buyers| format!("{buyers} buyers are on a waiting list"));
    unless(behind.chain(waiting).chain(owed).chain(silent), "nothing waits in Kafka, and nothing is owed")
}

fn switches(Facts { overview, rules, .. }: &Facts) -> Finding {
    let on = SwitchName::ALL.iter().filter(|&&name| rules.is_on(name, overview.at));
    let mut wrong = Vec::from_iter(on.map(|name| format!("switches.{name} is degraded")));
    wrong.extend(rules.disabled.iter().map(|protection| format!("the protection `{protection}` is disabled")));
    wrong.extend(overview.faults.iter().map(|fault| format!("a fault is injected into {}", fault.target)));
    let limits = [("user", rules.limits.user), ("product", rules.limits.product), ("total", rules.limits.total)];
    wrong.extend(limits.iter().filter(|it| it.1.count_only).map(|(name, _)| format!("limits.{name} only counts")));
    unless(wrong, "all on auto, and every protection is in force")
}

/// A replica outside demo mode refuses to start with a demo secret, so its mode tells without any secret being read.
fn secrets(Facts { overview, .. }: &Facts) -> Finding {
    match overview.replicas.iter().filter(|it| it.replica.demo).count() {
        0 if !overview.demo => Ok("no replica is in demo mode, so none accepts a demo secret".to_owned()),
        count => {
            Err(format!("{count} replicas are in demo mode: anyone can sign in, and the demo's secrets are public"))
        }
    }
}

/// Demo mode is for [`secrets`] to object to.
fn payments(Facts { overview, .. }: &Facts) -> Finding {
    let orders = overview.replicas.iter().filter(|it| it.replica.service == Service::Order && !it.replica.demo);
    let moves_money = |sample: &Sample| sample.name == "seckill_payments_move_money" && sample.value == 1.0;
    // One that does not answer is missed by `replicas`.
    let free = orders.clone().filter(|it| it.samples.as_ref().is_some_and(|samples| !samples.iter().any(moves_money)));
    let free = free.map(|it| {
        format!("{} reports no payment provider: every payment would succeed, and no money move", it.replica.name)
    });
    unless(
        free,
        if orders.count() > 0 { "order has a provider that moves money" } else { "no order runs outside demo mode" },
    )
}

fn alerts(facts: &Facts) -> Finding {
    let alerts = known(facts.alerts.as_ref().ok_or("no Prometheus is named")?)?;
    let (scraped, replicas) = (alerts.replicas_scraped, facts.overview.replicas.len());
    let failing = alerts.rules.iter().filter(|rule| rule.health == "err");
    let mut wrong = Vec::from_iter(failing.map(|rule| format!("{} cannot be evaluated", rule.name)));
    wrong.extend(alerts.rules.is_empty().then(|| "Prometheus has no alert on Seckill's metrics".to_owned()));
    wrong.extend(alerts.alertmanagers.is_empty().then(|| "Prometheus knows no Alertmanager".to_owned()));
    wrong.extend((scraped < replicas).then(|| format!("Prometheus scrapes {scraped} of {replicas} replicas")));
    unless(wrong, format!("{} loaded, every replica is scraped, and an Alertmanager is known", alerts.rules.len()))
}

fn known<T>(fact: &anyhow::Result<T>) -> Result<&T, String> {
    fact.as_ref().map_err(|error| format!("{error:#}"))
}

fn unless(wrong: impl IntoIterator<Item = String>, fine: impl Into<String>) -> Finding {
    const NAMED: usize = 4;
    let wrong = Vec::from_iter(wrong);
    match wrong.len() {
        0 => Ok(fine.into()),
        1..=NAMED => Err(wrong.join("; ")),
        count => Err(format!("{}; and {} more", wrong[..NAMED].join("; "), count - NAMED)),
    }
}

impl fmt::Display for CheckResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = match self.outcome {
            Outcome::Ok => "ok",
            Outcome::Allowed => "allowed",
            Outcome::Missed => "MISSED",
        };
        write!(f, "{outcome:<9}{:<10}{}", self.check, self.found)?;
        self.remedy.map_or(Ok(()), |remedy| write!(f, ". {remedy}."))
    }
}
