//! Measures the time for which the generator's own thread stood still, so that it is not held against the system.

use std::{cell::Cell, time::Duration};

use tokio::time::{Instant, sleep_until};

const PROBE_INTERVAL: Duration = Duration::from_millis(20);
/// A probe that wakes no later than this has met no stall.
const TOLERANCE: Duration = Duration::from_millis(50);

pub(super) struct Stalls {
    past: Cell<Duration>,
    probe_due: Cell<Instant>,
}

impl Stalls {
    pub fn new() -> Self {
        Self { past: Cell::default(), probe_due: Cell::new(Instant::now()) }
    }

    /// All stalls so far. That includes one that the probe has yet to wake from, as a reply may be read first.
    pub fn total(&self, now: Instant) -> Duration {
        self.past.get() + (now - self.probe_due.get()).saturating_sub(TOLERANCE)
    }

    /// Never ends. It has to be a task of its own, so that it queues as the buyers do.
    pub async fn probe(&self) {
        loop {
            self.past.set(self.total(Instant::now()));
            self.probe_due.set(Instant::now() + PROBE_INTERVAL);
            sleep_until(self.probe_due.get()).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::poll;

    use super::*;

    #[tokio::test]
    async fn a_blocked_thread_counts_before_the_probe_wakes_and_after() {
        let stalls = Stalls::new();
        let mut probe = std::pin::pin!(stalls.probe());
        assert!(poll!(&mut probe).is_pending());
        std::thread::sleep(PROBE_INTERVAL + 2 * TOLERANCE);
        let noticed = stalls.total(Instant::now());
        assert!(noticed >= TOLERANCE);
        tokio::time::sleep(Duration::from_millis(1)).await;
        assert!(poll!(&mut probe).is_pending());
        assert!(stalls.past.get() >= noticed);
    }
}
