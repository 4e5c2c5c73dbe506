//! Checks promises P1 to P6, P11 and P12 against the tables, the payment provider, Redis's books and what buyers were told. It shares no logic with the
//! services, only the names of things.
//!
//! The stores follow each other a moment apart, so a finding may be work in progress. The audit therefore reads again
//! until every finding is gone, and reports those that remain once the system has stopped making progress. An oversell
//! is never work in progress.

mod answers;
mod books;
mod claims;
mod draws;
mod provider;
mod refusals;
mod settling;
mod shares;
mod tables;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use anyhow::Result;
use seckill_contract::{operations::Items, sales::Books};
use serde::Serialize;

pub use self::shares::ScriptShare;
use self::{
    claims::{CLAIMS, Claim, Findings},
    settling::Settling,
    tables::{Snapshots, Tables},
};
use crate::{Admin, Deployment, Record, admin::samples};

const EXAMPLES: usize = 5;

/// Checks a deployment against the promises.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Auditor<'a> {
    pub deployment: &'a Deployment,
    /// With a record, that run's sales are audited, and its answers. Without one, every sale's books.
    pub record: Option<&'a Record>,
    /// How long to wait while no finding goes away. The default outlasts a breaker's longest open time.
    pub patience: Duration,
    /// The stock Redis failed over to an asynchronous replica, across which a reserved purchase may be rejected.
    pub redis_failed_over: bool,
}

/// What an [`Auditor`] found.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(Default))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Audit {
    pub passed: bool,
    /// The promises with a violation, such as `P1`.
    pub broken: Vec<&'static str>,
    pub checks: Vec<Check>,
    /// The audited orders, by status.
    pub orders: BTreeMap<String, u64>,
    /// Of those, the ones that no `202` named, as when a buyer gave up on an unknown outcome. Zero without a record.
    pub unannounced: u64,
    pub units_sold: i64,
    pub units_total: i64,
    /// What went to scripts, in the races and in the draws. Empty without a record.
    pub scripts: Vec<ScriptShare>,
    /// Reading the stores and waiting for them to settle.
    pub seconds: f64,
    pub notes: Vec<String>,
}

/// One claim of the audit, and how often it failed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    pub promise: &'static str,
    pub claim: &'static str,
    pub examined: u64,
    pub violations: usize,
    /// The first few.
    pub examples: Vec<String>,
}

impl<'a> Auditor<'a> {
    pub fn new(deployment: &'a Deployment, record: Option<&'a Record>) -> Self {
        Self { deployment, record, patience: Duration::from_secs(40), redis_failed_over: false }
    }

    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Finds a missing or wrong address now, rather than after the load.
    pub async fn check_access(&self) -> Result<()> {
        Admin::new(self.deployment)?.get::<serde::de::IgnoredAny>("/rules").await?;
        Snapshots::open(&self.deployment.databases).await.map(drop)
    }

    /// A broken promise is an `Ok`. An `Err` means that the stores could not be read.
    pub async fn run(self) -> Result<Audit> {
        let admin = Admin::new(self.deployment)?;
        let started = Instant::now();
        let mut settling = Settling::new(self.patience);
        loop {
            let at = started.elapsed();
            match self.look(&admin).await {
                Err(error) if settling.is_out_of_patience(at) => return Err(error),
                Err(_) => {}
                Ok((tables, mut found, mut notes)) => {
                    if let Some(unfollowed) = settling.conclude(at, &mut found) {
                        notes.extend((unfollowed > 0).then(|| {
                            format!("The deployment is busy: {unfollowed} newer differences were not followed up")
                        }));
                        return Ok(Audit::new(&tables, self.record, &found, notes, started.elapsed()));
                    }
                }
            }
            let took = started.elapsed() - at;
            tokio::time::sleep(took.clamp(Duration::from_millis(400), Duration::from_secs(5))).await;
        }
    }

