//! Puts a pseudonym in the place of a buyer's id, on their notices.

use seckill_contract::internal::erasure::Erase;
use seckill_resilience::{CallError, Deadline};
use sqlx::Connection;

use super::Store;

impl Store {
    pub(crate) async fn erase(&self, call: &Erase, deadline: Deadline) -> Result<(), CallError> {
        let erase = self.database.call(deadline, |mut db| async move {
            let mut transaction = db.begin().await?;
            // Waits for the writers that have read this table without these rows.
            sqlx::query!("LOCK TABLE notify.erased").execute(&mut *transaction).await?;
            let query = sqlx::query!(
                "WITH noted AS (
                     INSERT INTO notify.erased SELECT unnest($1::text[]), $3::text ON CONFLICT DO NOTHING
                 ), refunds AS (
                     UPDATE notify.refund_notices SET buyer = $3 WHERE buyer = $2
                 )
                 UPDATE notify.notices SET buyer = $3 WHERE buyer = $2",
                call.order_ids() as _,
                call.buyer.as_str(),
                call.pseudonym.as_str(),
            );
            query.execute(&mut *transaction).await?;
            transaction.commit().await
        });
        erase.await
    }
}
