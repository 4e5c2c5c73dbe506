//! Offers a draw's units down its ranks.
//!
//! An entry is passed only once the ledger has decided it, so losing Redis or Kafka costs nobody their rank. Every replica
//! serves every draw. Each offer starts from the front of the line, so two at once get the same answers.

use std::collections::{BTreeMap, HashSet};

use seckill_contract::{
    error::Reason,
    internal::stock::{Offer, Reservation},
};
use seckill_resilience::CallError;

use super::{backend::DrawBackend, line::Line};
use crate::{serve::decide, store::DrawRow};

/// What one offer came to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Served {
    /// How many entries it decided.
    pub decided: usize,
    /// The rank up to which the next offers should be allowed to go.
    pub wanted_rank: u32,
    /// No unit was left.
    pub sold_out: bool,
}

/// Offers units to the first `most` who wait. An entry that wants more than is left stays first in line, and the offer
/// goes on to smaller ones behind it.
pub async fn serve(
    backend: &impl DrawBackend,
    draw: &DrawRow,
    line: &Line,
    most: usize,
    is_last: bool,
) -> Result<Served, CallError> {
    let mut offer = Offer { yields_to: None, is_last };
    loop {
        let fitting = line.standbys(draw).filter(|it| offer.yields_to.is_none_or(|large| it.quantity < large.get()));
        let mut front: Vec<_> = fitting.take(most).collect();
        let wanted_rank = front.last().map_or(0, |last| last.rank);
        front.retain(|standby| standby.rank <= draw.servable);
        if front.is_empty() {
            return Ok(Served { wanted_rank, ..Served::default() });
        }

        let ids: Vec<_> = front.iter().map(|standby| standby.order_id()).collect();
        let entries = backend.draws().await.entries(&ids).await?;
        let reservations = backend.offer(&entries, offer).await?;
        let refused = |reason| Reservation::Refused { reason, order_id: None };
        let sold_out = reservations.contains(&refused(Reason::SoldOut));
        let too_large = entries.iter().zip(&reservations).filter(|(_, it)| **it == refused(Reason::InsufficientStock));
        let too_large = too_large.map(|(entry, _)| entry.quantity).min();

        let decided: HashSet<_> = decide(backend, entries, reservations).await?.into_iter().collect();
        let (mut cursors, mut held_up) = (BTreeMap::new(), HashSet::new());
        for (standby, id) in front.iter().zip(&ids) {
            if !decided.contains(id) {
                held_up.insert(standby.quantity);
            } else if !held_up.contains(&standby.quantity) {
                cursors.insert(standby.quantity, standby.rank);
            }
        }
        if !cursors.is_empty() {
            backend.draws().await.advance_cursors(&draw.sale_id, &cursors).await?;
        } else if too_large.is_some() {
            offer.yields_to = too_large;
            continue;
        }
        return Ok(Served { decided: decided.len(), wanted_rank, sold_out });
    }
}
