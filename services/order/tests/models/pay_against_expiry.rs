//! Paying against expiry: one order, its buyer, a provider that may be away past the grace, and replicas that lose
//! answers and ask again.

use stateright::{Checker, Model, Property};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Safeguard {
    /// The session is stored before the buyer has its page.
    StoreBeforeShowing,
    /// While one is stored, the order gets no other.
    OneSession,
    /// Expiry waits until the session is closed.
    CloseBeforeRelease,
    /// A close that fails is followed by a query, and a payment found then counts, however late.
    PaidIfClosingFindsIt,
    /// A webhook only makes order ask.
    AskTheProvider,
    /// A session that outlives its order is still closed, or refunded.
    RefundWhatComesLate,
    /// A refund that is asked for again has the same key.
    RefundKey,
}

/// The safeguard that is left out.
struct Checkout(Option<Safeguard>);

#[derive(Clone, Copy, Debug, Default, Hash, PartialEq, Eq)]
enum Session {
    #[default]
    None,
    Open,
    Paid,
    Closed,
}

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
struct State {
    /// At the provider.
    sessions: [Session; 2],
    refunds: u8,
    buyer_has: [bool; 2],
    /// In PostgreSQL: the session, until it is resolved.
    stored: Option<usize>,
    is_paid: bool,
    has_expired: bool,
    owes_refund: bool,
    is_overdue: bool,
    grace_is_over: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Open(usize),
    Store(usize),
    Show(usize),
    Pay(usize),
    StrayWebhook,
    Query,
    Close,
    Refund { answer_is_lost: bool },
    Expire,
    PayByPasses,
    GraceRunsOut,
}

impl Checkout {
    fn has(&self, safeguard: Safeguard) -> bool {
        self.0 != Some(safeguard)
    }
}

impl State {
    fn payments(&self) -> u8 {
        self.sessions.iter().filter(|&&session| session == Session::Paid).count() as u8
    }

    fn is_unpaid(&self) -> bool {
        !self.is_paid && !self.has_expired
    }

    fn is_settled(&self) -> bool {
        !self.is_unpaid() && self.stored.is_none() && !self.owes_refund
    }

    fn record_payment(&mut self, counts: bool) {
        self.stored = None;
        if counts && self.is_unpaid() { self.is_paid = true } else { self.owes_refund = true }
    }
}

impl Model for Checkout {
    type State = State;
    type Action = Step;

    fn init_states(&self) -> Vec<State> {
        vec![State::default()]
    }

    fn actions(&self, _: &State, steps: &mut Vec<Step>) {
        steps.extend((0..2).flat_map(|n| [Step::Open(n), Step::Store(n), Step::Show(n), Step::Pay(n)]));
        steps.extend([true, false].map(|answer_is_lost| Step::Refund { answer_is_lost }));
        steps.extend([
            Step::StrayWebhook,
            Step::Query,
            Step::Close,
            Step::Expire,
            Step::PayByPasses,
            Step::GraceRunsOut,
        ]);
    }

    fn next_state(&self, state: &State, step: Step) -> Option<State> {
        use Safeguard::*;
        let mut it = state.clone();
        let is_open = |n: usize| state.sessions[n] == Session::Open;
        match step {
            Step::Open(n) if it.sessions[n] == Session::None && !it.is_overdue => it.sessions[n] = Session::Open,
            Step::Store(n) if is_open(n) && it.is_unpaid() && (it.stored.is_none() || !self.has(OneSession)) => {
                it.stored = Some(n);
            }
            Step::Show(n) if is_open(n) && (it.stored == Some(n) || !self.has(StoreBeforeShowing)) => {
                it.buyer_has[n] = true
            }
            Step::Pay(n) if is_open(n) && it.buyer_has[n] => it.sessions[n] = Session::Paid,
            Step::StrayWebhook if it.stored.is_some() && !self.has(AskTheProvider) => it.record_payment(true),
            Step::Query if it.sessions[it.stored?] == Session::Paid => {
                it.record_payment(!it.is_overdue || self.has(PaidIfClosingFindsIt));
            }
            Step::Close if it.is_overdue && is_open(it.stored?) => it.sessions[it.stored.take()?] = Session::Closed,
            Step::Refund { answer_is_lost } if it.owes_refund && it.refunds < 2 => {
                it.refunds = if self.has(RefundKey) { 1 } else { it.refunds + 1 };
                it.owes_refund = answer_is_lost;
            }
            Step::Expire if it.is_unpaid() && it.is_overdue => {
                (it.stored.is_none() || it.grace_is_over || !self.has(CloseBeforeRelease)).then_some(())?;
                it.has_expired = true;
                it.stored = it.stored.filter(|_| self.has(RefundWhatComesLate));
            }
            Step::PayByPasses => it.is_overdue = true,
            Step::GraceRunsOut if it.is_overdue => it.grace_is_over = true,
            _ => return None,
        }
        Some(it)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always("both ledgers agree", |_, it: &State| {
                !it.is_settled() || it.payments() == it.refunds + u8::from(it.is_paid)
            }),
            Property::always("nobody is charged twice", |_, it: &State| it.payments() <= 1),
            Property::always("whoever is charged keeps the order", |_, it: &State| {
                it.payments() == 0 || !it.has_expired || it.grace_is_over
            }),
            Property::sometimes("it is paid", |_, it: &State| it.is_settled() && it.is_paid),
            Property::sometimes("it is refunded", |_, it: &State| it.is_settled() && it.refunds == 1),
        ]
    }
}

#[test]
fn the_money_is_right_in_every_order_of_events() {
    Checkout(None).checker().spawn_bfs().join().assert_properties();
}

#[test]
fn each_safeguard_of_checkout_is_needed() {
    for (safeguard, broken) in [
        (Safeguard::StoreBeforeShowing, "both ledgers agree"),
        (Safeguard::OneSession, "nobody is charged twice"),
        (Safeguard::CloseBeforeRelease, "whoever is charged keeps the order"),
        (Safeguard::PaidIfClosingFindsIt, "whoever is charged keeps the order"),
        (Safeguard::AskTheProvider, "both ledgers agree"),
        (Safeguard::RefundWhatComesLate, "both ledgers agree"),
        (Safeguard::RefundKey, "both ledgers agree"),
    ] {
        let steps = Checkout(Some(safeguard)).checker().spawn_bfs().join().assert_any_discovery(broken).into_actions();
        println!("without {safeguard:?}: {steps:?}");
    }
}
