//! The provider behind its guard and its quota. All replicas take their turns from one row, evenly spaced, and a `429`
//! slows them all.

use std::time::Duration;

use seckill_resilience::{BreakerRule, CallError, Cause, Deadline, GuardRule};
use seckill_runtime::{GuardedDependency, ServiceContext};
use tokio::time::sleep;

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
        Self { provider, calls_per_second, dependency, store: store.clone() }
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
        let patience = patience.min(deadline.remaining() / 2);
        let turn =
            self.store.take_turn(deadline, self.calls_per_second, patience).await.map_err(CallError::not_done)?;
        sleep(turn.ok_or(Cause::Paced)?).await;
        let answer = self.dependency.call(deadline, |_| call(&*self.provider)).await;
        if let Err(error) = &answer
            && error.cause == Cause::Throttled
        {
            self.store.slow_down(deadline, error.retry_after().unwrap_or_default()).await?;
        }
        answer
    }
}
