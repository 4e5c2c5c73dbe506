//! Says "sold out" from memory without ever saying it to a winner.
//!
//! A request with an `Idempotency-Key` may repeat one that won, on any gateway, and must then get its order again.
//! So it is refused here only under a lease: stock's word that for a moment longer it will accept nobody but the
//! buyers it has listed. Those are forwarded, and without a lease everyone is.
//!
//! A sale's first lease is asked for when a buyer needs it. While it stays sold out, each stock snapshot renews it.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use seckill_contract::{
    SaleId,
    error::Reason,
    internal::{
        order::ReadSalesWithWaiters,
        stock::{self, ReadSoldOutLease},
    },
};
use seckill_resilience::BatchWindow;
use seckill_runtime::{
    Tasks,
    http::{BatchClient, Replicas, RequestContext, ServiceClient},
};
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

/// How long requests wait for a lease.
const WAIT_TIMEOUT: Duration = Duration::from_millis(100);
/// How long to leave it when none was given.
const RETRY_PAUSE: Duration = Duration::from_millis(100);
const BATCH_WINDOW: Duration = Duration::from_millis(20);
const CALL_TIMEOUT: Duration = Duration::from_secs(1);
const KEEP_UNUSED: Duration = Duration::from_secs(60);

/// The way to ask for leases. Many closed sales renew theirs in one request.
pub(super) struct LeaseClient {
    calls: BatchClient<ReadSoldOutLease>,
    order: Replicas,
    window: BatchWindow,
    tasks: Tasks,
}

/// One sale's lease, and the buyers whom it does not cover.
pub(crate) struct SoldOutLease {
    sale_id: SaleId,
    client: Arc<LeaseClient>,
    /// Two buyers who share a hash are both forwarded, which is harmless.
    hasher: RandomState,
    known: Mutex<Known>,
    fetched: Notify,
}

#[derive(Default)]
struct Known {
    /// How often stock has listed each: once for every order of theirs, and again after a rebuild.
    buyers: HashMap<u64, u8>,
    cursor: Option<String>,
    lease: Option<Lease>,
    fetching_since: Option<Instant>,
    ask_again_at: Option<Instant>,
    used: Option<Instant>,
}

#[derive(Clone, Copy)]
struct Lease {
    reason: Reason,
    until: Instant,
}

impl LeaseClient {
    pub fn new(order: &ServiceClient, tasks: &Tasks) -> Self {
        Self {
            calls: BatchClient::new(order),
            window: BatchWindow::new(BATCH_WINDOW..=BATCH_WINDOW),
            order: order.replicas.clone(),
            tasks: tasks.clone(),
        }
    }

    /// Renews the leases of sales that a snapshot showed sold out, each with the cursor after its last buyer.
    pub fn renew(&self, mut sales: Vec<(Arc<SoldOutLease>, String)>, until: Instant) {
        sales.retain(|(sale, cursor)| sale.known.lock().cursor.as_ref() == Some(cursor));
        if sales.is_empty() {
            return;
        }
        let order = self.order.clone();
        self.tasks.spawn(async move {
            // Past the guard, since an older release does not know the call. Its leases are then asked for one by one.
            let request = RequestContext::within(until - Instant::now());
            let Ok(Ok(with_waiters)) = order.send(&ReadSalesWithWaiters {}, &request).await else { return };
            for (sale, cursor) in sales.iter().filter(|(sale, _)| !with_waiters.contains(&sale.sale_id)) {
                sale.known.lock().renew(cursor, until);
            }
        });
    }
}

impl SoldOutLease {
    pub(super) fn new(sale_id: SaleId, client: Arc<LeaseClient>) -> Self {
        Self { sale_id, client, hasher: RandomState::new(), known: Mutex::default(), fetched: Notify::new() }
    }

    /// Why `buyer` can be refused, if a lease says so. One is sought if the sale `looks_closed`.
    pub async fn refuses(self: &Arc<Self>, buyer: &str, looks_closed: bool, now: Instant) -> Option<Reason> {
        let (fetched, wait_until) = {
            let mut known = self.known.lock();
            let leased = known.leased(now).is_some();
            if leased || looks_closed {
                self.fetch_if_due(&mut known, now);
            }
            if leased {
                return known.refuses(self.hasher.hash_one(buyer), now);
            }
            (
                self.fetched.notified(),
                known.fetching_since.map(|since| since + WAIT_TIMEOUT).filter(|&until| now < until)?,
            )
        };
        Box::pin(timeout_at(wait_until, fetched)).await.ok()?;
        self.known.lock().refuses(self.hasher.hash_one(buyer), Instant::now())
    }

    /// The order service found the sale closed, perhaps before the catalog did.
    pub fn seek(self: &Arc<Self>) {
        self.fetch_if_due(&mut self.known.lock(), Instant::now());
    }

    /// This buyer has won, or may have.
    pub fn remember(&self, buyer: &str) {
        let mut known = self.known.lock();
        known.buyers.entry(self.hasher.hash_one(buyer)).or_default();
        known.used = Some(Instant::now());
    }

