//! The stock snapshot: every sale and what is left of it, which gateways and order replicas read several times a second.
//! It answers with whichever half it can when a store is down.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use chrono::Utc;
use parking_lot::Mutex;
use seckill_contract::{
    Time,
    error::{Problem, Reason},
    internal::stock::{ReadStockSnapshot, SoldOut, StockSnapshot},
};
use seckill_resilience::CallError;
use seckill_runtime::{http::RequestContext, telemetry};
use tokio::time::timeout;

use crate::{
    Stock,
    store::{Level, catalog::Versions, sales::SaleRow},
};

/// Readers share one set of figures for this long, so Redis's load doesn't grow with the number of gateways.
const FIGURES_LAST: Duration = Duration::from_millis(100);
/// How long a sale that was seen sold out stays shut: `LEASE_MS` in the scripts, less what their clock rounds away.
const STAYS_SHUT: Duration = Duration::from_millis(399);
/// A slow PostgreSQL must not make the figures stale.
const CATALOG_TIMEOUT: Duration = Duration::from_millis(200);
const CATALOG_LASTS: Duration = Duration::from_millis(300);

#[derive(Default)]
pub(crate) struct SnapshotCache {
    catalog: Mutex<Option<(Versions, Arc<[SaleRow]>)>>,
    refreshed_at: Mutex<Option<Instant>>,
    figures: Mutex<Option<Figures>>,
    redis_latency: Mutex<Duration>,
    backlog: AtomicU64,
}

#[derive(Clone)]
struct Figures {
    of: Arc<[SaleRow]>,
    levels: Arc<[Level]>,
    read_at: Time,
    begun: Instant,
}

pub(crate) async fn read(
    stock: Arc<Stock>,
    call: ReadStockSnapshot,
    request: RequestContext,
) -> Result<StockSnapshot, Problem> {
    let received = Instant::now();
    // Spawned, so that the guard sees how the query ends even when this call stops waiting for it.
    let refreshing = stock.clone();
    let refresh = tokio::spawn(async move { refresh_catalog(&refreshing).await });
    let postgres_reachable = matches!(timeout(CATALOG_TIMEOUT, refresh).await, Ok(Ok(Ok(_))));
    let (versions, sales) = stock.snapshot.catalog.lock().clone().ok_or(Reason::Unavailable)?;

    let figures = figures(&stock, &sales, &request).await.ok();
    let remaining = |place: usize| figures.as_ref().and_then(|figures| figures.levels[place].remaining);
    let sold_out = figures.as_ref().filter(|_| call.with_sold_out).map(|figures| {
        let cursors = figures.levels.iter().map(|level| level.sold_out_at.clone()).collect();
        SoldOut { cursors, lasts: STAYS_SHUT.saturating_sub(received.saturating_duration_since(figures.begun)) }
    });
    Ok(StockSnapshot {
        sales: sales.iter().enumerate().map(|(place, row)| (row.into(), remaining(place))).collect(),
        read_at: figures.as_ref().map_or_else(Utc::now, |figures| figures.read_at),
        redis_reachable: figures.is_some(),
        postgres_reachable,
        redis_latency: *stock.snapshot.redis_latency.lock(),
        backlog: stock.snapshot.backlog.load(Relaxed),
        archive_version: versions.archive,
        sold_out,
    })
}

pub(crate) async fn measure_backlog(stock: Arc<Stock>) {
    // With Kafka away, the last figure is the best there is.
    if let Ok(backlog) = stock.requests.measure().await {
        stock.snapshot.backlog.store(backlog, Relaxed);
    }
}

impl SnapshotCache {
    /// The sales' definitions as last read. Their `sold` and `epoch` may be old.
    pub(crate) fn sales(&self) -> Option<Arc<[SaleRow]>> {
        self.catalog.lock().as_ref().map(|(_, sales)| sales.clone())
    }

    /// Feeds the moving average by which the gateways adapt the product limit.
    pub(crate) fn redis_took(&self, time: Duration) {
        let mut average = self.redis_latency.lock();
        *average = (*average * 3 + time) / 4;
    }
}

/// The definitions of the sales that are not archived, read again only if one has changed.
pub(crate) async fn refresh_catalog(stock: &Stock) -> Result<Arc<[SaleRow]>, CallError> {
    let deadline = RequestContext::background().deadline;
    let versions = stock.sales.versions(deadline).await?;
    let current = stock.snapshot.catalog.lock().as_ref().is_some_and(|(known, _)| *known == versions);
    telemetry::cache_request("sales", current);
    if !current {
        let sales = stock.sales.read_all(deadline).await?;
        let mut catalog = stock.snapshot.catalog.lock();
        // Two readers may finish in either order. Versions only grow.
        if catalog.as_ref().is_none_or(|(known, _)| *known < versions) {
            *catalog = Some((versions, sales.into()));
        }
    }
    *stock.snapshot.refreshed_at.lock() = Some(Instant::now());
    Ok(stock.snapshot.sales().unwrap_or_default())
}

/// The same for a job, which can do with what a snapshot has just read.
pub(crate) async fn recent_catalog(stock: &Stock) -> Result<Arc<[SaleRow]>, CallError> {
    let is_recent = stock.snapshot.refreshed_at.lock().is_some_and(|at| at.elapsed() < CATALOG_LASTS);
    match stock.snapshot.sales().filter(|_| is_recent) {
        Some(sales) => Ok(sales),
        None => refresh_catalog(stock).await,
    }
}

async fn figures(stock: &Stock, sales: &Arc<[SaleRow]>, request: &RequestContext) -> Result<Figures, CallError> {
    let last = stock.snapshot.figures.lock().clone();
    if let Some(last) = last.filter(|last| Arc::ptr_eq(&last.of, sales) && last.begun.elapsed() < FIGURES_LAST) {
        return Ok(last);
    }
    let (begun, read_at) = (Instant::now(), Utc::now());
    let levels = stock.holds.levels(request.deadline, sales, read_at).await;
    stock.snapshot.redis_took(begun.elapsed());
    let figures = Figures { of: sales.clone(), levels: levels?.into(), read_at, begun };
    *stock.snapshot.figures.lock() = Some(figures.clone());
    Ok(figures)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_sale_is_taken_as_shut_for_just_less_than_the_scripts_keep_it_so() {
        let lease = format!("local LEASE_MS = {}", super::STAYS_SHUT.as_millis() + 1);
        assert!(include_str!("store/lua/prelude.lua").lines().any(|line| line == lease));
    }
}
