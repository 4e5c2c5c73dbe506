//! Finds a buyer's orders and entries, and puts a pseudonym in the place of their id.

use seckill_contract::{
    InvalidValue, OrderId, SaleId,
    internal::erasure::{Erasable, Erase, FindErasable},
};
use seckill_resilience::{CallError, Deadline};

use super::{Store, writes::column};

impl Store {
    /// Nothing if one of them is unfinished. `entry_in` gives the id that the buyer's entry in a draw would have.
    pub(crate) async fn erasable(
        &self,
        deadline: Deadline,
        call: &FindErasable,
        entry_in: impl Fn(&SaleId) -> OrderId,
    ) -> Result<Option<Vec<Erasable>>, CallError> {
        let draws = || sqlx::query_scalar!("SELECT sale_id FROM orders.draws");
        let draws = self.database.call(deadline, |mut db| async move { draws().fetch_all(&mut *db).await }).await?;
        let entries = Vec::from_iter(draws.iter().filter_map(|sale| Some(entry_in(&sale.parse().ok()?))));
        let query = || {
            sqlx::query!(
                r#"SELECT sale_id AS "sale_id!", order_id AS "order_id!", status = 'paid' AS "is_paid!",
                          status = 'confirmed' OR coupon_status IS NOT DISTINCT FROM 'deferred' OR provider_owed AND refund_cents > 0
                              OR EXISTS (SELECT FROM orders.checkouts WHERE order_id = orders.order_id AND due_at IS NOT NULL)
                              AS "is_unfinished!"
                   FROM orders.orders WHERE buyer IN ($1, $2)
                   UNION ALL
                   SELECT sale_id, order_id, false, active_until = 'infinity' FROM orders.entries JOIN orders.draws USING (sale_id)
                   WHERE order_id = ANY ($3) AND NOT EXISTS (SELECT FROM orders.orders WHERE order_id = entries.order_id)
                   UNION ALL
                   SELECT sale_id, order_id, false, true FROM orders.waiters WHERE buyer = $1"#,
                call.buyer.as_str(),
                call.pseudonym.as_str(),
                column(&entries, OrderId::as_str) as _,
            )
        };
        let rows = self.database.call(deadline, |mut db| async move { query().fetch_all(&mut *db).await }).await?;
        let orders = rows.into_iter().map(|row| {
            let order =
                Erasable { sale_id: row.sale_id.try_into()?, order_id: row.order_id.try_into()?, is_paid: row.is_paid };
            Ok((!row.is_unfinished).then_some(order))
        });
        orders.collect::<Result<_, InvalidValue>>().map_err(CallError::failed)
    }

    pub(crate) async fn erase(&self, deadline: Deadline, call: &Erase) -> Result<(), CallError> {
        let [old, new] = &call.json_fields();
        let query = || {
            sqlx::query!(
                "WITH own AS (
                     UPDATE orders.orders SET buyer = $3 WHERE order_id = ANY ($1) RETURNING created_at
                 ), entered AS (
                     UPDATE orders.entries SET buyer = $3 WHERE order_id = ANY ($1) RETURNING requested_at
                 ), copies AS (
                     UPDATE orders.deleted SET buyer = $3 WHERE buyer = $2
                 )
                 UPDATE orders.outbox SET payloads = ARRAY(SELECT replace(payload, $4, $5) FROM unnest(payloads) AS payload)
                 WHERE created_at >= (SELECT min(created_at) FROM (TABLE own UNION ALL TABLE entered) AS times) - interval '1 minute'
                   AND keys && $1",
                call.order_ids() as _,
                call.buyer.as_str(),
                call.pseudonym.as_str(),
                old,
                new,
            )
        };
        self.execute(deadline, query).await.map(drop)
    }
}
