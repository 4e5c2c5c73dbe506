//! Paying and cancelling. One guarded update decides between them and expiry, so an order ends in only one way. Each
//! first resolves the order's checkout, so that no unit is released while its buyer can still be charged.

use std::{sync::Arc, time::Duration};

use chrono::{TimeDelta, Utc};
use seckill_contract::{
    Cents, OrderId, WebUrl,
    error::{Problem, Reason},
    orders::{Checkout, Order, OrderStatus},
};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::http::RequestContext;
use tokio::time::sleep;

use crate::{
    checkout::{Checkouts, Left, Purpose},
    read::Lookup,
    store::{CheckoutState, NewIntent, PayAndCancel, Row},
};

const LOCK_RETRY_DELAY: Duration = Duration::from_millis(25);
/// For how long a repeat waits for the first request's page, as after a double click.
const FIRST_REQUEST_TIME: TimeDelta = TimeDelta::seconds(1);
const FIRST_REQUEST_POLL: Duration = Duration::from_millis(100);
const RETRY_AFTER: Duration = Duration::from_secs(3);

/// Takes buyers' payments and cancellations.
pub(crate) struct Cashier {
    pub(crate) lookup: Arc<Lookup>,
    pub(crate) pay_and_cancel: PayAndCancel,
    pub(crate) checkouts: Arc<Checkouts>,
    pub(crate) is_demo: bool,
}

impl Cashier {
    /// Pays in one call, through the `Payments` trait. `seen` is the amount that the buyer saw.
    pub(crate) async fn pay(
        &self,
        order: &OrderId,
        seen: Option<Cents>,
        request: &RequestContext,
    ) -> Result<Order, Problem> {
        let row = self.lookup.row(order, request.deadline).await?;
        let Some(row) = row.clone().filter(is_payable) else {
            return repeat_of(OrderStatus::Paid, row);
        };
        if self.checkouts.provider.is_some() && !self.is_demo {
            return Err(Problem::new(Reason::WrongState, "the order is paid for through its checkout"));
        }
        if seen.is_some_and(|seen| seen != row.amount_cents && seen != row.price_cents) {
            return Err(Problem::new(
                Reason::WrongState,
                format!("amountCents: the order costs {}", row.amount_cents.get()),
            ));
        }
        if self.checkouts.payments.moves_money() {
            return self.charge(row, request.deadline).await;
        }
        let charge =
            tokio::time::timeout(request.deadline.remaining(), self.checkouts.payments.charge(order, row.amount_cents));
        let charged = charge.await.map_err(|_| Reason::OutcomeUnknown)??;
        if charged < row.amount_cents {
            return Err(Reason::OutcomeUnknown.into());
        }
        self.mark_paid(order, charged, request).await
    }

    /// The page on which the order can be paid for. `title` names its sale there.
    pub(crate) async fn check_out(
        &self,
        row: Option<Row>,
        title: &str,
        return_url: Option<&WebUrl>,
        request: &RequestContext,
    ) -> Result<Checkout, Problem> {
        let Some(row) = row else { return Err(wrong_state(None)) };
        let (Checkouts { store, provider, grace, .. }, order, deadline) =
            (&*self.checkouts, &row.order_id, request.deadline);
        let mut checkout = self.checkouts.read(order, deadline).await?;
        if is_payable(&row) && checkout.as_ref().is_none_or(|it| it.state == CheckoutState::Closed) {
            if row.amount_cents == Cents::ZERO {
                return self.mark_paid(order, Cents::ZERO, request).await.map(|_| Checkout::new(None));
            }
            provider.as_ref().ok_or_else(|| Problem::new(Reason::NotFound, "no payment provider is set up"))?;
            let intent = NewIntent { state: CheckoutState::Opening, title, return_url, grace: *grace };
            if store.intend(deadline, order, &intent).await? {
                match self.checkouts.resolve(order, Purpose::Open, deadline).await {
                    Ok(Left::Refused) => {
                        return Err(Problem::new(
                            Reason::WrongState,
                            "the payment provider does not take this amount or currency",
                        ));
                    }
                    Ok(_) => {}
                    Err(_) => return Err(provider_is_busy()),
                }
            }
            checkout = self.checkouts.read(order, deadline).await?;
        }
        while checkout
            .as_ref()
            .is_some_and(|it| it.state == CheckoutState::Opening && Utc::now() < it.heard_at + FIRST_REQUEST_TIME)
        {
            sleep(FIRST_REQUEST_POLL).await;
            checkout = self.checkouts.read(order, deadline).await?;
        }

        let Some(checkout) = checkout else {
            return repeat_of(OrderStatus::Paid, self.lookup.row(order, deadline).await?).map(|_| Checkout::new(None));
        };
        match (checkout.order_status, checkout.state) {
            (OrderStatus::Paid, _) => Ok(Checkout::new(checkout.url)),
            (OrderStatus::Confirmed, CheckoutState::Opening) => Err(provider_is_busy()),
            (OrderStatus::Confirmed, CheckoutState::Open)
                if checkout.was_cut_off || provider.as_ref().is_some_and(|it| it.is_degraded()) =>
            {
                Err(provider_is_busy())
            }
            (OrderStatus::Confirmed, CheckoutState::Open) if Utc::now() < checkout.pay_by => {
                Ok(Checkout::new(checkout.url))
            }
            (OrderStatus::Confirmed, CheckoutState::Charging) => Err(payment_under_way()),
            _ => Err(wrong_state(self.lookup.row(order, deadline).await?)),
        }
    }

