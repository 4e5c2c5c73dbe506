//! Turns a batch of holds into orders: the ledger decides, coupons are redeemed, and the rows and their events are
//! written in one transaction. Every step gives the same answer when repeated, so the batch can stop anywhere.

use std::{cmp::Reverse, collections::HashSet};

use seckill_contract::{
    Cents,
    coupons::CouponStatus,
    internal::{
        coupon::{Claim, Redemption},
        records::{Hold, Purchase},
        stock::{Commit, Decision, Recorded},
    },
    orders::OrderStatus,
};
use seckill_resilience::CallError;
use seckill_runtime::telemetry;

use crate::{backend::Backend, clients::coupon::CouponClient, store::NewOrder};

/// Confirms a batch from Kafka.
pub async fn confirm(backend: &impl Backend, mut holds: Vec<Hold>) -> Result<(), CallError> {
    // Of several copies of one hold, only the newest epoch's may be decided.
    holds.sort_by_key(|hold| Reverse(hold.terms.epoch));
    let mut seen = HashSet::new();
    holds.retain(|hold| seen.insert(hold.purchase.order_id.clone()));

    let origins = holds.iter_mut().map(|hold| &mut hold.purchase.origin);
    let spans = telemetry::follow_all(origins, "seckill.requests process");
    telemetry::traced_batch(spans, async {
        let mut stale = decide_and_record(backend, holds).await?;
        // An entry is still first in its draw's line.
        stale.retain(|purchase| !purchase.is_entry);
        // Not waited for here: the rebuild that they wait for is itself waiting for this topic to drain.
        if stale.is_empty() { Ok(()) } else { backend.rejoin(&stale).await }
    })
    .await
}

/// Makes an order of each hold that the ledger decides. The rest, which it returns, were reserved before a rebuild and
/// have to be reserved again.
pub(crate) async fn decide_and_record(backend: &impl Backend, holds: Vec<Hold>) -> Result<Vec<Purchase>, CallError> {
    let commit = Commit { holds };
    let decisions = backend.commit(&commit).await?;
    let mut decided = Vec::new();
    let mut stale = Vec::new();
    for (asked, decision) in commit.holds.into_iter().zip(decisions) {
        match decision {
            Decision::Decided(hold) => decided.push(hold),
            Decision::Stale => stale.push(asked.purchase),
        }
    }

    if !decided.is_empty() {
        let orders =
            decided.iter().map(|hold| (hold.purchase.sale_id.clone(), hold.purchase.order_id.clone())).collect();
        backend.create_orders(decided).await?;
        // If this is lost, the sweeper sends the holds once more and it is said again.
        let _ = backend.recorded(Recorded { orders }).await;
    }
    Ok(stale)
}

/// The orders that decided holds become, each with its coupon redeemed or deferred.
pub(crate) async fn with_coupons(coupons: &CouponClient, decided: Vec<Hold>) -> Vec<NewOrder> {
    let claims = decided.iter().filter_map(claim).collect();
    let mut redemptions = coupons.redeem_or_defer(claims).await.unwrap_or_default().into_iter();
    let deferred = Redemption { status: CouponStatus::Deferred, discount_cents: Cents::ZERO };
    let new_order = |hold: Hold| {
        let coupon = claim(&hold).map(|_| redemptions.next().unwrap_or(deferred));
        let status = if hold.terms.refusal.is_some() { OrderStatus::Rejected } else { OrderStatus::Confirmed };
        NewOrder { price: price(&hold), hold, status, coupon }
    };
    decided.into_iter().map(new_order).collect()
}

fn claim(hold: &Hold) -> Option<Claim> {
    let code = hold.purchase.coupon_code.as_ref().filter(|_| hold.terms.refusal.is_none())?;
    let Purchase { order_id, origin, buyer, sale_id, requested_at, .. } = hold.purchase.clone();
    Some(Claim {
        order_id,
        code: code.clone(),
        price_cents: price(hold),
        origin,
        buyer: Some(buyer),
        sale_id: Some(sale_id),
        requested_at: Some(requested_at),
    })
}

fn price(hold: &Hold) -> Cents {
    hold.terms.price_cents.times(hold.purchase.quantity)
}
