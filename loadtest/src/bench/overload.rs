//! Overloads, each held against the peaks that were measured just before and just after it.
//!
//! A shared machine changes its speed within a minute, and an order costs more as the tables grow. Against an earlier
//! peak alone, an overload's share would show those two as much as the overload.

use std::{rc::Rc, time::Duration};

use anyhow::Result;

use super::{
    GATEWAY, Results, Testbed,
    figures::{Series, each},
    phase::{Phase, audit, fastest_rate, offer},
};
use crate::capacity::Stepper;

/// In each round. They share the length of one run.
const TURNS: u32 = 2;
/// What is offered to find the peak, as a multiple of the last one.
pub(super) const ABOVE_PEAK: f64 = 1.25;

/// Two overloads, between two peaks. The next turn shares the second.
pub(super) struct Turn {
    pub peaks: [Rc<Phase>; 2],
    pub overloads: [Phase; 2],
}

/// Offers loads of one turn's length, each to a stack that has got over the last.
pub(super) struct Turns<'a> {
    pub testbed: &'a Testbed,
    pub stepper: &'a Stepper<'a>,
    /// Of one run.
    pub duration: Duration,
    /// If the user has given one, no higher is searched for.
    pub rate: Option<u32>,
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
    /// The user's rate, or else the fastest that holds for a moment. That is short of the peak.
    pub async fn first_rate(&self, from: u32) -> Result<u32> {
        let step = (self.duration / 15).max(Duration::from_secs(1));
        match self.rate {
            Some(rate) => Ok(rate),
            None => fastest_rate(self.stepper, from, step).await,
        }
    }

    /// `peak` is the last one known, and both overloads are given each new one. They go first in turn, beginning with
    /// `one`, so that neither always meets the larger tables.
    pub async fn take(
        &self,
        peak: f64,
        one: impl AsyncFn(f64) -> Result<Phase>,
        other: impl AsyncFn(f64) -> Result<Phase>,
    ) -> Result<Vec<Turn>> {
        let (mut turns, mut before) = (Vec::new(), self.peak(peak).await?);
        for turn in 0..TURNS {
            let (one, other) = (one(before.sustained()), other(before.sustained()));
            let overloads = if turn.is_multiple_of(2) {
                [one.await?, other.await?]
            } else {
                let other = other.await?;
                [one.await?, other]
            };
            let after = self.peak(before.sustained()).await?;
            turns.push(Turn { peaks: [std::mem::replace(&mut before, after.clone()), after], overloads });
        }
        Ok(turns)
    }

    async fn peak(&self, last: f64) -> Result<Rc<Phase>> {
        let mut phase = self.offer(ABOVE_PEAK * last).await?;
        // A load that was taken whole has not shown the peak.
        while self.rate.is_none() && phase.load.accepted == phase.load.purchases {
            phase = self.offer(ABOVE_PEAK * phase.offered).await?;
        }
        Ok(phase.into())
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
        self.rounds.iter().copied().flatten().map(|turn| figure(&turn.overloads[self.index])).collect()
    }

    /// Reports what sending and refusing cost, and the share of the peak that a perfect controller would keep: one that
    /// sells at the peak's cost with all that they leave of the budget.
    pub fn report_ceiling(&self, path: &str, budget: fn(&Phase) -> Budget, results: &mut Results) {
        let pairs = self.rounds.iter().flat_map(|turns| self.beside_peaks(turns));
        let refusal = pairs.map(|(peak, overload)| 1e6 * cpu_per_refusal(peak, overload)).collect();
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

    /// Each turn's overload twice: once with each of its peaks.
    fn beside_peaks<'a>(&self, turns: &'a [Turn]) -> impl Iterator<Item = (&'a Phase, &'a Phase)> {
        turns.iter().flat_map(|turn| turn.peaks.iter().map(|peak| (&**peak, &turn.overloads[self.index])))
    }

    /// For each round, the sum of its turns' parts over that of their wholes.
    fn percentage(&self, part_and_whole: impl Fn(&Phase, &Phase) -> (f64, f64)) -> Series {
        each(&self.rounds, |turns| {
            let pairs = self.beside_peaks(turns).map(|(peak, overload)| part_and_whole(peak, overload));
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
