//! Makes a steady stream of calls leave in groups, so that they share a batch. A few calls never wait.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// With fewer calls than this in a period, waiting would save little.
const CROWD: u32 = 4;

/// Holds calls until the end of the period in which they come, while there are many.
pub(crate) struct BatchWindow {
    period: Duration,
    now: Mutex<Period>,
}

struct Period {
    ends: Instant,
    calls: u32,
    calls_before: u32,
}

impl BatchWindow {
    /// No call waits longer than `period`.
    pub fn new(period: Duration) -> Self {
        Self { period, now: Mutex::new(Period { ends: Instant::now(), calls: 0, calls_before: 0 }) }
    }

    /// Returns when it is time to leave.
    pub async fn wait(&self) {
        if let Some(departure) = self.join(Instant::now()) {
            sleep_until(departure).await;
        }
    }

    fn join(&self, at: Instant) -> Option<Instant> {
        let mut now = self.now.lock();
        if at >= now.ends {
            let calls_before = if at < now.ends + self.period { now.calls } else { 0 };
            *now = Period { ends: at + self.period, calls: 0, calls_before };
        }
        now.calls = now.calls.saturating_add(1);
        (now.calls.max(now.calls_before) > CROWD).then_some(now.ends)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When each of the calls, made at these milliseconds, leaves.
    fn departures(calls: impl IntoIterator<Item = u64>) -> Vec<u64> {
        let (window, began) = (BatchWindow::new(Duration::from_millis(10)), Instant::now());
        let times = calls.into_iter().map(|ms| began + Duration::from_millis(ms));
        times.map(|at| (window.join(at).unwrap_or(at) - began).as_millis() as u64).collect()
    }

    #[test]
    fn a_trickle_never_waits() {
        let calls = Vec::from_iter((0..100).step_by(3));
        assert_eq!(departures(calls.clone()), calls);
    }

    #[test]
    fn a_stream_leaves_in_groups_and_a_call_after_it_at_once() {
        let expected = [vec![0, 1, 2, 3], vec![10; 6], vec![20; 10], vec![30; 10], vec![45]].concat();
        assert_eq!(departures((0..30).chain([45])), expected);
    }
}
