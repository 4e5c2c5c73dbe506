//! A purchase: reserve in Redis, publish to Kafka, answer `202`. With stock unreachable, the waiting list instead.
//!
//! Every answer is true. A refusal or a `503` means that this request created nothing; whatever may have been sent
//! ends in `202` or `504`; and the repeat of an accepted request is never refused with a `409`. No purchase takes units
//! before those that were waiting when it arrived.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use seckill_contract::{
    Feature,
    error::{Problem, Reason},
    internal::{
        order::Buy,
        records::{Hold, Purchase},
        stock::{ReadSoldOutLease, Reservation, SoldOutLease},
    },
    orders::{Accepted, OrderStatus},
};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::{http::RequestContext, telemetry};
use tracing::Instrument;

use crate::{Orders, backend::Backend, draw};

/// The longest that the fallback spends on asking PostgreSQL whether the purchase is a repeat.
const REPEAT_CHECK_TIMEOUT: Duration = Duration::from_millis(100);

/// The purchase route.
pub(crate) async fn answer(orders: Arc<Orders>, call: Buy, request: RequestContext) -> Result<Accepted, Problem> {
    let Buy {
        sale_id,
        buyer,
        key,
        quantity,
        coupon_code,
        price_cents,
        requested_at,
        is_entry,
        unless_repeat,
        is_archived,
    } = call;
    let order_id =
        if is_entry { orders.ids.derive_entry(&sale_id, &buyer) } else { orders.ids.derive(&sale_id, &buyer, &key) };
    let origin = request.origin.clone();
    let purchase =
        Purchase { order_id, sale_id, buyer, quantity, coupon_code, price_cents, requested_at, origin, is_entry };
    let mut accepted = match unless_repeat {
        _ if is_entry => Box::pin(draw::enter::answer(&orders, purchase, unless_repeat, &request)).await?,
        _ if is_archived => match orders.lookup.status(&purchase.order_id, request.deadline).await? {
            OrderStatus::Queued => return Err(Reason::Ended.into()),
            status => accepted(purchase, status, status != OrderStatus::Rejected, None),
        },
        Some(reason) => Box::pin(find_repeat(&*orders, purchase, request.deadline)).await?.ok_or(reason)?,
        None => buy(&*orders, purchase, request.deadline).await?,
    };
    accepted.degraded.extend(troubles_ahead(&orders));
    Ok(accepted)
}

/// Places a purchase, or finds the order that it repeats.
pub async fn buy(backend: &impl Backend, purchase: Purchase, deadline: Deadline) -> Result<Accepted, Problem> {
    let started = Instant::now();
    let mut last_waiter = None;
    if backend.has_waiters(&purchase.sale_id).await {
        // The list is asked before Redis, since a waiter leaves the one only when the other knows it.
        let position = backend.position(&purchase, deadline).await?;
        if position.is_waiting {
            return Ok(accepted(purchase, OrderStatus::Queued, false, [Feature::Stock]));
        }
        last_waiter = position.last_place;
    }

    let mut reservation = backend.reserve(&purchase, last_waiter.is_some(), deadline).await;
    // Joining at once would be fair too, but then a busy sale's list would never be empty.
    if let (Ok(Reservation::Behind), Some(last_place)) = (&reservation, last_waiter)
        && backend.outwait_waiters(&purchase, last_place, deadline).await
    {
        reservation = backend.reserve(&purchase, false, deadline).await;
    }

    let slow_stock = if_slow(backend, started, Feature::Stock);
    let (cause, error) = match reservation {
        Ok(Reservation::Held(terms)) => {
            return Ok(publish(backend, Hold { purchase, terms }, deadline, slow_stock).await);
        }
        Ok(Reservation::Known { reserved }) => {
            let status = backend.status(&purchase.order_id, deadline).await?;
            return Ok(accepted(purchase, status, reserved, slow_stock));
        }
        Ok(Reservation::Refused { reason, order_id }) => return Err(Problem::from(reason).with_order(order_id)),
        Ok(Reservation::Behind) => ("behind_waiters", CallError::unreachable("the waiting list is being served first")),
        Ok(Reservation::Recovering | Reservation::Unanswered { .. }) => {
            ("recovering", CallError::unreachable("rebuilding"))
        }
        Err(error) => (error.cause.as_str(), error),
    };
    Box::pin(wait(backend, purchase, deadline, cause, error)).await
}

