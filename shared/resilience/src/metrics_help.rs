//! The `HELP` text of this crate's metrics.

use crate::prefix::prefixed;

const HELP: &[(&str, &str)] = &[
    ("breaker_openings_total", "Times that a breaker opened."),
    ("breaker_probes_total", "Calls let through by a half-open breaker."),
    ("breaker_state", "0 closed, 1 open, 2 half-open."),
    ("dependency_calls_total", "Calls to a dependency, by outcome."),
    ("dependency_in_flight", "Calls to a dependency that are under way."),
    ("dependency_seconds", "The time taken by a call to a dependency."),
    ("fallbacks_total", "Answers that came from a fallback."),
    ("limit_passes_total", "Attempts that a limit let through."),
    ("limit_rejections_total", "Attempts that a limit refused."),
    ("limit_store_calls_total", "Checks of a limit in its Redis. Several may share a call."),
    ("limit_wait_seconds", "The time spent waiting for a token."),
    ("limit_would_reject_total", "Attempts that passed only because the limit only counts."),
];

/// Describes every metric of this crate to the installed recorder, under the prefix that is set.
pub fn describe_metrics() {
    for &(name, text) in HELP {
        match name.rsplit('_').next() {
            Some("total") => metrics::describe_counter!(prefixed(name), text),
            Some("seconds") => metrics::describe_histogram!(prefixed(name), text),
            _ => metrics::describe_gauge!(prefixed(name), text),
        }
    }
}
