//! The orders that were found in no store.

use std::collections::HashSet;

use seckill_contract::OrderId;
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::PostgresConnection;

use super::Store;

impl Store {
    /// Those of `orders` that have neither a row nor a place on a waiting list or in a draw.
    pub(crate) async fn absent(&self, deadline: Deadline, mut orders: Vec<OrderId>) -> Result<Vec<OrderId>, CallError> {
        let ids = &Vec::from_iter(orders.iter().map(OrderId::as_str));
        let read = |mut db: PostgresConnection| async move {
            let query = sqlx::query_scalar!(
                r#"SELECT order_id AS "order_id!" FROM orders.orders WHERE order_id = ANY ($1)
                   UNION ALL SELECT order_id FROM orders.waiters WHERE order_id = ANY ($1)
                   UNION ALL SELECT order_id FROM orders.entries WHERE order_id = ANY ($1)"#,
                ids as &[&str],
            );
            query.fetch_all(&mut *db).await
        };
        let present: HashSet<String> = HashSet::from_iter(self.database.call(deadline, read).await?);
        orders.retain(|order| !present.contains(order.as_str()));
        Ok(orders)
    }

    pub(crate) async fn note_lost(&self, deadline: Deadline, orders: &[OrderId]) -> Result<(), CallError> {
        let ids = &Vec::from_iter(orders.iter().map(OrderId::as_str));
        let write = |mut db: PostgresConnection| async move {
            let query = sqlx::query!(
                "INSERT INTO orders.lost (order_id) SELECT unnest($1::text[]) ORDER BY 1 ON CONFLICT DO NOTHING",
                ids as &[&str],
            );
            query.execute(&mut *db).await.map(drop)
        };
        self.database.call(deadline, write).await
    }

    /// Whether each of `orders` has been noted as lost.
    pub(crate) async fn were_lost(&self, deadline: Deadline, orders: &[OrderId]) -> Result<Vec<bool>, CallError> {
        let ids = &Vec::from_iter(orders.iter().map(OrderId::as_str));
        let read = |mut db: PostgresConnection| async move {
            let query =
                sqlx::query_scalar!("SELECT order_id FROM orders.lost WHERE order_id = ANY ($1)", ids as &[&str]);
            query.fetch_all(&mut *db).await
        };
        let lost: HashSet<String> = HashSet::from_iter(self.database.call(deadline, read).await?);
        Ok(orders.iter().map(|order| lost.contains(order.as_str())).collect())
    }

    pub(crate) async fn was_deleted(&self, deadline: Deadline, order: &OrderId) -> Result<bool, CallError> {
        let query = || {
            sqlx::query_scalar!(
                r#"SELECT EXISTS (SELECT FROM orders.deleted WHERE order_id = $1) AS "is!""#,
                order.as_str()
            )
        };
        self.database
            .call(deadline, |mut db| async move { query().fetch_one(&mut *db).await })
            .await
            .map_err(CallError::not_done)
    }

    /// Those that were found lost in the last day or whose rows were deleted, and have not turned up since.
    pub(crate) async fn count_lost(&self, deadline: Deadline) -> Result<i64, CallError> {
        let read = |mut db: PostgresConnection| async move {
            let query = sqlx::query_scalar!(
                r#"WITH forgotten AS (DELETE FROM orders.lost WHERE found_at < now() - interval '30 days')
                   SELECT count(*) AS "count!" FROM (
                       SELECT order_id FROM orders.lost WHERE found_at > now() - interval '1 day'
                       UNION SELECT order_id FROM orders.deleted) AS lost
                   WHERE NOT EXISTS (SELECT FROM orders.orders WHERE order_id = lost.order_id)"#
            );
            query.fetch_one(&mut *db).await
        };
        self.database.call(deadline, read).await
    }
}
