//! The report as one page, with no script and nothing to fetch. Every text from a file or a store is escaped.

use super::{Report, chart, grouped, millis, percent, words};
use crate::{Audit, Summary};

pub(super) fn page(report: &Report) -> String {
    let (name, about, verdict) = (escaped(&report.name), escaped(&report.about), escaped(&report.verdict()));
    let (started, mood) = (report.started_at.format("%Y-%m-%d %H:%M:%S UTC"), mood(report.passed));
    let size = escaped(report.size.as_deref().unwrap_or_default());
    let mut body = report.load.as_ref().map(|load| headline(report, load)).unwrap_or_default();
    if !report.expectations.is_empty() {
        let rows = report.expectations.iter().map(|it| [mark(it.met), escaped(&it.expected), escaped(&it.measured)]);
        body += &section("Expectations", &table(["", "Expected", "Measured"], rows));
    }
    if let Some(without) = &report.unprotected {
        let rows = words::side_by_side(without, report).into_iter().map(|(label, off, on)| [label.to_owned(), off, on]);
        body += &section("Side by side", &table(["", "Protections off", "Protections on"], rows));
        body += &charts("Protections off", without);
    }
    body += &charts(if report.unprotected.is_some() { "Protections on" } else { "Second by second" }, report);
    if let Some(load) = &report.load {
        body += &details(load);
    }
    if !report.timeline.is_empty() {
        let rows = report.timeline.iter().map(|event| [format!("{:.1}&nbsp;s", event.at), escaped(&event.what)]);
        body += &section("Timeline", &table(["At", "What happened"], rows));
    }
    if let Some(audit) = &report.audit {
        body += &audited(audit);
    }
    let style = include_str!("page.css");
    format!(
        r#"<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{name} · Seckill report</title><link rel="icon" href="data:,"><style>{style}</style>
<main><header><p class="quiet">Seckill report · {started}</p><h1>{name}</h1><p>{about}</p><p>{size}</p>
<p class="verdict {mood}">{verdict}</p></header>
{body}</main></html>
"#
    )
}

pub(super) fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn headline(report: &Report, load: &Summary) -> String {
    let tiles = [
        Some(("buyers", grouped(load.buyers))),
        Some(("purchases/s at the peak", grouped(load.peak_rate()))),
        Some(("requests", grouped(load.requests))),
        Some(("orders accepted", grouped(load.accepted))),
        Some(("p99 latency", millis(load.latency.p99_ms))),
        report.served.map(|share| ("served", percent(share))),
        report.recovery_seconds.map(|seconds| ("to recover", format!("{seconds:.1} s"))),
    ];
    let tiles = tiles.into_iter().flatten().map(|(label, figure)| format!("<div><b>{figure}</b>{label}</div>"));
    format!(r#"<div class="tiles">{}</div>"#, String::from_iter(tiles))
}

fn charts(title: &str, report: &Report) -> String {
    let Some(load) = &report.load else { return String::new() };
    let charts = [chart::outcomes, chart::latency, chart::orders].map(|draw| draw(load, &report.faults));
    section(title, &(chart::fault_key(&report.faults) + &charts.concat()))
}

fn details(load: &Summary) -> String {
    let answers = words::answers(load).into_iter().map(|(outcome, count, share)| {
        let (colour, meaning) = (chart::colour(outcome), words::meaning(outcome));
        [format!(r#"<i style="background:{colour}"></i>{outcome}<small>{meaning}</small>"#), count, share]
    });
    let figures = words::figures(load).into_iter().map(|(label, figure)| [label.to_owned(), escaped(&figure)]);
    let answers = section("Answers to purchases", &table(["Answer", "Requests", "Share"], answers));
    format!(r#"<div class="pair">{answers}{}</div>"#, section("Figures", &table(["What", "Measured"], figures)))
}

fn audited(audit: &Audit) -> String {
    let rows = audit.checks.iter().filter(|check| check.examined > 0).map(|check| {
        let examples = check.examples.iter().map(|example| format!("<br><code>{}</code>", escaped(example)));
        let claim = format!("<b>{}</b> {}{}", check.promise, escaped(check.claim), String::from_iter(examples));
        let checked = match check.violations {
            0 => grouped(check.examined),
            count => format!("{} of {} failed", grouped(count as u64), grouped(check.examined)),
        };
        [mark(check.violations == 0), claim, checked]
    });
    let notes =
        [words::stock_and_orders(audit)].into_iter().chain(words::scripts(audit)).chain(audit.notes.iter().cloned());
    let notes: String = notes.map(|note| format!("<p>{}.</p>", escaped(&note))).collect();
    section("Audit", &(notes + &table(["", "Claim", "Checked"], rows)))
}

fn section(title: &str, html: &str) -> String {
    format!("<section><h2>{title}</h2>{html}</section>\n")
}

/// The cells are HTML already.
fn table<const N: usize>(heads: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: String = rows.map(|cells| format!("<tr><td>{}</tr>\n", cells.join("<td>"))).collect();
    format!("<table><tr><th>{}</tr>{rows}</table>", heads.join("<th>"))
}

fn mark(good: bool) -> String {
    format!(r#"<span class="mark {}">{}</span>"#, mood(good), if good { "ok" } else { "failed" })
}

fn mood(good: bool) -> &'static str {
    if good { "good" } else { "bad" }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crate::{Event, Outage, Report, generator::Tally};

    #[test]
    fn markup_in_any_text_stays_text() {
        let hostile = "<script>秒杀</script>";
        let mut report = Report::new(hostile, hostile);
        report.load = Some(Tally::default().summary(Duration::from_secs(1)));
        report.faults.push(Outage { what: hostile.into(), from: 0.0, until: 1.0 });
        report.timeline.push(Event { at: 0.0, what: hostile.into() });
        report.expect(hostile, hostile, false);
        let page = super::page(&report);
        assert!(page.contains("&lt;script&gt;秒杀") && !page.contains("<script") && !page.contains("NaN"));
    }

    #[test]
    fn the_page_gives_the_peak_rate_the_meaning_of_each_refusal_and_the_times_of_each_fault() {
        let mut tally = Tally::default();
        for second in [0, 1, 1, 1, 2] {
            tally.purchase(Duration::from_secs(second), "product_limit", Duration::ZERO);
        }
        let mut report = Report::new("", "");
        report.load = Some(tally.summary(Duration::from_secs(3)));
        report.faults.push(Outage { what: "order down".into(), from: 0.5, until: 2.0 });
        let page = super::page(&report);
        for words in ["<b>3</b>purchases/s at the peak", "over its rate limit", "order down, from 0.5 to 2.0 s"] {
            assert!(page.contains(words), "{words}");
        }
    }
}
