//! A limit on each of very many keys that holds across replicas, in bounded memory.
//!
//! Redis decides, in one call, and says when the key's next token is due. Until then memory refuses alone, so
//! someone who hammers costs Redis nothing. Without Redis each replica applies the whole limit by itself. When
//! memory is full the key least recently seen is forgotten, which costs a Redis call, or without Redis a fresh start.

use std::{
    hash::{BuildHasher, BuildHasherDefault, Hasher, RandomState},
    sync::Arc,
    time::Duration,
};

use moka::{policy::EvictionPolicy, sync::Cache};
use parking_lot::Mutex;

use super::{
    SharedStore,
    script::{Reply, Request},
    waiting::{Exhausted, WaitQueue},
};
use crate::{Limit, LimiterState, Refusal, rules::MAX_WAITERS};

/// Lets a client repeat an admitted request, after a timeout say, without that counting as a new attempt.
#[derive(Clone, Copy, Debug)]
pub struct Repeat<'a> {
    /// Names the request, and must be the same on every replica.
    pub id: u64,
    /// What an attempt draws on instead when its id is the one last admitted for the key.
    pub limit: &'a Limit,
}

/// Limits each key, such as a user, across replicas.
///
/// ```
/// use std::time::Duration;
/// use seckill_resilience::{KeyedLimiter, Limit, Refusal, Repeat};
///
/// const ATTEMPTS: Limit = Limit::new(1, Duration::from_secs(60));
/// const REPEATS: Limit = Limit::new(10, Duration::from_secs(10));
///
/// async fn admit(users: &KeyedLimiter, user: &str, request: u64) -> Result<(), Refusal> {
///     users.acquire(user, &ATTEMPTS, Some(Repeat { id: request, limit: &REPEATS })).await
/// }
/// ```
pub struct KeyedLimiter {
    store: SharedStore,
    kind: &'static str,
    queue: WaitQueue,
    /// Randomly keyed, so that nobody can craft a name that collides with another's.
    hasher: RandomState,
    memory: Cache<u64, Arc<Mutex<Known>>, BuildHasherDefault<AlreadyHashed>>,
}

/// Spares the cache hashing a hash.
#[derive(Default)]
struct AlreadyHashed(u64);

