//! The gateway's limiters, shared with the other gateways through the limits' Redis. Each sale's own is in the catalog.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use metrics::gauge;
use seckill_contract::{
    BuyerId,
    error::{Problem, Reason},
    internal::stock::StockSnapshot,
    rules::{Adaptive, Protection},
};
use seckill_resilience::{Deadline, KeyedLimiter, LeasedLimiter, Limit, Refusal, SharedStore};
use seckill_runtime::LiveRules;
use tokio::time::timeout_at;

/// Past these, the buyer least recently seen is forgotten, and costs a Redis call when they come again.
const USERS_REMEMBERED: u64 = 300_000;
const POLLERS_REMEMBERED: u64 = 50_000;
/// How many attempts one buyer is given back: enough for bad luck, and too few to make a script's tries free.
const GIVEN_BACK: Limit = Limit::new(3, Duration::from_secs(10 * 60));
/// The share of the product limit that comes back in each healthy second.
const CLIMB: f64 = 0.1;

pub(super) struct Limits {
    pub store: SharedStore,
    pub users: KeyedLimiter,
    pub total: LeasedLimiter,
    pub captcha_guesses: KeyedLimiter,
    rules: LiveRules,
    given_back: KeyedLimiter,
    buyer_routes: KeyedLimiter,
    public_routes: [LeasedLimiter; PublicRoute::NAMES.len()],
    /// The bits of the share of the product limit that is admitted.
    factor: AtomicU64,
}

/// The routes that need no token, each limited for all callers together.
#[derive(Clone, Copy)]
pub(super) enum PublicRoute {
    SignIn,
    Sales,
    Sale,
    Stock,
    Quote,
    Recommendations,
    Pages,
    Draw,
    Webhook,
}

impl PublicRoute {
    const NAMES: [&str; 9] =
        ["sign-in", "sales", "sale", "stock", "quote", "recommendations", "pages", "draw", "webhook"];
}

impl Limits {
    pub fn new(rules: &LiveRules, store: &SharedStore) -> Self {
        Self {
            users: KeyedLimiter::new(store.clone(), "user", USERS_REMEMBERED),
            total: LeasedLimiter::new(store.clone(), "total", "all"),
            captcha_guesses: KeyedLimiter::new(store.clone(), "captcha", POLLERS_REMEMBERED),
            rules: rules.clone(),
            given_back: KeyedLimiter::new(store.clone(), "given-back", POLLERS_REMEMBERED),
            buyer_routes: KeyedLimiter::new(store.clone(), "route", POLLERS_REMEMBERED),
            public_routes: PublicRoute::NAMES.map(|name| LeasedLimiter::new(store.clone(), "route", name)),
            factor: AtomicU64::new(1f64.to_bits()),
            store: store.clone(),
        }
    }

    pub async fn pass_public(&self, route: PublicRoute) -> Result<(), Problem> {
        let rules = Arc::clone(&self.rules.current());
        if rules.protects(Protection::Limits) {
            let limit =
                if let PublicRoute::SignIn = route { &rules.limits.sign_in } else { &rules.limits.public_routes };
            self.public_routes[route as usize].acquire(limit).await.map_err(over(Reason::RouteLimit))?.spend();
        }
        Ok(())
    }

    /// For every signed-in route but buying.
    pub async fn pass_buyer(&self, buyer: &BuyerId) -> Result<(), Problem> {
        let rules = Arc::clone(&self.rules.current());
        if rules.protects(Protection::Limits) {
            // The prefix keeps a buyer called "stock" off that route's count.
            let key = format!("buyer.{buyer}");
            self.buyer_routes
                .acquire(&key, &rules.limits.buyer_routes, None)
                .await
                .map_err(over(Reason::RouteLimit))?;
        }
        Ok(())
    }

    /// Returns the attempt that `buyer` has just been charged under `limit`, if they would have to wait for another and
    /// their allowance is not used up.
    pub async fn give_back_attempt(&self, buyer: &str, limit: &Limit, deadline: Deadline) {
        let give_back = async {
            if self.users.remembers(buyer) && self.given_back.acquire(buyer, &GIVEN_BACK, None).await.is_ok() {
                self.users.give_back(buyer, limit).await;
            }
        };
        // Out of time, the attempt stays spent.
        let _ = timeout_at(deadline.instant(), give_back).await;
    }

    /// A product limit, less what is held back while the stock Redis is slow or Kafka's backlog long.
    pub fn adapted(&self, limit: &Limit) -> Limit {
        let factor = self.factor();
        if factor < 1.0 { limit.scaled(factor) } else { *limit }
    }

    /// To be called once a second.
    pub fn adapt(&self, snapshot: Option<&StockSnapshot>) {
        let rules = self.rules.current();
        let factor = next_factor(self.factor(), snapshot, &rules.adaptive);
        self.factor.store(factor.to_bits(), Relaxed);
        gauge!("seckill_admission_factor").set(factor);
        gauge!("seckill_limit_threshold", "limit" => "product").set(self.adapted(&rules.limits.product).per_second());
        gauge!("seckill_limit_threshold", "limit" => "total").set(rules.limits.total.per_second());
    }

    fn factor(&self) -> f64 {
        f64::from_bits(self.factor.load(Relaxed))
    }
}

/// Turns a limiter's refusal into the buyer's.
pub(super) fn over(reason: Reason) -> impl Fn(Refusal) -> Problem {
    move |refusal| Problem::from(reason).with_retry_after(refusal.wait)
}

fn next_factor(factor: f64, snapshot: Option<&StockSnapshot>, rule: &Adaptive) -> f64 {
    let strained = |snapshot: &StockSnapshot| {
        snapshot.redis_latency.as_millis() >= rule.redis_slow_ms.into() || snapshot.backlog > rule.max_backlog
    };
    let next = if snapshot.is_some_and(strained) { factor * (1.0 - rule.cut) } else { factor + CLIMB };
    // Rounded, so that the climb ends exactly at one.
    ((next * 1e3).round() / 1e3).max(rule.floor).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_redis_or_a_long_backlog_cuts_the_limit_to_its_floor_and_health_restores_it() {
        let after = |seconds, from, latency_ms, backlog| {
            let snapshot = StockSnapshot {
                archive_version: 0,
                sold_out: None,
                sales: Vec::new(),
                read_at: Default::default(),
                redis_reachable: true,
                postgres_reachable: true,
                redis_latency: Duration::from_millis(latency_ms),
                backlog,
            };
            (0..seconds).fold(from, |factor, _| next_factor(factor, Some(&snapshot), &Adaptive::default()))
        };
        assert_eq!([after(1, 1.0, 150, 0), after(1, 1.0, 1, 20_000), after(30, 1.0, 150, 0)], [0.7, 0.7, 0.2]);
        assert_eq!([after(1, 0.2, 1, 0), after(8, 0.2, 1, 0), after(9, 0.2, 1, 0)], [0.3, 1.0, 1.0]);
    }
}
