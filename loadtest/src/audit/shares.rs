//! How much of each sale went to scripts.

use std::collections::HashMap;

use serde::Serialize;

use super::tables::Tables;
use crate::Record;

/// The scripts' part in one kind of sale.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScriptShare {
    /// `race` or `draw`.
    pub kind: &'static str,
    /// Of all the buyers.
    pub accounts: f64,
    /// Of the units that were confirmed, whether or not they were then paid for.
    pub units: f64,
    pub units_confirmed: i64,
}

pub(super) fn of(record: &Record, tables: &Tables) -> Vec<ScriptShare> {
    let (buyers, scripts) = record.crowd;
    let mut units = HashMap::<_, (i64, i64)>::new();
    for order in tables.orders.iter().filter(|order| order.status != "rejected") {
        let kind = if tables.draws.iter().any(|draw| draw.sale_id == order.sale_id) { "draw" } else { "race" };
        let is_script = record.buyer_number(&order.buyer).is_some_and(|buyer| buyer < scripts);
        let (theirs, all) = units.entry(kind).or_default();
        *theirs += i64::from(order.quantity) * i64::from(is_script);
        *all += i64::from(order.quantity);
    }
    let accounts = f64::from(scripts) / f64::from(buyers.max(1));
    let share = |kind| {
        let &(theirs, all) = units.get(kind)?;
        Some(ScriptShare { kind, accounts, units: theirs as f64 / all as f64, units_confirmed: all })
    };
    ["race", "draw"].into_iter().filter_map(share).collect()
}
