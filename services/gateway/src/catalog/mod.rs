//! Every sale and what is left of it, in memory. One task reads a snapshot of the stock four times a second,
//! however many buyers ask; a figure older than a second is served only as a marked fallback.

mod archive;
mod sold_out_lease;
mod winners;

use std::{
    collections::HashMap,
    future::ready,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use arc_swap::ArcSwap;
use chrono::Utc;
use moka::{policy::EvictionPolicy, sync::Cache};
use seckill_contract::{
    Feature, Priority, Quantity, SaleId, Time,
    draws::Draw,
    error::{Problem, Reason},
    internal::{
        fleet::{CountTurnedAway, ForgetWinner, RefreshCatalog},
        stock::{ReadStockSnapshot, StockSnapshot},
    },
    sales::{Sale, SaleView, Sales, Stock},
};
use seckill_resilience::{LeasedLimiter, SharedStore};
use seckill_runtime::{
    LiveRules, ReadinessCheck, ServiceContext,
    http::{Api, RequestContext, ServiceClient},
    load_shedding::LoadShedder,
    telemetry,
};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, timeout, timeout_at},
};

pub(crate) use self::winners::Win;
use self::{
    archive::Archive,
    sold_out_lease::{LeaseClient, SoldOutLease},
    winners::Winners,
};
use crate::clients::Clients;

const POLL: Duration = Duration::from_millis(250);
/// The least rest between reads. Anyone can ask for an unknown sale, and so for an early read.
const REST: Duration = Duration::from_millis(20);
const FRESH: Duration = Duration::from_secs(1);