/// The order that a purchase repeats, if any. It takes no units.
async fn find_repeat(
    backend: &impl Backend,
    purchase: Purchase,
    deadline: Deadline,
) -> Result<Option<Accepted>, Problem> {
    if backend.has_waiters(&purchase.sale_id).await && backend.position(&purchase, deadline).await?.is_waiting {
        return Ok(Some(accepted(purchase, OrderStatus::Queued, false, [Feature::Stock])));
    }
    let reserved = match backend.reserve(&purchase, true, deadline).await.map_err(CallError::not_done)? {
        Reservation::Held(_) => true,
        Reservation::Known { reserved } => reserved,
        Reservation::Refused { .. } | Reservation::Behind => return Ok(None),
        Reservation::Recovering | Reservation::Unanswered { .. } => return Err(Reason::Unavailable.into()),
    };
    let status = backend.status(&purchase.order_id, deadline).await?;
    Ok(Some(accepted(purchase, status, reserved, None)))
}

/// A gateway may refuse from memory only the buyers whom Redis would refuse, and Redis knows nothing of waiters.
pub async fn sold_out_lease(
    backend: &impl Backend,
    call: ReadSoldOutLease,
    request: RequestContext,
) -> Result<SoldOutLease, Problem> {
    if backend.has_waiters(&call.sale_id).await {
        return Ok(SoldOutLease { cursor: call.cursor, ..SoldOutLease::default() });
    }
    Ok(backend.sold_out_lease(&call, &request).await.map_err(CallError::not_done)?)
}

/// The hold is safe in Redis, so the answer is the same if Kafka fails. The sweeper publishes it then.
async fn publish(backend: &impl Backend, mut hold: Hold, deadline: Deadline, slow_stock: Option<Feature>) -> Accepted {
    let started = Instant::now();
    let span = telemetry::follow(&mut hold.purchase.origin, "seckill.requests publish");
    let kafka = match backend.publish(&hold, deadline).instrument(span).await {
        Ok(()) => if_slow(backend, started, Feature::Kafka),
        Err(error) => {
            telemetry::fallback(Feature::Kafka, error.cause.as_str());
            Some(Feature::Kafka)
        }
    };
    accepted(hold.purchase, OrderStatus::Queued, true, slow_stock.into_iter().chain(kafka))
}

/// The fallback: join the waiting list, to be reserved or refused in turn. `error` is why there are no units yet.
async fn wait(
    backend: &impl Backend,
    mut purchase: Purchase,
    deadline: Deadline,
    cause: &'static str,
    error: CallError,
) -> Result<Accepted, Problem> {
    let known = backend.status(&purchase.order_id, deadline.min(Deadline::after(REPEAT_CHECK_TIMEOUT))).await;
    if let Some(status) = known.ok().filter(|&status| status != OrderStatus::Queued) {
        return Ok(accepted(purchase, status, status != OrderStatus::Rejected, [Feature::Stock]));
    }

    let span = telemetry::follow(&mut purchase.origin, "waiting list join");
    match backend.join(&purchase, deadline).instrument(span).await {
        Ok(true) => {
            telemetry::fallback(Feature::Stock, cause);
            Ok(accepted(purchase, OrderStatus::Queued, false, [Feature::Stock]))
        }
        Err(unjoined) if unjoined.maybe_done => Err(unjoined.into()),
        Ok(false) | Err(_) => Err(error.into()),
    }
}

/// A slow dependency is named in the reply. The gateway then doesn't hold the time against this service, whose
/// breaker would turn a slow "yes" into a quick "no" for everyone.
fn if_slow(backend: &impl Backend, started: Instant, feature: Feature) -> Option<Feature> {
    (started.elapsed() >= backend.slow_after()).then_some(feature)
}

fn accepted(
    purchase: Purchase,
    status: OrderStatus,
    reserved: bool,
    met: impl IntoIterator<Item = Feature>,
) -> Accepted {
    let degraded = met.into_iter().collect();
    Accepted { order_id: purchase.order_id, status, reserved, degraded, request_id: purchase.origin.request_id }
}

/// What an accepted purchase is yet to need, and is degraded.
fn troubles_ahead(orders: &Orders) -> impl Iterator<Item = Feature> {
    let forced = orders.context.rules.forces(Feature::Postgres);
    let postgres = forced || orders.store.database.is_degraded();
    if postgres {
        telemetry::fallback(Feature::Postgres, if forced { "forced" } else { "breaker_open" });
    }
    [orders.coupon.is_degraded().then_some(Feature::Coupon), postgres.then_some(Feature::Postgres)]
        .into_iter()
        .flatten()
}
