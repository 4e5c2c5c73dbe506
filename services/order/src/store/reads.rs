//! Queries that change nothing, so a fault in one never leaves anything in doubt.

use seckill_contract::{BuyerId, OrderId, SaleId};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::Database;

use super::{
    Row, Store,
    bad_rows::{BadRow, skipping_bad_rows},
    row::{Decoder, OrderQuery, parse_all, select_orders},
    writes::column,
};

impl Store {
    pub(crate) async fn find(&self, deadline: Deadline, orders: &[OrderId]) -> Result<Vec<Row>, CallError> {
        let order_ids = column(orders, OrderId::as_str);
        Ok(read(&self.database, deadline, || select_orders!("WHERE order_id = ANY ($1)", order_ids as _)).await??)
    }

    /// Those of the orders whose rows can be read.
    pub(crate) async fn find_readable(&self, deadline: Deadline, order_ids: &[String]) -> Result<Vec<Row>, CallError> {
        let find = |order_ids| {
            read(&self.database, deadline, move || select_orders!("WHERE order_id = ANY ($1)", order_ids as &[String]))
        };
        skipping_bad_rows(order_ids, String::as_str, find).await
    }

    /// Newest first. The first page, where a fresh order would be, always comes from the primary.
    pub(crate) async fn list(
        &self,
        deadline: Deadline,
        buyer: &BuyerId,
        after: Option<&OrderId>,
        most: usize,
    ) -> Result<Vec<Row>, CallError> {
        let query = || {
            select_orders!(
                "WHERE buyer = $1 AND ($2::text IS NULL OR (created_at, order_id) <
                     (SELECT created_at, order_id FROM orders.orders WHERE order_id = $2 AND buyer = $1))
                 ORDER BY created_at DESC, order_id DESC LIMIT $3",
                buyer.as_str(),
                after.map(OrderId::as_str),
                most as i64,
            )
        };
        // A lagging standby can be wrong only about an order that can still change, or by lacking the cursor's.
        if let Some(standby) = self.standby.as_ref().filter(|_| after.is_some())
            && let Ok(Ok(rows)) = read(standby, deadline, query).await
            && !rows.is_empty()
            && rows.iter().all(Row::is_finished)
        {
            return Ok(rows);
        }
        Ok(read(&self.database, deadline, query).await??)
    }

    /// For each sale, the units of its confirmed and paid orders. A paid one keeps them though its row be deleted.
    pub(crate) async fn live_units(&self, deadline: Deadline, sales: &[SaleId]) -> Result<Vec<i64>, CallError> {
        let read = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query_scalar!(
                r#"SELECT (SELECT coalesce(sum(quantity), 0) FROM orders.orders
                           WHERE sale_id = asked.sale_id AND status IN ('confirmed', 'paid'))
                        + (SELECT coalesce(sum(quantity), 0) FROM orders.deleted WHERE sale_id = asked.sale_id AND status = 'paid'
                             AND NOT EXISTS (SELECT FROM orders.orders WHERE order_id = deleted.order_id)) AS "units!"
                   FROM unnest($1::text[]) WITH ORDINALITY AS asked (sale_id, place) ORDER BY place"#,
                column(sales, SaleId::as_str) as _,
            );
            query.fetch_all(&mut *db).await
        });
        read.await.map_err(CallError::not_done)
    }
}

async fn read<D: Decoder>(
    database: &Database,
    deadline: Deadline,
    query: impl Fn() -> OrderQuery<D> + Sync,
) -> Result<Result<Vec<Row>, BadRow>, CallError> {
    let query = &query;
    let read = database.call(deadline, |mut db| async move { query().fetch_all(&mut *db).await });
    read.await.map(parse_all).map_err(CallError::not_done)
}
