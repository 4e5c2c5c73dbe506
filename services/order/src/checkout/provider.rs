//! The seam for a payment provider that has a page of its own. docs/payments.md maps it to Stripe, Alipay and WeChat Pay.

use futures_util::future::BoxFuture;
use seckill_contract::{Cents, Currency, OrderId, Time};
use seckill_resilience::CallError;

/// What a provider answers. Use [`CallError::throttled`] for a `429`, and [`CallError::failed`] for an error of its own.
pub type Answer<'a, T> = BoxFuture<'a, Result<T, CallError>>;

/// A hosted checkout. Each method should make one request, since each is charged one turn of the quota. Any of them
/// may be repeated, or dropped at any await.
pub trait Provider: Send + Sync + 'static {
    /// Makes a page on which the buyer can pay. The same key must give the same session.
    fn create<'a>(&'a self, intent: &'a Intent) -> Answer<'a, Opened>;

    /// How a session stands.
    fn query<'a>(&'a self, session: &'a str) -> Answer<'a, SessionStatus>;

    /// True if the session is now closed and unpaid. False if it could not be closed, as when it has been paid.
    fn close<'a>(&'a self, session: &'a str) -> Answer<'a, bool>;

    /// What has been given back of a payment.
    fn refunds<'a>(&'a self, payment: &'a str) -> Answer<'a, Refunds>;

    /// Gives `amount` back, once for each key. True if that is done, and false if it is pending or has failed.
    fn refund<'a>(&'a self, order: &'a OrderId, payment: &'a str, amount: Cents, key: &'a str) -> Answer<'a, bool>;

    /// Checks that a webhook is the provider's, and recent. Header names are in lower case.
    fn read_webhook(&self, headers: &[(String, String)], body: &str, now: Time) -> Option<Webhook>;

    /// One page of the payments made from `since` on, and the cursor of the next. With it, a crowd's lost webhooks cost a
    /// few calls. Without it, each session is found by being asked after.
    fn payments<'a>(&'a self, _since: Time, _cursor: Option<&'a str>) -> Answer<'a, (Vec<Payment>, Option<String>)> {
        Box::pin(std::future::ready(Ok((Vec::new(), None))))
    }
}

/// What a session is to take. Repeats with one key have the same values.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Intent {
    pub order_id: OrderId,
    pub idempotency_key: String,
    pub amount: Cents,
    pub currency: Currency,
    /// What the buyer is paying for.
    pub title: String,
    pub return_url: Option<String>,
    /// The order is certain to have ended by then. For a provider that cannot close a page which nobody has opened.
    pub not_after: Time,
}

/// What came of asking for a session.
#[derive(Clone, Debug, PartialEq)]
pub enum Opened {
    Session(Session),
    /// Asking again will not help, for this reason.
    Refused(String),
}

/// A page on which one order can be paid for.
#[derive(Clone, Debug, PartialEq)]
pub struct Session {
    pub id: String,
    pub url: String,
}

/// How a [`Session`] stands.
#[derive(Clone, Debug, PartialEq)]
pub enum SessionStatus {
    /// It may yet take money.
    Open,
    Paid(Payment),
    /// It took none, and never will.
    Closed,
}

/// Money that a session took.
#[derive(Clone, Debug, PartialEq)]
pub struct Payment {
    /// The name by which it is refunded.
    pub id: String,
    pub session_id: String,
    pub order_id: OrderId,
    pub amount: Cents,
}

/// The refunds of one payment.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Refunds {
    pub done: Cents,
    pub pending: Cents,
    /// Failed ones too.
    pub count: usize,
}

/// A webhook that is the provider's.
#[derive(Clone, Debug, PartialEq)]
pub struct Webhook {
    /// The order to ask the provider about. Nothing else in a webhook is believed.
    pub order_id: Option<OrderId>,
    /// The body that tells the provider not to send it again.
    pub reply: String,
}