    pub(crate) async fn cancel(&self, order: &OrderId, request: &RequestContext) -> Result<Order, Problem> {
        let cancel = || self.pay_and_cancel.cancel(order, request);
        let ended = self.end(order, request.deadline, cancel, |row| row.status == OrderStatus::Confirmed).await;
        repeat_of(OrderStatus::Cancelled, ended?)
    }

    async fn mark_paid(&self, order: &OrderId, charged: Cents, request: &RequestContext) -> Result<Order, Problem> {
        let pay = || self.pay_and_cancel.pay(order, charged, request);
        repeat_of(OrderStatus::Paid, self.end(order, request.deadline, pay, is_payable).await?)
    }

    /// The intent keeps the order from expiring under the charge. If the outcome stays unknown, a job finds it out.
    async fn charge(&self, row: Row, deadline: Deadline) -> Result<Order, Problem> {
        let (Checkouts { store, payments, grace, .. }, order) = (&*self.checkouts, &row.order_id);
        self.close_checkout(order, deadline).await?;
        let intent = NewIntent { state: CheckoutState::Charging, title: "", return_url: None, grace: *grace };
        if store.intend(deadline, order, &intent).await?
            && let Some(checkout) = self.checkouts.read(order, deadline).await?
        {
            let charge = tokio::time::timeout(deadline.remaining(), payments.charge(order, checkout.amount));
            match charge.await.map_err(|_| Reason::OutcomeUnknown)? {
                Ok(charged) if charged >= checkout.amount => {
                    store.record_payment(deadline, order, None, charged).await.map_err(|_| Reason::OutcomeUnknown)?;
                }
                Ok(_) => {
                    tracing::warn!(%order, "the payment provider holds less than it was asked to take");
                    return Err(Reason::OutcomeUnknown.into());
                }
                Err(refusal) => {
                    if refusal.reason.status() != 504 {
                        store.close_checkout(deadline, &checkout).await?;
                    }
                    return Err(refusal.into());
                }
            }
        }
        match self.lookup.row(order, deadline).await.map_err(|_| Reason::OutcomeUnknown)? {
            // Another request's charge is under way.
            Some(row) if is_payable(&row) => Err(Reason::OutcomeUnknown.into()),
            row => repeat_of(OrderStatus::Paid, row),
        }
    }

    /// The order as `attempt` left it. If that changed nothing although it `could`, the order is in a checkout, or
    /// someone else had its row locked.
    async fn end<F: Future<Output = Result<Option<Row>, CallError>>>(
        &self,
        order: &OrderId,
        deadline: Deadline,
        attempt: impl Fn() -> F,
        could: fn(&Row) -> bool,
    ) -> Result<Option<Row>, Problem> {
        loop {
            if let Some(row) = attempt().await? {
                self.lookup.remember(&row);
                return Ok(Some(row));
            }
            let row = self.lookup.row(order, deadline).await?;
            if !row.as_ref().is_some_and(could) {
                return Ok(row);
            }
            self.close_checkout(order, deadline).await?;
            sleep(LOCK_RETRY_DELAY).await;
        }
    }

    async fn close_checkout(&self, order: &OrderId, deadline: Deadline) -> Result<(), Problem> {
        match self.checkouts.resolve(order, Purpose::Close, deadline).await.map_err(|_| provider_is_busy())? {
            Left::Pending => Err(payment_under_way()),
            Left::Until(_) | Left::Refused => Ok(()),
        }
    }
}

fn is_payable(row: &Row) -> bool {
    row.status == OrderStatus::Confirmed && Utc::now() < row.pay_by
}

/// An order that is already as the buyer wants it is a success, so that a repeat is safe.
fn repeat_of(wanted: OrderStatus, row: Option<Row>) -> Result<Order, Problem> {
    match row {
        Some(row) if row.status == wanted => Ok(row.into()),
        row => Err(wrong_state(row)),
    }
}

pub(crate) fn wrong_state(row: Option<Row>) -> Problem {
    let detail = match row {
        Some(row) if row.status == OrderStatus::Confirmed && !is_payable(&row) => {
            "the time to pay has passed".to_owned()
        }
        Some(row) => format!("the order was {}", row.status),
        None => "the order is not confirmed".to_owned(),
    };
    Problem::new(Reason::WrongState, detail)
}

fn provider_is_busy() -> Problem {
    Problem::new(Reason::Unavailable, "the payment provider is busy, and the order is kept meanwhile")
        .with_retry_after(RETRY_AFTER)
}

fn payment_under_way() -> Problem {
    Problem::new(Reason::Unavailable, "a payment is under way").with_retry_after(RETRY_AFTER)
}
