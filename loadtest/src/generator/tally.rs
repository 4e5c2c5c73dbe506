//! Counts what buyers saw. Memory grows with the length of the run, not with the number of requests.

use std::{collections::BTreeMap, time::Duration};

use hdrhistogram::Histogram;
use seckill_contract::Feature;
use serde::Serialize;

/// The length of a [`Tick`].
pub(crate) const TICK: Duration = Duration::from_millis(250);

/// P8's 3 s, and a little for the way there and back.
pub(super) const ANSWER_DEADLINE: Duration = Duration::from_millis(3_250);

/// A generator that starts one buyer in a hundred later than this has not kept up.
const MAX_LAG_MS: f64 = 100.0;

/// What the buyers of one [`Load`](crate::Load) saw, in figures.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Summary {
    pub buyers: u64,
    pub seconds: f64,
    /// Requests of every kind.
    pub requests: u64,
    /// Purchase requests, repeats included.
    pub purchases: u64,
    /// Purchase requests by answer: `reserved`, `waiting`, an error's reason, `unanswered` or `not_sent`.
    pub outcomes: BTreeMap<&'static str, u64>,
    /// The other requests, by kind and status.
    pub others: BTreeMap<String, u64>,
    /// Answers that named each feature as degraded.
    pub degraded: BTreeMap<Feature, u64>,
    /// Of purchase requests, from when each was due.
    pub latency: Percentiles,
    /// The same, of those that got `202`.
    pub accepted_latency: Percentiles,
    /// From when a purchase was due until polling showed it confirmed or rejected.
    pub final_answer: Percentiles,
    /// Purchases, each counted once, that ended in an order, a `409` or a `429`.
    pub decided: u64,
    /// Purchases that ended any other way. One that never left the generator's own queue is in neither count.
    pub failed: u64,
    /// Orders that a `202` named, however often each was repeated.
    pub accepted: u64,
    /// Orders that their buyers saw confirmed.
    pub confirmed: u64,
    /// Requests not answered within 3 s of being sent (P8), apart from any time for which the generator stalled.
    pub late_answers: u64,
    /// How late the generator started each buyer.
    pub lag: Percentiles,
    /// How long purchases waited for a free connection.
    pub connection_wait: Percentiles,
    pub kept_up: bool,
    pub per_second: Vec<Second>,
}

/// A distribution of times, in milliseconds.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Percentiles {
    pub p50_ms: f64,
    pub p90_ms: f64,
    pub p99_ms: f64,
    pub p999_ms: f64,
    pub max_ms: f64,
}

/// The purchase requests that were due in one second, and the confirmations seen in it.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Second {
    pub outcomes: BTreeMap<&'static str, u64>,
    /// The orders whose first `202` is among these requests.
    pub accepted: u64,
    pub confirmed: u64,
    pub latency: Percentiles,
}

/// How the purchases begun in one moment fared, each counted once however often it was repeated.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tick {
    pub begun: u32,
    /// Got `202` or `409` within 3 s.
    pub served: u32,
    /// Reserved with nothing degraded and then confirmed promptly, or turned down for a buyer's own reason.
    pub normal: u32,
}

#[derive(Default)]
pub(crate) struct Tally {
    pub ticks: Vec<Tick>,
    pub degraded: BTreeMap<Feature, u64>,
    pub(super) others: BTreeMap<(&'static str, Option<u16>), u64>,
    pub(super) decided: u64,
    pub(super) failed: u64,
    pub(super) late_answers: u64,
    pub(super) accepted_latency: Times,
    pub(super) final_answer: Times,
    pub(super) lag: Times,
    pub(super) connection_wait: Times,
    latency: Times,
    seconds: Vec<Counts>,
}

#[derive(Default)]
pub(super) struct Counts {
    pub accepted: u64,
    pub confirmed: u64,
    outcomes: BTreeMap<&'static str, u64>,
    latency: Times,
}

pub(super) struct Times(Histogram<u32>);

impl Tally {
    pub(super) fn tick(&mut self, at: Duration) -> &mut Tick {
        grown(&mut self.ticks, (at.as_millis() / TICK.as_millis()) as usize)
    }

    pub(super) fn second(&mut self, at: Duration) -> &mut Counts {
        grown(&mut self.seconds, at.as_secs() as usize)
    }

    pub(crate) fn purchase(&mut self, due: Duration, outcome: &'static str, latency: Duration) {
        self.latency.add(latency);
        let second = self.second(due);
        second.latency.add(latency);
        *second.outcomes.entry(outcome).or_default() += 1;
    }

    pub(super) fn buyers(&self) -> u64 {
        self.lag.0.len()
    }

    pub(crate) fn accepted(&self) -> u64 {
        self.seconds.iter().map(|second| second.accepted).sum()
    }

    pub(crate) fn summary(&self, elapsed: Duration) -> Summary {
        let mut outcomes = BTreeMap::new();
        for (&outcome, count) in self.seconds.iter().flat_map(|second| &second.outcomes) {
            *outcomes.entry(outcome).or_default() += count;
        }
        let other = |(&(kind, status), &count): (&(&str, Option<u16>), &u64)| {
            (status.map_or_else(|| format!("{kind} failed"), |status| format!("{kind} {status}")), count)
        };
        let second = |counts: &Counts| Second {
            outcomes: counts.outcomes.clone(),
            accepted: counts.accepted,
            confirmed: counts.confirmed,
            latency: counts.latency.percentiles(),
        };
        Summary {
            buyers: self.buyers(),
            seconds: elapsed.as_secs_f64(),
            requests: self.latency.0.len() + self.others.values().sum::<u64>(),
            purchases: self.latency.0.len(),
            outcomes,
            others: self.others.iter().map(other).collect(),
            degraded: self.degraded.clone(),
            latency: self.latency.percentiles(),
            accepted_latency: self.accepted_latency.percentiles(),
            final_answer: self.final_answer.percentiles(),
            decided: self.decided,
            failed: self.failed,
            accepted: self.accepted(),
            confirmed: self.seconds.iter().map(|second| second.confirmed).sum(),
            late_answers: self.late_answers,
            lag: self.lag.percentiles(),
            connection_wait: self.connection_wait.percentiles(),
            kept_up: self.lag.percentiles().p99_ms <= MAX_LAG_MS,
            per_second: self.seconds.iter().map(second).collect(),
        }
    }
}

impl Summary {
    /// Purchase requests that got this answer.
    pub fn count(&self, outcome: &str) -> u64 {
        self.outcomes.get(outcome).copied().unwrap_or_default()
    }

    /// The most purchase requests that were due in one second.
    pub fn peak_rate(&self) -> u64 {
        self.per_second.iter().map(|second| second.outcomes.values().sum()).max().unwrap_or_default()
    }
}

impl Default for Times {
    fn default() -> Self {
        Self(Histogram::new(2).expect("two significant figures are allowed"))
    }
}

impl Times {
    pub fn add(&mut self, time: Duration) {
        self.0.record(time.as_micros() as u64).expect("the histogram grows to fit");
    }

    fn percentiles(&self) -> Percentiles {
        let at = |quantile| if self.0.is_empty() { 0.0 } else { self.0.value_at_quantile(quantile) as f64 / 1e3 };
        Percentiles { p50_ms: at(0.5), p90_ms: at(0.9), p99_ms: at(0.99), p999_ms: at(0.999), max_ms: at(1.0) }
    }
}

fn grown<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    if index >= items.len() {
        items.resize_with(index + 1, T::default);
    }
    &mut items[index]
}