impl Hasher for AlreadyHashed {
    fn write(&mut self, hash: &[u8]) {
        self.0 = u64::from_ne_bytes(hash.try_into().expect("the keys are u64"));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

impl KeyedLimiter {
    /// Remembers up to `capacity` keys. `kind` names the limit in Redis, and is the `limit` label of the metrics.
    pub fn new(store: SharedStore, kind: &'static str, capacity: u64) -> Self {
        // Moka's default policy turns new keys away when full, and new keys are the ones to remember.
        let memory = Cache::builder().max_capacity(capacity).eviction_policy(EvictionPolicy::lru());
        let memory = memory.build_with_hasher(BuildHasherDefault::default());
        let queue = WaitQueue::new(kind, |_| MAX_WAITERS);
        Self { store, kind, queue, hasher: RandomState::new(), memory }
    }

    /// Takes one of `key`'s tokens, waiting for it as long as the limit allows.
    pub async fn acquire(&self, key: &str, limit: &Limit, repeat: Option<Repeat<'_>>) -> Result<(), Refusal> {
        self.queue.pass(|| self.take(key, limit, repeat)).await?;
        self.queue.passes.increment(1);
        Ok(())
    }

    /// The refusal that [`acquire`](Self::acquire) would give, when memory alone knows it. It is counted as one.
    pub fn refuses(&self, key: &str, limit: &Limit, repeat: Option<Repeat<'_>>) -> Option<Refusal> {
        self.queue.refuses(&self.recall(self.hasher.hash_one(key), limit, repeat)?)
    }

    /// Whether `key` is in memory. If not, [`refuses`](Self::refuses) knows nothing of it, which is cheaper to learn here.
    pub fn remembers(&self, key: &str) -> bool {
        self.memory.contains_key(&self.hasher.hash_one(key))
    }

    /// Whether memory knows `id` as the request last admitted for `key`, so that it would draw on the repeat limit.
    pub fn is_repeat(&self, key: &str, id: u64) -> bool {
        self.memory.get(&self.hasher.hash_one(key)).is_some_and(|known| known.lock().admitted == Some(id))
    }

    /// Returns a token that `key` took a moment ago. Another replica that has refused `key` since goes on refusing
    /// until the token would have been due.
    pub async fn give_back(&self, key: &str, limit: &Limit) {
        /// Later than any clock, so that the token never counts as already freed by time.
        const JUST_NOW: u64 = 1 << 52;
        let request = Request::give_back(self.store.key(self.kind, key), limit, JUST_NOW, 1);
        self.store.ask(&self.queue.store_calls, request).await;
        if let Some(known) = self.memory.get(&self.hasher.hash_one(key)) {
            let mut known = known.lock();
            known.main = Due::default();
            known.fallback.iter_mut().for_each(|states| states.0.give_back(limit, JUST_NOW, 1));
        }
    }

    /// How many keys are in memory.
    pub fn remembered(&self) -> u64 {
        self.memory.run_pending_tasks();
        self.memory.entry_count()
    }

    fn recall(&self, hash: u64, limit: &Limit, repeat: Option<Repeat<'_>>) -> Option<Exhausted> {
        if limit.count == 0 && repeat.is_none() {
            return Some(Exhausted { wait: Duration::from_millis(limit.period_ms), limit: *limit });
        }
        let known = self.memory.get(&hash)?;
        let known = known.lock();
        let (due, limit) = match repeat {
            Some(repeat) if known.admitted == Some(repeat.id) => (known.repeat, repeat.limit),
            _ => (known.main, limit),
        };
        let left = due.at.saturating_sub(self.store.now());
        (left > 0 && due.rule == self.fingerprint(limit))
            .then(|| Exhausted { wait: Duration::from_micros(left), limit: *limit })
    }

    async fn take(&self, key: &str, limit: &Limit, repeat: Option<Repeat<'_>>) -> Result<(), Exhausted> {
        let hash = self.hasher.hash_one(key);
        if let Some(exhausted) = self.recall(hash, limit, repeat) {
            return Err(exhausted);
        }
        let request = Request::take(self.store.key(self.kind, key), limit, 1, repeat);
        let shared = self.store.ask(&self.queue.store_calls, request).await;
        let unblocked = shared.is_some_and(|reply| reply.wait.is_zero() && reply.repeat_wait.is_zero());
        if unblocked && !self.memory.contains_key(&hash) {
            return Ok(());
        }

        let known = self.memory.get_with(hash, Arc::default);
        let mut known = known.lock();
        let now = self.store.now();
        let reply = shared.unwrap_or_else(|| known.decide(now, limit, repeat));
        let due = |limit, wait: Duration| Due { at: now + wait.as_micros() as u64, rule: self.fingerprint(limit) };
        known.admitted = reply.admitted;
        // A repeat decided locally knows nothing of a block that Redis imposed, and must not lift it.
        if shared.is_some() || !reply.repeated {
            known.main = due(limit, reply.wait);
        }
        if let Some(repeat) = repeat {
            known.repeat = due(repeat.limit, reply.repeat_wait);
        }
        match repeat {
            _ if reply.tokens > 0 => Ok(()),
            Some(repeat) if reply.repeated => Err(Exhausted { wait: reply.repeat_wait, limit: *repeat.limit }),
            _ => Err(Exhausted { wait: reply.wait, limit: *limit }),
        }
    }

    fn fingerprint(&self, limit: &Limit) -> u64 {
        self.hasher.hash_one((limit.count, limit.period_ms, limit.burst(), limit.algorithm))
    }
}

#[derive(Default)]
struct Known {
    /// No replica can admit another id before `main` is due, so until then this is still the latest.
    admitted: Option<u64>,
    main: Due,
    repeat: Due,
    /// The main and repeat states, once Redis has been away.
    fallback: Option<Box<(LimiterState, LimiterState)>>,
}

/// When the next token is due, which says nothing under another rule.
#[derive(Clone, Copy, Default)]
struct Due {
    at: u64,
    rule: u64,
}

impl Known {
    /// What the script would have replied.
    fn decide(&mut self, now: u64, limit: &Limit, repeat: Option<Repeat<'_>>) -> Reply {
        let (main, again) = &mut **self.fallback.get_or_insert_default();
        let repeated = repeat.filter(|repeat| self.admitted == Some(repeat.id));
        let tokens = match repeated {
            Some(repeat) => again.take(repeat.limit, now, 1).tokens,
            None => main.take(limit, now, 1).tokens,
        };
        Reply {
            tokens,
            at: now,
            wait: main.wait(limit, now),
            repeat_wait: repeat.map_or(Duration::ZERO, |repeat| again.wait(repeat.limit, now)),
            admitted: repeat.filter(|_| tokens > 0).map(|repeat| repeat.id).or(self.admitted),
            repeated: repeated.is_some(),
        }
    }
}
