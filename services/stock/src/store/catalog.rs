//! The catalog in PostgreSQL: which sales are not archived, and which of the others may still have keys in Redis.

use std::time::Duration;

use seckill_contract::SaleId;
use seckill_resilience::{CallError, Deadline};

use super::sales::{SaleRow, Sales};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Versions {
    /// Goes up whenever a sale in the catalog changes, or leaves it.
    pub(crate) catalog: i64,
    pub(crate) archive: i64,
}

impl Sales {
    pub(crate) async fn versions(&self, deadline: Deadline) -> Result<Versions, CallError> {
        let query = || {
            sqlx::query_as!(
                Versions,
                r#"SELECT version AS archive, version + (
                       SELECT coalesce(sum(revision), 0)::bigint FROM stock.sales
                       WHERE sale_id = ANY (ARRAY(SELECT sale_id FROM stock.catalog))) AS "catalog!"
                   FROM stock.archive_version"#
            )
        };
        self.0.call(deadline, |mut db| async move { query().fetch_one(&mut *db).await }).await
    }

    /// Archives the sale, unless it has changed since it was read. The new epoch keeps any straggler out of the ledger.
    /// A second purge falls due later, for keys that a step under way may yet write.
    pub(crate) async fn archive(&self, deadline: Deadline, row: &SaleRow) -> Result<bool, CallError> {
        let query = || {
            sqlx::query!(
                "WITH sale AS (
                     UPDATE stock.sales SET revision = revision + 1, epoch = epoch + 1
                     WHERE sale_id = $1 AND revision = $2 RETURNING sale_id, revision
                 ), unlisted AS (
                     DELETE FROM stock.catalog USING sale WHERE catalog.sale_id = sale.sale_id
                 ), counted AS (
                     UPDATE stock.archive_version SET version = version + revision FROM sale
                 )
                 INSERT INTO stock.purges SELECT sale_id, revision, now() + interval '15 seconds' FROM sale
                 ON CONFLICT (sale_id) DO UPDATE SET revision = excluded.revision, due_at = excluded.due_at",
                row.sale_id.as_str(),
                row.revision,
            )
        };
        Ok(self.0.call(deadline, |mut db| async move { query().execute(&mut *db).await }).await?.rows_affected() > 0)
    }

    /// Some sales whose retention is over. They are picked at random, so that those which are not finished hold up none.
    pub(crate) async fn due_for_archive(
        &self,
        deadline: Deadline,
        retention: Duration,
        most: usize,
    ) -> Result<Vec<SaleId>, CallError> {
        let query = || {
            sqlx::query_scalar!(
                "SELECT sale_id FROM stock.catalog JOIN stock.sales USING (sale_id) LEFT JOIN stock.sale_options USING (sale_id)
                 WHERE ends_at < now()
                   AND (greatest(ends_at, added_at) < now() - $1 * interval '1 second' OR hidden AND starts_with(sale_id, $2))
                 ORDER BY random() LIMIT $3",
                retention.as_secs_f64(),
                SaleId::LOAD_TEST,
                most as i64,
            )
        };
        let ids = self.0.call(deadline, |mut db| async move { query().fetch_all(&mut *db).await }).await?;
        ids.into_iter().map(SaleId::try_from).collect::<Result<_, _>>().map_err(CallError::failed)
    }

    /// Each with the revision at which it was archived.
    pub(crate) async fn due_for_purge(&self, deadline: Deadline, most: usize) -> Result<Vec<(SaleId, i64)>, CallError> {
        let query =
            || sqlx::query!("SELECT sale_id, revision FROM stock.purges WHERE due_at < now() LIMIT $1", most as i64);
        let rows = self.0.call(deadline, |mut db| async move { query().fetch_all(&mut *db).await }).await?;
        rows.into_iter().map(|row| Ok((row.sale_id.try_into().map_err(CallError::failed)?, row.revision))).collect()
    }

    pub(crate) async fn purged(&self, deadline: Deadline, sale: &SaleId, revision: i64) -> Result<(), CallError> {
        let query =
            || sqlx::query!("DELETE FROM stock.purges WHERE sale_id = $1 AND revision = $2", sale.as_str(), revision);
        self.0.call(deadline, |mut db| async move { query().execute(&mut *db).await }).await.map(drop)
    }
}
