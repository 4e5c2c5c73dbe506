//! The reconciler compares Redis, the ledger and the orders, all the time.
//!
//! No two stores can be read at one instant, so it acts only on a difference that stays the same while time passes.
//! It repairs by repeating steps that are safe to repeat. It never takes an order away: on a sign of oversell it
//! freezes the sale and raises an alarm.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use metrics::{counter, gauge};
use seckill_contract::{
    SaleId,
    internal::order::{ReadStatuses, Tally},
    orders::OrderStatus,
};
use seckill_resilience::CallError;
use seckill_runtime::{Work, http::RequestContext, telemetry};
use tokio::sync::Mutex;

use crate::{
    Stock,
    backend::Backend,
    books, commit,
    decide::State,
    round_robin::RoundRobin,
    store::{Counts, ledger::Sums, sales::SaleRow},
};

/// How long Redis and the ledger, or the ledger and the orders, must differ in the same way before each repair.
const REDIS_PATIENCE: Duration = Duration::from_secs(3);
const ORDERS_PATIENCE: Duration = Duration::from_secs(10);
/// Adding up a sale's rows costs time, so it is not done in every round, and a large sale waits longer.
const ADD_UP_EVERY: Duration = Duration::from_secs(4);
const UNITS_ADDED_A_SECOND: i64 = 5_000;
/// The same for a sale whose books agreed when they were last added up, and which has not moved since.
const QUIET_UNITS_ADDED_A_SECOND: i64 = 500;
/// Sales are added up together while their sold units come to no more than this, so that no query runs long.
const UNITS_PER_QUERY: i64 = 50_000;

#[derive(Default)]
pub(crate) struct Memory {
    round_robin: RoundRobin,
    watches: Mutex<HashMap<SaleId, Watch>>,
}

#[derive(Default)]
struct Watch {
    redis: Difference,
    orders: Difference,
    oversold: bool,
    unrecorded: i64,
    added_up_at: Option<Instant>,
    /// The units sold on which the sale's row, its ledger and its orders then agreed.
    agreed_on: Option<i64>,
}

#[derive(Default)]
struct Difference {
    seen: Option<([i64; 3], Instant)>,
    /// It has outlasted a repair.
    stubborn: bool,
    repaired: bool,
}

pub(crate) async fn round(stock: Arc<Stock>, memory: Arc<Memory>) -> Result<Work, CallError> {
    let mut watches = memory.watches.lock().await;
    let outcome = compare(&stock, &memory.round_robin, &mut watches).await;
    let wrong = watches.values().filter(|watch| watch.oversold || watch.redis.stubborn || watch.orders.stubborn);
    gauge!("seckill_books_inconsistent").set(wrong.count() as f64);
    counter!("seckill_oversell_alarms_total").increment(0);
    outcome.map(|()| Work::Done)
}

/// Takes the sales whose turn it is, and those that were unsettled when last seen.
async fn compare(
    stock: &Stock,
    round_robin: &RoundRobin,
    watches: &mut HashMap<SaleId, Watch>,
) -> Result<(), CallError> {
    let (deadline, mut sales) = (RequestContext::background().deadline, round_robin.next(stock).await?);
    let catalog = stock.snapshot.sales().unwrap_or_default();
    let listed: HashSet<_> = catalog.iter().map(|row| &row.sale_id).collect();
    watches.retain(|sale, _| listed.contains(sale));
    watches.shrink_to(2 * listed.len());
    sales.extend(watches.iter().filter(|(_, watch)| watch.is_unsettled()).map(|(sale, _)| sale.clone()));
    let mut rows = stock.sales.read_these(deadline, &sales).await?;
    rows.retain(|row| !row.archived);
    let counts = stock.holds.counts(deadline, &rows).await?;
    telemetry::debt("holds", counts.iter().map(|counts| counts.unrecorded).sum());
    for (row, counts) in rows.iter().zip(&counts) {
        compare_redis(stock, row, counts, watches.entry(row.sale_id.clone()).or_default()).await?;
    }

    rows.retain(|row| watches[&row.sale_id].is_due(row.sold, Instant::now()));
    for together in in_queries(&rows, |row| row.sold) {
        add_up(stock, together, watches).await?;
    }
    Ok(())
}

