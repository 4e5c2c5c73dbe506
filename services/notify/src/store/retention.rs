//! Removes old notices. One stays for as long as its webhook is owed, or has been given up and not replayed.

use std::time::Duration;

use seckill_resilience::{CallError, Deadline};

use super::Store;

impl Store {
    /// Looks at the oldest `most` alone, so that a round with nothing to do is cheap. Counts those removed.
    pub(crate) async fn prune(&self, kept: Duration, most: usize, deadline: Deadline) -> Result<usize, CallError> {
        let prune = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query_scalar!(
                r#"WITH old AS (
                       SELECT id FROM notify.retention, (
                           SELECT id, at FROM notify.all_notices
                           WHERE NOT EXISTS (SELECT FROM notify.webhooks WHERE notice_id = id)
                             AND NOT EXISTS (SELECT FROM notify.failed_webhooks WHERE notice_id = id)
                           ORDER BY id LIMIT $2) AS oldest
                       WHERE greatest(at, began_at) < now() - $1 * interval '1 second'
                   ), statuses AS (
                       DELETE FROM notify.notices WHERE id = ANY (ARRAY(TABLE old))
                   ), refunds AS (
                       DELETE FROM notify.refund_notices WHERE id = ANY (ARRAY(TABLE old))
                   )
                   SELECT count(*) AS "count!" FROM old"#,
                kept.as_secs_f64(),
                most as i64,
            );
            query.persistent(false).fetch_one(&mut *db).await
        });
        Ok(prune.await? as usize)
    }
}
