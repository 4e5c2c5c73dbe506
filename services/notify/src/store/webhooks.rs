//! The webhooks that are owed, and the throttle that all replicas share. Only PostgreSQL's clock is used.

use std::{collections::HashMap, time::Duration};

use seckill_contract::Time;
use seckill_resilience::{CallError, Deadline};
use sqlx::{Connection, PgConnection};

use super::{Store, Stored, notices};
use crate::webhook::{NextSlot, Slot, Throttle};

/// A replica that dies with webhooks in hand delays them by this much more than their timeout.
const LEASE_MARGIN: Duration = Duration::from_secs(5);

/// A leased webhook.
pub(crate) struct Owed {
    pub(crate) stored: Stored,
    /// The attempts that have failed or been refused.
    pub(crate) failures: i32,
    /// For how long it has been owed.
    pub(crate) age: Duration,
}

/// What becomes of a leased webhook.
#[derive(Debug, PartialEq)]
pub(crate) enum Outcome {
    Delivered,
    Retry { wait: Duration, failures: i32 },
    GivenUp { error: String },
}

/// The figures for the metrics.
pub(crate) struct Backlog {
    pub(crate) owed: i64,
    pub(crate) oldest_seconds: f64,
    pub(crate) given_up: i64,
    /// How many a second may be sent now.
    pub(crate) rate: f64,
}

impl Store {
    /// Takes the next slot under `quota`, and leases the webhooks to fill it.
    pub(crate) async fn take_slot(
        &self,
        quota: u32,
        timeout: Duration,
        deadline: Deadline,
    ) -> Result<NextSlot, CallError> {
        let take = self.database.call(deadline, |mut db| async move {
            let any_due =
                sqlx::query_scalar!(r#"SELECT EXISTS (SELECT FROM notify.webhooks WHERE due_at <= now()) AS "any!""#);
            if !any_due.fetch_one(&mut *db).await? {
                return Ok(NextSlot::NothingDue);
            }
            let mut transaction = db.begin().await?;
            let (mut throttle, now) = lock_throttle(&mut transaction).await?;
            let read_at = tokio::time::Instant::now();
            let offer = match throttle.offer(quota, now) {
                Ok(offer) => offer,
                Err(wait) => return transaction.rollback().await.map(|()| NextSlot::Wait(wait)),
            };
            let owed = lease(&mut transaction, offer.room, timeout + LEASE_MARGIN, now).await?;
            throttle.take(&offer, owed.len() as u32, now);
            save_throttle(&mut transaction, &throttle).await?;
            transaction.commit().await?;
            let slot = Slot { taken_at: now, starts: read_at + offer.starts_in, gap: offer.gap, owed };
            Ok(if slot.owed.is_empty() { NextSlot::NothingDue } else { NextSlot::Taken(slot) })
        });
        take.await
    }

    /// Tells every replica of a `429` to a webhook from the slot taken at `taken_at`.
    pub(crate) async fn slow_down(&self, taken_at: Time, quiet: Duration, deadline: Deadline) -> Result<(), CallError> {
        let slow = self.database.call(deadline, |mut db| async move {
            let mut transaction = db.begin().await?;
            let (mut throttle, now) = lock_throttle(&mut transaction).await?;
            throttle.slow_down(taken_at, quiet, now);
            save_throttle(&mut transaction, &throttle).await?;
            transaction.commit().await
        });
        slow.await
    }

    /// Ends the leases of these notices' webhooks.
    pub(crate) async fn settle(&self, outcomes: &[(i64, Outcome)], deadline: Deadline) -> Result<(), CallError> {
        let (mut finished, mut errors) = (Vec::new(), Vec::new());
        let (mut retried, mut waits, mut failure_counts) = (Vec::new(), Vec::new(), Vec::new());
        for (id, outcome) in outcomes {
            match outcome {
                Outcome::Delivered => {
                    finished.push(*id);
                    errors.push(None);
                }
                Outcome::GivenUp { error } => {
                    finished.push(*id);
                    errors.push(Some(error.as_str()));
                }
                Outcome::Retry { wait, failures } => {
                    retried.push(*id);
                    waits.push(wait.as_secs_f64());
                    failure_counts.push(*failures);
                }
            }
        }
        let settle = self.database.call(deadline, |mut db| {
            let query = sqlx::query!(
                "WITH finished AS (
                     DELETE FROM notify.webhooks WHERE notice_id = ANY ($1) RETURNING notice_id, important
                 ), given_up AS (
                     INSERT INTO notify.failed_webhooks (notice_id, important, error)
                     SELECT notice_id, important, error
                     FROM finished JOIN unnest($1::bigint[], $2::text[]) AS outcome (notice_id, error) USING (notice_id)
                     WHERE error IS NOT NULL ON CONFLICT DO NOTHING
                 )
                 UPDATE notify.webhooks SET due_at = now() + make_interval(secs => retry.wait), faults = retry.failures
                 FROM unnest($3::bigint[], $4::float8[], $5::integer[]) AS retry (id, wait, failures)
                 WHERE notice_id = retry.id",
                &finished,
                errors as _,
                &retried,
                &waits,
                &failure_counts,
            );
            async move { query.persistent(false).execute(&mut *db).await }
        });
        settle.await.map(drop)
    }

