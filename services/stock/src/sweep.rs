//! The sweeper publishes again any hold whose order still has no row, so a purchase survives a lost publish, a dead
//! order replica and a wiped Kafka.
//!
//! It first lets the consumers finish what Kafka already holds. A hold that merely waits in a backlog is therefore
//! never sent twice, however long the backlog takes.

use std::{
    collections::HashSet,
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use seckill_contract::{
    SaleId,
    error::{Problem, Reason},
    internal::stock::FindUnrecorded,
};
use seckill_resilience::{CallError, LocalLimiter};
use seckill_runtime::{Work, http::RequestContext};

use crate::{Stock, backend::Backend, snapshot};

/// Time for the order service to publish a new hold itself.
const GRACE: Duration = Duration::from_secs(1);

/// The oldest hold of each sale, as the last round found them.
pub(crate) type Oldest = Arc<Mutex<HashSet<String>>>;

pub(crate) async fn round(stock: Arc<Stock>, last_round: Oldest) -> Result<Work, CallError> {
    let sales = snapshot::recent_catalog(&stock).await?;
    let oldest = stock.holds.oldest_unrecorded(RequestContext::background().deadline, &sales).await?;
    let before = mem::replace(&mut *last_round.lock(), oldest.iter().flatten().cloned().collect());
    // While all is well, no hold stays the oldest for a whole round.
    let stuck = sales.iter().zip(oldest).filter(|(_, oldest)| oldest.as_ref().is_some_and(|id| before.contains(id)));
    let stuck = Vec::from_iter(stuck.map(|(sale, _)| &sale.sale_id));
    if stuck.is_empty() {
        return Ok(Work::Done);
    }
    let began = Instant::now();
    stock.drain().await?;
    let (jobs, pace) = (&stock.context.jobs, LocalLimiter::new());
    for sale in stuck {
        while sweep(&*stock, sale, began.elapsed() + GRACE, jobs.batch_size()).await? > 0 {
            jobs.pace(&pace).await;
        }
    }
    Ok(Work::Done)
}

/// Publishes one batch of the sale's holds that were last published `age` ago or earlier, and counts them.
pub(crate) async fn sweep(
    backend: &impl Backend,
    sale: &SaleId,
    age: Duration,
    most: usize,
) -> Result<usize, CallError> {
    let deadline = RequestContext::background().deadline;
    let holds = backend.sweep(deadline, sale, age, most).await?;
    if !holds.is_empty() {
        backend.publish(deadline, &holds).await?;
        metrics::counter!("seckill_repairs_total", "kind" => "swept").increment(holds.len() as u64);
    }
    Ok(holds.len())
}

/// Which of some orders the sweeper is looking after. An order's id does not name its sale, so every sale is asked.
pub(crate) async fn find_unrecorded(
    stock: Arc<Stock>,
    call: FindUnrecorded,
    request: RequestContext,
) -> Result<Vec<bool>, Problem> {
    let sales = stock.sales.read_all(request.deadline).await?;
    let counts = stock.holds.counts(request.deadline, &sales).await.map_err(CallError::not_done)?;
    let mut found = vec![false; call.orders.len()];
    for (sale, counts) in sales.iter().zip(counts) {
        if counts.epoch < sale.epoch {
            return Err(Problem::new(Reason::Unavailable, "a sale is being rebuilt"));
        }
        if counts.unrecorded > 0 && !call.orders.is_empty() {
            let here = stock.holds.are_unrecorded(request.deadline, &sale.sale_id, &call.orders).await;
            for (found, here) in found.iter_mut().zip(here.map_err(CallError::not_done)?) {
                *found |= here;
            }
        }
    }
    Ok(found)
}