/// The feature that stands in and the cause, when a figure counts as cached.
type Fallback = Option<(Feature, &'static str)>;

pub(crate) struct Catalog {
    rules: LiveRules,
    load_shedder: LoadShedder,
    limit_store: SharedStore,
    leases: Arc<LeaseClient>,
    contents: ArcSwap<Contents>,
    archive: Archive,
    last_known: Cache<SaleId, (i64, Time)>,
    wanted: Notify,
    reads_begun: AtomicU64,
    reads_ended: watch::Sender<u64>,
}

#[derive(Default)]
struct Contents {
    in_order: Vec<Arc<Listing>>,
    by_id: HashMap<SaleId, Arc<Listing>>,
    /// The snapshot without its sales, and when it was asked for.
    snapshot: Option<(StockSnapshot, Instant)>,
}

/// A sale as one snapshot showed it.
pub(crate) struct Listing {
    pub sale: Sale,
    pub state: Arc<SaleState>,
    remaining: Option<i64>,
    read_at: Time,
    asked: Instant,
}

/// What this gateway keeps for a sale from one snapshot to the next.
pub(crate) struct SaleState {
    pub limiter: LeasedLimiter,
    pub lease: Arc<SoldOutLease>,
    pub winners: Winners,
    /// Attempts to enter its draw that a shared limit or an overload refused.
    pub turned_away: AtomicU64,
}

impl Listing {
    pub fn allows(&self, quantity: Quantity) -> Result<(), Problem> {
        let most = self.sale.max_per_order;
        if quantity <= most {
            Ok(())
        } else {
            Err(Problem::invalid(format!("quantity: at most {} in this sale", most.get())))
        }
    }

    /// Why nobody can buy. An old snapshot still knows the sale's hours, but not whether it is frozen or sold out.
    pub fn closed(&self, now: Time, instant: Instant) -> Option<Reason> {
        let by_the_clock = |reason: &Reason| matches!(reason, Reason::NotStarted | Reason::Ended);
        self.sale.closed(self.remaining, now).filter(|reason| by_the_clock(reason) || self.is_fresh(instant))
    }

    /// Its draw, as it was announced.
    pub fn draw(&self) -> Result<Draw, Problem> {
        let Sale { commitment: Some(commitment), draw_at: Some(draw_at), beacon, .. } = &self.sale else {
            return Err(Problem::new(Reason::NotFound, "the sale is not a draw"));
        };
        Ok(Draw::new(commitment.clone(), *draw_at, beacon.clone()))
    }

    /// Whether it is recent enough to refuse a buyer by.
    pub fn is_fresh(&self, now: Instant) -> bool {
        now < self.asked + FRESH
    }
}

impl Catalog {
    pub fn start(context: &ServiceContext, clients: &Clients, limit_store: &SharedStore) -> Arc<Self> {
        let catalog = Arc::new(Self {
            rules: context.rules.clone(),
            load_shedder: context.load_shedder.clone(),
            limit_store: limit_store.clone(),
            leases: Arc::new(LeaseClient::new(&clients.order_status, &context.tasks)),
            contents: ArcSwap::default(),
            archive: Archive::new(&clients.stock),
            last_known: Cache::builder().max_capacity(100_000).eviction_policy(EvictionPolicy::lru()).build(),
            wanted: Notify::new(),
            reads_begun: AtomicU64::new(0),
            reads_ended: watch::Sender::new(0),
        });
        context.tasks.spawn(catalog.clone().follow(clients.stock.clone(), context.readiness.check("catalog")));
        context.tasks.every(Duration::from_secs(1), catalog.clone(), |catalog| async move {
            let now = Instant::now();
            for listing in catalog.listings() {
                listing.state.lease.forget_if_unused();
                listing.state.winners.forget_lapsed(now);
            }
        });
        catalog
    }

    /// Lets another gateway tell this one of a changed sale or a cancelled order.
    pub fn answer_calls(self: &Arc<Self>, api: Api<()>) -> Api<()> {
        let catalog = self.clone();
        let api = api.on(move |_, call: ForgetWinner, _| {
            catalog.forget_winner(&call);
            ready(Ok(()))
        });
        let catalog = self.clone();
        let api = api.on(move |_, call: CountTurnedAway, _| ready(Ok(catalog.turned_away(&call.sale_id))));
        let catalog = self.clone();
        api.on(move |_, _: RefreshCatalog, _| {
            let catalog = catalog.clone();
            async move {
                catalog.refresh().await;
                Ok(())
            }
        })
    }

    /// Says `not_found` only on the word of a complete snapshot read after the question, so a new sale is found at once.
    pub async fn find(&self, sale_id: &str) -> Result<Arc<Listing>, Problem> {
        if let Some(listing) = self.get(sale_id) {
            return Ok(listing);
        }
        Box::pin(self.find_unlisted(sale_id.parse().map_err(Problem::invalid)?)).await
    }

    async fn find_unlisted(&self, sale_id: SaleId) -> Result<Arc<Listing>, Problem> {
        let archive_version = || self.contents.load().snapshot.as_ref().map_or(0, |(it, _)| it.archive_version);
        if let Some(archived) = self.archive.get(&sale_id, archive_version()) {
            return Ok(self.listing_of(&archived));
        }
        let since = Instant::now();
        self.refresh().await;
        let complete = |(snapshot, asked): &(StockSnapshot, Instant)| *asked >= since && snapshot.postgres_reachable;
        let sure = self.contents.load().snapshot.as_ref().is_some_and(complete);
        let archived = match (self.get(sale_id.as_str()), archive_version()) {
            (Some(listing), _) => return Ok(listing),
            _ if !sure => return Err(Reason::Unavailable.into()),
            (None, 0) => None,
            (None, version) => self.archive.fetch(sale_id, version).await?,
        };
        Ok(self.listing_of(&*archived.ok_or(Reason::NotFound)?))
    }

    fn listing_of(&self, (sale, unsold): &(Sale, i64)) -> Arc<Listing> {
        let (state, remaining) = (self.new_state(&sale.sale_id), Some(*unsold));
        Arc::new(Listing { sale: sale.clone(), state, remaining, read_at: Utc::now(), asked: Instant::now() })
    }

    fn new_state(&self, sale_id: &SaleId) -> Arc<SaleState> {
        Arc::new(SaleState {
            limiter: LeasedLimiter::new(self.limit_store.clone(), "product", sale_id.as_str()),
            lease: Arc::new(SoldOutLease::new(sale_id.clone(), self.leases.clone())),
            winners: Winners::default(),
            turned_away: AtomicU64::new(0),
        })
    }

    pub fn forget_winner(&self, ForgetWinner { sale_id, buyer }: &ForgetWinner) {
        self.get(sale_id.as_str()).inspect(|listing| listing.state.winners.forget(buyer));
    }

    pub fn turned_away(&self, sale_id: &SaleId) -> u64 {
        self.get(sale_id.as_str()).map_or(0, |listing| listing.state.turned_away.load(SeqCst))
    }

    /// The sale, if it is known already.
    pub fn get(&self, sale_id: &str) -> Option<Arc<Listing>> {
        self.contents.load().by_id.get(sale_id).cloned()
    }

    /// Waits up to a second for the end of a read that begins after now. All who wait share it.
    pub async fn refresh(&self) {
        let (next, mut ended) = (self.reads_begun.load(SeqCst) + 1, self.reads_ended.subscribe());
        self.wanted.notify_one();
        let _ = timeout(FRESH, ended.wait_for(|&ended| ended >= next)).await;
    }

    pub fn listings(&self) -> Vec<Arc<Listing>> {
        self.contents.load().in_order.clone()
    }

    /// Those that are not hidden.
    pub fn public_listings(&self) -> Vec<Arc<Listing>> {
        self.contents.load().in_order.iter().filter(|listing| !listing.sale.hidden).cloned().collect()
    }

    /// The state of stock's stores, if the news is fresh.
    pub fn snapshot(&self) -> Option<StockSnapshot> {
        let contents = self.contents.load();
        contents.snapshot.as_ref().filter(|(_, asked)| asked.elapsed() < FRESH).map(|(snapshot, _)| snapshot.clone())
    }

    pub fn sales(&self) -> Sales {
        self.show(&self.listings(), self.withheld(self.load_shedder.sheds(Priority::L2)))
    }

    /// Why figures count as cached however fresh they are, if they do.
    pub fn withheld(&self, shed: bool) -> Fallback {
        let forced = [Feature::Stock, Feature::StockDisplay].into_iter().find(|&feature| self.rules.forces(feature));
        forced.map(|feature| (feature, "forced")).or(shed.then_some((Feature::StockDisplay, "shed")))
    }

    pub fn show(&self, listings: &[Arc<Listing>], withheld: Fallback) -> Sales {
        let now = Utc::now();
        let mut fallback = withheld.or_else(|| self.snapshot().is_none().then_some((Feature::Stock, "stale")));
        let view = |listing: &Arc<Listing>| {
            let (figure, cached) = self.figure(listing, withheld);
            fallback = fallback.or(cached);
            let (sale, remaining) = (listing.sale.clone(), figure.map(|(remaining, _)| remaining));
            SaleView::new(sale, remaining, cached.is_some(), now)
        };
        let items = listings.iter().map(view).collect();
        Sales::new(items, now, count(fallback))
    }

    pub fn stock(&self, listing: &Listing, withheld: Fallback) -> Stock {
        let (figure, fallback) = self.figure(listing, withheld);
        let (sale_id, (remaining, as_of)) = (listing.sale.sale_id.clone(), figure.unzip());
        Stock { sale_id, remaining, as_of, from_cache: fallback.is_some(), degraded: count(fallback) }
    }

    /// Reads the snapshot for as long as the replica lives. `readiness` passes with the first that is of any use.
    async fn follow(self: Arc<Self>, stock: ServiceClient, readiness: ReadinessCheck) {
        loop {
            let (number, asked) = (self.reads_begun.fetch_add(1, SeqCst) + 1, Instant::now());
            let read = stock.call(&ReadStockSnapshot { with_sold_out: true }, &RequestContext::background()).await;
            if let Ok(snapshot) = read.inspect_err(|error| readiness.explain(format_args!("stock: {error}"))) {
                let of_use = snapshot.postgres_reachable || !snapshot.sales.is_empty();
                self.adopt(snapshot, asked);
                if of_use {
                    readiness.pass();
                }
            }
            self.reads_ended.send_replace(number);
            // A large snapshot earns a longer rest, so that early reads never take much of stock's time.
            sleep((2 * asked.elapsed()).clamp(REST, POLL / 2)).await;
            let _ = timeout_at(asked + POLL, self.wanted.notified()).await;
        }
    }

    /// The units left and when that was so; and the fallback, if it was one.
    fn figure(&self, listing: &Listing, withheld: Fallback) -> (Option<(i64, Time)>, Fallback) {
        let fresh = listing.asked.elapsed() < FRESH;
        let fallback = match listing.remaining {
            Some(remaining) if fresh && withheld.is_none() => return (Some((remaining, listing.read_at)), None),
            _ => withheld.unwrap_or((Feature::Stock, if fresh { "unreachable" } else { "stale" })),
        };
        let figure = self.last_known.get(&listing.sale.sale_id);
        telemetry::cache_request("stock", figure.is_some());
        (figure, Some(fallback))
    }

    fn adopt(&self, mut snapshot: StockSnapshot, asked: Instant) {
        let before = self.contents.load_full();
        let mut next = Contents::default();
        let (mut cursors, lasts) =
            snapshot.sold_out.take().map(|it| (it.cursors.into_iter(), it.lasts)).unwrap_or_default();
        let mut sold_out = Vec::new();
        for (sale, remaining) in std::mem::take(&mut snapshot.sales) {
            if let Some(remaining) = remaining {
                self.last_known.insert(sale.sale_id.clone(), (remaining, snapshot.read_at));
            }
            let earlier = before.by_id.get(&sale.sale_id);
            let state = earlier.map_or_else(|| self.new_state(&sale.sale_id), |listing| listing.state.clone());
            if earlier.is_some_and(|earlier| remaining > earlier.remaining) {
                state.winners.forget_all();
            }
            if let Some(cursor) =
                cursors.next().flatten().filter(|_| sale.closed(remaining, snapshot.read_at) == Some(Reason::SoldOut))
            {
                sold_out.push((state.lease.clone(), cursor));
            }
            next.add(Arc::new(Listing { sale, state, remaining, read_at: snapshot.read_at, asked }));
        }
        self.leases.renew(sold_out, asked + lasts);
        if !snapshot.postgres_reachable {
            // A stock replica that restarted without PostgreSQL knows fewer sales than there are.
            before.in_order.iter().for_each(|listing| next.add(listing.clone()));
        }
        for archived in before.by_id.keys().filter(|sale| !next.by_id.contains_key(*sale)) {
            self.last_known.invalidate(archived);
        }
        next.snapshot = Some((snapshot, asked));
        self.contents.store(Arc::new(next));
    }
}

impl Contents {
    fn add(&mut self, listing: Arc<Listing>) {
        self.by_id.entry(listing.sale.sale_id.clone()).or_insert_with(|| {
            self.in_order.push(listing.clone());
            listing
        });
    }
}

fn count(fallback: Fallback) -> Vec<Feature> {
    fallback.inspect(|&(feature, cause)| telemetry::fallback(feature, cause)).iter().map(|it| it.0).collect()
}
