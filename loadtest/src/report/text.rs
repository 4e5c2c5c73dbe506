//! The report as the terminal shows it. The timeline is left out, as a drill prints it while it happens.

use std::fmt::{Display, Formatter, Result};

use super::{Event, Report, grouped, words};

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        if let Some(load) = &self.load {
            writeln!(f, "\n{} buyers in {:.1} s. Answers to their purchases:", grouped(load.buyers), load.seconds)?;
            for (outcome, count, share) in words::answers(load) {
                writeln!(f, "  {outcome:<20}{count:>10}{share:>8}  {}", words::meaning(outcome))?;
            }
            writeln!(f)?;
            for (label, figure) in words::figures(load) {
                writeln!(f, "  {label:<20}{figure}")?;
            }
        }
        if let Some(without) = &self.unprotected {
            writeln!(f, "\n{:<26}{:>14}{:>14}", "Protections", "off", "on")?;
            for (label, off, on) in words::side_by_side(without, self) {
                writeln!(f, "  {label:<24}{off:>14}{on:>14}")?;
            }
        }
        if let Some(audit) = &self.audit {
            writeln!(f, "\nAudit ({:.1} s): {}", audit.seconds, words::stock_and_orders(audit))?;
            words::scripts(audit).try_for_each(|share| writeln!(f, "  {share}"))?;
            // A drill's own expectations are what its reader came for.
            let in_full = self.served.is_none();
            for check in audit.checks.iter().filter(|check| check.violations > 0 || (in_full && check.examined > 0)) {
                let (promise, claim, examined) = (check.promise, check.claim, grouped(check.examined));
                match check.violations {
                    0 => writeln!(f, "  ok      {promise} {claim} ({examined} checked)")?,
                    count => writeln!(f, "  BROKEN  {promise} {claim} ({count} of {examined})")?,
                }
                check.examples.iter().try_for_each(|example| writeln!(f, "            {example}"))?;
            }
            if audit.passed && !in_full {
                writeln!(f, "  ok      every promise that is audited holds")?;
            }
            audit.notes.iter().try_for_each(|note| writeln!(f, "  note    {note}"))?;
        }
        if !self.expectations.is_empty() {
            writeln!(f, "\nExpectations")?;
        }
        for it in &self.expectations {
            writeln!(f, "  {:<8}{}: {}", if it.met { "ok" } else { "MISSED" }, it.expected, it.measured)?;
        }
        write!(f, "\n{}: {}", self.name, self.verdict())
    }
}

impl Display for Event {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{:>7.1} s  {}", self.at, self.what)
    }
}
