//! What falls due with time: unpaid orders expire, deferred coupons are redeemed, and the provider is told of refunds.
//!
//! Each function is one round of a job. A debt that a round cannot settle backs off alone, and the others go on.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use seckill_contract::internal::coupon::{Claim, Redemption};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::{Work, http::RequestContext, telemetry};
use tokio::time::{sleep, timeout};

use crate::{
    Orders,
    store::{Debt, Row},
};

/// Outlasts a round that calls only PostgreSQL and the coupon service.
const LEASE: Duration = Duration::from_secs(5);
const PROVIDER_CALLS_AT_ONCE: usize = 16;
const PROVIDER_TIMEOUT: Duration = Duration::from_secs(10);
/// After this long a round starts no more calls, so that debts on which the provider hangs make way for newer ones.
const PROVIDER_ROUND: Duration = Duration::from_secs(5);

pub(crate) async fn expire(orders: Arc<Orders>) -> Result<Work, CallError> {
    let batch = orders.context.jobs.batch_size();
    Ok(Work::after(orders.store.expire_overdue(deadline(), batch).await?, batch))
}

/// Expires the orders that [`expire`] set aside.
pub(crate) async fn expire_set_aside(orders: Arc<Orders>) -> Result<Work, CallError> {
    let (store, batch) = (&orders.store, orders.context.jobs.batch_size());
    let expire = |order_ids: Vec<String>| async move { store.expire_each(deadline(), &order_ids).await };
    Ok(Work::after(store.with_leased(Debt::Expiry, batch, LEASE, expire).await?, batch))
}

pub(crate) async fn coupons(orders: Arc<Orders>) -> Result<Work, CallError> {
    // An outage is no debt's own failure. Counted as one, it would have them all backing off when it ends.
    if !orders.coupon.is_reachable().await {
        return Ok(Work::Done);
    }
    let batch = orders.context.jobs.batch_size();
    let redeemed = orders.store.with_leased(Debt::Coupon, batch, LEASE, |order_ids| redeem(&orders, order_ids));
    Ok(Work::after(redeemed.await?, batch))
}

pub(crate) async fn payments(orders: Arc<Orders>) -> Result<Work, CallError> {
    let batch = orders.context.jobs.batch_size();
    let lease = PROVIDER_ROUND + PROVIDER_TIMEOUT + LEASE;
    let settled = orders.store.with_leased(Debt::Payments, batch, lease, |order_ids| settle_all(&orders, order_ids));
    Ok(Work::after(settled.await?, batch))
}

pub(crate) async fn report_debts(orders: Arc<Orders>) {
    for debt in Debt::ALL {
        // The guard has logged the error, and the gauges keep their last values.
        let Ok(backlog) = orders.store.backlog(deadline(), debt).await else { return };
        telemetry::debt(debt.as_str(), backlog.count);
        metrics::gauge!("seckill_debt_age_seconds", "kind" => debt.as_str()).set(backlog.oldest_seconds);
    }
}

async fn redeem(orders: &Orders, order_ids: Vec<String>) -> Result<usize, CallError> {
    let rows = orders.store.find_readable(deadline(), &order_ids).await?;
    let mut claims: Vec<Claim> = rows.into_iter().filter_map(claim).collect();
    let spans = telemetry::follow_all(claims.iter_mut().map(|claim| &mut claim.origin), "apply deferred coupon");
    let apply = async {
        let redemptions = orders.coupon.redeem(claims.clone(), &RequestContext::background()).await?;
        let coupons: Vec<(Claim, Redemption)> = claims.into_iter().zip(redemptions).collect();
        orders.store.apply_coupons(deadline(), &coupons).await
    };
    telemetry::traced_batch(spans, apply).await
}

fn claim(row: Row) -> Option<Claim> {
    let origin = row.origin();
    Some(Claim {
        order_id: row.order_id,
        code: row.coupon_code?,
        price_cents: row.price_cents,
        origin,
        buyer: Some(row.buyer),
        sale_id: Some(row.sale_id),
        requested_at: Some(row.requested_at),
    })
}

async fn settle_all(orders: &Orders, order_ids: Vec<String>) -> Result<usize, CallError> {
    let owed = orders.store.find_readable(deadline(), &order_ids).await?;
    let calls = stream::iter(owed).take_until(sleep(PROVIDER_ROUND)).map(|row| settle(orders, row));
    let outcomes: Vec<_> = calls.buffer_unordered(PROVIDER_CALLS_AT_ONCE).collect().await;
    let failures: Vec<&String> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
    if let Some(first) = failures.first() {
        tracing::warn!(orders = failures.len(), %first, "the payment provider has yet to settle these");
    }
    let settled: Vec<Row> = outcomes.into_iter().flatten().collect();
    orders.store.mark_settled(deadline(), &settled).await
}

/// The error names the order and the cause.
async fn settle(orders: &Orders, row: Row) -> Result<Row, String> {
    let answer =
        timeout(PROVIDER_TIMEOUT, orders.cashier.checkouts.payments.settle(&row.order_id, row.net_paid())).await;
    match answer {
        Ok(Ok(())) => Ok(row),
        Ok(Err(problem)) => Err(format!("{}: {problem}", row.order_id)),
        Err(_) => Err(format!("{}: no answer", row.order_id)),
    }
}

fn deadline() -> Deadline {
    RequestContext::background().deadline
}
