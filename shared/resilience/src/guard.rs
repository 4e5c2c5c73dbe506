//! One dependency's protections in their order: deadline, retry, throttle, bulkhead, circuit breaker, timeout.
//!
//! Retry is outermost so that each attempt passes the throttle and is seen by the breaker. The bulkhead is outside the
//! breaker so that the caller's own overload is not blamed on the dependency. The timeout is innermost so that the
//! breaker counts it. A call may be dropped at any await, and one that succeeds allocates nothing.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use metrics::{Counter, Gauge, Histogram, counter, gauge, histogram};
use tokio::time::{Instant, sleep, sleep_until};

use crate::{
    BreakerState, Bulkhead, CallError, Cause, CircuitBreaker, Deadline, GuardRule, RetryBudget, Throttle, bulkhead,
    circuit_breaker, jitter, prefix::prefixed,
};

const RETRY_PAUSE: Duration = Duration::from_millis(4);
/// How late a timer may fire on a thread that keeps up.
const TIMER_SLACK: Duration = Duration::from_millis(2);
/// How often a call waits for its turn on the caller's thread: to be sent, to be read, and to be handed over.
const TURNS: u32 = 3;

/// Protections to switch off, for a drill that shows what they are for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Disabled {
    /// The breaker never opens, unless forced.
    pub breaker: bool,
    /// Any number of calls may be in flight.
    pub bulkhead: bool,
    /// Only the caller's deadline ends a call.
    pub timeout: bool,
    /// Every call may use all its retries.
    pub retry_budget: bool,
}

/// Guards the calls to one dependency. The fallback stays with the caller.
///
/// ```
/// use std::time::Duration;
/// use seckill_resilience::{BreakerState, Cause, Deadline, CallError, Guard, GuardRule};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let prices = Guard::new("prices", GuardRule::default());
/// let deadline = Deadline::after(Duration::from_secs(3));
/// for _ in 0..20 {
///     let _ = prices.call(deadline, |_| async { Err::<u32, _>(CallError::failed("500")) }).await;
/// }
/// assert_eq!(prices.state(), BreakerState::Open);
///
/// let error = prices.call(deadline, |_| async { Ok(499) }).await.unwrap_err();
/// assert_eq!((error.cause, error.maybe_done), (Cause::BreakerOpen, false));
/// # }
/// ```
pub struct Guard {
    name: &'static str,
    rule: ArcSwap<GuardRule>,
    disabled: ArcSwap<Disabled>,
    budget: RetryBudget,
    throttle: Throttle,
    bulkhead: Bulkhead,
    breaker: CircuitBreaker,
    succeeded: Counter,
    errors: [Counter; Cause::ALL.len()],
    seconds: Histogram,
    in_flight: Gauge,
}

impl Guard {
    /// `name` is the `dependency` label of its metrics.
    pub fn new(name: &'static str, rule: GuardRule) -> Self {
        let calls = |outcome| counter!(prefixed("dependency_calls_total"), "dependency" => name, "outcome" => outcome);
        Self {
            name,
            breaker: CircuitBreaker::new(name, rule.breaker),
            rule: ArcSwap::from_pointee(rule),
            disabled: ArcSwap::default(),
            budget: RetryBudget::new(),
            throttle: Throttle::new(),
            bulkhead: Bulkhead::new(),
            succeeded: calls("ok"),
            errors: Cause::ALL.map(|cause| calls(cause.as_str())),
            seconds: histogram!(prefixed("dependency_seconds"), "dependency" => name),
            in_flight: gauge!(prefixed("dependency_in_flight"), "dependency" => name),
        }
    }

    /// Applies from the next call. An open breaker serves out the time it was given.
    pub fn set_rule(&self, rule: GuardRule) {
        self.rule.store(Arc::new(rule));
        self.breaker.set_rule(rule.breaker);
    }

    /// While forced, calls fail with [`Cause::Forced`] and the state reads open.
    pub fn force_open(&self, forced: bool) {
        self.breaker.force_open(forced);
    }

    /// Switches protections off, or on again.
    pub fn set_disabled(&self, disabled: Disabled) {
        self.disabled.store(Arc::new(disabled));
        self.breaker.set_disabled(disabled.breaker);
    }

    /// The breaker's state now.
    pub fn state(&self) -> BreakerState {
        self.breaker.state()
    }

    /// The dependency's name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Calls sent and not yet ended.
    pub fn in_flight(&self) -> usize {
        self.bulkhead.in_flight()
    }

