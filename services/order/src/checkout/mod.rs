//! Hosted checkout. docs/payments.md has the protocol.
//!
//! The intent is stored before any call that may move money, and the provider is the truth about what it holds.
//! [`Checkouts::resolve`] is the only place where the two meet: it reads both, takes the step that [`next_step`] names,
//! and goes round again. So it can be stopped at any await, and run by any number of replicas at once.

pub(crate) mod guarded;
pub(crate) mod jobs;
pub mod provider;
pub(crate) mod stripe;

mod next_step;

use std::time::Duration;

use chrono::Utc;
use seckill_contract::{Cents, OrderId, Time};
use seckill_resilience::{Batcher, CallError, Cause, Deadline};
use seckill_runtime::http::RequestContext;

use self::{
    guarded::{GuardedProvider, Urgency},
    next_step::{Step, next_step},
    provider::{Intent, Opened, Payment, SessionStatus},
};
use crate::{
    Payments,
    store::{CheckoutRow, Store},
};

/// A crowd at the checkout leaves the other connections to PostgreSQL for polling and confirming.
const CONNECTIONS: usize = 3;

pub(crate) struct Checkouts {
    pub(crate) store: Store,
    reads: Batcher<OrderId, Result<Option<CheckoutRow>, CallError>>,
    pub(crate) provider: Option<GuardedProvider>,
    /// For `POST …/payment`.
    pub(crate) payments: Box<dyn Payments>,
    pub(crate) grace: Duration,
}

/// Why a checkout is being looked at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    /// Its buyer waits for the page.
    Open,
    /// Its order is about to end.
    Close,
    /// It is due, or a webhook has named it.
    Settle,
    /// Nothing says that it has changed.
    Poll,
}

/// How a checkout was left.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Left {
    /// Nothing has to be done until then, if ever.
    Until(Option<Time>),
    /// The provider has yet to finish something.
    Pending,
    /// The provider will not take its amount or currency.
    Refused,
}

impl Checkouts {
    pub(crate) fn new(
        store: &Store,
        provider: Option<GuardedProvider>,
        payments: Box<dyn Payments>,
        grace: Duration,
    ) -> Self {
        let read_all = {
            let store = store.clone();
            move |orders: Vec<OrderId>| {
                let store = store.clone();
                async move { store.checkouts(RequestContext::background().deadline, &orders).await }
            }
        };
        Self {
            store: Store { database: store.database.with_at_most(CONNECTIONS), ..store.clone() },
            reads: Batcher::new(500, Duration::from_millis(50), read_all),
            provider,
            payments,
            grace,
        }
    }

    /// The order's checkout, as it stands after this call began.
    pub(crate) async fn read(&self, order: &OrderId, deadline: Deadline) -> Result<Option<CheckoutRow>, CallError> {
        deadline.bound(self.reads.call(order.clone())).await.flatten().map_err(CallError::not_done)
    }

    /// Brings an order and what the provider holds for it into agreement.
    pub(crate) async fn resolve(
        &self,
        order: &OrderId,
        purpose: Purpose,
        deadline: Deadline,
    ) -> Result<Left, CallError> {
        loop {
            let Some(checkout) = self.read(order, deadline).await? else { return Ok(Left::Until(None)) };
            let step = next_step(&checkout, purpose, Utc::now());
            match self.take(step, &checkout, purpose, deadline).await {
                Ok(Some(left)) => return Ok(left),
                Ok(None) => {}
                Err(error) => {
                    // An outage, and not one lost call, keeps the buyer from the provider's page too.
                    if error.cause == Cause::BreakerOpen && !checkout.was_cut_off {
                        self.store.note_cut_off(deadline, order).await?;
                    }
                    return Err(error);
                }
            }
        }
    }

