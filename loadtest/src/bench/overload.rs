//! Overloads, each held against a peak that was measured just before it.
//!
//! A shared machine changes its speed within a minute, and an order costs more as the tables grow. Against a peak from
//! minutes earlier, an overload's share would show those two as much as the overload.

use std::time::Duration;

use anyhow::Result;

use super::{
    GATEWAY, Results, Testbed,
    figures::{Series, each},
    phase::{Phase, audit, offer},
};
use crate::capacity::Stepper;

/// In each round. They share the length of one run.
const TURNS: u32 = 2;
/// What is offered to find the peak, as a multiple of the last one.
const ABOVE_PEAK: f64 = 1.25;

/// A peak, and the two overloads that followed it.
pub(super) struct Turn {
    pub peak: Phase,
    pub overloads: [Phase; 2],
}

/// Offers loads of one turn's length, each to a stack that has got over the last.
pub(super) struct Turns<'a> {
    pub testbed: &'a Testbed,
    pub stepper: &'a Stepper<'a>,
    /// Of one run.
    pub duration: Duration,
    /// False if the user has given the rate.
    pub searches: bool,
}

/// One of the two overloads, in every turn of every round.
pub(super) struct Overload<'a> {
    pub rounds: Vec<&'a [Turn]>,
    pub index: usize,
}

/// The CPU that orders share with sending and refusing in one load, and what an order takes of it.
pub(super) struct Budget {
    pub cpu_seconds: f64,
    pub per_order: f64,
}

impl Budget {
    /// How many of `requests` can be orders, when each takes this much to `send`, and each of the rest to `refuse`.
    fn orders(&self, requests: f64, send: f64, refuse: f64) -> f64 {
        // A load that was taken whole gives no cost for a refusal.
        let refuse = if refuse.is_finite() { refuse } else { 0.0 };
        ((self.cpu_seconds - requests * (send + refuse)) / (self.per_order - refuse)).max(0.0)
    }
}

impl Turns<'_> {
    /// `peak` is the last one known. `overloads` is given each new one.
    pub async fn take(&self, mut peak: f64, overloads: impl AsyncFn(f64) -> Result<[Phase; 2]>) -> Result<Vec<Turn>> {
        let mut turns = Vec::new();
        for _ in 0..TURNS {
            let mut phase = self.offer(ABOVE_PEAK * peak).await?;
            // A load that was taken whole has not shown the peak.
            while self.searches && phase.load.accepted == phase.load.purchases {
                phase = self.offer(ABOVE_PEAK * phase.offered).await?;
            }
            peak = phase.sustained();
            turns.push(Turn { peak: phase, overloads: overloads(peak).await? });
        }
        Ok(turns)
    }

    pub async fn offer(&self, rate: f64) -> Result<Phase> {
        self.stepper.recover().await?;
        let length = (self.duration / TURNS).max(Duration::from_secs(1));
        let (phase, record) = offer(self.testbed, self.stepper, rate, length).await?;
        audit(self.testbed, &record).await.map(|()| phase)
    }
}

impl Overload<'_> {
    /// For each round, the percentage of the peak that was confirmed while the load lasted.
    pub fn kept(&self) -> Series {
        self.percentage(|peak, overload| (overload.goodput(), peak.goodput()))
    }

    /// A figure of each turn.
    pub fn each(&self, figure: impl Fn(&Phase) -> f64) -> Series {
        self.each_beside_peak(|_, overload| figure(overload))
    }

    /// Reports what sending and refusing cost, and the share of the peak that a perfect controller would keep: one that
    /// sells at the peak's cost with all that they leave of the budget.
    pub fn report_ceiling(&self, path: &str, budget: fn(&Phase) -> Budget, results: &mut Results) {
        let refusal = self.each_beside_peak(|peak, overload| 1e6 * cpu_per_refusal(peak, overload));
        results.detail(format!("{path}: the gateway's CPU a refusal"), &refusal, " µs");
        let generator = self.each(|phase| 1e6 * phase.generator_cpu_per_request());
        results.detail(format!("{path}: the generator's CPU a request"), &generator, " µs");
        let ceiling = self.percentage(|peak, overload| {
            let (requests, refusal) = (overload.load.purchases as f64, cpu_per_refusal(peak, overload));
            let orders = budget(peak).orders(requests, overload.generator_cpu_per_request(), refusal);
            (orders.min(peak.confirmed.count), peak.confirmed.count)
        });
        results.detail(format!("{path}: the ceiling, at those costs"), &ceiling, "%");
    }

    fn each_beside_peak(&self, figure: impl Fn(&Phase, &Phase) -> f64) -> Series {
        self.rounds.iter().copied().flatten().map(|turn| figure(&turn.peak, &turn.overloads[self.index])).collect()
    }

    /// For each round, the sum of its turns' parts over that of their wholes.
    fn percentage(&self, part_and_whole: impl Fn(&Phase, &Phase) -> (f64, f64)) -> Series {
        each(&self.rounds, |turns| {
            let pairs = turns.iter().map(|turn| part_and_whole(&turn.peak, &turn.overloads[self.index]));
            let (part, whole) = pairs.fold((0.0, 0.0), |sums, pair| (sums.0 + pair.0, sums.1 + pair.1));
            100.0 * part / whole
        })
    }
}

/// What the gateway spent in an overload, beyond what its orders would have cost at the peak.
fn cpu_per_refusal(peak: &Phase, overload: &Phase) -> f64 {
    let on_orders = overload.load.accepted as f64 * peak.cpu_per_order_in(&[GATEWAY]);
    (overload.cpu_seconds[GATEWAY] - on_orders) / (overload.load.purchases - overload.load.accepted) as f64
}

#[cfg(test)]
mod tests {
    #[test]
    fn orders_get_what_sending_and_refusing_leave() {
        let budget = super::Budget { cpu_seconds: 100.0, per_order: 10.0 };
        let loads = [(20.0, 2.0), (50.0, 2.0), (20.0, f64::INFINITY), (20.0, f64::NAN)];
        assert_eq!(loads.map(|(requests, refuse)| budget.orders(requests, 1.0, refuse)), [5.0, 0.0, 8.0, 8.0]);
    }
}
