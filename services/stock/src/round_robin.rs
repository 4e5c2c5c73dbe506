//! Takes the sales round robin, a few at a time, so that a job's round costs the same however many there are.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use seckill_contract::SaleId;
use seckill_resilience::CallError;

use crate::{Stock, snapshot};

const SALES_PER_TURN: usize = 100;

#[derive(Default)]
pub(crate) struct RoundRobin(AtomicUsize);

impl RoundRobin {
    /// The sales whose turn it is.
    pub(crate) async fn next(&self, stock: &Stock) -> Result<Vec<SaleId>, CallError> {
        let all = snapshot::recent_catalog(stock).await?;
        Ok(self.among(&all).map(|row| row.sale_id.clone()).collect())
    }

    fn among<'a, T>(&self, all: &'a [T]) -> impl Iterator<Item = &'a T> {
        let turns = all.len().div_ceil(SALES_PER_TURN).max(1);
        all.iter().skip(self.0.fetch_add(1, Relaxed) % turns).step_by(turns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_sale_has_one_turn_in_each_lap_and_no_turn_is_long() {
        for (sales, turns_in_a_lap) in [(0, 1), (1, 1), (100, 1), (101, 2), (1_000, 10), (1_234, 13)] {
            let (all, round_robin) = (Vec::from_iter(0..sales), RoundRobin::default());
            for _lap in 0..2 {
                let lap: Vec<Vec<i32>> =
                    (0..turns_in_a_lap).map(|_| round_robin.among(&all).copied().collect()).collect();
                assert!(lap.iter().all(|turn| turn.len() <= SALES_PER_TURN));
                let mut seen = lap.concat();
                seen.sort_unstable();
                assert_eq!(seen, all);
            }
        }
    }
}
