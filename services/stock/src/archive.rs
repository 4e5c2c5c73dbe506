//! Archives finished sales, on request or when their retention is over. An archived sale keeps its rows, and has no key
//! in Redis, no place in a snapshot and no turn in any job (P13).

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use seckill_contract::{
    back_office::Page,
    error::{Problem, Reason},
    internal::{
        order::{IsFinished, Tally},
        stock::{ArchiveSale, FindArchived, ListArchive},
    },
    orders::MAX_PAGE,
    sales::Sale,
};
use seckill_resilience::CallError;
use seckill_runtime::{Work, http::RequestContext};

use crate::{Stock, store::sales::SaleRow};

const BATCH: usize = 50;

pub(crate) async fn archive(stock: Arc<Stock>, call: ArchiveSale, request: RequestContext) -> Result<Sale, Problem> {
    let read = async || stock.sales.read(request.deadline, &call.sale_id).await?.ok_or(Problem::from(Reason::NotFound));
    let mut row = read().await?;
    if !row.archived {
        require_finished(&stock, &row, &request).await?;
        if stock.sales.archive(request.deadline, &row).await? {
            tracing::info!(sale = %row.sale_id, "sale archived");
        }
        row = read().await?;
    }
    if !row.archived {
        return Err(Problem::new(Reason::WrongState, "the sale has just been changed"));
    }
    // If Redis is away, the job will see to it.
    let _ = stock.holds.purge(request.deadline, &row.sale_id, row.revision).await;
    Ok((&row).into())
}

/// A purchase moves from the waiting list to Redis to the order rows. They are asked in that order, so none slips past.
async fn require_finished(stock: &Stock, row: &SaleRow, request: &RequestContext) -> Result<(), Problem> {
    if Utc::now() < row.ends_at {
        return Err(Problem::new(Reason::WrongState, "the sale has not ended"));
    }
    let (ask, tally) = (IsFinished { sale_id: row.sale_id.clone() }, Tally { sales: vec![row.sale_id.clone()] });
    let orders_are_final = async || stock.order.call(&ask, request).await.map_err(CallError::not_done);
    let none_waited = orders_are_final().await?;
    let counts = stock.holds.counts(request.deadline, std::slice::from_ref(row)).await.map_err(CallError::not_done)?[0];
    if counts.epoch < row.epoch {
        return Err(Problem::new(Reason::Unavailable, "the sale is being rebuilt"));
    }
    let is_finished = none_waited
        && counts.unrecorded == 0
        && orders_are_final().await?
        // Otherwise the reconciler has work to do.
        && stock.order.call(&tally, request).await.map_err(CallError::not_done)? == [row.sold];
    is_finished.then_some(()).ok_or_else(|| Problem::new(Reason::WrongState, "the sale has orders that are not final"))
}

pub(crate) async fn round(stock: Arc<Stock>, retention: Duration) -> Result<Work, CallError> {
    let deadline = || RequestContext::background().deadline;
    let purges = stock.sales.due_for_purge(deadline(), BATCH).await?;
    for (sale, revision) in &purges {
        stock.holds.purge(deadline(), sale, *revision).await?;
        stock.sales.purged(deadline(), sale, *revision).await?;
    }
    let mut archived = 0;
    for sale_id in stock.sales.due_for_archive(deadline(), retention, BATCH).await? {
        archived +=
            usize::from(archive(stock.clone(), ArchiveSale { sale_id }, RequestContext::background()).await.is_ok());
    }
    Ok(if archived > 0 { Work::More } else { Work::after(purges.len(), BATCH) })
}

pub(crate) async fn find(
    stock: Arc<Stock>,
    call: FindArchived,
    request: RequestContext,
) -> Result<Vec<(Sale, i64)>, Problem> {
    let rows = stock.sales.read_these(request.deadline, &call.sales).await?;
    Ok(rows.iter().filter(|row| row.archived).map(|row| (row.into(), row.total - row.sold)).collect())
}

pub(crate) async fn list(stock: Arc<Stock>, call: ListArchive, request: RequestContext) -> Result<Page<Sale>, Problem> {
    let limit = MAX_PAGE as usize;
    let rows = stock.sales.read_archived(request.deadline, call.after.as_ref(), limit + 1).await?;
    Ok(Page::cut(rows.iter().rev().map(Sale::from).collect(), limit, |sale| sale.sale_id.to_string()))
}
