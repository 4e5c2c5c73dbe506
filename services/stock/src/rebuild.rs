//! Rebuilds the sales that Redis has lost, or may have: it was wiped, restarted or failed over. Meanwhile their buyers
//! join the waiting list. Each step guards a promise:
//!
//! 1. **Wait** one request's time, then let Kafka drain. Whoever was told `reserved: true` is now in the ledger.
//! 2. **Fence**: start a new epoch. A straggler from the old one is reserved again, never committed directly.
//! 3. **Merge** the ledger into Redis, dead ids too. Overwriting would undo a release that lands meanwhile.
//! 4. **Reopen**, unless Redis has lost its data again since step 1.

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::{Work, http::RequestContext};

use crate::{
    Stock,
    backend::Backend,
    commit,
    round_robin::RoundRobin,
    store::{Counts, FencingToken, sales::SaleRow},
};

/// A sale this new is cold only because the call that creates it is still on its way to Redis.
const NEW: TimeDelta = TimeDelta::seconds(2);

pub(crate) async fn round(stock: Arc<Stock>, round_robin: Arc<RoundRobin>) -> Result<Work, CallError> {
    let deadline = RequestContext::background().deadline;
    // A server loses all its sales at once, so a sample tells when to look at every one.
    let sample = stock.sales.read_these(deadline, &round_robin.next(&stock).await?).await?;
    if !cold(&stock, deadline, sample).await?.is_empty() {
        let all = stock.sales.read_all(deadline).await?;
        rebuild(&*stock, cold(&stock, deadline, all).await?).await?;
    }
    Ok(Work::Done)
}

/// Rebuilds those of `sales`, given oldest first, that need it.
pub(crate) async fn rebuild(backend: &impl Backend, sales: Vec<SaleRow>) -> Result<(), CallError> {
    let mut lost = Vec::new();
    for row in sales {
        if let Some(token) = backend.begin_rebuild(RequestContext::background().deadline, &row).await? {
            lost.push((row, token));
        }
    }
    if lost.is_empty() {
        return Ok(());
    }

    tracing::warn!(sales = lost.len(), "rebuilding what Redis lost");
    backend.outwait_requests().await;
    backend.drain().await?;
    // The newest are the likeliest to have buyers waiting.
    for (row, token) in lost.iter().rev() {
        restore(backend, row, token).await?;
    }
    Ok(())
}

async fn cold(stock: &Stock, deadline: Deadline, rows: Vec<SaleRow>) -> Result<Vec<SaleRow>, CallError> {
    let counts = stock.holds.counts(deadline, &rows).await?;
    let is_cold = |(row, counts): &(SaleRow, Counts)| {
        !row.archived && counts.epoch < row.epoch && row.created_at + NEW < Utc::now()
    };
    Ok(rows.into_iter().zip(counts).filter(is_cold).map(|(row, _)| row).collect())
}

async fn restore(backend: &impl Backend, row: &SaleRow, token: &FencingToken) -> Result<(), CallError> {
    let deadline = RequestContext::background().deadline;
    // No token: another replica has finished the job. Another token: the wait has to start over.
    if backend.begin_rebuild(deadline, row).await?.as_ref() != Some(token) {
        return Ok(());
    }
    let Some(row) = backend.fence(deadline, row, token).await? else { return Ok(()) };
    commit::merge(backend, &row.sale_id).await?;
    let deadline = RequestContext::background().deadline;
    backend.define(deadline, &row, false).await?;
    if backend.reopen(deadline, &row, token).await? {
        metrics::counter!("seckill_rebuilds_total").increment(1);
        tracing::info!(sale = %row.sale_id, row.epoch, "sale rebuilt");
    }
    Ok(())
}
