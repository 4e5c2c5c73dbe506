//! A draw's entries in PostgreSQL. They are numbered under the draw's row lock, so "the first so many" names the same
//! entries for ever.

use std::collections::HashMap;

use chrono::Utc;
use seckill_contract::{
    Cents, CouponCode, OrderId, SaleId, Time, error::Reason, events::OrderEvent, internal::records::Purchase,
    orders::OrderStatus,
};
use seckill_resilience::CallError;
use seckill_runtime::{PostgresConnection, http::RequestContext};
use sqlx::{Connection, PgConnection};

use super::{DrawRow, DrawStore, Store, waiters::Columns, writes::column};

/// A purchase that asks for a place in a draw.
pub struct Entrant {
    /// What it asks for.
    pub purchase: Purchase,
    /// The answer, unless its buyer has entered before.
    pub unless_repeat: Option<Reason>,
    /// As a latecomer, it is turned away if this many others wait.
    pub latecomer_places: u32,
    /// The sale had units when it was last seen.
    pub has_units: bool,
}

/// What came of an [`Entrant`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Admission {
    /// It is stored, and has had no offer.
    Waiting,
    /// It was stored before, and may have been decided.
    Repeat,
    /// Nothing was stored.
    Refused(Reason),
    /// Nothing was stored, as the draw is unknown here, or is due and not yet fenced.
    TermsNeeded,
}

/// A draw, while its lock is held.
struct Locked {
    accepted: i32,
    entries: Option<i32>,
    is_due: bool,
    is_over: bool,
    rank_reached: i32,
}

impl DrawStore {
    pub(crate) async fn admit(&self, sale: &SaleId, entrants: &[Entrant]) -> Result<Vec<Admission>, CallError> {
        let admit = |mut db: PostgresConnection| async move {
            let mut transaction = db.begin().await?;
            let mut draw = lock(&mut transaction, sale).await?;
            let mut known = baskets(&mut transaction, entrants).await?;
            let mut admitted = Vec::new();
            let mut admissions = Vec::with_capacity(entrants.len());
            for entrant @ Entrant { purchase, .. } in entrants {
                let basket = (purchase.quantity.get(), purchase.coupon_code.as_ref().map(CouponCode::to_string));
                admissions.push(match (known.get(purchase.order_id.as_str()), &mut draw) {
                    (Some(first), _) if *first != basket => Admission::Refused(Reason::IdempotencyConflict),
                    (Some(_), Some(Locked { entries: None, .. })) => Admission::Waiting,
                    (Some(_), _) => Admission::Repeat,
                    (None, _) if let Some(reason) = entrant.unless_repeat => Admission::Refused(reason),
                    (None, None | Some(Locked { entries: None, is_due: true, .. })) => Admission::TermsNeeded,
                    (None, Some(draw)) if !draw.has_room_for(entrant) => Admission::Refused(Reason::SoldOut),
                    (None, Some(draw)) => {
                        draw.accepted += 1;
                        known.insert(purchase.order_id.to_string(), basket);
                        admitted.push(purchase);
                        Admission::Waiting
                    }
                });
            }
            if let Some(draw) = draw.filter(|_| !admitted.is_empty()) {
                append(&mut transaction, sale, &admitted, draw.accepted).await?;
            }
            transaction.commit().await?;
            Ok(admissions)
        };
        self.0.call(RequestContext::background().deadline, admit).await
    }

    /// The id and quantity of each entry with a number above `after` and up to `last`. They come as one value, since
    /// a million rows would take several times as long.
    pub(crate) async fn places(&self, sale: &SaleId, after: u32, last: u32) -> Result<Vec<([u8; 16], u16)>, CallError> {
        let read = |mut db: PostgresConnection| async move {
            let query = sqlx::query_scalar!(
                "SELECT string_agg(decode(order_id, 'hex') || int2send(quantity::smallint), '' ORDER BY number)
                 FROM orders.entries WHERE sale_id = $1 AND number > $2 AND number <= $3",
                sale.as_str(),
                after.cast_signed(),
                last.cast_signed(),
            );
            query.fetch_one(&mut *db).await
        };
        let bytes = self.0.call(RequestContext::background().deadline, read).await.map_err(CallError::not_done)?;
        let place = |&[id @ .., high, low]: &[u8; 18]| (id, u16::from_be_bytes([high, low]));
        Ok(bytes.unwrap_or_default().as_chunks().0.iter().map(place).collect())
    }

    /// These entries, in this order.
    pub(crate) async fn entries(&self, orders: &[OrderId]) -> Result<Vec<Purchase>, CallError> {
        let read = |mut db: PostgresConnection| async move {
            let query = sqlx::query_as!(
                Columns,
                "SELECT order_id, sale_id, buyer, quantity, coupon_code, price_cents, request_id,
                        NULL::text AS traceparent, requested_at
                 FROM unnest($1::text[]) WITH ORDINALITY AS asked (id, place) JOIN orders.entries ON order_id = id
                 ORDER BY place",
                column(orders, OrderId::as_str) as _,
            );
            query.fetch_all(&mut *db).await
        };
        let rows = self.0.call(RequestContext::background().deadline, read).await?;
        if rows.len() != orders.len() {
            return Err(CallError::failed("an entry of a draw is missing"));
        }
        let entry = |row| Purchase::try_from(row).map(|purchase| Purchase { is_entry: true, ..purchase });
        rows.into_iter().map(entry).collect::<Result<_, _>>().map_err(CallError::failed)
    }
}

