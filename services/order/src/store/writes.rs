//! Creating orders, and the transaction in which any change to an order commits with its events.

use std::collections::HashMap;

use seckill_contract::{
    Cents, CouponCode, OrderId,
    error::Reason,
    events::{OrderEvent, Origin},
    internal::{coupon::Redemption, records::Hold},
    orders::OrderStatus,
};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::PostgresConnection;
use sqlx::Connection;

use super::{
    Row, Store,
    bad_rows::BadRow,
    row::{Decoder, OrderQuery, parse_all, returning_orders},
};

pub(crate) struct NewOrder {
    pub(crate) hold: Hold,
    pub(crate) status: OrderStatus,
    pub(crate) price: Cents,
    pub(crate) coupon: Option<Redemption>,
}

impl Store {
    /// Orders that exist already are left as they are, and make no event.
    pub(crate) async fn insert(&self, deadline: Deadline, orders: &[NewOrder]) -> Result<(), CallError> {
        let foreign =
            Vec::from_iter(orders.iter().map(|new| &new.hold).filter(|hold| !hold.terms.currency.is_default()));
        if !foreign.is_empty() {
            let note_currencies = || {
                sqlx::query!(
                    "INSERT INTO orders.currencies SELECT DISTINCT * FROM unnest($1::text[], $2::text[]) ORDER BY 1
                     ON CONFLICT DO NOTHING",
                    column(&foreign, |hold| hold.purchase.sale_id.as_str()) as _,
                    column(&foreign, |hold| hold.terms.currency.as_str()) as _,
                )
            };
            self.execute(deadline, note_currencies).await?;
        }
        // Sorted by id, so that two replicas inserting the same orders cannot deadlock.
        let query = || {
            returning_orders!(
                r#"INSERT INTO orders.orders (
                       order_id, sale_id, buyer, quantity, status, reason, price_cents, amount_cents, discount_cents,
                       coupon_code, coupon_status, request_id, traceparent, requested_at, pay_by)
                   SELECT order_id, sale_id, buyer, quantity, status, reason, price, price - discount, discount,
                       coupon_code, coupon_status, request_id, traceparent, requested_at,
                       now() + pay_within * interval '1 second'
                   FROM unnest(
                       $1::text[], $2::text[], $3::text[], $4::integer[], $5::text[], $6::text[], $7::bigint[],
                       $8::bigint[], $9::text[], $10::text[], $11::text[], $12::text[], $13::timestamptz[], $14::integer[]
                   ) AS new (
                       order_id, sale_id, buyer, quantity, status, reason, price,
                       discount, coupon_code, coupon_status, request_id, traceparent, requested_at, pay_within)
                   WHERE NOT EXISTS (SELECT FROM orders.deleted WHERE order_id = new.order_id)
                   ORDER BY order_id COLLATE "C"
                   ON CONFLICT (order_id) DO NOTHING"#,
                column(orders, |new| new.hold.purchase.order_id.as_str()) as _,
                column(orders, |new| new.hold.purchase.sale_id.as_str()) as _,
                column(orders, |new| new.hold.purchase.buyer.as_str()) as _,
                &column(orders, |new| new.hold.purchase.quantity.get()),
                column(orders, |new| new.status.as_str()) as _,
                column(orders, |new| new.hold.terms.refusal.map(Reason::as_str)) as _,
                &column(orders, |new| new.price.get()),
                &column(orders, |new| new.coupon.map_or(0, |coupon| coupon.discount_cents.min(new.price).get())),
                column(orders, |new| new.hold.purchase.coupon_code.as_ref().map(CouponCode::as_str)) as _,
                column(orders, |new| new.coupon.map(|coupon| coupon.status.as_str())) as _,
                column(orders, |new| new.hold.purchase.origin.request_id.as_str()) as _,
                column(orders, |new| new.hold.purchase.origin.traceparent.as_deref()) as _,
                &column(orders, |new| new.hold.purchase.requested_at),
                &column(orders, |new| new.hold.terms.pay_within_seconds),
            )
        };
        self.change_status(deadline, &HashMap::new(), query).await??;
        Ok(())
    }

    /// Runs a statement that gives orders a new status. Their events carry the request that `causes` names for the
    /// order, or else the purchase.
    pub(super) async fn change_status<D: Decoder>(
        &self,
        deadline: Deadline,
        causes: &HashMap<&OrderId, &Origin>,
        query: impl Fn() -> OrderQuery<D> + Sync,
    ) -> Result<Result<Vec<Row>, BadRow>, CallError> {
        let events = |row: &Row| {
            let cause = causes.get(&row.order_id).copied();
            [row.status_event(cause)].into_iter().chain(row.refund_event(cause)).collect()
        };
        let changed = self.write(deadline, query, events).await?;
        for same in changed.as_deref().unwrap_or_default().chunk_by(|a, b| a.status == b.status) {
            metrics::counter!("seckill_orders_total", "status" => same[0].status.as_str()).increment(same.len() as u64);
        }
        Ok(changed)
    }

    /// Commits `query` together with the `events` of each row that it changed, or else nothing.
    pub(super) async fn write<D: Decoder>(
        &self,
        deadline: Deadline,
        query: impl Fn() -> OrderQuery<D> + Sync,
        events: impl Fn(&Row) -> Vec<OrderEvent> + Sync,
    ) -> Result<Result<Vec<Row>, BadRow>, CallError> {
        let (query, events) = (&query, &events);
        let transaction = |mut db: PostgresConnection| async move {
            let mut transaction = db.begin().await?;
            let rows = match BadRow::catch(query().fetch_all(&mut *transaction).await)?.and_then(parse_all) {
                Ok(rows) => rows,
                Err(bad_row) => return transaction.rollback().await.map(|()| Err(bad_row)),
            };
            let events: Vec<_> = rows.iter().flat_map(events).collect();
            let records: Vec<_> = events.iter().map(|event| (event.order_id.as_str(), event)).collect();
            self.outbox.append(&mut transaction, &records).await?;
            transaction.commit().await?;
            Ok(Ok(rows))
        };
        let changed = self.database.call(deadline, transaction).await?;
        if changed.as_ref().is_ok_and(|rows| !rows.is_empty()) {
            self.outbox.wake();
        }
        Ok(changed)
    }
}

/// One array for `unnest`.
pub(super) fn column<'a, T, V>(items: &'a [T], value: impl Fn(&'a T) -> V) -> Vec<V> {
    items.iter().map(value).collect()
}
