//! A sale's books: what Redis and the ledger say, side by side.

use std::{sync::Arc, time::Duration};

use seckill_contract::{
    SaleId,
    error::{Problem, Reason},
    internal::stock::ReadBooks,
    sales::Books,
};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::http::RequestContext;

use crate::{
    Stock,
    store::{Counts, sales::SaleRow},
};

/// The two stores cannot be read at one instant, and in mid-sale a batch is often between them.
const TRIES: usize = 10;
const BETWEEN_TRIES: Duration = Duration::from_millis(7);

pub(crate) async fn read(stock: Arc<Stock>, call: ReadBooks, request: RequestContext) -> Result<Vec<Books>, Problem> {
    let mut all = read_once(&stock, request.deadline, call.sale_id.as_ref()).await?;
    if all.is_empty() && call.sale_id.is_some() {
        return Err(Reason::NotFound.into());
    }
    for _ in 1..TRIES {
        if all.iter().all(|books| books.consistent) || request.deadline.remaining() < Duration::from_secs(1) {
            break;
        }
        tokio::time::sleep(BETWEEN_TRIES).await;
        let again = read_once(&stock, request.deadline, call.sale_id.as_ref()).await?;
        for (books, again) in all.iter_mut().zip(again) {
            if !books.consistent && books.sale_id == again.sale_id {
                *books = again;
            }
        }
    }
    Ok(all)
}

pub(crate) fn agree(row: &SaleRow, counts: &Counts) -> bool {
    counts.epoch == row.epoch && counts.total == row.total && counts.taken - counts.pending == row.sold
}

async fn read_once(stock: &Stock, deadline: Deadline, only: Option<&SaleId>) -> Result<Vec<Books>, CallError> {
    let rows = match only {
        Some(sale) => Vec::from_iter(stock.sales.read(deadline, sale).await?),
        None => stock.sales.read_all(deadline).await?,
    };
    let counts = stock.holds.counts(deadline, &rows).await.map_err(CallError::not_done)?;
    // An archived sale is in the ledger alone.
    let of_ledger = |row: &SaleRow| Counts {
        epoch: row.epoch,
        revision: row.revision,
        total: row.total,
        taken: row.sold,
        pending: 0,
        unrecorded: 0,
    };
    let counts =
        Vec::from_iter(rows.iter().zip(counts).map(|(row, counts)| if row.archived { of_ledger(row) } else { counts }));
    let books = |(row, counts): (SaleRow, Counts)| Books {
        consistent: agree(&row, &counts) && counts.taken <= counts.total,
        sale_id: row.sale_id,
        total: row.total,
        available: (counts.total - counts.taken).max(0),
        pending: counts.pending,
        sold: row.sold,
    };
    Ok(rows.into_iter().zip(counts).map(books).collect())
}
