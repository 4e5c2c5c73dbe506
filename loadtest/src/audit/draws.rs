//! Recomputes each draw, and holds who was served, and what each was shown, against the result.

use std::collections::{HashMap, HashSet};

use chrono::TimeDelta;

use super::{
    books::{Orders, groups},
    claims::{Claim, Findings},
    tables::{Draw, DrawEntry, Order, Tables},
};
use crate::{
    Record, Said,
    draw_formula::{digest, hash},
};

/// An entry is timed when it reaches a gateway, and may take a request's time to reach its draw.
const REQUEST_TIME: TimeDelta = TimeDelta::seconds(3);
const CLOCK_SKEW: TimeDelta = TimeDelta::seconds(1);

/// One draw's entries and latecomers, in rank order if it is drawn.
pub(super) struct Line<'a> {
    draw: &'a Draw,
    entries: Vec<&'a DrawEntry>,
    is_drawn: bool,
}

pub(super) fn lines(tables: &Tables) -> Vec<Line<'_>> {
    let mut by_sale = groups(tables.entries.iter().map(|entry| (&entry.sale_id, entry)));
    let mut lines = Vec::new();
    for draw in &tables.draws {
        let mut entries = by_sale.remove(&draw.sale_id).unwrap_or_default();
        entries.sort_unstable_by_key(|entry| entry.number);
        let value = if draw.beacon.is_some() { draw.beacon_value.as_deref() } else { Some("") };
        let parts = [draw.secret.as_deref(), draw.digest.as_deref(), value];
        let seed = parts.into_iter().collect::<Option<Vec<_>>>().map(hash);
        if let Some(seed) = &seed {
            let fenced = entries.partition_point(|entry| Some(entry.number) <= draw.entries);
            entries[..fenced].sort_by_cached_key(|entry| hash([seed.as_str(), &entry.order_id]));
        }
        lines.push(Line { draw, entries, is_drawn: seed.is_some() });
    }
    lines
}

/// The entries that have no order row, as the orders that their buyers see.
pub(super) fn without_rows(lines: &[Line], tables: &Tables) -> Vec<Order> {
    let stored: HashSet<_> = tables.orders.iter().map(|order| &order.order_id).collect();
    let all = lines.iter().flat_map(|line| (1..).zip(&line.entries).map(move |(rank, entry)| (line, rank, entry)));
    let order = |(line, rank, entry): (&Line, i32, &&DrawEntry)| Order {
        order_id: entry.order_id.clone(),
        sale_id: entry.sale_id.clone(),
        buyer: entry.buyer.clone(),
        quantity: entry.quantity,
        request_id: entry.request_id.clone(),
        status: if line.has_lost(rank) { "rejected" } else { "queued" }.to_owned(),
        ..Order::default()
    };
    all.filter(|(.., entry)| !stored.contains(&entry.order_id)).map(order).collect()
}

pub(super) fn check(lines: &[Line], tables: &Tables, orders: &Orders, record: Option<&Record>, found: &mut Findings) {
    let told: HashSet<_> = tables.notices.iter().map(|notice| &notice.order_id).collect();
    for line in lines {
        line.check_fence(found);
        line.check_turns(tables, orders, found);
        for (_, loser) in (1..).zip(&line.entries).filter(|(rank, _)| line.has_lost(*rank)) {
            let is_told = told.contains(&loser.order_id);
            found.check(Claim::NoticesOnce, &loser.order_id, is_told, || "has lost, with no notice".to_owned());
        }
    }
    let drawn = lines.iter().filter(|line| line.is_drawn);
    let ranks: HashMap<_, u32> = drawn.flat_map(|line| line.entries.iter().map(|it| &*it.order_id).zip(1..)).collect();
    for answer in record.iter().flat_map(|record| &record.answers) {
        if let Said::Ranked { order, rank } = &answer.said {
            let right = ranks.get(order.as_str());
            found.check(Claim::RanksAreTrue, order, right == Some(rank), || format!("was shown {rank}, not {right:?}"));
        }
    }
}

impl Line<'_> {
    fn has_lost(&self, rank: i32) -> bool {
        self.draw.cutoff.is_some_and(|cutoff| rank > cutoff) && Some(rank) <= self.draw.entries
    }

    fn check_fence(&self, found: &mut Findings) {
        let Draw { sale_id, draw_at, commitment, entries: Some(fence), secret: Some(secret), .. } = self.draw else {
            return;
        };
        let fenced = Vec::from_iter(self.entries.iter().filter(|it| it.number <= *fence).map(|it| &*it.order_id));
        let is_whole = fenced.len() == *fence as usize && self.draw.digest == Some(digest(fenced));
        found.check(Claim::DrawsRecompute, sale_id, is_whole && hash([secret.as_str()]) == *commitment, || {
            if is_whole { "has another secret than it was committed to" } else { "has another digest than its entries" }
                .to_owned()
        });
        for entry in &self.entries {
            let (is_in, at) = (entry.number <= *fence, entry.requested_at);
            let is_right = if is_in { at < *draw_at + CLOCK_SKEW } else { at + REQUEST_TIME + CLOCK_SKEW > *draw_at };
            found.check(Claim::EntriesAreFenced, &entry.order_id, is_right, || {
                format!("came at {at}, and is {} the draw of {draw_at}", if is_in { "in" } else { "not in" })
            });
        }
    }

    fn check_turns(&self, tables: &Tables, orders: &Orders, found: &mut Findings) {
        let mut smallest_unserved: Option<&DrawEntry> = None;
        let mut smallest_waiting = i64::MAX;
        for (rank, &entry) in (1..).zip(&self.entries) {
            let Some(order) = orders.get(entry.order_id.as_str()) else { continue };
            if order.status == "queued" {
                smallest_waiting = smallest_waiting.min(entry.quantity.into());
                smallest_unserved = smallest_unserved.filter(|it| it.quantity <= entry.quantity).or(Some(entry));
            } else if order.status != "rejected" {
                let skipped = smallest_unserved.filter(|ahead| ahead.quantity <= entry.quantity);
                found.check(Claim::NobodyIsSkipped, &entry.order_id, self.is_drawn && skipped.is_none(), || {
                    format!("got units at rank {rank}, before {}", skipped.map_or("the draw", |it| &it.order_id))
                });
            } else if self.has_lost(rank) || order.reason.as_deref() == Some("not_drawn") {
                // Once a draw is over, a restock goes to latecomers.
                let is_latecomer_next = Some(rank) >= self.draw.entries;
                let smallest = smallest_unserved.filter(|it| it.quantity <= entry.quantity).or(Some(entry));
                smallest_unserved = smallest.filter(|_| !is_latecomer_next);
            }
        }
        let sale = tables.sales.iter().find(|sale| sale.sale_id == self.draw.sale_id);
        if let Some(sale) = sale.filter(|sale| self.is_drawn && !sale.frozen) {
            let free = sale.total - sale.sold;
            found.check(Claim::UnitsAreOffered, &sale.sale_id, free < smallest_waiting, || {
                format!("has {free} units free, and an entry waits for {smallest_waiting}")
            });
        }
    }
}
