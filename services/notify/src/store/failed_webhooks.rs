//! The webhooks that were given up. They stay here until an operator replays them.

use std::collections::HashMap;

use seckill_contract::{
    notices::{FailedWebhook, FailedWebhooks},
    orders::MAX_PAGE,
};
use seckill_resilience::{CallError, Deadline};

use super::{Store, notices};

/// Few enough for one statement to stay well inside PostgreSQL's timeout.
const REPLAY_BATCH: i64 = 2_000;

impl Store {
    /// The page that follows the notice with the id `after`.
    pub(crate) async fn failed_webhooks(&self, after: i64, deadline: Deadline) -> Result<FailedWebhooks, CallError> {
        let read = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query!(
                "SELECT notice_id, error, failed_at FROM notify.failed_webhooks
                 WHERE notice_id > $1 ORDER BY notice_id LIMIT $2",
                after,
                i64::from(MAX_PAGE) + 1,
            );
            let mut rows = query.fetch_all(&mut *db).await?;
            let more = rows.len() > MAX_PAGE as usize;
            rows.truncate(MAX_PAGE as usize);
            let ids: Vec<_> = rows.iter().map(|row| row.notice_id).collect();
            let mut rows: HashMap<_, _> = rows.into_iter().map(|row| (row.notice_id, row)).collect();
            let items = notices::find(&mut db, &ids).await?.into_iter().filter_map(|stored| {
                let row = rows.remove(&stored.id)?;
                Some(FailedWebhook::new(stored.notice, stored.buyer, row.error, row.failed_at))
            });
            Ok(FailedWebhooks::new(items.collect(), ids.last().filter(|_| more).map(i64::to_string)))
        });
        read.await
    }

    /// Owes each of them again, as if it were new, and counts them. A repeat finishes what an error left.
    pub(crate) async fn replay_webhooks(&self, deadline: Deadline) -> Result<u64, CallError> {
        let mut replayed = 0;
        loop {
            let batch = self.database.call(deadline, |mut db| async move {
                let query = sqlx::query!(
                    "WITH replayed AS (
                         DELETE FROM notify.failed_webhooks WHERE notice_id = ANY (ARRAY(
                             SELECT notice_id FROM notify.failed_webhooks ORDER BY notice_id LIMIT $1 FOR UPDATE SKIP LOCKED))
                         RETURNING notice_id, important
                     )
                     INSERT INTO notify.webhooks (notice_id, important) TABLE replayed ON CONFLICT DO NOTHING",
                    REPLAY_BATCH,
                );
                query.execute(&mut *db).await
            });
            match batch.await {
                Ok(done) if done.rows_affected() == 0 => return Ok(replayed),
                Ok(done) => replayed += done.rows_affected(),
                Err(mut error) => {
                    error.maybe_done |= replayed > 0;
                    return Err(error);
                }
            }
        }
    }
}
