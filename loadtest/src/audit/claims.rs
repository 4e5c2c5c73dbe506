//! Everything that the audit holds to be true, and the findings against it.

use std::{collections::BTreeMap, fmt::Display};

macro_rules! claims {
    ($($name:ident: $promise:literal $text:literal,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) enum Claim { $($name,)+ }

        /// Each claim, with its promise and its wording.
        pub(super) const CLAIMS: &[(Claim, &str, &str)] = &[$((Claim::$name, $promise, $text),)+];
    };
}

claims! {
    NotOversold: "P1" "no sale has sold more than its stock",
    NoPastOversell: "P1" "no sale's orders held more than its stock at any earlier time",
    UnitsAddUp: "P2" "available + units of live orders = total, in Redis and PostgreSQL",
    LedgerMatches: "P2" "the ledger and the orders agree, order by order",
    UnpaidExpires: "P2" "no unpaid order outlives its pay window",
    OneLiveOrder: "P3" "a buyer has at most one live order in a sale",
    RepeatsAgree: "P3" "a repeat of an accepted purchase got the same order, never a 409",
    AcceptedExists: "P4" "every 202 became an order of that buyer",
    NoneKnownLost: "P4" "the order service knows of no accepted purchase that every store has lost",
    ReservedConfirms: "P4" "no purchase that was told it was reserved was rejected",
    RefusalsCreateNothing: "P4" "no refused attempt created an order",
    RefusalsAreTrue: "P4" "nobody was turned down for a lack of units, or for an earlier order, without cause",
    OrderedAsAsked: "P4" "every order has the quantity and the coupon that its buyer asked for",
    NeverMissing: "P4" "no accepted order was answered with 404",
    StatusesAreTrue: "P4" "every status shown is one the order had, and none went backwards",
    BacklogDrains: "P5" "every consumer has caught up with Kafka",
    WaitersAreServed: "P5" "nobody is left on the waiting list of a sale that is not frozen",
    DebtsSettled: "P5" "no coupon is still deferred, and the payment provider is owed nothing",
    NoticesOnce: "P5" "the buyer has one notice for each status an order reached",
    PointsOnce: "P5" "points were credited once for each paid order, and for no other",
    RefundsOnce: "P5" "each refund has one notice, and took back its points",
    MoneyAddsUp: "P6" "amount - refund = price - discount unless all was refunded, and none is below zero",
    CouponsNotOverused: "P6" "a coupon's uses are counted right, and within what it allows",
    DiscountsAreBacked: "P6" "each discount has its redemption, and each redemption its order",
    DiscountsAreTrue: "P6" "each coupon gave what it is worth, and was refused only once it was used up",
    PaidOrNot: "P6" "no order was both paid and expired, or paid and cancelled without a refund",
    ChargedAsTold: "P6" "every payment that got 200 is stored, at the amount shown",
    DrawsRecompute: "P11" "each draw's commitment and digest are those of its secret and its entries",
    EntriesAreFenced: "P11" "whoever entered before drawAt is in the draw, and nobody who came later",
    RanksAreTrue: "P11" "every rank shown is the one that the formula gives",
    NobodyIsSkipped: "P11" "no entry got units before a better rank that they would have done for",
    UnitsAreOffered: "P11" "no unit of an open draw is free while an entry waits that it would do for",
    LedgersAgree: "P12" "the provider holds amount - refund for each order paid through it, and nothing for any other",
    ChargedOnce: "P12" "the provider charged no order twice",
    ChargedKeepsOrder: "P12" "no order that the provider charged expired, unless it was away past the grace",
}

impl Claim {
    /// Whether it holds at every instant, so that no finding against it can be work in progress.
    pub fn is_invariant(self) -> bool {
        matches!(self, Self::NotOversold | Self::NoPastOversell | Self::OneLiveOrder | Self::MoneyAddsUp)
    }
}

/// Findings are keyed by claim and subject, so that one can be recognised in the next snapshot.
#[derive(Default)]
pub(super) struct Findings {
    pub examined: BTreeMap<Claim, u64>,
    pub against: BTreeMap<(Claim, String), String>,
}

impl Findings {
    pub fn check(&mut self, claim: Claim, subject: impl Display, holds: bool, otherwise: impl FnOnce() -> String) {
        *self.examined.entry(claim).or_default() += 1;
        if !holds {
            self.against.entry((claim, subject.to_string())).or_insert_with(otherwise);
        }
    }
}
