//! What buyers, operators and anyone else are told of a draw.

use std::{sync::Arc, time::Duration};

use seckill_contract::{
    Beacon, BuyerId, OrderId,
    draws::{Draw, DrawProgress},
    error::{Problem, Reason},
    internal::order::{ReadDraw, ReadEntries, SetBeaconValue},
    orders::{Order, OrderStatus},
};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::http::RequestContext;
use tokio::time::sleep;

use super::{enter, line};
use crate::{
    Orders,
    store::{DrawRow, KNOWN_TO_ALL_AFTER},
};

const IDS_PER_PAGE: usize = 20_000;
/// How long a reader who comes right at `drawAt` waits for the digest.
const DIGEST_TIMEOUT: Duration = Duration::from_millis(1_200);
const DIGEST_POLL: Duration = Duration::from_millis(100);

/// An entry, as its draw knows it.
pub(crate) struct Entry {
    /// How it reads if it has no order row.
    pub(crate) order: Order,
    /// It may have been offered units, and so may have a row.
    pub(crate) is_within_horizon: bool,
}

/// Nothing if the order is no entry, or its draw does not have it.
pub(crate) async fn entry(
    orders: &Orders,
    order_id: &OrderId,
    buyer: &BuyerId,
    deadline: Deadline,
) -> Result<Option<Entry>, CallError> {
    let Some(tag) = orders.ids.tag_of(order_id, buyer) else { return Ok(None) };
    let Some(draw) = deadline.bound(orders.draws.find(tag)).await? else { return Ok(None) };
    let mut order = Order::new(order_id.clone(), OrderStatus::Queued);
    order.sale_id = Some(draw.sale_id.clone());
    if !draw.is_drawn() && draw.cutoff.is_none() {
        return Ok(Some(Entry { order, is_within_horizon: false }));
    }

    let rank = deadline.bound(orders.draws.line(&draw)).await?.rank(order_id);
    // A draw that ended before its beacon had a value ranks no entry, and they have all lost.
    let Some(place) = rank.or(draw.entries.filter(|_| !draw.is_drawn())) else { return Ok(None) };
    order.rank = rank.filter(|_| draw.is_drawn());
    if draw.has_lost(place) {
        if draw.is_newly_cut_off {
            sleep(KNOWN_TO_ALL_AFTER).await;
        }
        order.status = OrderStatus::Rejected;
        order.reason = Some(Reason::NotDrawn);
    }
    Ok(Some(Entry { order, is_within_horizon: place <= draw.horizon && !draw.has_lost(place) }))
}

pub(crate) async fn progress(
    orders: Arc<Orders>,
    call: ReadDraw,
    request: RequestContext,
) -> Result<Option<DrawProgress>, Problem> {
    let tag = orders.ids.tag(&call.sale_id);
    let patience = request.deadline.min(Deadline::after(DIGEST_TIMEOUT));
    let mut draw = orders.draws.find(&tag).await?;
    if draw.is_none() && call.is_due {
        draw = enter::follow_terms(&*orders, &call.sale_id).await.map_err(CallError::not_done)?.map(Arc::new);
    }
    while call.is_due && draw.as_ref().is_some_and(|draw| draw.digest.is_none()) && patience.remaining() > DIGEST_POLL {
        sleep(DIGEST_POLL).await;
        draw = orders.draws.find(&tag).await?;
    }
    Ok(draw.as_deref().map(shown))
}

pub(crate) async fn entries(
    orders: Arc<Orders>,
    call: ReadEntries,
    request: RequestContext,
) -> Result<String, Problem> {
    let draw = drawn(&orders, &orders.ids.tag(&call.sale_id)).await?;
    let line = request.deadline.bound(orders.draws.line(&draw)).await;
    let line = line.map_err(|_| Problem::new(Reason::Unavailable, "the draw is being made"))?;
    Ok(line.entries_after(call.after_rank, IDS_PER_PAGE).map(|id| format!("{id}\n")).collect())
}

pub(crate) async fn set_beacon_value(
    orders: Arc<Orders>,
    call: SetBeaconValue,
    _: RequestContext,
) -> Result<DrawProgress, Problem> {
    let store = &orders.draws.store;
    store.set_beacon_value(&call.sale_id, &call.value).await?;
    let cause = match store.find(&orders.ids.tag(&call.sale_id)).await.map_err(|_| Reason::OutcomeUnknown)? {
        Some(draw) if draw.beacon_value.as_deref() == Some(call.value.as_str()) => {
            sleep(KNOWN_TO_ALL_AFTER).await;
            return Ok(shown(&draw));
        }
        Some(DrawRow { beacon_value: Some(_), .. }) => "the draw has another value already",
        Some(DrawRow { cutoff: Some(_), .. }) => "the sale ended before it was given",
        _ => "the draw takes it only once its digest is published",
    };
    Err(Problem::new(Reason::WrongState, format!("beaconValue: {cause}")))
}

/// Another replica's view may have shown it drawn before this one's does.
async fn drawn(orders: &Orders, tag: &str) -> Result<Arc<DrawRow>, Problem> {
    if let Some(draw) = orders.draws.find(tag).await?.filter(|draw| draw.is_drawn()) {
        return Ok(draw);
    }
    let draw = orders.draws.store.find(tag).await?.filter(DrawRow::is_drawn);
    draw.map(Arc::new).ok_or_else(|| Problem::new(Reason::WrongState, "the draw has not been made yet"))
}

fn shown(row: &DrawRow) -> DrawProgress {
    let beacon = row.beacon.as_deref().and_then(|name| name.parse::<Beacon>().ok());
    let mut draw = Draw::new(row.commitment.clone(), row.draw_at, beacon);
    draw.entries = row.entries.filter(|_| row.digest.is_some());
    draw.digest = row.digest.clone();
    if let Some((secret, _, beacon_value)) = row.seed_parts() {
        draw.secret = Some(secret.to_owned());
        draw.beacon_value = Some(beacon_value.to_owned());
        draw.seed = line::seed(row);
    }
    let mut progress = DrawProgress::new(draw);
    progress.entered = row.entries.unwrap_or(row.accepted);
    progress.latecomers = row.accepted - progress.entered;
    progress.rank_reached = row.rank_reached();
    progress
}