/// Splits `sales` into runs of [`UNITS_PER_QUERY`] at most. A sale that is larger goes alone.
fn in_queries<T>(mut sales: &[T], units: impl Fn(&T) -> i64) -> Vec<&[T]> {
    let mut queries = Vec::new();
    while !sales.is_empty() {
        let mut sum = 0;
        let overflows = sales.iter().position(|sale| {
            sum += units(sale);
            sum > UNITS_PER_QUERY
        });
        let (query, rest) = sales.split_at(overflows.unwrap_or(sales.len()).max(1));
        queries.push(query);
        sales = rest;
    }
    queries
}

async fn compare_redis(stock: &Stock, row: &SaleRow, counts: &Counts, watch: &mut Watch) -> Result<(), CallError> {
    let (sale, deadline) = (&row.sale_id, RequestContext::background().deadline);
    watch.unrecorded = counts.unrecorded;
    // A cold sale is the rebuild's business.
    let warm = counts.epoch >= row.epoch;
    if warm && counts.revision < row.revision {
        return stock.holds.define(deadline, row, false).await;
    }
    let differs = warm && !(books::agree(row, counts) && counts.revision == row.revision);
    let figures = [counts.taken - counts.pending - row.sold, counts.total - row.total, counts.revision - row.revision];
    if watch.redis.persists(differs.then_some(figures), REDIS_PATIENCE) {
        repairing("redis", sale);
        // Redis may be a revision ahead, if a lowering of the total stopped halfway.
        revise(stock, sale, None).await?;
        commit::merge(stock, sale).await?;
        stock.holds.recount(RequestContext::background().deadline, sale).await?;
    }
    Ok(())
}

async fn add_up(stock: &Stock, rows: &[SaleRow], watches: &mut HashMap<SaleId, Watch>) -> Result<(), CallError> {
    let request = RequestContext::background();
    let tally = Tally { sales: rows.iter().map(|row| row.sale_id.clone()).collect() };
    // The ledger is checked by itself even while the order service is away.
    let ordered = stock.order.call(&tally, &request).await.unwrap_or_default();
    let sums = stock.ledger.add_up(request.deadline, &tally.sales).await?;
    for (place, row) in rows.iter().enumerate() {
        if let Some(&sums) = sums.get(row.sale_id.as_str()) {
            let watch = watches.entry(row.sale_id.clone()).or_default();
            compare_orders(stock, row, sums, ordered.get(place).copied(), watch).await?;
        }
    }
    Ok(())
}

/// `ordered` is the units of the sale's live orders, if the order service has told them.
async fn compare_orders(
    stock: &Stock,
    row: &SaleRow,
    sums @ Sums { total, counted, sold }: Sums,
    ordered: Option<i64>,
    watch: &mut Watch,
) -> Result<(), CallError> {
    let sale = &row.sale_id;
    watch.note_sums(Instant::now(), sums, ordered);
    let differs = ordered.filter(|&ordered| ordered != sold).map(|ordered| [ordered, sold, total]);
    let persists = ordered.is_some() && watch.orders.persists(differs, ORDERS_PATIENCE);
    let unbacked = ordered.is_some_and(|ordered| ordered > sold && (persists || watch.orders.stubborn));
    // `row` is older than `ordered` and `total` newer, so one of the two totals was in force then.
    watch.oversold = !sums.are_sound() || ordered > Some(total.max(row.total)) || unbacked;
    if watch.oversold && !row.frozen {
        tracing::error!(%sale, total, sold, counted, ordered, "the books show an oversell: freezing the sale");
        counter!("seckill_oversell_alarms_total").increment(1);
        revise(stock, sale, Some(true)).await?;
    } else if persists && !watch.oversold {
        repairing("orders", sale);
        match_orders(stock, sale).await?;
    }
    Ok(())
}