    /// Nothing if there may be a further step.
    async fn take(
        &self,
        step: Step,
        checkout: &CheckoutRow,
        purpose: Purpose,
        deadline: Deadline,
    ) -> Result<Option<Left>, CallError> {
        let (store, order) = (&self.store, &checkout.order_id);
        let urgency = Urgency::of(purpose);
        let status = match step {
            Step::Wait(until) => return Ok(Some(Left::Until(until))),
            Step::Drop => SessionStatus::Closed,
            Step::Open => return self.open(checkout, urgency, deadline).await,
            Step::Charge => return self.charge(checkout, deadline).await,
            Step::Refund { payment, in_all } => {
                return self.refund(order, &payment, in_all, urgency, deadline).await.map(Some);
            }
            Step::Query(session) => match self.provider()?.call(urgency, deadline, |it| it.query(&session)).await? {
                SessionStatus::Open => return Ok(Some(Left::Until(store.note_still_open(deadline, order).await?))),
                status => status,
            },
            Step::Close(session) => match self.provider()?.call(urgency, deadline, |it| it.close(&session)).await? {
                true => SessionStatus::Closed,
                false => self.provider()?.call(urgency, deadline, |it| it.query(&session)).await?,
            },
        };
        match status {
            SessionStatus::Open => return Ok(Some(Left::Pending)),
            SessionStatus::Closed => store.close_checkout(deadline, checkout).await?,
            SessionStatus::Paid(payment) => self.record(&payment, deadline).await?,
        }
        Ok(None)
    }

    /// Takes in the provider's word that a session has been paid.
    pub(crate) async fn record(&self, payment: &Payment, deadline: Deadline) -> Result<(), CallError> {
        self.store.record_payment(deadline, &payment.order_id, Some(payment), payment.amount).await
    }

    async fn open(
        &self,
        checkout: &CheckoutRow,
        urgency: Urgency,
        deadline: Deadline,
    ) -> Result<Option<Left>, CallError> {
        let intent = Intent {
            order_id: checkout.order_id.clone(),
            idempotency_key: format!("{}-session-{}", checkout.order_id, checkout.attempt),
            amount: checkout.amount,
            currency: checkout.currency,
            title: checkout.title.clone(),
            return_url: checkout.return_url.clone(),
            not_after: checkout.not_after,
        };
        match self.provider()?.call(urgency, deadline, |it| it.create(&intent)).await {
            Ok(Opened::Session(session)) => self.store.note_session(deadline, checkout, &session).await.map(|()| None),
            Ok(Opened::Refused(cause)) => {
                tracing::error!(order = %checkout.order_id, cause, "the payment provider refuses a checkout");
                self.store.close_checkout(deadline, checkout).await.map(|()| Some(Left::Refused))
            }
            // That key would get the same error for ever. Nobody has the page of a session that it may have made.
            Err(error) if error.cause == Cause::Failed => {
                self.store.next_attempt(deadline, checkout).await.and(Err(error))
            }
            Err(error) => Err(error),
        }
    }

    /// The `Payments` trait cannot be asked what it holds, but it takes nothing twice, and the buyer did ask to pay.
    async fn charge(&self, checkout: &CheckoutRow, deadline: Deadline) -> Result<Option<Left>, CallError> {
        let charge = async { Ok(self.payments.charge(&checkout.order_id, checkout.amount).await) };
        match deadline.bound(charge).await? {
            Ok(charged) if charged >= checkout.amount => {
                self.store.record_payment(deadline, &checkout.order_id, None, charged).await?;
            }
            Err(refusal) if refusal.reason.status() != 504 => self.store.close_checkout(deadline, checkout).await?,
            _ => return Ok(Some(Left::Pending)),
        }
        Ok(None)
    }

    /// The key counts the refunds that the provider has, failed ones too. So two replicas that saw the same ask for one
    /// refund between them, and one that failed is asked for anew.
    async fn refund(
        &self,
        order: &OrderId,
        payment: &str,
        in_all: Cents,
        urgency: Urgency,
        deadline: Deadline,
    ) -> Result<Left, CallError> {
        let provider = self.provider()?;
        let refunds = provider.call(urgency, deadline, |it| it.refunds(payment)).await?;
        if refunds.done >= in_all {
            return Ok(Left::Until(None));
        }
        if refunds.pending > Cents::ZERO {
            return Ok(Left::Pending);
        }
        let (amount, key) = (in_all.minus(refunds.done), format!("{order}-refund-{}", refunds.count + 1));
        let is_done = provider.call(urgency, deadline, |it| it.refund(order, payment, amount, &key)).await?;
        Ok(if is_done { Left::Until(None) } else { Left::Pending })
    }

    fn provider(&self) -> Result<&GuardedProvider, CallError> {
        self.provider.as_ref().ok_or_else(|| CallError::unreachable("this replica has no payment provider"))
    }
}