    pub(crate) async fn webhook_backlog(&self, quota: u32, deadline: Deadline) -> Result<Backlog, CallError> {
        let read = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query!(
                r#"SELECT count(*) AS "owed!",
                          coalesce(extract(epoch FROM now() - min(owed_since)), 0)::float8 AS "oldest_seconds!",
                          (SELECT count(*) FROM notify.failed_webhooks) AS "given_up!", now() AS "now!"
                   FROM notify.webhooks"#
            );
            let row = query.fetch_one(&mut *db).await?;
            let query =
                sqlx::query_as!(Throttle, "SELECT free_at, share, slowed_at, quiet_until FROM notify.webhook_pace");
            let rate = query.fetch_one(&mut *db).await?.rate(quota, row.now);
            Ok(Backlog { owed: row.owed, oldest_seconds: row.oldest_seconds, given_up: row.given_up, rate })
        });
        read.await
    }
}

/// Leases up to `most` webhooks that are due, the important ones first. Those that have failed wait behind those that
/// have not, so that they take neither the quota nor the breaker's probes from them.
async fn lease(db: &mut PgConnection, most: u32, time: Duration, now: Time) -> sqlx::Result<Vec<Owed>> {
    let query = sqlx::query!(
        "UPDATE notify.webhooks SET due_at = now() + make_interval(secs => $2) WHERE notice_id = ANY (ARRAY(
             SELECT notice_id FROM notify.webhooks WHERE due_at <= now()
             ORDER BY faults, important DESC, due_at, notice_id LIMIT $1 FOR UPDATE SKIP LOCKED))
         RETURNING notice_id, important, faults, owed_since",
        i64::from(most),
        time.as_secs_f64(),
    );
    let mut leased = query.fetch_all(&mut *db).await?;
    leased.sort_by_key(|row| (!row.important, row.notice_id));
    let ids: Vec<_> = leased.iter().map(|row| row.notice_id).collect();
    let mut notices: HashMap<_, _> =
        notices::find(db, &ids).await?.into_iter().map(|stored| (stored.id, stored)).collect();
    let owed = leased.into_iter().filter_map(|row| {
        let age = (now - row.owed_since).to_std().unwrap_or_default();
        Some(Owed { stored: notices.remove(&row.notice_id)?, failures: row.faults, age })
    });
    Ok(owed.collect())
}

/// Also gives the time, which is read outside the subquery, and so after any wait for the lock.
async fn lock_throttle(db: &mut PgConnection) -> sqlx::Result<(Throttle, Time)> {
    let query = sqlx::query!(
        r#"SELECT clock_timestamp() AS "now!", free_at, share, slowed_at, quiet_until
           FROM (SELECT * FROM notify.webhook_pace FOR UPDATE) AS locked"#
    );
    let row = query.fetch_one(db).await?;
    let throttle =
        Throttle { free_at: row.free_at, share: row.share, slowed_at: row.slowed_at, quiet_until: row.quiet_until };
    Ok((throttle, row.now))
}

async fn save_throttle(db: &mut PgConnection, throttle: &Throttle) -> sqlx::Result<()> {
    let query = sqlx::query!(
        "UPDATE notify.webhook_pace SET free_at = $1, share = $2, slowed_at = $3, quiet_until = $4",
        throttle.free_at,
        throttle.share,
        throttle.slowed_at,
        throttle.quiet_until,
    );
    query.execute(db).await.map(drop)
}
