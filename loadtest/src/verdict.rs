//! What a run must show besides a clean audit, which a sale that sold nothing would have too.

use crate::{
    Audit, Report, Scenario, Summary,
    report::{grouped, percent},
};

/// Holds a load test against what its scenario expects.
pub(crate) fn judge(scenario: &Scenario, load: &Summary, report: &mut Report) {
    somebody_buys(scenario, load, report);
    every_checkout_is_in_time(scenario, load, report);
    purchases_are_decided(scenario.expect.decided, load, report);
    if scenario.expect.in_time {
        answers_are_in_time(load, report);
    }
}

pub(crate) fn somebody_buys(scenario: &Scenario, load: &Summary, report: &mut Report) {
    if scenario.units() == 0 {
        return;
    }
    let measured = match (load.accepted, load.outcomes.iter().max_by_key(|(_, count)| **count)) {
        (0, Some((answer, _))) => format!("nobody could buy; the commonest answer was {answer}"),
        (0, None) => "nobody could buy".to_owned(),
        (orders, _) => format!("{} did", grouped(orders)),
    };
    report.expect("some purchases become orders", measured, load.accepted > 0);
}

/// It cannot be asked of a drill that breaks more than the provider: a buyer may then hear of an order too late to pay.
pub(crate) fn every_checkout_is_in_time(scenario: &Scenario, load: &Summary, report: &mut Report) {
    if scenario.behaviour.checkout > 0.0 {
        let [paid, too_late] =
            ["provider's page 200", "checkout 409"].map(|it| load.others.get(it).copied().unwrap_or_default());
        let measured = format!("{} paid, {} were told that it was too late", grouped(paid), grouped(too_late));
        report.expect("whoever tries to pay on the provider's page can", measured, paid > 0 && too_late == 0);
    }
}

pub(crate) fn purchases_are_decided(least: f64, load: &Summary, report: &mut Report) {
    let share = load.decided as f64 / (load.decided + load.failed).max(1) as f64;
    let expected = format!("at least {} of purchases end in an order, a 409 or a 429", percent(least));
    report.expect(expected, percent(share), share >= least);
}

pub(crate) fn answers_are_in_time(load: &Summary, report: &mut Report) {
    let late = load.late_answers;
    report.expect("every request is answered within 3 s", format!("{} were not", grouped(late)), late == 0);
}

/// Adds the audit of the report's own load, whose count of orders must be the load's.
pub(crate) fn add_audit(audit: Audit, report: &mut Report) {
    let accepted = report.load.as_ref().map_or(0, |load| load.accepted);
    let stored: u64 = audit.orders.values().sum();
    let mut measured = format!("{} accepted, {} stored", grouped(accepted), grouped(stored));
    if audit.unannounced > 0 {
        measured += &format!(", of which {} had no 202", grouped(audit.unannounced));
    }
    report.expect("the orders accepted are those stored", measured, accepted + audit.unannounced == stored);
    report.add_audit(audit);
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::generator::Tally;

    fn verdict(toml: &str, change: fn(&mut Summary)) -> String {
        let mut load = Summary { accepted: 5, decided: 90, failed: 10, ..Tally::default().summary(Duration::ZERO) };
        change(&mut load);
        let mut report = Report::new("", "");
        judge(&Scenario::parse("test", toml).unwrap(), &load, &mut report);
        report.verdict()
    }

    #[test]
    fn a_run_fails_if_nobody_buys_too_many_purchases_fail_or_an_answer_is_late() {
        assert_eq!(verdict("seed = 1", |_| ()), "PASSED");
        assert!(verdict("seed = 1", |load| load.accepted = 0).contains("nobody could buy"));
        assert!(verdict("seed = 1", |load| load.failed = 11).contains("at least 90.0% of purchases"));
        assert!(verdict("seed = 1", |load| load.late_answers = 1).contains("within 3 s"));
    }

    #[test]
    fn a_scenario_may_expect_less() {
        assert_eq!(verdict("sales = [{ stock = 0 }]", |load| load.accepted = 0), "PASSED");
        assert_eq!(verdict("expect.decided = 0.5", |load| load.failed = 90), "PASSED");
        assert_eq!(verdict("expect.inTime = false", |load| load.late_answers = 1), "PASSED");
    }

    #[test]
    fn only_an_unknown_outcome_may_part_the_orders_accepted_from_those_stored() {
        for (accepted, unannounced, agree) in [(304, 0, true), (300, 4, true), (268, 0, false), (305, 0, false)] {
            let orders = [("paid".to_owned(), 304)].into();
            let mut report = Report::new("", "");
            report.load = Some(Summary { accepted, ..Tally::default().summary(Duration::ZERO) });
            add_audit(Audit { passed: true, orders, unannounced, ..Audit::default() }, &mut report);
            assert_eq!(report.passed, agree, "{report}");
        }
    }
}
