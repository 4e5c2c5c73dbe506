//! What an operator may still change of a sale, with no I/O. Buyers rely on its terms, and a draw's fence on its time.

use seckill_contract::{Beacon, Time, sales::SaleBody};

/// How far a draw has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub(crate) enum Stage {
    #[default]
    Empty,
    Entered,
    /// The secret has been handed out.
    Closed,
}

/// A sale as it stands before a change.
#[derive(Default)]
pub(crate) struct Before {
    pub(crate) currency: String,
    pub(crate) draw_at: Option<Time>,
    pub(crate) beacon: Option<String>,
    pub(crate) stage: Stage,
    pub(crate) has_orders: bool,
}

impl Before {
    /// Why the sale cannot become `body`, if that is so. The values that it has already are always accepted.
    pub(crate) fn objection(&self, body: &SaleBody, now: Time) -> Option<&'static str> {
        // PostgreSQL keeps microseconds.
        let [old, new] = [self.draw_at, body.draw_at].map(|at| at.map(|at| at.timestamp_micros()));
        let other_beacon = self.beacon.as_deref() != body.beacon.as_ref().map(Beacon::as_str);
        let has_passed = self.stage == Stage::Closed || self.draw_at.is_some_and(|at| at <= now);
        let has_entries = self.stage != Stage::Empty;
        let other_currency = self.currency != body.currency.as_str();
        let objections = [
            (
                (self.has_orders || has_entries) && other_currency,
                "currency: cannot be changed once the sale has orders",
            ),
            (has_passed && new != old, "drawAt: cannot be changed once drawAt has passed"),
            (has_passed && other_beacon, "beacon: cannot be changed once drawAt has passed"),
            (has_entries && new.is_none(), "drawAt: cannot be removed once the draw has entries"),
            (has_entries && new < old, "drawAt: can only move later once the draw has entries"),
            (has_entries && other_beacon, "beacon: cannot be changed once the draw has entries"),
            // Their repeats would be told that the sale has not started.
            (has_entries && body.starts_at > now, "startsAt: cannot be changed once the draw has entries"),
            // Their repeats would be taken for entries.
            (self.has_orders && old.is_none() && new.is_some(), "drawAt: cannot be set once the sale has orders"),
            (new != old && body.draw_at.is_some_and(|at| at <= now), "drawAt: has passed already"),
        ];
        objections.into_iter().find_map(|(applies, objection)| applies.then_some(objection))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draw_is_free_until_its_first_entry_then_only_moves_later_and_is_fixed_once_it_is_due() {
        let at = |second| Time::from_timestamp(second, 0).unwrap();
        let allowed = |stage, now| {
            let before = Before {
                draw_at: Some(at(20)),
                beacon: Some("b".into()),
                stage,
                currency: "CNY".into(),
                has_orders: false,
            };
            let changes =
                [(Some(20), Some("b")), (Some(30), Some("b")), (Some(15), Some("b")), (Some(20), None), (None, None)];
            changes.map(|(draw_at, beacon)| {
                let mut body = SaleBody::new("Tea".parse().unwrap(), Default::default(), 1, at(0), at(99));
                body.draw_at = draw_at.map(at);
                body.beacon = beacon.map(|name| name.parse().unwrap());
                before.objection(&body, at(now)).is_none()
            })
        };
        assert_eq!(allowed(Stage::Empty, 10), [true; 5]);
        assert_eq!(allowed(Stage::Empty, 17), [true, true, false, true, true]);
        assert_eq!(allowed(Stage::Entered, 10), [true, true, false, false, false]);
        assert_eq!(allowed(Stage::Empty, 20), [true, false, false, false, false]);
        assert_eq!(allowed(Stage::Closed, 19), [true, false, false, false, false]);
    }
}
