//! What a checkout needs next, with no I/O.

use seckill_contract::{Cents, Time, orders::OrderStatus};

use super::Purpose;
use crate::store::{CheckoutRow, CheckoutState};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Step {
    /// Ask the provider for a session.
    Open,
    /// Ask how this session stands.
    Query(String),
    /// Make sure that this session can take no money, unless it has.
    Close(String),
    /// Ask the `Payments` trait again.
    Charge,
    /// Nobody can pay it, so close it with no call.
    Drop,
    Refund {
        payment: String,
        in_all: Cents,
    },
    Wait(Option<Time>),
}

pub(super) fn next_step(checkout: &CheckoutRow, purpose: Purpose, now: Time) -> Step {
    let is_unpaid = checkout.order_status == OrderStatus::Confirmed;
    let is_ending = !is_unpaid || purpose == Purpose::Close;
    // A buyer who was cut off from the page gets that time back first.
    let is_overdue = checkout.pay_by <= now && !checkout.was_cut_off;
    match (checkout.state, checkout.session_id.clone(), checkout.payment_id.clone()) {
        (CheckoutState::Opening, ..) if is_ending => Step::Drop,
        (CheckoutState::Opening, ..) => Step::Open,
        (CheckoutState::Open, Some(session), _) if is_ending || is_overdue => Step::Close(session),
        (CheckoutState::Open, ..) if purpose == Purpose::Open => Step::Wait(Some(checkout.pay_by)),
        (CheckoutState::Open, Some(session), _) => Step::Query(session),
        (CheckoutState::Charging, ..) if is_unpaid => Step::Charge,
        // The order's own debt has the trait give back whatever it took.
        (CheckoutState::Charging, ..) => Step::Drop,
        (CheckoutState::Paid, _, Some(payment)) if purpose == Purpose::Settle => {
            let in_all = if checkout.paid_order { checkout.order_refund } else { checkout.amount };
            if in_all > Cents::ZERO { Step::Refund { payment, in_all } } else { Step::Wait(None) }
        }
        _ => Step::Wait(None),
    }
}