/// Releases sold entries whose orders are dead, and sends again those that have no order.
async fn match_orders(stock: &Stock, sale: &SaleId) -> Result<(), CallError> {
    let mut after = None;
    loop {
        let request = RequestContext::background();
        let mut entries = stock.ledger.page(request.deadline, sale, after.as_ref()).await?;
        let Some(last) = entries.last() else { return Ok(()) };
        after = Some(last.order_id.clone());
        entries.retain(|entry| entry.state == State::Sold);

        let orders = entries.iter().map(|entry| entry.order_id.clone()).collect();
        let statuses = stock.order.call(&ReadStatuses { orders }, &request).await?;
        let (mut dead, mut missing) = (Vec::new(), Vec::new());
        for (entry, status) in entries.into_iter().zip(statuses) {
            match status {
                OrderStatus::Cancelled | OrderStatus::Expired => dead.push(entry.into()),
                OrderStatus::Queued => missing.extend(entry.hold),
                _ => {}
            }
        }
        commit::release(stock, &dead).await?;
        stock.publish(request.deadline, &missing).await?;
    }
}

async fn revise(stock: &Stock, sale: &SaleId, frozen: Option<bool>) -> Result<(), CallError> {
    let deadline = RequestContext::background().deadline;
    let Some(row) = stock.sales.revise(deadline, sale, frozen).await? else { return Ok(()) };
    stock.holds.define(deadline, &row, false).await
}

fn repairing(kind: &'static str, sale: &SaleId) {
    tracing::warn!(%sale, kind, "repairing a difference from the ledger");
    counter!("seckill_repairs_total", "kind" => kind).increment(1);
}

impl Watch {
    fn note_sums(&mut self, now: Instant, sums: Sums, ordered: Option<i64>) {
        self.added_up_at = Some(now);
        self.agreed_on = ordered.filter(|&ordered| ordered == sums.sold && sums.are_sound());
    }

    fn is_due(&self, sold: i64, now: Instant) -> bool {
        let Some(at) = self.added_up_at else { return true };
        let pace = if self.agreed_on == Some(sold) { QUIET_UNITS_ADDED_A_SECOND } else { UNITS_ADDED_A_SECOND };
        now - at > ADD_UP_EVERY.max(Duration::from_secs((sold / pace).unsigned_abs()))
    }

    fn is_unsettled(&self) -> bool {
        self.unrecorded > 0 || self.redis.seen.is_some() || self.redis.repaired
    }
}

impl Difference {
    /// Whether these same figures have now stood for `patience`, which then starts over.
    fn persists(&mut self, figures: Option<[i64; 3]>, patience: Duration) -> bool {
        let Some(figures) = figures else {
            *self = Self::default();
            return false;
        };
        let since = self.seen.filter(|(seen, _)| *seen == figures).map_or_else(Instant::now, |(_, since)| since);
        let due = since.elapsed() >= patience;
        self.stubborn |= due && self.repaired;
        self.repaired |= due;
        self.seen = (!due).then_some((figures, since));
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_sale_is_added_up_ten_times_as_often_unless_its_books_were_seen_to_agree_and_it_has_not_moved() {
        let now = Instant::now();
        let first_due = |[total, counted, sold]: [i64; 3], ordered, sold_now| {
            let mut watch = Watch::default();
            assert!(watch.is_due(sold_now, now));
            watch.note_sums(now, Sums { total, counted, sold }, ordered);
            (0..).find(|&after| watch.is_due(sold_now, now + Duration::from_secs(after))).unwrap()
        };
        const N: i64 = 100_000;
        assert_eq!(first_due([2_000; 3], Some(2_000), 2_000), 5);
        assert_eq!(first_due([N; 3], Some(N), N), 201);
        assert_eq!(first_due([N; 3], Some(N), N + 1), 21);
        for (sums, ordered) in [([N; 3], None), ([N; 3], Some(1)), ([1, N, N], Some(N)), ([N, N, 1], Some(1))] {
            assert_eq!(first_due(sums, ordered, N), 21, "{sums:?} {ordered:?}");
        }
    }

    #[test]
    fn every_sale_of_a_turn_is_added_up_in_that_turn_and_large_ones_go_alone() {
        assert_eq!(in_queries(&[10; 100], |&units| units), [&[10; 100]]);
        let queries = in_queries(&[1, 49_999, 1, 900_000, 0, 2], |&units| units);
        assert_eq!(queries, [&[1, 49_999][..], &[1], &[900_000], &[0, 2]]);
    }
}