    /// The rule's timeout for one attempt.
    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.rule.load().timeout_ms)
    }

    /// Runs `op`, which is told when its attempt will be cut off. Every `Ok` is a success.
    ///
    /// Only [`Cause::Unreachable`] is retried. Retrying a timeout would double the load on a slow dependency, and
    /// would use up the caller's deadline so that the inner timeout never showed.
    pub async fn call<T, F, Fut>(&self, deadline: Deadline, op: F) -> Result<T, CallError>
    where
        F: FnMut(Deadline) -> Fut,
        Fut: Future<Output = Result<T, CallError>>,
    {
        self.call_excusing(deadline, op, |_| false).await
    }

    /// Like [`call`](Self::call), but an answer that `excuse` accepts never counts as slow. A degraded reply is late
    /// because of an error further in, which must not open this breaker too.
    pub async fn call_excusing<T, F, Fut>(
        &self,
        deadline: Deadline,
        mut op: F,
        excuse: impl Fn(&T) -> bool,
    ) -> Result<T, CallError>
    where
        F: FnMut(Deadline) -> Fut,
        Fut: Future<Output = Result<T, CallError>>,
    {
        let (rule, disabled) = (**self.rule.load(), **self.disabled.load());
        let (mut retries, mut maybe_done) = (rule.retries, false);
        self.budget.deposit();
        loop {
            let mut error = match self.admit(&rule, disabled, deadline).await {
                Ok(attempt) => {
                    let result = tokio::select! {
                        biased;
                        result = op(attempt.deadline) => result,
                        () = cut_off(attempt.deadline, deadline) => Err(CallError::timeout()),
                    };
                    attempt.finish(&rule, result.as_ref().map(&excuse).map_err(|error| error.cause));
                    match result {
                        Ok(answer) => return Ok(answer),
                        Err(error) => error,
                    }
                }
                Err(error) => error,
            };
            self.errors[error.cause as usize].increment(1);
            maybe_done |= error.maybe_done;
            let worth_retrying = error.cause == Cause::Unreachable && deadline.remaining() > 2 * RETRY_PAUSE;
            if !(worth_retrying && retries > 0 && (disabled.retry_budget || self.budget.withdraw())) {
                error.maybe_done = maybe_done;
                return Err(error);
            }
            retries -= 1;
            sleep(jitter(RETRY_PAUSE)).await;
        }
    }

    async fn admit(&self, rule: &GuardRule, disabled: Disabled, deadline: Deadline) -> Result<Attempt<'_>, CallError> {
        if deadline.expired() {
            return Err(Cause::Deadline.into());
        }
        if let Some(rate) = &rule.rate {
            self.throttle.wait(rate, deadline).await?;
        }
        let bound = if disabled.bulkhead { usize::MAX } else { rule.max_in_flight as usize };
        let bulkhead = self.bulkhead.try_acquire(bound).ok_or(Cause::BulkheadFull)?;
        let breaker = self.breaker.admit()?;
        let timeout = Duration::from_millis(rule.timeout_ms);
        let deadline = if disabled.timeout { deadline } else { deadline.min(Deadline::after(timeout)) };
        self.in_flight.increment(1);
        Ok(Attempt { guard: self, breaker: Some(breaker), began: Instant::now(), deadline, _bulkhead: bulkhead })
    }
}

/// Ends when an attempt's time is up. A timer that fires late shows that this thread has a queue of its own, in which the
/// answer may be waiting. That is not the dependency's doing, so the attempt gets the time back, within the `caller`'s.
async fn cut_off(attempt: Deadline, caller: Deadline) {
    sleep_until(attempt.instant()).await;
    let late = attempt.instant().elapsed();
    if late > TIMER_SLACK && !caller.expired() {
        sleep_until(caller.min(Deadline::after(late * TURNS)).instant()).await;
    }
}

impl std::fmt::Debug for Guard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Guard").field("name", &self.name).field("state", &self.state()).finish_non_exhaustive()
    }
}

/// One admitted attempt. Dropped unfinished, it frees its permits and says nothing about the dependency.
struct Attempt<'a> {
    guard: &'a Guard,
    /// Taken when the attempt finishes.
    breaker: Option<circuit_breaker::Permit<'a>>,
    began: Instant,
    deadline: Deadline,
    _bulkhead: bulkhead::Permit<'a>,
}

impl Attempt<'_> {
    /// `result` holds whether an answer is excused from being slow.
    fn finish(mut self, rule: &GuardRule, result: Result<bool, Cause>) {
        self.guard.seconds.record(self.began.elapsed());
        if result.is_ok() {
            self.guard.succeeded.increment(1);
        }
        if rule.rate.is_some() {
            self.guard.throttle.learn(result.err());
        }
        let Some(breaker) = self.breaker.take() else { return };
        let allowed = self.deadline.instant().saturating_duration_since(self.began);
        match result {
            Ok(false) => breaker.succeeded(),
            Ok(true) | Err(Cause::Throttled) => breaker.excused(),
            // The caller came late, which is not the dependency's doing.
            Err(Cause::Timeout) if allowed < Duration::from_millis(rule.timeout_ms) / 2 => {}
            Err(Cause::Timeout | Cause::Unreachable | Cause::Failed) => breaker.failed(),
            // A guard further in refused, so the dependency was not asked.
            Err(Cause::BreakerOpen | Cause::Forced | Cause::BulkheadFull | Cause::Paced | Cause::Deadline) => {}
        }
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        self.guard.in_flight.decrement(1);
    }
}
