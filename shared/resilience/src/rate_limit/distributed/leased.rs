//! A limit on one hot key that holds across replicas, while nearly every request is decided in memory.
//!
//! Tokens are leased from Redis in batches, one call at a time. The call runs in a task of its own, so a caller who
//! goes away loses nobody's tokens; the same task returns what is unused when the lease ends, and then stops.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::{runtime::Handle, sync::Notify, time::sleep};

use super::{
    SharedStore,
    pool::{LEASE, Lease, Pool},
    script::Request,
    waiting::{Exhausted, WaitQueue},
};
use crate::{Limit, LimiterState, Refusal};

/// Limits one hot key, such as a product or a whole site, across replicas.
///
/// ```
/// use seckill_resilience::{KeyedLimiter, LeasedLimiter, Limit, Refusal};
///
/// async fn admit(site: (&LeasedLimiter, &Limit), users: (&KeyedLimiter, &Limit), user: &str) -> Result<(), Refusal> {
///     let token = site.0.acquire(site.1).await?;
///     // A refusal here drops the token, which hands it back.
///     users.0.acquire(user, users.1, None).await?;
///     token.spend();
///     Ok(())
/// }
/// ```
pub struct LeasedLimiter(Arc<Shared>);

struct Shared {
    store: SharedStore,
    key: String,
    queue: WaitQueue,
    pool: Mutex<Pool>,
    fetched: Notify,
    /// Leases come from here while Redis is away.
    fallback: Mutex<LimiterState>,
}

impl LeasedLimiter {
    /// Limiters with the same `kind` and `key` share one count. `kind` is also the `limit` label of the metrics.
    pub fn new(store: SharedStore, kind: &'static str, key: &str) -> Self {
        Self(Arc::new(Shared {
            key: store.key(kind, key),
            store,
            queue: WaitQueue::new(kind, Limit::max_waiters),
            pool: Mutex::new(Pool::new()),
            fetched: Notify::new(),
            fallback: Mutex::default(),
        }))
    }

    /// Takes a token, waiting for one as long as the limit allows.
    pub async fn acquire(&self, limit: &Limit) -> Result<Token<'_>, Refusal> {
        {
            // Only on arrival: a caller who has waited must not bring an old rule back.
            let mut pool = self.0.pool.lock();
            pool.follow(limit);
            pool.note_request(self.0.store.now());
            if let Some(lease) = pool.take() {
                return Ok(Token { shared: &self.0, lease: Some(lease) });
            }
        }
        let lease = self.0.queue.pass(|| self.0.take()).await?;
        Ok(Token { shared: &self.0, lease })
    }

    /// The refusal that [`acquire`](Self::acquire) would give, when memory alone knows it. It is counted as one.
    pub fn refuses(&self, limit: &Limit) -> Option<Refusal> {
        let now = self.0.store.now();
        let mut pool = self.0.pool.lock();
        pool.follow(limit);
        let refusal = self.0.queue.refuses(&pool.exhausted(now)?)?;
        pool.note_request(now);
        Some(refusal)
    }
}

impl Shared {
    async fn take(self: &Arc<Self>) -> Result<Lease, Exhausted> {
        let mut waiter = FetchWaiter { pool: &self.pool, counted: false };
        loop {
            let (fetched, first) = {
                let mut pool = self.pool.lock();
                if std::mem::take(&mut waiter.counted) {
                    pool.fetch_waiters -= 1;
                    if let Some(lease) = pool.take_reserved() {
                        return Ok(lease);
                    }
                }
                if let Some(lease) = pool.take() {
                    return Ok(lease);
                }
                if let Some(exhausted) = pool.exhausted(self.store.now()) {
                    return Err(exhausted);
                }
                pool.fetch_waiters += 1;
                waiter.counted = true;
                (self.fetched.notified(), !std::mem::replace(&mut pool.fetching, true))
            };
            if first {
                tokio::spawn(Fetch(self.clone()).run());
            }
            fetched.await;
        }
    }

    async fn lease(&self) -> Option<Lease> {
        let (limit, wanted) = {
            let mut pool = self.pool.lock();
            (pool.limit, pool.wanted(self.store.now()))
        };
        let reply =
            self.store.ask(&self.queue.store_calls, Request::take(self.key.clone(), &limit, wanted, None)).await;
        let now = self.store.now();
        let (lease, tokens, wait) = match reply {
            Some(reply) => (Lease { limit, at: reply.at, local: false }, reply.tokens, reply.wait),
            None => {
                let grant = self.fallback.lock().take(&self.store.local_share(&limit), now, wanted);
                (Lease { limit, at: now, local: true }, grant.tokens, grant.wait)
            }
        };
        let mut pool = self.pool.lock();
        if pool.limit == limit {
            pool.fill(lease, tokens, wait, now);
        }
        (tokens > 0).then_some(lease)
    }

    async fn give_back(self: Arc<Self>, lease: Lease, tokens: u64) {
        if lease.local {
            self.fallback.lock().give_back(&self.store.local_share(&lease.limit), lease.at, tokens);
        } else {
            let request = Request::give_back(self.key.clone(), &lease.limit, lease.at, tokens);
            self.store.ask(&self.queue.store_calls, request).await;
        }
        self.pool.lock().forget_exhausted();
    }
}

/// A caller's place among those who wait for a fetch.
struct FetchWaiter<'a> {
    pool: &'a Mutex<Pool>,
    counted: bool,
}

impl Drop for FetchWaiter<'_> {
    fn drop(&mut self) {
        if self.counted {
            self.pool.lock().fetch_waiters -= 1;
        }
    }
}

/// The one fetch in flight. However it ends, those who wait for it are woken.
struct Fetch(Arc<Shared>);

impl Fetch {
    async fn run(self) {
        let shared = self.0.clone();
        let lease = shared.lease().await;
        drop(self);
        let Some(lease) = lease else { return };
        sleep(LEASE).await;
        let unused = shared.pool.lock().end(lease);
        if unused > 0 {
            shared.give_back(lease, unused).await;
        }
    }
}

impl Drop for Fetch {
    fn drop(&mut self) {
        self.0.pool.lock().fetching = false;
        self.0.fetched.notify_waiters();
    }
}

/// Leave for one request. Unless it is spent, it goes back when dropped, so a request that a later check refuses
/// costs this limit nothing.
#[must_use = "a token that is not spent is handed back"]
pub struct Token<'a> {
    shared: &'a Arc<Shared>,
    /// None once spent, and for a count-only pass.
    lease: Option<Lease>,
}

impl Token<'_> {
    /// The request goes ahead.
    pub fn spend(mut self) {
        self.lease = None;
        self.shared.queue.passes.increment(1);
    }
}

impl Drop for Token<'_> {
    fn drop(&mut self) {
        let Some(lease) = self.lease else { return };
        let kept = self.shared.pool.lock().put_back(&lease);
        if !kept && let Ok(runtime) = Handle::try_current() {
            runtime.spawn(self.shared.clone().give_back(lease, 1));
        }
    }
}

impl std::fmt::Debug for Token<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Token").field(&self.shared.key).finish()
    }
}
