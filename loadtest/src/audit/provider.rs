//! Reads the payment provider's ledger through Stripe's own API, and holds it against the orders to the cent.

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, Result, ensure};
use chrono::TimeDelta;
use seckill_contract::Time;
use serde::Deserialize;

use super::{
    claims::{Claim, Findings},
    tables::Tables,
};
use crate::{StripeAccount, admin::http_client};

/// The provider's clock may be behind the database's.
const CLOCK_SKEW: TimeDelta = TimeDelta::minutes(1);
/// Well inside Stripe's least quota, which the order service needs too.
const PAGE_PAUSE: Duration = Duration::from_millis(100);

/// By order id.
pub(super) type Ledger = HashMap<String, Account>;

/// What the provider has done for one order.
#[derive(Clone, Default)]
pub(super) struct Account {
    pub payments: u32,
    pub captured: i64,
    pub refunded: i64,
    /// In capitals.
    pub currency: String,
}

/// A session or a refund.
#[derive(Deserialize)]
struct Item {
    id: String,
    payment_intent: Option<String>,
    client_reference_id: Option<String>,
    payment_status: Option<String>,
    status: Option<String>,
    #[serde(alias = "amount_total")]
    amount: Option<i64>,
    currency: Option<String>,
}

#[derive(Deserialize)]
struct Page {
    data: Vec<Item>,
    has_more: bool,
}

/// All that was paid in sessions from `since` on. Refunds count whoever made them.
pub(super) async fn read(stripe: &StripeAccount, since: Time) -> Result<Ledger> {
    let since = (since - CLOCK_SKEW).timestamp();
    let (mut ledger, mut orders) = (Ledger::new(), HashMap::new());
    for session in list(stripe, &format!("checkout/sessions?status=complete&created[gte]={since}")).await? {
        if let (Some(order), Some("paid")) = (session.client_reference_id, session.payment_status.as_deref()) {
            let account = ledger.entry(order.clone()).or_default();
            account.payments += 1;
            account.captured += session.amount.unwrap_or_default();
            account.currency = session.currency.unwrap_or_default().to_uppercase();
            orders.insert(session.payment_intent, order);
        }
    }
    for refund in list(stripe, &format!("refunds?created[gte]={since}")).await? {
        let account = orders.get(&refund.payment_intent).and_then(|order| ledger.get_mut(order));
        if let (Some(account), Some("succeeded")) = (account, refund.status.as_deref()) {
            account.refunded += refund.amount.unwrap_or_default();
        }
    }
    Ok(ledger)
}

pub(super) fn check(tables: &Tables, ledger: &Ledger, found: &mut Findings) {
    let checkouts: HashMap<_, _> = tables.checkouts.iter().map(|checkout| (&checkout.order_id, checkout)).collect();
    let expiries = tables.notices.iter().filter(|notice| notice.kind == "expired");
    let expired_at: HashMap<_, _> = expiries.map(|notice| (&notice.order_id, notice.at)).collect();
    for order in &tables.orders {
        let (id, checkout) = (&order.order_id, checkouts.get(&order.order_id));
        if checkout.is_none() && !ledger.contains_key(id) {
            continue;
        }
        let Account { payments, captured, refunded, currency } = ledger.get(id).cloned().unwrap_or_default();
        let is_paid_through_it = checkout.is_some_and(|checkout| checkout.paid_order);
        let due = if is_paid_through_it { order.amount_cents - order.refund_cents } else { 0 };
        let same_currency = payments == 0 || checkout.is_some_and(|checkout| checkout.currency == currency);
        found.check(Claim::LedgersAgree, id, captured - refunded == due && same_currency, || {
            format!(
                "is {} with {due} to keep, and the provider took {captured} {currency} and gave back {refunded}",
                order.status
            )
        });
        found.check(Claim::ChargedOnce, id, payments <= 1, || format!("was charged {payments} times"));
        if let Some(checkout) = checkout.filter(|_| payments > 0) {
            let grace_end = order.pay_by + TimeDelta::seconds(checkout.grace_seconds - 1);
            let was_wronged = expired_at.get(id).is_some_and(|&at| at < grace_end);
            found.check(Claim::ChargedKeepsOrder, id, !was_wronged, || {
                "was charged, and expired within its grace".to_owned()
            });
        }
    }
}

async fn list(stripe: &StripeAccount, query: &str) -> Result<Vec<Item>> {
    let (client, mut items) = (http_client()?, Vec::<Item>::new());
    loop {
        let after = items.last().map(|last| format!("&starting_after={}", last.id)).unwrap_or_default();
        let request = client.get(format!("{}/v1/{query}&limit=100{after}", stripe.url)).bearer_auth(&stripe.key);
        let reply =
            request.send().await.with_context(|| format!("cannot reach the payment provider at {}", stripe.url))?;
        ensure!(reply.status().is_success(), "the payment provider answered {}", reply.status());
        let page: Page = reply.json().await.with_context(|| format!("{} is not Stripe's API", stripe.url))?;
        items.extend(page.data);
        if !page.has_more {
            return Ok(items);
        }
        tokio::time::sleep(PAGE_PAUSE).await;
    }
}
