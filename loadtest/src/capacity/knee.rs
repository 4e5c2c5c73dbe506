//! What ends the climb, and which rate to try next.

use std::fmt;

use serde::Serialize;

use super::step::Step;

const MAX_ERRORS: f64 = 0.001;
/// Consumers gather records, and commit their offsets, only two or three times a second, so some are counted as waiting at
/// any load. More than this many seconds' worth is a queue.
const BACKLOG_SECONDS: f64 = 1.0;
const LOWEST_RATE: u32 = 10;
/// After this many long steps are strained, the best short one was no guide, and the rate halves.
const NEAR_MISSES: usize = 4;

/// Why a step is past the knee.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Strain {
    Errors,
    Latency,
    Backlog,
}

impl Step {
    pub fn strain(&self) -> Option<Strain> {
        let queue = (f64::from(self.rate) * BACKLOG_SECONDS).max(100.0);
        match () {
            _ if self.errors > MAX_ERRORS => Some(Strain::Errors),
            _ if self.p99_ms > self.max_p99_ms => Some(Strain::Latency),
            _ if self.backlog > queue && self.backlog > self.backlog_halfway => Some(Strain::Backlog),
            _ => None,
        }
    }
}

/// Doubles the rate until a step is strained, then narrows the gap.
#[derive(Clone, Copy)]
pub(crate) struct Search {
    pub from: u32,
    pub up_to: u32,
    /// The search ends when the lowest strained rate is at most this many times the highest that held.
    pub precision: f64,
    /// Whether the result has to hold for a long step too.
    pub prove: bool,
}

impl Search {
    /// The next step's rate, and whether it is a long one.
    pub fn next(&self, steps: &[Step]) -> Option<(u32, bool)> {
        // A rate can hold for a moment by luck. Long steps go down from the best until one holds.
        if let Some(last) = steps.last().filter(|last| last.long) {
            let near = steps.iter().filter(|step| step.long).count() < NEAR_MISSES;
            let lower = (f64::from(last.rate) / if near { self.precision } else { 2.0 }) as u32;
            return (last.strain().is_some() && lower >= LOWEST_RATE).then_some((lower, true));
        }
        let proof = best(steps).filter(|_| self.prove).map(|best| (best.rate, true));
        self.narrow(steps).map(|rate| (rate, false)).or(proof)
    }

    fn narrow(&self, steps: &[Step]) -> Option<u32> {
        let (held, strained) = (best(steps).map(|step| step.rate), knee(steps).map(|step| step.rate));
        match (held, strained) {
            (None, None) => Some(self.from.min(self.up_to)),
            (Some(held), None) => (held < self.up_to).then(|| held.saturating_mul(2).min(self.up_to)),
            // A hiccup would end the climb far too low, so its first mild strain has to show twice.
            (_, Some(rate)) if is_first_mild_strain(steps) => Some(rate),
            (None, Some(strained)) => Some(strained / 2).filter(|&rate| rate >= LOWEST_RATE),
            (Some(held), Some(strained)) => {
                let (held, strained) = (f64::from(held), f64::from(strained));
                (strained > (held * self.precision).max(held + 2.0)).then(|| (held * strained).sqrt().round() as u32)
            }
        }
    }
}

/// The fastest step that held, among the long ones once there are any. Its rate is the capacity.
pub(crate) fn best(steps: &[Step]) -> Option<&Step> {
    let long = steps.last()?.long;
    steps.iter().filter(|step| step.long == long && step.strain().is_none()).max_by_key(|step| step.rate)
}

/// The slowest strained step above that.
pub(super) fn knee(steps: &[Step]) -> Option<&Step> {
    let held = best(steps).map_or(0, |step| step.rate);
    steps.iter().filter(|step| step.rate > held && step.strain().is_some()).min_by_key(|step| step.rate)
}

fn is_first_mild_strain(steps: &[Step]) -> bool {
    let Some((last, earlier)) = steps.split_last() else { return false };
    last.errors < 0.05 && earlier.iter().all(|step| step.strain().is_none())
}

impl fmt::Display for Strain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Errors => write!(f, "errors over {}%", MAX_ERRORS * 100.0),
            Self::Latency => write!(f, "p99 too high"),
            Self::Backlog => write!(f, "a growing backlog"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn climb(mut is_slow: impl FnMut(u32, bool) -> bool) -> Vec<Step> {
        let (search, mut steps) = (Search { from: 250, up_to: 50_000, precision: 1.2, prove: true }, Vec::new());
        while let Some((rate, long)) = search.next(&steps) {
            steps.push(Step {
                rate,
                long,
                p99_ms: if is_slow(rate, long) { 201.0 } else { 9.0 },
                max_p99_ms: 200.0,
                ..Step::default()
            });
            assert!(steps.len() < 40);
        }
        steps
    }

    #[test]
    fn the_search_ends_just_under_any_capacity() {
        for capacity in [20, 249, 250, 777, 3_000, 49_999] {
            let steps = climb(|rate, _| rate > capacity);
            assert!(steps.len() < 16);
            let found = best(&steps).unwrap().rate;
            assert!(found <= capacity && f64::from(found) * 1.2 >= f64::from(capacity), "{found} for {capacity}");
            assert!(knee(&steps).unwrap().rate > capacity);
        }
    }

    #[test]
    fn the_search_ends_when_nothing_holds_and_when_everything_does() {
        assert!(best(&climb(|_, _| true)).is_none());
        let steps = climb(|_, _| false);
        assert!(best(&steps).unwrap().rate == 50_000 && knee(&steps).is_none());
    }

    #[test]
    fn one_hiccup_is_not_the_knee() {
        let mut hiccup = Some(500);
        let steps = climb(|rate, _| hiccup.take_if(|at| *at == rate).is_some() || rate > 4_000);
        assert_eq!(best(&steps).unwrap().rate, 4_000);
    }

    #[test]
    fn a_rate_that_holds_only_for_a_moment_is_not_the_capacity() {
        let steps = climb(|rate, long| rate > if long { 3_000 } else { 4_000 });
        assert_eq!([best(&steps), knee(&steps)].map(|step| step.unwrap().rate), [2_777, 3_333]);
    }

    #[test]
    fn long_steps_that_keep_failing_halve_the_rate() {
        let steps = climb(|rate, long| long || rate > 4_000);
        let long = Vec::from_iter(steps.iter().filter(|step| step.long).map(|step| step.rate));
        assert_eq!(long, [4_000, 3_333, 2_777, 2_314, 1_157, 578, 289, 144, 72, 36, 18]);
        assert!(best(&steps).is_none());
    }

    #[test]
    fn errors_or_a_backlog_that_is_both_long_and_growing_are_strain() {
        let strain = |errors, backlog_halfway, backlog| {
            Step { rate: 1_000, errors, backlog_halfway, backlog, ..Step::default() }.strain()
        };
        assert_eq!(strain(0.002, 0.0, 0.0), Some(Strain::Errors));
        assert_eq!(strain(0.0, 400.0, 1_100.0), Some(Strain::Backlog));
        assert_eq!([strain(0.0, 1_900.0, 1_100.0), strain(0.0005, 300.0, 700.0)], [None, None]);
    }
}