impl Store {
    /// Writes the events of the losers who stand right behind the rank `after`, unless another replica has.
    pub(crate) async fn tell_losers(&self, draw: &DrawRow, after: u32, losers: &[Purchase]) -> Result<(), CallError> {
        let event = |loser: &Purchase| {
            let Purchase { order_id, sale_id, buyer, quantity, origin, .. } = loser.clone();
            let status = OrderStatus::Rejected;
            let mut event = OrderEvent::new(order_id, sale_id, buyer, quantity, status, Cents::ZERO, Utc::now());
            event.reason = Some(Reason::NotDrawn);
            event.origin = origin;
            event
        };
        let events: Vec<_> = losers.iter().map(event).collect();
        let records = &Vec::from_iter(events.iter().map(|event| (event.order_id.as_str(), event)));
        let tell = |mut db: PostgresConnection| async move {
            let mut transaction = db.begin().await?;
            let claim = sqlx::query!(
                "UPDATE orders.draws SET told = $3 WHERE sale_id = $1 AND told = $2",
                draw.sale_id.as_str(),
                draw.told.cast_signed(),
                after.cast_signed() + losers.len() as i32,
            );
            if claim.execute(&mut *transaction).await?.rows_affected() == 1 {
                self.outbox.append(&mut transaction, records).await?;
            }
            transaction.commit().await
        };
        self.database.call(RequestContext::background().deadline, tell).await
    }
}

impl Locked {
    fn has_room_for(&self, entrant: &Entrant) -> bool {
        let Some(entries) = self.entries else { return true };
        let waiting_latecomers = self.accepted - entries.max(self.rank_reached);
        waiting_latecomers.unsigned_abs() < entrant.latecomer_places && (entrant.has_units || !self.is_over)
    }
}

async fn lock(db: &mut PgConnection, sale: &SaleId) -> sqlx::Result<Option<Locked>> {
    let query = sqlx::query_as!(
        Locked,
        r#"SELECT accepted, entries, draw_at <= now() AS "is_due!", cutoff IS NOT NULL AS "is_over!",
                  (SELECT coalesce(max(decided_through), 0) FROM orders.draw_cursors WHERE sale_id = $1) AS "rank_reached!"
           FROM orders.draws WHERE sale_id = $1 FOR UPDATE"#,
        sale.as_str(),
    );
    query.fetch_optional(db).await
}

/// The quantity and coupon of those who have entered before. It is a statement of its own, so that its snapshot is taken
/// after the lock is.
async fn baskets(db: &mut PgConnection, entrants: &[Entrant]) -> sqlx::Result<HashMap<String, (i32, Option<String>)>> {
    let query = sqlx::query!(
        "SELECT order_id, quantity, coupon_code FROM orders.entries WHERE order_id = ANY ($1)",
        column(entrants, |entrant| entrant.purchase.order_id.as_str()) as _,
    );
    let rows = query.fetch_all(db).await?.into_iter();
    Ok(rows.map(|row| (row.order_id, (row.quantity, row.coupon_code))).collect())
}

/// The last of `purchases` gets the number `accepted`.
async fn append(db: &mut PgConnection, sale: &SaleId, purchases: &[&Purchase], accepted: i32) -> sqlx::Result<()> {
    let query = sqlx::query!(
        "WITH draw AS (UPDATE orders.draws SET accepted = $2, active_until = 'infinity' WHERE sale_id = $1)
         INSERT INTO orders.entries
             (sale_id, number, order_id, buyer, quantity, coupon_code, price_cents, request_id, requested_at)
         SELECT $1, $2 - cardinality($3::text[]) + place, order_id, buyer, quantity, coupon_code, price, request_id, at
         FROM unnest($3::text[], $4::text[], $5::integer[], $6::text[], $7::bigint[], $8::text[], $9::timestamptz[])
             WITH ORDINALITY AS new (order_id, buyer, quantity, coupon_code, price, request_id, at, place)",
        sale.as_str(),
        accepted,
        column(purchases, |purchase| purchase.order_id.as_str()) as Vec<&str>,
        column(purchases, |purchase| purchase.buyer.as_str()) as Vec<&str>,
        column(purchases, |purchase| purchase.quantity.get()) as Vec<i32>,
        column(purchases, |purchase| purchase.coupon_code.as_ref().map(CouponCode::as_str)) as Vec<Option<&str>>,
        column(purchases, |purchase| purchase.price_cents.map(Cents::get)) as Vec<Option<i64>>,
        column(purchases, |purchase| purchase.origin.request_id.as_str()) as Vec<&str>,
        column(purchases, |purchase| purchase.requested_at) as Vec<Time>,
    );
    query.execute(db).await.map(drop)
}
