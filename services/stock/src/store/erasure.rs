//! Puts a pseudonym in the place of a buyer's id, in the ledger and in Redis.

use seckill_contract::{BuyerId, SaleId, internal::erasure::Erase};
use seckill_resilience::{CallError, Deadline};

use super::{
    holds::Holds,
    keys::{key, on_sale, script},
    ledger::Ledger,
    sales::SaleRow,
};

impl Ledger {
    pub(crate) async fn erase(&self, deadline: Deadline, call: &Erase) -> Result<(), CallError> {
        let (sales, [old, new]) =
            (Vec::from_iter(call.orders.iter().map(|it| it.sale_id.as_str())), call.json_fields());
        let query = || {
            sqlx::query!(
                "UPDATE stock.ledger SET buyer = $3, hold = replace(hold, $4, $5)
                 FROM unnest($1::text[], $2::text[]) AS erased (sale_id, order_id)
                 WHERE (ledger.sale_id, ledger.order_id) = (erased.sale_id, erased.order_id)",
                &sales as &[&str],
                call.order_ids() as Vec<&str>,
                call.pseudonym.as_str(),
                old,
                new,
            )
        };
        self.0.call(deadline, |mut db| async move { query().execute(&mut *db).await }).await.map(drop)
    }
}

impl Holds {
    /// The order, if any, by which the buyer has units in each sale.
    pub(crate) async fn live_orders<'a>(
        &self,
        deadline: Deadline,
        sales: &'a [SaleRow],
        buyer: &BuyerId,
    ) -> Result<Vec<Option<String>>, CallError> {
        let read = |mut redis: seckill_runtime::RedisConnection, row: &'a SaleRow| async move {
            redis::cmd("HGET").arg(key(&row.sale_id, "buyers")).arg(buyer.as_str()).query_async(&mut redis).await
        };
        self.for_each(deadline, sales, read).await
    }

    pub(crate) async fn erase(&self, deadline: Deadline, sale: &SaleId, call: &Erase) -> Result<(), CallError> {
        let mut erase = on_sale(script!("erase"), sale);
        erase.arg(call.buyer.as_str()).arg(call.pseudonym.as_str()).arg(call.order_ids());
        self.invoke(deadline, &erase).await
    }
}
