//! The stock service behind its breaker, and the Moka copy of the stock that stands in for it.
//!
//! Stock without its Redis says so at once, from behind a breaker of its own. That is no failure of stock's: if it opened
//! this breaker too, buyers would go on waiting for it long after Redis was back.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use moka::{policy::EvictionPolicy, sync::Cache};
use seckill_contract::{
    SaleId,
    events::Origin,
    internal::{
        records::Purchase,
        stock::{Offer, ReadSoldOutLease, ReadStockSnapshot, Reservation, Reserve},
    },
    rules::{self, Dependency},
    sales::Sale,
};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::{
    ServiceContext,
    http::{BatchClient, Replicas, RequestContext, ServiceClient},
    telemetry,
};

const SALES_KEPT: u64 = 50_000;
const READ_SNAPSHOT: ReadStockSnapshot = ReadStockSnapshot { with_sold_out: false };

pub(crate) struct StockClient {
    /// For buying.
    buying: ServiceClient,
    /// For confirming. That needs PostgreSQL, whose loss must not open the breaker on buying.
    pub(crate) ledger: ServiceClient,
    pub(crate) leases: BatchClient<ReadSoldOutLease>,
    reserves: BatchClient<Reserve>,
    /// Each sale and its remaining units, as last seen.
    copy: Cache<SaleId, Arc<(Sale, i64)>>,
    without_redis: AtomicBool,
}

impl StockClient {
    pub(crate) fn new(context: &ServiceContext, peers: &str) -> anyhow::Result<Self> {
        let replicas = Replicas::new(context, "SECKILL_STOCK_PEERS", peers)?;
        let buying = ServiceClient::new(replicas.clone(), context.dependencies.get(Dependency::Stock));
        Ok(Self {
            leases: BatchClient::new(&buying),
            reserves: BatchClient::new(&buying),
            buying,
            ledger: ServiceClient::new(replicas, context.dependencies.get(Dependency::Ledger)),
            copy: Cache::builder().max_capacity(SALES_KEPT).eviction_policy(EvictionPolicy::lru()).build(),
            without_redis: AtomicBool::new(false),
        })
    }

    /// To the guard each purchase is a call of its own. Beneath it, concurrent ones share one request.
    pub(crate) async fn reserve(
        &self,
        purchase: &Purchase,
        behind_waiters: bool,
        deadline: Deadline,
    ) -> Result<Reservation, CallError> {
        let purchases = vec![purchase.clone()];
        let call =
            &Reserve { purchases, from_waiting_list: false, pause_if_frozen: false, behind_waiters, offer: None };
        let in_doubt = &AtomicBool::new(false);
        let attempt = |deadline| async move {
            // The purchase carries its own origin.
            let answer = self.reserves.exchange(call, &Origin::default(), deadline).await;
            let answer = answer.and_then(|answer| answer.map_err(ServiceClient::call_error));
            answer.inspect_err(|error| _ = in_doubt.fetch_or(error.maybe_done, Relaxed))
        };
        let mut reservations = self.buying.dependency.call(deadline, attempt).await?;
        match reservations.pop().ok_or_else(|| CallError::failed("stock answered for no purchase"))? {
            // "Nothing was stored" speaks only for the retry. The first attempt may yet take effect.
            Reservation::Refused { .. } | Reservation::Behind | Reservation::Recovering if in_doubt.load(Relaxed) => {
                Err(CallError::broken("an earlier attempt went unanswered"))
            }
            Reservation::Unanswered { maybe_done } if maybe_done || in_doubt.load(Relaxed) => Err(no_redis()),
            Reservation::Unanswered { .. } => Err(no_redis().not_done()),
            reservation => Ok(reservation),
        }
    }

    /// One call, so that they are judged in this order.
    pub(crate) async fn reserve_waiters(&self, waiters: &[Purchase]) -> Result<Vec<Reservation>, CallError> {
        let purchases = waiters.to_vec();
        let call =
            Reserve { purchases, from_waiting_list: true, pause_if_frozen: true, behind_waiters: false, offer: None };
        self.buying.call(&call, &RequestContext::background()).await
    }

    /// The same for a draw's entries.
    pub(crate) async fn offer(&self, entries: &[Purchase], offer: Offer) -> Result<Vec<Reservation>, CallError> {
        let (purchases, offer) = (entries.to_vec(), Some(offer));
        let call = Reserve { purchases, from_waiting_list: true, pause_if_frozen: true, behind_waiters: false, offer };
        self.buying.call(&call, &RequestContext::background()).await
    }

    /// A sale and its remaining units.
    pub(crate) fn last_seen(&self, sale: &SaleId) -> Option<Arc<(Sale, i64)>> {
        self.copy.get(sale)
    }

    /// Whether purchases are likely to join the waiting list.
    pub(crate) fn is_degraded(&self) -> bool {
        self.buying.dependency.is_degraded() || self.without_redis.load(Relaxed)
    }

    /// How many may wait in a purchase's sale: none if the copy shows it closed. A sale never seen gets the benefit of
    /// the doubt, with the shortest list.
    pub(crate) fn waiting_places(&self, purchase: &Purchase, rule: &rules::WaitingList) -> u32 {
        let seen = self.copy.get(&purchase.sale_id);
        telemetry::cache_request("stock-copy", seen.is_some());
        match seen.as_deref() {
            Some((sale, remaining)) if sale.closed(Some(*remaining), purchase.requested_at).is_some() => 0,
            Some((_, remaining)) => list_bound(*remaining, rule),
            None => rule.min,
        }
    }

    /// Also the breaker's probe while nobody is buying.
    pub(crate) async fn keep_copy(&self, every: Duration) {
        self.buying.until_started(&READ_SNAPSHOT, |snapshot| snapshot.redis_reachable).await;
        loop {
            tokio::join!(self.refresh_copy(), tokio::time::sleep(every));
        }
    }

    async fn refresh_copy(&self) {
        let Ok(snapshot) = self.buying.call(&READ_SNAPSHOT, &RequestContext::background()).await else { return };
        self.without_redis.store(!snapshot.redis_reachable, Relaxed);
        for (sale, remaining) in snapshot.sales {
            if let Some(remaining) = remaining {
                self.copy.insert(sale.sale_id.clone(), Arc::new((sale, remaining)));
            }
        }
    }
}

/// How many may wait for this many units.
pub(crate) fn list_bound(remaining: i64, rule: &rules::WaitingList) -> u32 {
    (remaining * i64::from(rule.per_unit)).clamp(rule.min.into(), rule.max.into()) as u32
}

fn no_redis() -> CallError {
    CallError::failed("stock cannot reach its Redis")
}
