//! The owner of every task in a replica, and graceful shutdown.
//!
//! Shutdown cancels background work at any await, so that work must be as safe to stop as a `kill -9` requires anyway.

use std::{
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// Longer than any request may take.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(4);
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(2);

/// Starts tasks, and stops them in order.
#[derive(Clone, Default)]
pub struct Tasks {
    pub(crate) requests: TaskGroup,
    background: TaskGroup,
}

/// Tasks that are told to stop together, and waited for together.
#[derive(Clone, Default)]
pub(crate) struct TaskGroup {
    pub(crate) ending: CancellationToken,
    /// Set before `ending` is cancelled, for those who ask too often to take its lock.
    pub(crate) is_ending: Arc<AtomicBool>,
    pub(crate) tasks: TaskTracker,
}

impl Tasks {
    /// Runs `task` until it ends or the replica shuts down.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.spawn_with_cleanup(task, async {});
    }

    /// As [`Tasks::spawn`], and then gives `cleanup` a moment.
    pub fn spawn_with_cleanup(
        &self,
        task: impl Future<Output = ()> + Send + 'static,
        cleanup: impl Future<Output = ()> + Send + 'static,
    ) {
        self.spawn_boxed(Box::pin(task), Box::pin(cleanup));
    }

    /// Boxed, so that tokio's code for a task is compiled once and not for each.
    fn spawn_boxed(&self, task: BoxFuture<'static, ()>, cleanup: BoxFuture<'static, ()>) {
        let ending = self.background.ending.clone();
        self.background.tasks.spawn(async move {
            ending.run_until_cancelled(task).await;
            cleanup.await;
        });
    }

    /// Calls `tick` now and then once a `period`, never two at a time.
    pub fn every<S, F>(&self, period: Duration, state: S, tick: impl Fn(S) -> F + Send + 'static)
    where
        S: Clone + Send + 'static,
        F: Future<Output = ()> + Send,
    {
        self.spawn(async move {
            loop {
                // After a late tick, the next beat may be too soon.
                let next = next_beat(period);
                let next = if next - Instant::now() < period / 2 { next + period } else { next };
                tick(state.clone()).await;
                sleep_until(next).await;
            }
        });
    }

    /// Resolves when the replica stops taking requests. A stream must end then.
    pub async fn draining(&self) {
        self.requests.ending.cancelled().await;
    }

    /// Whether the replica has stopped taking requests.
    pub fn is_draining(&self) -> bool {
        self.requests.ending.is_cancelled()
    }

    /// Requests finish first, as they rely on the tasks that keep connections and caches.
    pub async fn shut_down(&self) {
        for (group, limit) in [(&self.requests, DRAIN_TIMEOUT), (&self.background, CLEANUP_TIMEOUT)] {
            group.is_ending.store(true, SeqCst);
            group.ending.cancel();
            group.tasks.close();
            if timeout(limit, group.tasks.wait()).await.is_err() {
                tracing::warn!(tasks = group.tasks.len(), "stopped waiting for unfinished work");
            }
        }
    }
}

/// The next multiple of `period` on a clock that all of this replica's timers share, so that one wake-up serves several.
pub(crate) fn next_beat(period: Duration) -> Instant {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    let (origin, now) = (*ORIGIN, Instant::now());
    now + period - Duration::from_nanos(((now - origin).as_nanos() % period.as_nanos().max(1)) as u64)
}
