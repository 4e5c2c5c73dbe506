//! The figures of a report in words, the same for the terminal and the page.

use seckill_contract::error::{Language, Reason};

use super::Report;
use crate::{Audit, Summary};

/// With thousands separators.
pub(crate) fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

pub(crate) fn millis(ms: f64) -> String {
    match ms {
        ..10.0 => format!("{ms:.1} ms"),
        ..1_000.0 => format!("{ms:.0} ms"),
        _ => format!("{:.1} s", ms / 1e3),
    }
}

/// Rounded down, so that 100% means all.
pub(crate) fn percent(share: f64) -> String {
    format!("{:.1}%", (share * 1e3 + 1e-9).floor() / 10.0)
}

/// The figures of a load, each with its label, in the words that both the text and the page use.
pub(super) fn figures(load: &Summary) -> Vec<(&'static str, String)> {
    let spread = |it: &crate::Percentiles| {
        format!(
            "p50 {}, p90 {}, p99 {}, max {}",
            millis(it.p50_ms),
            millis(it.p90_ms),
            millis(it.p99_ms),
            millis(it.max_ms)
        )
    };
    let rate = |count: u64, each: fn(&crate::Second) -> u64| {
        let peak = load.per_second.iter().map(each).max().unwrap_or_default();
        format!("{} ({:.0}/s on average, {}/s at the peak)", grouped(count), count as f64 / load.seconds, grouped(peak))
    };
    let list = |items: Vec<String>| if items.is_empty() { "none".to_owned() } else { items.join(", ") };
    let kept_up = if load.kept_up { "kept up" } else { "DID NOT KEEP UP, so latency includes its own delay" };
    let (lag, wait) = (millis(load.lag.p99_ms), millis(load.connection_wait.p99_ms));
    vec![
        ("Purchase requests", rate(load.purchases, |second| second.outcomes.values().sum())),
        ("Latency, from due", spread(&load.latency)),
        ("Accepted", rate(load.accepted, |second| second.accepted)),
        ("Seen confirmed", rate(load.confirmed, |second| second.confirmed)),
        ("Final answer after", spread(&load.final_answer)),
        ("Other requests", list(load.others.iter().map(|(kind, n)| format!("{kind}: {}", grouped(*n))).collect())),
        ("Degraded answers", list(load.degraded.iter().map(|(name, n)| format!("{name}: {}", grouped(*n))).collect())),
        ("Over 3 s (P8)", format!("{} of {} requests", grouped(load.late_answers), grouped(load.requests))),
        ("Generator", format!("{kept_up} (p99: started {lag} late, waited {wait} for a connection)")),
    ]
}

/// The answers to purchases, commonest first, each with its count and its share.
pub(super) fn answers(load: &Summary) -> Vec<(&'static str, String, String)> {
    let mut outcomes = Vec::from_iter(&load.outcomes);
    outcomes.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    outcomes.into_iter().map(|(&name, &n)| (name, grouped(n), percent(n as f64 / load.purchases as f64))).collect()
}

/// What an answer to a purchase means, for a reader who does not know the API.
pub(super) fn meaning(outcome: &str) -> &'static str {
    match outcome {
        "reserved" => "Accepted, with units set aside",
        "waiting" => "Accepted onto the waiting list, or into a draw",
        "sold_out" => "No unit was left",
        "insufficient_stock" => "Fewer units were left than the buyer asked for",
        "already_ordered" => "The buyer had an order in this sale",
        "user_limit" => "The buyer was over their own rate limit",
        "product_limit" => "The sale was over its rate limit",
        "total_limit" => "All sales together were over their rate limit",
        "overloaded" => "Shed by an overloaded service",
        "unavailable" => "A part that buying needs was away",
        "outcome_unknown" => "Timed out, and may have made an order",
        "internal" => "A fault in a service",
        "unanswered" => "Sent, but no answer came",
        "unreadable" => "The answer was not Seckill's",
        "not_sent" => "No connection could be had",
        other => other.parse::<Reason>().map_or("", |reason| reason.message(Language::English)),
    }
}

pub(super) fn stock_and_orders(audit: &Audit) -> String {
    let orders = audit.orders.iter().map(|(status, count)| format!(", {} {status}", grouped(*count)));
    let (sold, total) = (grouped(audit.units_sold as u64), grouped(audit.units_total as u64));
    format!(
        "{sold} of {total} units sold; {} orders{}",
        grouped(audit.orders.values().sum()),
        String::from_iter(orders)
    )
}

pub(super) fn scripts(audit: &Audit) -> impl Iterator<Item = String> {
    audit.scripts.iter().map(|share| {
        let (accounts, units, all) = (percent(share.accounts), percent(share.units), share.units_confirmed as u64);
        format!(
            "Scripts ran {accounts} of the accounts, and got {units} of the {} units sold by {}",
            grouped(all),
            share.kind
        )
    })
}

/// A label, the figure without protections, and the figure with them.
pub(super) fn side_by_side(without: &Report, with: &Report) -> Vec<(&'static str, String, String)> {
    type Figure = fn(&Report, &Summary) -> String;
    let rows: [(&str, Figure); 6] = [
        ("Served during the fault", |report, _| percent(report.served.unwrap_or_default())),
        ("Latency, p90", |_, load| millis(load.latency.p90_ms)),
        ("Latency, p99", |_, load| millis(load.latency.p99_ms)),
        ("Answers over 3 s", |_, load| grouped(load.late_answers)),
        ("Requests for each buyer", |_, load| format!("{:.1}", load.requests as f64 / load.buyers as f64)),
        ("Time to recover", |report, _| report.recovery_seconds.map_or("not seen".to_owned(), |s| format!("{s:.1} s"))),
    ];
    let of =
        |report: &Report, figure: Figure| report.load.as_ref().map(|load| figure(report, load)).unwrap_or_default();
    rows.into_iter().map(|(label, figure)| (label, of(without, figure), of(with, figure))).collect()
}
