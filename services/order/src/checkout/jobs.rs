//! Works on the checkouts that nobody is waiting for: those that are due, and those whose webhook may have been lost.

use std::{sync::Arc, time::Duration};

use chrono::{TimeDelta, Utc};
use futures_util::{StreamExt, TryStreamExt, future::join_all, stream};
use seckill_contract::{OrderId, Time};
use seckill_resilience::{CallError, Cause};
use seckill_runtime::{ServiceContext, Work, http::RequestContext, telemetry};
use tokio::sync::Semaphore;

use super::{Checkouts, Left, Purpose, guarded::Urgency};
use crate::store::Next;

/// Each is a task of its own, so one on which the provider hangs holds up no other.
const AT_ONCE: usize = 48;
const POLLS_AT_ONCE: usize = 8;
const RECORDS_AT_ONCE: usize = 4;
const IDLE: Duration = Duration::from_millis(250);
const SECOND: Duration = Duration::from_secs(1);
/// A provider may list a payment this long after the time that it gives it.
const LISTED_WITHIN: TimeDelta = TimeDelta::seconds(3);

pub(crate) fn start(context: &ServiceContext, checkouts: &Arc<Checkouts>) {
    if checkouts.provider.is_none() && !checkouts.payments.moves_money() {
        return;
    }
    let state = (context.clone(), checkouts.clone(), Arc::new(Semaphore::new(AT_ONCE)));
    context.jobs.start(IDLE, state, |(context, checkouts, permits)| async move {
        // Waits until a good part of them is free, so that each lease takes several.
        let mut free = permits.clone().acquire_many_owned(AT_ONCE as u32 / 4).await.map_err(CallError::failed)?;
        let due = checkouts.store.lease_checkouts(free.num_permits(), checkouts.provider.is_some()).await?;
        let work = Work::after(due.len(), free.num_permits());
        for (order, leased_until) in due {
            let (checkouts, permit) = (checkouts.clone(), free.split(1));
            context.tasks.spawn(async move {
                // If this fails, the lease runs out.
                let _ = settle(&checkouts, &order, leased_until).await;
                drop(permit);
            });
        }
        Ok(work)
    });
    context.tasks.every(SECOND, checkouts.clone(), report);
    if checkouts.provider.is_some() {
        context.jobs.start(SECOND, checkouts.clone(), poll);
        context.jobs.start(SECOND, checkouts.clone(), |checkouts| async move { sweep(&checkouts).await });
    }
}

pub(crate) async fn settle(checkouts: &Checkouts, order: &OrderId, leased_until: Time) -> Result<(), CallError> {
    let next = match checkouts.resolve(order, Purpose::Settle, RequestContext::background().deadline).await {
        Ok(Left::Until(until)) => Next::At(until),
        Ok(Left::Refused) => Next::At(None),
        // An outage is no checkout's own failure. Counted as one, it would have them all backing off when it ends.
        Err(error) if matches!(error.cause, Cause::BreakerOpen | Cause::Paced | Cause::Throttled) => Next::Soon,
        Ok(Left::Pending) | Err(_) => Next::BackOff,
    };
    checkouts.store.reschedule(order, leased_until, next).await
}

/// Asks after open sessions, with whatever the quota has to spare.
async fn poll(checkouts: Arc<Checkouts>) -> Result<Work, CallError> {
    let (orders, deadline) =
        (checkouts.store.sessions_to_poll(POLLS_AT_ONCE).await?, RequestContext::background().deadline);
    let polls: Vec<_> = orders.iter().map(|order| checkouts.resolve(order, Purpose::Poll, deadline)).collect();
    let is_paced = |outcome: &Result<_, CallError>| outcome.as_ref().is_err_and(|error| error.cause == Cause::Paced);
    let has_room = !join_all(polls).await.iter().any(is_paced);
    Ok(if has_room { Work::after(orders.len(), POLLS_AT_ONCE) } else { Work::Done })
}

/// Reads the provider's own list of the latest payments, while any session is open. It is also the breaker's probe.
pub(crate) async fn sweep(checkouts: &Checkouts) -> Result<Work, CallError> {
    let (provider, began) = (checkouts.provider()?, Utc::now());
    let Some(since) = checkouts.store.lease_sweep(provider.is_degraded()).await? else { return Ok(Work::Done) };
    let deadline = || RequestContext::background().deadline;
    let page = |cursor: Option<String>| async move {
        provider.call(Urgency::of(Purpose::Settle), deadline(), |it| it.payments(since, cursor.as_deref())).await
    };
    let record = |payments| async move {
        let new = stream::iter(checkouts.store.unrecorded(deadline(), payments).await?).map(Ok);
        new.try_for_each_concurrent(
            RECORDS_AT_ONCE,
            |payment| async move { checkouts.record(&payment, deadline()).await },
        )
        .await
    };
    // One page is recorded while the next waits for its turn, or a crowd could pay faster than it is read.
    let (mut payments, mut cursor) = page(None).await?;
    while cursor.is_some() {
        let (recorded, next) = tokio::join!(record(payments), page(cursor));
        (payments, cursor) = recorded.and(next)?;
    }
    record(payments).await?;
    checkouts.store.note_swept(began - LISTED_WITHIN).await.map(|()| Work::Done)
}

async fn report(checkouts: Arc<Checkouts>) {
    // The guard has logged the error, and the gauges keep their last values.
    if let Ok((count, oldest_seconds)) = checkouts.store.checkout_backlog().await {
        telemetry::debt("checkout", count);
        metrics::gauge!("seckill_debt_age_seconds", "kind" => "checkout").set(oldest_seconds);
    }
}
