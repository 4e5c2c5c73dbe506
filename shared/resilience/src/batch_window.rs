//! The batch window: makes a steady stream of calls leave in groups, so that they share a batch. A few calls never wait.
//!
//! A [`Batcher`](crate::Batcher) by itself gathers only while it is busy, and so keeps its server awake at any load.

use std::{ops::RangeInclusive, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// With no more calls than this in a period, waiting would save little.
const FEW: u32 = 2;
/// The size of group that the period is set for.
const GROUP: u32 = 20;

/// Holds calls until the end of the period in which they come, while there are many.
///
/// ```
/// use std::time::Duration;
/// use seckill_resilience::BatchWindow;
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let window = BatchWindow::new(Duration::from_millis(15)..=Duration::from_millis(40));
/// window.wait().await;
/// # }
/// ```
pub struct BatchWindow {
    lengths: RangeInclusive<Duration>,
    now: Mutex<Period>,
}

struct Period {
    length: Duration,
    ends: Instant,
    calls: u32,
    is_crowded: bool,
}

impl BatchWindow {
    /// The thicker the stream, the shorter the period. No call waits longer than one.
    pub fn new(lengths: RangeInclusive<Duration>) -> Self {
        let now = Period { length: *lengths.end(), ends: Instant::now(), calls: 0, is_crowded: false };
        Self { lengths, now: Mutex::new(now) }
    }

    /// Returns when it is time to leave.
    pub async fn wait(&self) {
        if let Some(departure) = self.join(Instant::now()) {
            sleep_until(departure).await;
        }
    }

    /// Whether calls are coming in a stream just now.
    pub fn is_crowded(&self) -> bool {
        self.now.lock().is_crowded_at(Instant::now())
    }

    fn join(&self, at: Instant) -> Option<Instant> {
        let mut now = self.now.lock();
        if at >= now.ends {
            let calls_before = if at < now.ends + now.length { now.calls } else { 0 };
            // It grows slowly, since a thick stream has gaps too, and what follows one is the thickest of all.
            let longest = (now.length * 5 / 4).min(*self.lengths.end());
            let length = (now.length * GROUP / calls_before.max(1)).min(longest).max(*self.lengths.start());
            *now = Period { length, ends: at + length, calls: 0, is_crowded: calls_before > FEW };
        }
        now.calls = now.calls.saturating_add(1);
        now.is_crowded_at(at).then_some(now.ends)
    }
}

impl Period {
    fn is_crowded_at(&self, at: Instant) -> bool {
        (self.is_crowded || self.calls > FEW) && at < self.ends + self.length
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When each of the calls, made at these milliseconds, leaves.
    fn departures(calls: impl IntoIterator<Item = u64>) -> Vec<u64> {
        let window = BatchWindow::new(Duration::from_millis(15)..=Duration::from_millis(40));
        let began = Instant::now();
        let times = calls.into_iter().map(|ms| began + Duration::from_millis(ms));
        times.map(|at| (window.join(at).unwrap_or(at) - began).as_millis() as u64).collect()
    }

    #[test]
    fn a_trickle_never_waits() {
        let calls = Vec::from_iter((0..400).step_by(20));
        assert_eq!(departures(calls.clone()), calls);
    }

    #[test]
    fn a_thin_stream_leaves_after_the_longest_period_and_a_call_after_it_at_once() {
        let expected = [vec![0, 10], vec![40; 2], vec![80; 4], vec![200]].concat();
        assert_eq!(departures((0..80).step_by(10).chain([200])), expected);
    }

    #[test]
    fn a_stream_counts_as_a_crowd_until_a_period_after_its_last() {
        let window = BatchWindow::new(Duration::from_secs(40)..=Duration::from_secs(40));
        let began = Instant::now();
        for is_crowded in [false, false, true] {
            window.join(began);
            assert_eq!(window.now.lock().is_crowded_at(began), is_crowded);
        }
        let after = [79, 80].map(|seconds| window.now.lock().is_crowded_at(began + Duration::from_secs(seconds)));
        assert_eq!(after, [true, false]);
    }

    #[test]
    fn a_thick_stream_leaves_after_the_shortest() {
        let expected = [vec![0; 2], vec![40; 78], vec![55; 30], vec![70; 30]].concat();
        assert_eq!(departures((0..70).flat_map(|ms| [ms; 2])), expected);
    }

    #[test]
    fn a_gap_in_a_thick_stream_does_not_cost_those_after_it_the_longest_period() {
        let calls = (0..70).chain(90..95).flat_map(|ms| [ms; 2]);
        assert_eq!(departures(calls).last(), Some(&108));
    }
}
