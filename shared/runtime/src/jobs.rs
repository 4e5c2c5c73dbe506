//! Background work that takes a backlog a batch at a time, at the pace that the rules set.

use std::{sync::Arc, time::Duration};

use seckill_resilience::{Backoff, CallError, LocalLimiter};
use tokio::{sync::Notify, time::sleep};

use crate::{LiveRules, Tasks, tasks::next_beat};

/// Starts jobs.
#[derive(Clone)]
pub struct Jobs {
    rules: LiveRules,
    tasks: Tasks,
}

/// What one round of a job left behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Done,
    More,
}

impl Work {
    /// A full batch means that more may be waiting.
    pub fn after(handled: usize, batch: usize) -> Self {
        if handled >= batch { Self::More } else { Self::Done }
    }
}

impl Jobs {
    pub(crate) fn new(rules: &LiveRules, tasks: &Tasks) -> Self {
        Self { rules: rules.clone(), tasks: tasks.clone() }
    }

    /// Works off a backlog, a batch a round: at the rules' pace while there is more, within `idle` when there is none,
    /// and backing off after an error, which its guard has logged. Notify the result to start a round early.
    pub fn start<S, F>(&self, idle: Duration, state: S, round: impl Fn(S) -> F + Send + 'static) -> Arc<Notify>
    where
        S: Clone + Send + 'static,
        F: Future<Output = Result<Work, CallError>> + Send,
    {
        let jobs = self.clone();
        let wake = Arc::new(Notify::new());
        let woken = wake.clone();
        self.tasks.spawn(async move {
            let pace = LocalLimiter::new();
            let mut backoff = Self::backoff();
            loop {
                jobs.pace(&pace).await;
                match round(state.clone()).await {
                    Ok(Work::More) => backoff.reset(),
                    Ok(Work::Done) => {
                        backoff.reset();
                        let _ = tokio::time::timeout_at(next_beat(idle), woken.notified()).await;
                    }
                    Err(_) => sleep(backoff.next_wait()).await,
                }
            }
        });
        wake
    }

    /// Waits for the next batch's turn under the rules' `background.pace`.
    pub async fn pace(&self, limiter: &LocalLimiter) {
        loop {
            let turn = limiter.check(&self.rules.current().background.pace);
            let Err(refusal) = turn else { return };
            // The rule may be lifted meanwhile.
            sleep(refusal.wait.min(Duration::from_millis(500))).await;
        }
    }

    /// The rules' `background.batch`.
    pub fn batch_size(&self) -> usize {
        self.rules.current().background.batch as usize
    }

    /// Waits between tries at background work. They can be short, as a breaker stands before the dependency.
    pub fn backoff() -> Backoff {
        Backoff::new(Duration::from_millis(50), Duration::from_millis(500))
    }
}