    pub fn knows(&self, buyer: &str) -> bool {
        self.known.lock().buyers.contains_key(&self.hasher.hash_one(buyer))
    }

    /// Counting those that have ended. It may be wrong when it says yes.
    pub fn has_several_orders(&self, buyer: &str) -> bool {
        self.known.lock().buyers.get(&self.hasher.hash_one(buyer)).is_some_and(|&listed| listed > 1)
    }

    pub(super) fn forget_if_unused(&self) {
        let mut known = self.known.lock();
        if known.fetching_since.is_none() && known.used.is_some_and(|used| used.elapsed() > KEEP_UNUSED) {
            *known = Known::default();
        }
    }

    /// Starts the one fetch, if it is time. It has a task of its own, as the request that began it may go away.
    fn fetch_if_due(self: &Arc<Self>, known: &mut Known, now: Instant) {
        known.used = Some(now);
        if known.fetching_since.is_none() && known.ask_again_at.is_none_or(|at| at <= now) {
            known.fetching_since = Some(now);
            self.client.tasks.spawn(self.clone().fetch(known.cursor.clone()));
        }
    }

    async fn fetch(self: Arc<Self>, cursor: Option<String>) {
        let mut call = ReadSoldOutLease { sale_id: self.sale_id.clone(), cursor };
        self.client.window.wait().await;
        loop {
            let sent = Instant::now();
            let answer = self.client.calls.relay(&call, &RequestContext::within(CALL_TIMEOUT), |_| false).await;
            let mut known = self.known.lock();
            if !known.learn(answer.ok().and_then(Result::ok), &self.hasher, sent, Instant::now()) {
                break;
            }
            call.cursor = known.cursor.clone();
        }
        self.fetched.notify_waiters();
    }
}

impl Known {
    fn leased(&self, now: Instant) -> Option<Reason> {
        self.lease.filter(|lease| now < lease.until).map(|lease| lease.reason)
    }

    fn refuses(&self, buyer: u64, now: Instant) -> Option<Reason> {
        self.leased(now).filter(|_| !self.buyers.contains_key(&buyer))
    }

    fn renew(&mut self, cursor: &str, until: Instant) {
        if self.cursor.as_deref() == Some(cursor) && self.lease.is_none_or(|lease| lease.until < until) {
            self.lease = Some(Lease { reason: Reason::SoldOut, until });
            self.ask_again_at = Some(until - BATCH_WINDOW);
        }
    }

    /// Takes in the reply to a call `sent` then, and says whether there is another page.
    fn learn(&mut self, reply: Option<stock::SoldOutLease>, hasher: &RandomState, sent: Instant, now: Instant) -> bool {
        let reply = reply.unwrap_or_default();
        for buyer in &reply.buyers {
            let listed = self.buyers.entry(hasher.hash_one(buyer.as_str())).or_default();
            *listed = listed.saturating_add(1);
        }
        self.cursor = reply.cursor.or(self.cursor.take());
        if !reply.more {
            self.lease = reply.lease.map(|(reason, length)| Lease { reason, until: sent + length });
            self.ask_again_at = Some(reply.lease.map_or(now + RETRY_PAUSE, |(_, length)| sent + length / 2));
            self.fetching_since = None;
        }
        reply.more
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_strangers_are_refused_only_after_the_last_page_and_only_while_the_lease_runs_from_its_sending() {
        let (mut known, hasher, sent) = (Known::default(), RandomState::new(), Instant::now());
        let at = |ms| sent + Duration::from_millis(ms);
        let page = |buyer: &str, more| stock::SoldOutLease {
            buyers: vec![buyer.to_owned()],
            cursor: Some(buyer.to_owned()),
            more,
            lease: Some((Reason::SoldOut, Duration::from_millis(400))),
        };
        assert!(known.learn(Some(page("first", true)), &hasher, sent, at(10)));
        assert_eq!(known.refuses(hasher.hash_one("second"), at(10)), None);

        assert!(!known.learn(Some(page("second", false)), &hasher, sent, at(300)));
        let answers = |ms| ["first", "second", "stranger"].map(|buyer| known.refuses(hasher.hash_one(buyer), at(ms)));
        assert_eq!(answers(399), [None, None, Some(Reason::SoldOut)]);
        assert_eq!(answers(400), [None; 3]);
    }

    #[test]
    fn a_lease_is_renewed_only_for_whoever_knows_every_buyer() {
        let (mut known, now) = (Known { cursor: Some("token:1".to_owned()), ..Known::default() }, Instant::now());
        for (cursor, leased) in [("token:2", None), ("other:1", None), ("token:1", Some(Reason::SoldOut))] {
            known.renew(cursor, now + Duration::from_millis(300));
            assert_eq!(known.leased(now), leased, "{cursor}");
        }
        assert_eq!(known.leased(now + Duration::from_millis(300)), None);
    }
}
