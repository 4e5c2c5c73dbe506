//! One row of points for each paid order. A balance is their sum, so nothing can be credited twice.

use seckill_contract::{BuyerId, OrderId};
use seckill_resilience::{CallError, Deadline};

use super::Store;

/// What one event says of an order's points.
pub(crate) struct Earning<'a> {
    pub(crate) order_id: &'a OrderId,
    pub(crate) buyer: &'a BuyerId,
    pub(crate) points: i64,
    pub(crate) reversed: i64,
}

impl Store {
    /// An order's largest reversal stands, so its payment and its refund may arrive in either order. Counts the rows
    /// that changed.
    pub(crate) async fn earn(
        &self,
        earnings: &[Earning<'_>],
        credited: bool,
        deadline: Deadline,
    ) -> Result<u64, CallError> {
        let (orders, buyers): &(Vec<_>, Vec<_>) =
            &earnings.iter().map(|earning| (earning.order_id.as_str(), earning.buyer.as_str())).unzip();
        let (points, reversed): &(Vec<_>, Vec<_>) =
            &earnings.iter().map(|earning| (earning.points, earning.reversed)).unzip();
        let insert = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query!(
                "INSERT INTO coupon.points (order_id, buyer, points, reversed, credited)
                 SELECT DISTINCT ON (order_id) order_id,
                     coalesce((SELECT pseudonym FROM coupon.erased WHERE order_id = earning.order_id), buyer), points, reversed, $5
                 FROM unnest($1::text[], $2::text[], $3::bigint[], $4::bigint[]) AS earning (order_id, buyer, points, reversed)
                 ORDER BY order_id, reversed DESC
                 ON CONFLICT (order_id) DO UPDATE SET reversed = excluded.reversed WHERE points.reversed < excluded.reversed",
                orders as _,
                buyers as _,
                points,
                reversed,
                credited,
            );
            query.execute(&mut *db).await
        });
        Ok(insert.await?.rows_affected())
    }

    /// Credits up to `batch` orders, and counts them.
    pub(crate) async fn credit(&self, batch: usize, deadline: Deadline) -> Result<usize, CallError> {
        let update = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query!(
                "UPDATE coupon.points SET credited = true WHERE order_id = ANY (ARRAY(
                     SELECT order_id FROM coupon.points WHERE NOT credited ORDER BY order_id LIMIT $1 FOR UPDATE SKIP LOCKED))",
                batch as i64,
            );
            query.persistent(false).execute(&mut *db).await
        });
        Ok(update.await?.rows_affected() as usize)
    }

    /// The buyer's credited points, and whether more are owed.
    pub(crate) async fn balance(&self, buyer: &BuyerId, deadline: Deadline) -> Result<(i64, bool), CallError> {
        let read = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query!(
                r#"SELECT coalesce(sum(points - reversed) FILTER (WHERE credited), 0)::bigint AS "credited!",
                          coalesce(bool_or(NOT credited), false) AS "owed!"
                   FROM coupon.points WHERE buyer = $1"#,
                buyer.as_str(),
            );
            query.fetch_one(&mut *db).await
        });
        read.await.map(|balance| (balance.credited, balance.owed))
    }

    pub(crate) async fn orders_owed_points(&self, deadline: Deadline) -> Result<i64, CallError> {
        let read = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query_scalar!(r#"SELECT count(*) AS "count!" FROM coupon.points WHERE NOT credited"#);
            query.fetch_one(&mut *db).await
        });
        read.await
    }
}
