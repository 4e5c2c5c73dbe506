//! Calls that the stock service answers. A reply that is a list is in the order of the request's.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::call;
use crate::{
    Beacon, OrderId, Quantity, SaleId, Time,
    back_office::Page,
    error::Reason,
    internal::records::{Hold, Purchase, Terms},
    sales::{Books, Sale, SaleBody},
};

call! {
    /// Takes units in Redis.
    "reserve", L1, Reserve {
        purchases: Vec<Purchase>,
        /// These were already answered `202`: the window is judged by the time of the request, and a refusal is stored.
        from_waiting_list: bool,
        /// With `from_waiting_list`: a frozen sale stores no refusal, so that they can go on waiting.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pause_if_frozen: bool,
        /// Others are waiting, so these may take no units. A repeat or a refusal is answered as ever.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        behind_waiters: bool,
        /// These are a draw's entries, in rank order.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        offer: Option<Offer>,
    } -> Vec<Reservation>
}

/// How units are offered to a draw's entries. An entry that finds none is left as it was, so that it keeps its rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Offer {
    /// An entry for this many was passed over for a lack of units. If that many are free now, nobody may take any.
    pub yields_to: Option<Quantity>,
    /// The draw is over, so an entry that finds no units is refused for good.
    pub is_last: bool,
}

/// What Redis made of one purchase.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Reservation {
    /// Redis holds the purchase on these terms, and the ledger has yet to see it.
    Held(Terms),
    /// The id was decided before. Its order exists, or the sweeper will see to it.
    Known { reserved: bool },
    /// Nothing was stored.
    Refused { reason: Reason, order_id: Option<OrderId> },
    /// It would have got its units, had it not been sent `behind_waiters`. Nothing was stored.
    Behind,
    /// The sale's Redis data is being rebuilt. Nothing was stored.
    Recovering,
    /// Redis did not answer for this sale.
    Unanswered { maybe_done: bool },
}

call! {
    /// Asks the ledger to decide.
    "commit", Last, Commit { holds: Vec<Hold> } -> Vec<Decision>
}

/// What the ledger made of one hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Decision {
    /// The hold as the ledger first stored it, with `refusal` set unless its units are sold *now*.
    Decided(Hold),
    /// Undecided, and reserved in an earlier epoch: it has to be reserved again.
    Stale,
}

call! {
    /// Says that these orders have their rows, so that the sweeper can forget their holds.
    "recorded", Last, Recorded { orders: Vec<(SaleId, OrderId)> } -> ()
}

call! {
    /// Whether Redis holds each of these orders until it has a row. Refused while any sale is being rebuilt.
    "unrecorded", L2, FindUnrecorded { orders: Vec<OrderId> } -> Vec<bool>
}

call! {
    /// Every sale that is not archived, with what is left of it.
    "board", Last, ReadStockSnapshot {
        /// Asks for what renews sold-out leases.
        #[serde(default)]
        with_sold_out: bool,
    } -> StockSnapshot
}

/// Every sale and its stock at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StockSnapshot {
    /// `remaining` is null while Redis is unreachable or the sale is being rebuilt.
    pub sales: Vec<(Sale, Option<i64>)>,
    pub read_at: Time,
    pub redis_reachable: bool,
    /// False if the list of sales comes from memory, and so may lack a new one.
    pub postgres_reachable: bool,
    /// How long Redis has lately taken to answer.
    pub redis_latency: Duration,
    /// Accepted purchases that wait in Kafka to be confirmed.
    pub backlog: u64,
    /// Goes up whenever a sale is archived. Zero if none ever was.
    #[serde(default)]
    pub archive_version: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sold_out: Option<SoldOut>,
}

/// Renews the lease of every sale that is sold out, for whoever knows all its buyers and finds that nobody waits in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SoldOut {
    /// For each of the snapshot's sales that is sold out, the cursor after its last buyer.
    pub cursors: Vec<Option<String>>,
    /// Counted from when the call was *sent*.
    pub lasts: Duration,
}

call! {
    /// Asks for the right to refuse purchases from memory. The gateway asks the order service, which passes the call
    /// on to stock only while the sale's waiting list is empty.
    "closure", Last, ReadSoldOutLease {
        sale_id: SaleId,
        /// From the last reply, so that only new buyers are sent.
        cursor: Option<String>,
    } -> SoldOutLease
}

/// Stock's promise to accept no new buyer in a sale for a moment, and the buyers it has accepted before.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SoldOutLease {
    /// Buyers who ever had a purchase accepted in this sale. Theirs may be a repeat, so they must be forwarded.
    pub buyers: Vec<String>,
    pub cursor: Option<String>,
    /// Whether more buyers remain to be read.
    pub more: bool,
    /// Counted from when the call was *sent*, no other buyer is accepted for this long, for this reason.
    pub lease: Option<(Reason, Duration)>,
}

call! {
    /// Creates or replaces a sale.
    "sales/put", Last, PutSale {
        sale_id: SaleId,
        body: SaleBody,
        /// Only if the sale is at this version. Zero means that it must not exist.
        if_version: Option<i64>,
    } -> Sale
}

call! {
    /// One sale, as PostgreSQL has it now.
    "sales/read", Last, ReadSale { sale_id: SaleId } -> Sale
}

call! {
    /// Says that a draw has entries, which binds its operator to its terms. Once `drawAt` has come, it also fixes them
    /// for good. Nothing if the sale is no draw.
    "draws/bind", Last, BindDraw { sale_id: SaleId } -> Option<DrawTerms>
}

/// What an operator set for a draw.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DrawTerms {
    pub draw_at: Time,
    pub beacon: Option<Beacon>,
    pub commitment: String,
    /// Given once `drawAt` has come.
    pub secret: Option<String>,
}

call! {
    /// Pauses or resumes a sale.
    "sales/freeze", Last, FreezeSale { sale_id: SaleId, frozen: bool } -> Sale
}

call! {
    /// One sale's books, or every sale's.
    "books", Last, ReadBooks { sale_id: Option<SaleId> } -> Vec<Books>
}

call! {
    /// Takes a finished sale out of the catalog, and out of Redis.
    "sales/archive", Last, ArchiveSale { sale_id: SaleId } -> Sale
}

call! {
    /// Those of these sales that are archived, each with the units that it left unsold.
    "archive/find", L2, FindArchived { sales: Vec<SaleId> } -> Vec<(Sale, i64)>
}

call! {
    /// A page of the archived sales, newest first.
    "archive/list", Last, ListArchive { after: Option<SaleId> } -> Page<Sale>
}
