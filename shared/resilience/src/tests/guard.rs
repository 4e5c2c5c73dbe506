use std::{future::pending, sync::Arc};

use futures_util::{future::join_all, poll};
use tokio::time::sleep;

use super::*;
use crate::{BreakerRule, BreakerState, CallError, Cause, Disabled, Guard, GuardRule};

/// No trigger is on, and nothing runs out unless a test says so.
pub fn lenient() -> GuardRule {
    let breaker = BreakerRule {
        window_ms: 600_000,
        error_ratio: None,
        failure_run: None,
        open_ms: 600_000,
        max_open_ms: 3_600_000,
        ..BreakerRule::default()
    };
    GuardRule { timeout_ms: 600_000, breaker, ..GuardRule::default() }
}

pub async fn answer(guard: &Guard, result: Result<(), CallError>) -> Result<(), CallError> {
    guard.call(no_hurry(), |_| async { result.clone() }).await
}

pub async fn hang(guard: &Guard, deadline: Deadline) -> CallError {
    guard.call(deadline, |_| pending::<Result<(), _>>()).await.unwrap_err()
}

async fn attempts(guard: &Guard, error: CallError) -> u32 {
    let mut attempts = 0;
    let op = |_| {
        attempts += 1;
        async { Err::<(), _>(error.clone()) }
    };
    guard.call(no_hurry(), op).await.unwrap_err();
    attempts
}

#[tokio::test]
async fn the_time_for_which_the_callers_own_thread_was_busy_is_not_held_against_the_dependency() {
    let guard = Guard::new("db", GuardRule { timeout_ms: 20, ..lenient() });
    let answers_after_a_few_turns = |_| async {
        std::thread::sleep(ms(200));
        for _ in 0..3 {
            tokio::task::yield_now().await;
        }
        Ok(())
    };
    assert_eq!(guard.call(no_hurry(), answers_after_a_few_turns).await, Ok(()));
    assert_eq!(guard.call(Deadline::after(ms(100)), answers_after_a_few_turns).await, Err(CallError::timeout()));
}

#[tokio::test]
async fn an_attempt_gets_the_earlier_of_deadline_and_timeout() {
    let guard = Arc::new(Guard::new("db", GuardRule { timeout_ms: 20, ..lenient() }));
    let spawned = guard.clone();
    assert_eq!(tokio::spawn(async move { hang(&spawned, no_hurry()).await }).await.unwrap(), CallError::timeout());
    assert!(guard.call(no_hurry(), |given| async move { Ok(given.remaining()) }).await.unwrap() <= ms(20));

    guard.set_rule(lenient());
    let soon = Deadline::after(MINUTE);
    assert_eq!(guard.call(soon, |given| async move { Ok(given) }).await, Ok(soon));
    let late = hang(&guard, Deadline::after(Duration::ZERO)).await;
    assert_eq!((late.cause, late.maybe_done), (Cause::Deadline, false));
}

#[tokio::test]
async fn only_an_unreachable_dependency_is_retried() {
    let guard = Guard::new("db", GuardRule { retries: 2, ..lenient() });
    assert_eq!(attempts(&guard, CallError::unreachable("refused")).await, 3);
    for error in [CallError::timeout(), CallError::failed("500"), CallError::throttled(None)] {
        assert_eq!(attempts(&guard, error).await, 1);
    }
}

#[tokio::test]
async fn a_call_that_may_have_been_done_stays_so_over_retries() {
    let guard = Guard::new("db", GuardRule { retries: 1, ..lenient() });
    let mut errors = vec![CallError::unreachable("refused"), CallError::broken("reset")];
    let error = guard.call(no_hurry(), |_| std::future::ready(Err::<(), _>(errors.pop().unwrap()))).await.unwrap_err();
    assert_eq!((error.detail(), error.maybe_done), ("refused", true));
}

#[tokio::test]
async fn the_budget_keeps_retries_to_a_tenth_in_an_outage() {
    let guard = Guard::new("db", GuardRule { retries: 2, ..lenient() });
    let outage = async || join_all((0..1_000).map(|_| attempts(&guard, CallError::unreachable("")))).await;
    assert!((1_100..=1_120).contains(&outage().await.iter().sum::<u32>()));
    guard.set_disabled(Disabled { retry_budget: true, ..Disabled::default() });
    assert_eq!(outage().await.iter().sum::<u32>(), 3_000);
}

