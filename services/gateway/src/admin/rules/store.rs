//! Keeps the rules' versions in both PostgreSQL and the limits' Redis, so that they can be changed while either is down.
//!
//! A change claims the next number in each store that answers, PostgreSQL first. Whoever finds the number taken makes
//! the change again on top of what is there, so two gateways that share a store never lose each other's change. A store
//! that was away, or comes back empty, is filled from the other.
//!
//! Its calls have guards of their own, which no rule tunes. So no rule can cut off the way to change the rules.

use std::{
    cmp::Reverse,
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::{SubsecRound, Utc};
use seckill_contract::{
    Time,
    error::{Problem, Reason},
    operations::RulesVersion,
    rules::{Dependency, Rules, UNREADABLE},
};
use seckill_resilience::{BreakerRule, CallError, Deadline, GuardRule};
use seckill_runtime::{GuardedDependency, LiveRules, Readiness, ReadinessCheck, ServiceContext, http::RequestContext};

use super::{postgres::InPostgres, redis::InRedis};
use crate::{fleet::Fleet, http::shortened};

/// Versions that each store keeps.
pub(super) const KEPT: usize = 100;
/// For one call to a store. It bounds the deadline too, since a drill can leave out the guards' timeouts.
pub(super) const CALL_TIMEOUT: Duration = Duration::from_millis(500);
/// A change needs a few round trips, and is not begun with less time than this.
const LEAST_TIME: Duration = Duration::from_millis(100);
/// How long a starting gateway waits for the second store, before it goes by the first alone.
const SECOND_STORE_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct RuleStore {
    rules: LiveRules,
    readiness: Readiness,
    demo: bool,
    fleet: Arc<Fleet>,
    postgres: InPostgres,
    redis: InRedis,
    /// Either store may hold the newest version, so the gateway is not ready until it has read each, or waited long enough.
    unread: [ReadinessCheck; 2],
    opened: Instant,
    /// This gateway's changes queue here rather than race each other.
    changing: tokio::sync::Mutex<()>,
    /// Held while a store is being filled, which one caller does for all. It holds the stores' sizes when their
    /// histories were last merged, so that a difference that merging cannot remove is not tried for ever.
    filling: tokio::sync::Mutex<(i64, i64)>,
}

/// Which stores answered.
struct Reach {
    postgres: Result<(), CallError>,
    redis: Result<(), CallError>,
}

/// What a store made of a new version.
pub(super) enum Claim {
    Won,
    /// This has the number already.
    Lost(Box<RulesVersion>),
}

impl RuleStore {
    pub fn new(context: &ServiceContext, postgres: InPostgres, redis: InRedis, fleet: &Arc<Fleet>) -> Self {
        Self {
            rules: context.rules.clone(),
            readiness: context.readiness.clone(),
            demo: context.is_demo(),
            fleet: fleet.clone(),
            postgres,
            redis,
            unread: ["rules in postgres", "rules in redis-limits"].map(|name| context.readiness.check(name)),
            opened: Instant::now(),
            changing: tokio::sync::Mutex::default(),
            filling: tokio::sync::Mutex::default(),
        }
    }

    /// Stores what `next` makes of the newest rules as the next version, unless it is the same, and puts it in force on
    /// every live gateway.
    pub async fn change(
        &self,
        next: impl Fn(&Rules) -> Result<Rules, Problem>,
        request: &RequestContext,
    ) -> Result<Rules, Problem> {
        let rules = self.store(next, shortened(request, Duration::MAX).deadline).await?;
        self.fleet.announce(request).await;
        Ok(rules)
    }

    /// The newest rules in any store that answers.
    pub async fn newest(&self, deadline: Deadline) -> Result<Rules, Problem> {
        self.sync(deadline).await.either()?;
        Ok(self.rules.current().effective(Utc::now()))
    }

    /// Refuses what only demo mode allows.
    pub fn permit(&self, rules: &Rules) -> Result<(), Problem> {
        let permitted = self.demo || rules.disabled.is_empty();
        permitted.then_some(()).ok_or_else(|| Problem::invalid("disabled: must be empty outside demo mode"))
    }

    async fn store(
        &self,
        next: impl Fn(&Rules) -> Result<Rules, Problem>,
        deadline: Deadline,
    ) -> Result<Rules, Problem> {
        // Outside the queue, so that changes wait for a frozen store together rather than in turn.
        let mut reach = self.sync(deadline).await;
        let turn = tokio::time::timeout_at(deadline.instant(), self.changing.lock()).await;
        let _turn = turn.map_err(|_| Reason::Overloaded)?;
        let mut base = Rules::clone(&self.rules.current());
        while deadline.remaining() > LEAST_TIME {
            let mut rules = next(&base)?;
            self.permit(&rules)?;
            rules.version = base.version;
            if rules == base.effective(Utc::now()) {
                return reach.either().map(|()| rules);
            }
            rules.version += 1;
            // Milliseconds survive both stores unchanged.
            let new = RulesVersion { changed_at: Utc::now().trunc_subsecs(3), rules };
            match self.claim(&new, &mut reach, deadline).await? {
                Claim::Won => {
                    self.adopt(new.clone());
                    return Ok(new.rules);
                }
                Claim::Lost(rival) => {
                    base = rival.rules.clone();
                    self.adopt(*rival);
                }
            }
        }
        Err(Reason::OutcomeUnknown.into())
    }

    /// Brings both stores up to date, with the older versions that one missed while the other was away too.
    pub async fn mend(&self, deadline: Deadline) -> Result<(), CallError> {
        let mut reach = self.sync(deadline).await;
        reach.both()?;
        let sizes = tokio::try_join!(self.postgres.count(deadline), self.redis.count(deadline))?;
        // During a change the sizes differ for a moment.
        if sizes.0 == sizes.1 || self.changing.try_lock().is_err() {
            return Ok(());
        }
        let mut merged_at = self.filling.lock().await;
        if *merged_at != sizes {
            let history = self.merged(KEPT, &mut reach, deadline).await;
            reach.both()?;
            tokio::try_join!(self.postgres.keep(&history, deadline), self.redis.keep(&history, deadline))?;
            *merged_at = sizes;
        }
        Ok(())
    }

    /// Adopts the newest version in either store, and fills a store that is behind.
    async fn sync(&self, deadline: Deadline) -> Reach {
        // Taken first: a version made during the reads does not mean that a store is behind.
        let running = self.rules.stamp();
        let (postgres, redis) = tokio::join!(self.postgres.newest(1, deadline), self.redis.newest(1, deadline));
        // A store that is away can be done without. One that holds rules which cannot be read is never passed over.
        let is_unreadable = |error: &CallError| error.detail().starts_with(UNREADABLE);
        let any_unreadable = [&postgres, &redis].into_iter().any(|found| found.as_ref().is_err_and(is_unreadable));
        let [postgres, redis] = [(postgres, &self.unread[0]), (redis, &self.unread[1])].map(|(found, unread)| {
            if let Some(error) = found.as_ref().err().filter(|error| is_unreadable(error)) {
                unread.refuse(error.detail());
            }
            let newest = found?.pop();
            let stamp = newest.as_ref().map(stamp).unwrap_or_default();
            newest.into_iter().for_each(|version| self.adopt(version));
            unread.pass();
            if self.opened.elapsed() > SECOND_STORE_TIMEOUT && !any_unreadable {
                self.unread.iter().for_each(ReadinessCheck::pass);
                self.readiness.waive(Dependency::Postgres);
                self.readiness.waive(Dependency::RedisLimits);
            }
            Ok::<_, CallError>(stamp)
        });
        let newest = [&postgres, &redis].into_iter().flatten().fold(running, |newest, &stamp| newest.max(stamp));
        let behind = |store: &Result<_, CallError>| store.as_ref().is_ok_and(|&stamp| stamp < newest);
        let mut reach = Reach { postgres: postgres.clone().map(drop), redis: redis.clone().map(drop) };
        let oldest = [&postgres, &redis].into_iter().flatten().fold(newest, |oldest, &stamp| oldest.min(stamp));
        if oldest < newest
            && let Ok(_filling) = self.filling.try_lock()
        {
            let missing = ((newest.0 - oldest.0) as usize).clamp(1, KEPT);
            let history = self.merged(missing, &mut reach, deadline).await;
            // A copy that fails is made again in the next round.
            if behind(&postgres) && reach.postgres.is_ok() {
                let _ = self.postgres.keep(&history, deadline).await;
            }
            if behind(&redis) {
                let _ = self.redis.keep(&history, deadline).await;
            }
        }
        reach
    }

    /// Newest first, from whichever stores answer. Version 0 is the defaults.
    pub async fn history(&self, deadline: Deadline) -> Result<Vec<RulesVersion>, Problem> {
        let mut reach = Reach { postgres: Ok(()), redis: Ok(()) };
        let mut history = self.merged(KEPT, &mut reach, deadline).await;
        if history.last().is_none_or(|oldest| oldest.rules.version == 1) {
            history.push(RulesVersion { changed_at: Time::UNIX_EPOCH, rules: Rules::default() });
        }
        reach.either().map(|()| history)
    }

    async fn claim(&self, new: &RulesVersion, reach: &mut Reach, deadline: Deadline) -> Result<Claim, Problem> {
        let (mut stored, mut in_doubt) = (false, false);
        if reach.postgres.is_ok() {
            match self.postgres.claim(new, deadline).await {
                Ok(Claim::Won) => stored = true,
                Ok(lost) => return Ok(lost),
                Err(error) => (in_doubt, reach.postgres) = (error.maybe_done, Err(error)),
            }
        }
        // Asked even after a win: a gateway that cannot reach PostgreSQL may have taken the number here.
        if reach.redis.is_ok() {
            match self.redis.claim(new, deadline).await {
                Ok(claim) => return Ok(claim),
                Err(error) => in_doubt |= error.maybe_done,
            }
        }
        let reason = if in_doubt { Reason::OutcomeUnknown } else { Reason::Unavailable };
        if stored { Ok(Claim::Won) } else { Err(no_store(reason)) }
    }

    /// The running version, and the newest `count` in each store that is within `reach`.
    async fn merged(&self, count: usize, reach: &mut Reach, deadline: Deadline) -> Vec<RulesVersion> {
        let (postgres, redis) = tokio::join!(
            async {
                reach.postgres.clone()?;
                self.postgres.newest(count, deadline).await
            },
            async {
                reach.redis.clone()?;
                self.redis.newest(count, deadline).await
            },
        );
        let mut all = vec![self.rules.version()];
        reach.postgres = postgres.map(|found| all.extend(found));
        reach.redis = redis.map(|found| all.extend(found));
        all.retain(|version| version.rules.version > 0);
        all.sort_by_key(|version| Reverse(stamp(version)));
        all.dedup_by_key(|version| version.rules.version);
        all.truncate(KEPT);
        all
    }

    fn adopt(&self, mut version: RulesVersion) {
        // The stores may have served a demo before.
        if !self.demo {
            version.rules.disabled.clear();
        }
        self.rules.adopt(version);
    }
}

impl Reach {
    fn either(&self) -> Result<(), Problem> {
        self.postgres.clone().or(self.redis.clone()).map_err(|_| no_store(Reason::Unavailable))
    }

    fn both(&self) -> Result<(), CallError> {
        self.postgres.clone().and(self.redis.clone())
    }
}

/// `Rules::check` refuses a custom guard with a name of this form.
pub(crate) fn own_guard(context: &ServiceContext, name: &'static str) -> GuardedDependency {
    let breaker = BreakerRule { failure_run: Some(5), open_ms: 1_000, max_open_ms: 2_000, ..BreakerRule::default() };
    let timeout_ms = CALL_TIMEOUT.as_millis() as u64;
    context.dependencies.declare(name, GuardRule { timeout_ms, breaker, ..GuardRule::default() })
}

fn stamp(version: &RulesVersion) -> (u64, Time) {
    (version.rules.version, version.changed_at)
}

pub(super) fn no_store(reason: Reason) -> Problem {
    Problem::new(reason, "the rules are kept in PostgreSQL and the limits' Redis, and neither answers")
}
