//! What a benchmark found, as Markdown for the docs and as JSON. A target is met or missed, and nothing in between.

use std::fmt;

use serde::Serialize;

use crate::report::grouped;

/// One figure, measured once a round.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Series(Vec<f64>);

#[derive(Default, Serialize)]
pub(super) struct Results {
    pub targets: Vec<Target>,
    pub details: Vec<Detail>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct Target {
    path: String,
    target: String,
    measured: String,
    pub met: bool,
}

#[derive(Serialize)]
pub(super) struct Detail {
    what: String,
    unit: &'static str,
    median: f64,
    runs: Series,
}

impl Series {
    /// NaN if nothing was measured, which meets no target.
    pub fn median(&self) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        match sorted.len() {
            0 => f64::NAN,
            count => f64::midpoint(sorted[(count - 1) / 2], sorted[count / 2]),
        }
    }

    pub fn max(&self) -> f64 {
        self.0.iter().copied().fold(f64::NAN, f64::max)
    }

    pub fn min(&self) -> f64 {
        self.0.iter().copied().fold(f64::NAN, f64::min)
    }

    /// Round by round, so that a slow minute of the machine cancels out.
    pub fn over(&self, baseline: &Self) -> Self {
        self.0.iter().zip(&baseline.0).map(|(own, baseline)| own / baseline).collect()
    }

    /// The median, and the range if there were several runs.
    pub fn show(&self, unit: &str) -> String {
        let median = format!("{}{unit}", number(self.median()));
        if self.0.len() < 2 { median } else { format!("{median} ({} to {})", number(self.min()), number(self.max())) }
    }
}

impl FromIterator<f64> for Series {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        Self(Vec::from_iter(values))
    }
}

impl Results {
    pub fn target(&mut self, path: impl Into<String>, target: &str, measured: String, met: bool) {
        self.targets.push(Target { path: path.into(), target: target.to_owned(), measured, met });
    }

    pub fn detail(&mut self, what: impl Into<String>, runs: &Series, unit: &'static str) {
        self.details.push(Detail { what: what.into(), unit, median: runs.median(), runs: runs.clone() });
    }
}

/// One figure of each round.
pub(super) fn each<T>(rounds: &[T], figure: impl Fn(&T) -> f64) -> Series {
    rounds.iter().map(figure).collect()
}

/// At least three digits, and no more decimals than that takes.
pub(super) fn number(value: f64) -> String {
    match value {
        100.0.. if value.is_finite() => grouped(value.round() as u64),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.targets.is_empty() {
            writeln!(f, "| Path | Target | Measured | Result |\n|---|---|---|---|")?;
        }
        for Target { path, target, measured, met } in &self.targets {
            writeln!(f, "| {path} | {target} | {measured} | {} |", if *met { "met" } else { "**missed**" })?;
        }
        if !self.details.is_empty() {
            writeln!(f, "\n| Measurement | Median (range) | Runs |\n|---|---|---|")?;
        }
        for Detail { what, unit, runs, .. } in &self.details {
            writeln!(f, "| {what} | {} | {} |", runs.show(unit), runs.0.len())?;
        }
        writeln!(f)?;
        self.notes.iter().try_for_each(|note| writeln!(f, "- {note}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_ignores_an_outlier_and_the_range_shows_it() {
        assert_eq!(Series(vec![52_000.0, 9.0, 50_000.0]).show("/s"), "50,000/s (9.00 to 52,000)");
        assert_eq!(Series(vec![4.0, 1.0, 2.0, 30.0]).median(), 3.0);
        assert_eq!(Series(vec![12.34]).show(" ms"), "12.3 ms");
        assert!(Series::default().median().is_nan() && Series::default().max().is_nan());
    }

    #[test]
    fn a_ratio_pairs_each_run_with_the_baseline_of_its_own_round() {
        assert_eq!(Series(vec![20.0, 2.0, 9.0]).over(&Series(vec![10.0, 1.0, 12.0])).median(), 2.0);
    }

    #[test]
    fn a_miss_is_said_plainly() {
        let mut results = Results::default();
        results.target("Refused", "At least 1×", "0.90×".to_owned(), false);
        assert!(results.to_string().contains("| Refused | At least 1× | 0.90× | **missed** |"));
    }
}