    async fn look(&self, admin: &Admin) -> Result<(Tables, Findings, Vec<String>)> {
        // The backlog comes first: once it is empty, whatever an unknown outcome made is in the tables.
        let overview = admin.overview().await?;
        let mut backlog = BTreeMap::<&str, f64>::new();
        for (_, sample) in samples(&overview, "seckill_kafka_lag") {
            let lag = backlog.entry(sample.labels.get("group").map_or("", String::as_str)).or_default();
            *lag = lag.max(sample.value);
        }
        let books: Items<Books> = admin.get("/books").await?;
        let mut tables = Tables::read(&self.deployment.databases, self.record.map_or("", |record| &record.run)).await?;
        let mut notes = Vec::new();
        if let Some(since) = tables.orders.iter().map(|order| order.created_at).min() {
            match &self.deployment.stripe {
                Some(stripe) => tables.provider = Some(provider::read(stripe, since).await?),
                None if tables.checkouts.is_empty() => {}
                None => {
                    notes.push("The payment provider's ledger was NOT compared: give SECKILL_STRIPE_KEY".to_owned())
                }
            }
        }
        let mut found = examine(&tables, &books.items, &backlog, self.record);
        if self.redis_failed_over {
            let excused = found.against.extract_if(.., |(claim, _), _| *claim == Claim::ReservedConfirms).count();
            notes.push(format!("{excused} reserved purchases were rejected, which P4 allows across a Redis failover"));
        }
        Ok((tables, found, notes))
    }
}

fn examine(tables: &Tables, books: &[Books], backlog: &BTreeMap<&str, f64>, record: Option<&Record>) -> Findings {
    let mut found = Findings::default();
    let lines = draws::lines(tables);
    let entries = draws::without_rows(&lines, tables);
    let orders = tables.orders.iter().chain(&entries).map(|order| (order.order_id.as_str(), order)).collect();
    draws::check(&lines, tables, &orders, record, &mut found);
    books::units(tables, books, &mut found);
    books::history(tables, record.is_some(), &mut found);
    books::ledger(tables, &orders, &mut found);
    books::waiters(tables, &mut found);
    books::debts(tables, &orders, &mut found);
    books::refunds(tables, record.is_some(), &mut found);
    books::money(tables, &orders, record.is_some(), &mut found);
    if let Some(ledger) = &tables.provider {
        provider::check(tables, ledger, &mut found);
    }
    for (group, &lag) in backlog {
        found.check(Claim::BacklogDrains, group, lag <= 0.0, || format!("is {lag} records behind"));
    }
    if let Some(record) = record {
        // Otherwise an audit of the wrong database would find nothing, and pass.
        let stored: BTreeSet<_> = tables.sales.iter().map(|sale| &sale.sale_id).collect();
        for sale in record.sales.iter().filter(|sale| !stored.contains(sale)) {
            found.check(Claim::UnitsAddUp, sale, false, || "is not in the database".to_owned());
        }
        books::discounts(tables, &mut found);
        answers::check(record, &orders, &mut found);
        answers::baskets(record, tables, &mut found);
        refusals::check(record, tables, &mut found);
    } else {
        // A record shows its own run's losses, and those of others are no fault of the run's.
        books::losses(tables, &orders, &mut found);
    }
    found
}

impl Audit {
    fn new(tables: &Tables, record: Option<&Record>, found: &Findings, notes: Vec<String>, took: Duration) -> Self {
        let check = |&(id, promise, claim): &(Claim, &'static str, &'static str)| {
            let against = found.against.iter().filter(|((of, _), _)| *of == id);
            let examples = against.clone().take(EXAMPLES).map(|((_, subject), detail)| format!("{subject}: {detail}"));
            let examined = found.examined.get(&id).copied().unwrap_or_default();
            Check { promise, claim, examined, violations: against.count(), examples: examples.collect() }
        };
        let checks: Vec<_> = CLAIMS.iter().map(check).collect();
        let mut broken: Vec<_> =
            checks.iter().filter(|check| check.violations > 0).map(|check| check.promise).collect();
        broken.dedup();
        let mut orders = BTreeMap::new();
        let entries = draws::without_rows(&draws::lines(tables), tables);
        let all = || tables.orders.iter().chain(&entries);
        all().for_each(|order| *orders.entry(order.status.clone()).or_default() += 1);
        Self {
            passed: broken.is_empty(),
            broken,
            checks,
            orders,
            unannounced: record.map_or(0, |record| answers::unannounced(record, all())),
            scripts: record.map(|record| shares::of(record, tables)).unwrap_or_default(),
            units_sold: tables.sales.iter().map(|sale| sale.sold).sum(),
            units_total: tables.sales.iter().map(|sale| sale.total).sum(),
            seconds: took.as_secs_f64(),
            notes,
        }
    }
}
