//! One draw's entries in rank order, with its latecomers behind them. It takes 22 bytes an entry.
//!
//! Ranks are stored nowhere. Each replica works them out, and holds what it read against the published digest.

use std::{collections::HashMap, mem};

use seckill_contract::OrderId;
use seckill_resilience::CallError;
use tokio::task::spawn_blocking;

use super::formula::{self, Id};
use crate::store::{DrawRow, DrawStore};

/// Entries read in one query.
const PAGE: u32 = 10_000;

/// A draw's line. It starts empty, and [`Line::catch_up`] may be stopped at any await.
#[derive(Default)]
pub struct Line {
    /// In the order of acceptance while they are read, then of their ids, and in rank order once drawn.
    entries: Vec<Place>,
    /// Set once all entries are read.
    digest: Option<String>,
    /// Once drawn: the entries' ranks, in the order of their ids.
    ranks: Option<Vec<u32>>,
    latecomers: Vec<Place>,
    latecomer_ranks: HashMap<Id, u32>,
}

#[derive(Clone, Copy)]
struct Place {
    id: Id,
    quantity: u16,
}

/// An entry or a latecomer that the ledger has yet to decide.
#[derive(Clone, Copy, Debug)]
pub(super) struct Standby {
    pub(super) rank: u32,
    pub(super) quantity: i32,
    id: Id,
}

impl Line {
    /// Whether it has everyone in `draw`, and their ranks if they have any.
    pub(super) fn is_complete(&self, draw: &DrawRow) -> bool {
        self.digest.is_some() && (self.ranks.is_some() || !draw.is_drawn()) && self.len() >= draw.accepted
    }

    /// Reads what it lacks of a draw that is fenced, and ranks it if it is drawn.
    pub async fn catch_up(&mut self, store: &DrawStore, draw: &DrawRow) -> Result<(), CallError> {
        let Some(entries) = draw.entries else { return Ok(()) };
        while self.len() < draw.accepted {
            let (after, last) = (self.len(), draw.accepted.min(self.len() + PAGE));
            let page = store.places(&draw.sale_id, after, last).await?;
            if page.len() as u32 != last - after {
                return Err(damaged(draw));
            }
            for (id, quantity) in page {
                let place = Place { id, quantity };
                if self.len() < entries {
                    self.entries.push(place);
                } else {
                    self.latecomers.push(place);
                    self.latecomer_ranks.insert(id, self.len());
                }
            }
        }
        if self.digest.is_none() {
            self.work_aside(Self::sort_by_id).await?;
        }
        if draw.digest.is_some() && draw.digest != self.digest {
            return Err(damaged(draw));
        }
        if let Some(seed) = seed(draw).filter(|_| self.ranks.is_none()) {
            self.work_aside(move |line| line.sort_by_rank(&seed)).await?;
        }
        Ok(())
    }

    /// The hash of the entries, once they are all read.
    pub fn digest(&self) -> Option<&str> {
        self.digest.as_deref()
    }

    /// Nothing if the order is not in the line, or is an entry that is not drawn yet.
    pub fn rank(&self, order: &OrderId) -> Option<u32> {
        let mut id = Id::default();
        hex::decode_to_slice(order.as_str(), &mut id).ok()?;
        let drawn = self.ranks.as_ref().and_then(|ranks| {
            let found = ranks.binary_search_by_key(&id, |&rank| self.entries[rank as usize - 1].id);
            found.ok().map(|index| ranks[index])
        });
        drawn.or_else(|| self.latecomer_ranks.get(&id).copied())
    }

    /// Up to `most` entries, from behind this rank.
    pub(super) fn entries_after(&self, rank: u32, most: usize) -> impl Iterator<Item = OrderId> {
        self.entries.iter().skip(rank as usize).take(most).map(|place| order_id(&place.id))
    }

    /// Those who still wait, in rank order.
    pub(super) fn standbys<'a>(&'a self, draw: &'a DrawRow) -> impl Iterator<Item = Standby> + 'a {
        let entries = (1..).zip(&self.entries).take(draw.cutoff.unwrap_or(u32::MAX) as usize);
        let latecomers = (self.entries.len() as u32 + 1..).zip(&self.latecomers);
        let standby = |(rank, place): (u32, &Place)| Standby { rank, quantity: place.quantity.into(), id: place.id };
        entries.chain(latecomers).map(standby).filter(|it| it.rank > draw.decided_through(it.quantity))
    }

    fn len(&self) -> u32 {
        (self.entries.len() + self.latecomers.len()) as u32
    }

    /// A million hashes would hold up the requests on this thread. If this is stopped, the line is read again.
    async fn work_aside(&mut self, work: impl FnOnce(&mut Self) + Send + 'static) -> Result<(), CallError> {
        let mut line = mem::take(self);
        let is_small = line.len() <= PAGE;
        let work = move || {
            work(&mut line);
            line
        };
        *self = if is_small { work() } else { spawn_blocking(work).await.map_err(CallError::failed)? };
        Ok(())
    }

    fn sort_by_id(&mut self) {
        self.entries.shrink_to_fit();
        self.entries.sort_unstable_by_key(|place| u128::from_be_bytes(place.id));
        self.digest = Some(formula::digest(self.entries.iter().map(|place| &place.id)));
    }

    fn sort_by_rank(&mut self, seed: &str) {
        let mut tickets: Vec<_> =
            self.entries.iter().map(|place| formula::ticket(seed, &place.id)).zip(0_u32..).collect();
        tickets.sort_unstable();
        let mut ranks = vec![0; tickets.len()];
        for (rank, &(_, index)) in (1..).zip(&tickets) {
            ranks[index as usize] = rank;
        }
        self.entries = tickets.iter().map(|&(_, index)| self.entries[index as usize]).collect();
        self.ranks = Some(ranks);
    }
}

impl Standby {
    pub(super) fn order_id(&self) -> OrderId {
        order_id(&self.id)
    }
}

/// Nothing until the draw is drawn.
pub(super) fn seed(draw: &DrawRow) -> Option<String> {
    let (secret, digest, beacon_value) = draw.seed_parts()?;
    Some(formula::seed(secret, digest, beacon_value))
}

fn order_id(id: &Id) -> OrderId {
    hex::encode(id).parse().expect("sixteen bytes in hexadecimal are an order id")
}

fn damaged(draw: &DrawRow) -> CallError {
    tracing::error!(sale = %draw.sale_id, "a draw's entries are not those that were accepted");
    CallError::failed("the draw's entries are damaged").not_done()
}
