//! The provider behind its guard and its quota. All replicas take their turns from one row, evenly spaced, and a `429`
//! slows them all.

use std::time::Duration;

use parking_lot::Mutex;
use seckill_resilience::{BreakerRule, CallError, Cause, Deadline, GuardRule};
use seckill_runtime::{GuardedDependency, ServiceContext};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep_until, timeout_at},
};

use super::{
    Purpose,
    provider::{Answer, Provider},
};
use crate::store::Store;

pub(crate) struct GuardedProvider {
    pub(crate) provider: Box<dyn Provider>,
    pub(crate) calls_per_second: u32,
    dependency: GuardedDependency,
    store: Store,
    /// No turn is free before then, so a crowd is refused with no query.
    taken_until: Mutex<Instant>,
    /// More callers than these would only wait for the row's lock, each holding a connection.
    asking: Semaphore,
}

/// How long a call may wait for its turn. One that may wait longer gets a turn when others get none.
#[derive(Clone, Copy)]
pub(crate) struct Urgency(Duration);

impl Urgency {
    pub(super) fn of(purpose: Purpose) -> Self {
        Self(Duration::from_millis(match purpose {
            Purpose::Poll => 100,
            Purpose::Open => 500,
            Purpose::Close => 1_500,
            Purpose::Settle => 5_000,
        }))
    }
}

impl GuardedProvider {
    pub(crate) fn new(
        context: &ServiceContext,
        store: &Store,
        provider: Box<dyn Provider>,
        calls_per_second: u32,
    ) -> Self {
        let breaker =
            BreakerRule { failure_run: Some(5), open_ms: 2_000, max_open_ms: 5_000, ..BreakerRule::default() };
        let rule = GuardRule { timeout_ms: 5_000, max_in_flight: 256, breaker, ..GuardRule::default() };
        let dependency = context.dependencies.declare("payments", rule);
        Self {
            provider,
            calls_per_second,
            dependency,
            store: store.clone(),
            taken_until: Mutex::new(Instant::now()),
            asking: Semaphore::new(2),
        }
    }

    pub(crate) fn is_degraded(&self) -> bool {
        self.dependency.is_degraded()
    }

    pub(super) async fn call<'a, T>(
        &'a self,
        Urgency(patience): Urgency,
        deadline: Deadline,
        call: impl Fn(&'a dyn Provider) -> Answer<'a, T>,
    ) -> Result<T, CallError> {
        sleep_until(self.take_turn(patience, deadline).await?).await;
        let answer = self.dependency.call(deadline, |_| call(&*self.provider)).await;
        if let Err(error) = &answer
            && error.cause == Cause::Throttled
        {
            self.store.slow_down(deadline, error.retry_after().unwrap_or_default()).await?;
        }
        answer
    }

    async fn take_turn(&self, patience: Duration, deadline: Deadline) -> Result<Instant, CallError> {
        let _asking = timeout_at(deadline.instant(), self.asking.acquire()).await.map_err(|_| Cause::Paced)?;
        let patience = patience.min(deadline.remaining() / 2);
        if *self.taken_until.lock() > Instant::now() + patience {
            return Err(Cause::Paced.into());
        }
        let wait =
            self.store.take_turn(deadline, self.calls_per_second, patience).await.map_err(CallError::not_done)?;
        let turn = Instant::now() + wait.unwrap_or(patience + Duration::from_secs(1) / self.calls_per_second);
        let mut taken_until = self.taken_until.lock();
        *taken_until = turn.max(*taken_until);
        wait.map(|_| turn).ok_or_else(|| Cause::Paced.into())
    }
}
