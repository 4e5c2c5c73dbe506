//! Takes each draw through its life: fence, digest, offers, and the end. Any replica may take any step, and die in it.

use std::sync::Arc;

use chrono::Utc;
use futures_util::{StreamExt, stream};
use seckill_contract::{internal::stock::ReadSale, sales::Sale};
use seckill_resilience::CallError;
use seckill_runtime::{Work, http::RequestContext};

use super::{enter, line::Line, serve::serve, view::POLL_EVERY};
use crate::{
    Orders,
    store::{DrawRow, KNOWN_TO_ALL_AFTER},
};

/// Half of the connections to PostgreSQL.
const DRAWS_AT_ONCE: usize = 4;
/// The horizon is kept this many ranks ahead of the offers, so that a freed unit need not wait for it.
const LOOKAHEAD: u32 = 50;

pub(crate) fn start(orders: &Arc<Orders>) {
    let context = &orders.context;
    context.tasks.every(POLL_EVERY, orders.clone(), |orders| async move { orders.draws.poll().await });
    context.jobs.start(POLL_EVERY, orders.clone(), round);
    // Paced by the clock and not by the backlog, so that the losers' notices hold up no other event for long.
    context.tasks.every(POLL_EVERY, orders.clone(), |orders| async move {
        for draw in orders.draws.active().iter().filter(|draw| draw.has_untold_losers() && !draw.is_newly_cut_off) {
            // The guard has logged the error, and the next tick tries again.
            let _ = tell_losers(&orders, draw).await;
        }
    });
}

async fn round(orders: Arc<Orders>) -> Result<Work, CallError> {
    let turns: Vec<_> = orders.draws.active().into_iter().map(|draw| take_turn(&orders, draw)).collect();
    let outcomes: Vec<_> = stream::iter(turns).buffer_unordered(DRAWS_AT_ONCE).collect().await;
    // One draw's error, which its guard has logged, must not make the others back off.
    Ok(if outcomes.contains(&Ok(Work::More)) { Work::More } else { Work::Done })
}

async fn take_turn(orders: &Orders, seen: Arc<DrawRow>) -> Result<Work, CallError> {
    let (draws, sale) = (&orders.draws, &seen.sale_id);
    if seen.is_resting {
        return Ok(Work::Done);
    }
    if seen.entries.is_none() {
        if seen.is_due {
            enter::follow_terms(orders, sale).await?;
        }
        return Ok(Work::Done);
    }
    // The view's cursors may be behind the last turn's.
    let Some(draw) = draws.store.find(&seen.tag).await?.map(Arc::new) else { return Ok(Work::Done) };
    let line = draws.line(&draw).await?;
    if let (None, Some(digest)) = (&draw.digest, line.digest()) {
        draws.store.publish_digest(sale, digest).await?;
        return Ok(Work::More);
    }
    if draw.is_drawn() || draw.cutoff.is_some() {
        return offer(orders, &draw, &line).await;
    }
    if is_over(orders, &draw, false).await? {
        draws.store.cut_off(sale).await?;
    }
    Ok(Work::Done)
}

async fn offer(orders: &Orders, draw: &DrawRow, line: &Line) -> Result<Work, CallError> {
    let (store, sale, batch) = (&orders.draws.store, &draw.sale_id, orders.context.jobs.batch_size());
    if line.standbys(draw).next().is_none() {
        if !draw.has_untold_losers() {
            store.rest(draw).await?;
        }
        return Ok(Work::Done);
    }
    // With no unit in sight the first in line goes alone, so that a draw which cannot move costs little.
    let (units, free) = orders.stock.last_seen(sale).map_or((0, 0), |seen| (seen.0.stock as usize, seen.1));
    let most = units.clamp(1, batch);
    let mut served = serve(orders, draw, line, if free == 0 { 1 } else { most }, false).await?;
    let is_over = is_over(orders, draw, served.sold_out).await?;
    if is_over && draw.cutoff.is_none() {
        store.cut_off(sale).await?;
        return Ok(Work::More);
    }
    if is_over || served.decided > 0 && free == 0 {
        served = serve(orders, draw, line, if is_over { batch } else { most }, is_over).await?;
    }
    let wanted = if free == 0 { served.wanted_rank } else { served.wanted_rank.max(draw.rank_reached() + free as u32) };
    if served.wanted_rank + LOOKAHEAD / 2 > draw.servable || wanted > draw.horizon {
        let step = f64::from(orders.offers_per_second()) * KNOWN_TO_ALL_AFTER.as_secs_f64();
        store.raise_horizon(sale, wanted + LOOKAHEAD, step.ceil() as u32, KNOWN_TO_ALL_AFTER).await?;
    }
    Ok(if served.decided > 0 { Work::More } else { Work::Done })
}

/// Whether nobody who waits can still be served: the sale has ended, or every unit is paid for.
async fn is_over(orders: &Orders, draw: &DrawRow, sold_out: bool) -> Result<bool, CallError> {
    let paid = if sold_out { orders.draws.store.units_if_all_paid(&draw.sale_id).await? } else { 0 };
    let is_over = |sale: &Sale| sale.ends_at <= Utc::now() || (1..=paid).contains(&sale.stock);
    if orders.stock.last_seen(&draw.sale_id).is_some_and(|seen| !is_over(&seen.0)) {
        return Ok(false);
    }
    // The operator may have just restocked it, or made it longer. An archived sale is in no copy at all.
    let read = ReadSale { sale_id: draw.sale_id.clone() };
    Ok(is_over(&orders.stock.ledger.call(&read, &RequestContext::background()).await?))
}

async fn tell_losers(orders: &Orders, draw: &Arc<DrawRow>) -> Result<(), CallError> {
    let batch = orders.context.jobs.batch_size();
    let after = draw.told.max(draw.cutoff.unwrap_or_default());
    let ids: Vec<_> = orders.draws.line(draw).await?.entries_after(after, batch).collect();
    let losers = orders.draws.store.entries(&ids).await?;
    orders.store.tell_losers(draw, after, &losers).await
}