#[tokio::test]
async fn the_bulkhead_turns_the_excess_away_and_a_dropped_call_frees_its_place() {
    let (guard, metrics) = Metrics::of(|| Guard::new("db", GuardRule { max_in_flight: 1, ..lenient() }));
    let mut stuck = Box::pin(hang(&guard, no_hurry()));
    assert!(poll!(&mut stuck).is_pending());
    assert_eq!(answer(&guard, Ok(())).await, Err(Cause::BulkheadFull.into()));
    assert_eq!((guard.in_flight(), metrics.get(r#"dependency_in_flight{dependency="db"}"#)), (1, 1.0));
    drop(stuck);
    assert_eq!(answer(&guard, Ok(())).await, Ok(()));
    assert_eq!(metrics.get(r#"dependency_in_flight{dependency="db"}"#), 0.0);
    assert_eq!(metrics.get(r#"dependency_calls_total{dependency="db",outcome="bulkhead_full"}"#), 1.0);
    assert_eq!(metrics.get(r#"dependency_calls_total{dependency="db",outcome="ok"}"#), 1.0);
    assert_eq!(metrics.get(r#"dependency_seconds_count{dependency="db"}"#), 1.0);
}

#[tokio::test]
async fn disabled_protections_let_everything_through() {
    let breaker = BreakerRule { failure_run: Some(1), ..lenient().breaker };
    let guard = Guard::new("db", GuardRule { timeout_ms: 1, max_in_flight: 1, breaker, ..lenient() });
    hang(&guard, no_hurry()).await;
    assert_eq!(guard.state(), BreakerState::Open);
    guard.set_disabled(Disabled { breaker: true, bulkhead: true, timeout: true, retry_budget: true });
    let slow_failure = |_| async {
        sleep(ms(20)).await;
        Err::<(), _>(CallError::failed("500"))
    };
    let errors = join_all((0..5).map(|_| guard.call(no_hurry(), slow_failure))).await;
    assert_eq!(errors, vec![Err(CallError::failed("500")); 5]);
    assert_eq!(guard.state(), BreakerState::Closed);
}

#[tokio::test]
async fn paced_calls_wait_their_turn_but_not_past_the_deadline() {
    let rate = Limit::new(200, SECOND).with_burst(1).with_max_wait(MINUTE);
    let guard = Guard::new("hook", GuardRule { rate: Some(rate), ..lenient() });
    let start = tokio::time::Instant::now();
    let sent = join_all((0..10).map(|_| guard.call(no_hurry(), |_| async { Ok(start.elapsed()) }))).await;
    let sent: Vec<_> = sent.into_iter().map(Result::unwrap).collect();
    assert!(sent.is_sorted() && sent[9] >= ms(45), "{sent:?}");

    guard.set_rule(GuardRule { rate: Some(ONE_A_MINUTE.with_max_wait(MINUTE)), ..lenient() });
    assert_eq!(hang(&guard, Deadline::after(10 * SECOND)).await.cause, Cause::Paced);
}

#[tokio::test]
async fn throttling_halves_the_pace_and_successes_bring_it_back() {
    let rate = Limit::new(1_000, 1_000 * MINUTE);
    let spacing = async |pause| {
        let guard = Guard::new("hook", GuardRule { rate: Some(rate), ..lenient() });
        let error = answer(&guard, Err(CallError::throttled(Some(SECOND)))).await.unwrap_err();
        assert_eq!((error.retry_after(), error.maybe_done), (Some(SECOND), false));
        if let Some(pause) = pause {
            sleep(pause).await;
            answer(&guard, Ok(())).await.unwrap();
        }
        loop {
            // Failures leave the pace alone.
            if let Some(wait) = answer(&guard, Err(CallError::failed(""))).await.unwrap_err().retry_after() {
                return wait;
            }
        }
    };
    assert!((90 * SECOND..=120 * SECOND).contains(&spacing(None).await));
    assert!((90 * SECOND..=115 * SECOND).contains(&spacing(Some(ms(300))).await));
}
