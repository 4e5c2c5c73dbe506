//! Which checkout is worked on next, and when the provider may be called.

use std::time::Duration;

use seckill_contract::{OrderId, Time};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::http::RequestContext;

use super::Store;

/// A mistaken `Retry-After` must not stop all payments for long.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// When a leased checkout is due again.
#[derive(Clone, Copy)]
pub(crate) enum Next {
    At(Option<Time>),
    /// The provider is away or busy for everyone.
    Soon,
    /// After a second, and twice as long each time up to ten minutes.
    BackOff,
}

impl Store {
    /// Up to `most` checkouts that are due, each with the end of its lease. A replica with no provider takes only those
    /// that need none.
    pub(crate) async fn lease_checkouts(
        &self,
        most: usize,
        has_provider: bool,
    ) -> Result<Vec<(OrderId, Time)>, CallError> {
        let lease = self.database.call(background(), |mut db| async move {
            let query = sqlx::query!(
                r#"UPDATE orders.checkouts SET due_at = clock_timestamp() + interval '15 seconds'
                   WHERE order_id = ANY (ARRAY(
                       SELECT order_id FROM orders.checkouts
                       WHERE due_at <= now() AND ($2 OR session_id IS NULL AND state <> 'opening')
                       ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED))
                   RETURNING order_id, due_at AS "until!""#,
                most as i64,
                has_provider,
            );
            query.fetch_all(&mut *db).await
        });
        Ok(lease.await?.into_iter().filter_map(|row| Some((row.order_id.parse().ok()?, row.until))).collect())
    }

    /// Ends a lease, unless something has made the checkout due again meanwhile.
    pub(crate) async fn reschedule(&self, order: &OrderId, leased_until: Time, next: Next) -> Result<(), CallError> {
        let (at, is_failing, failures) = match next {
            Next::At(at) => (at, false, 0),
            Next::Soon => (None, true, 0),
            Next::BackOff => (None, true, 1),
        };
        let written = self.execute(background(), || {
            sqlx::query!(
                "UPDATE orders.checkouts
                 SET due_at = CASE WHEN $4 THEN now() + make_interval(secs => least(2 ^ least(failures * $5, 10), 600) * (1 + random()))
                                   ELSE $3 END,
                     failures = CASE WHEN $4 THEN failures + $5 ELSE 0 END,
                     failing_since = CASE WHEN $4 THEN coalesce(failing_since, now()) END
                 WHERE order_id = $1 AND due_at = $2",
                order.as_str(),
                leased_until,
                at,
                is_failing,
                failures,
            )
        });
        written.await.map(drop)
    }

    /// Has the checkout looked at now.
    pub(crate) async fn wake_checkout(&self, deadline: Deadline, order: &OrderId) -> Result<(), CallError> {
        let written = self.execute(deadline, || {
            sqlx::query!(
                "UPDATE orders.checkouts SET due_at = least(due_at, now()) WHERE order_id = $1 AND state IN ('open', 'paid')",
                order.as_str(),
            )
        });
        written.await.map(drop)
    }

    pub(crate) async fn sessions_to_poll(&self, most: usize) -> Result<Vec<OrderId>, CallError> {
        let lease = self.database.call(background(), |mut db| async move {
            let query = sqlx::query_scalar!(
                "UPDATE orders.checkouts SET poll_at = now() + interval '15 seconds'
                 WHERE order_id = ANY (ARRAY(
                     SELECT order_id FROM orders.checkouts WHERE state = 'open' AND poll_at <= now() AND failing_since IS NULL
                     ORDER BY poll_at LIMIT $1 FOR UPDATE SKIP LOCKED))
                 RETURNING order_id",
                most as i64,
            );
            query.fetch_all(&mut *db).await
        });
        Ok(lease.await?.iter().filter_map(|order| order.parse().ok()).collect())
    }

    /// From when the provider's payments are to be read, if it is time. After a long quiet, polls find what came earlier.
    pub(crate) async fn lease_sweep(&self, at_once: bool) -> Result<Option<Time>, CallError> {
        let lease = self.database.call(background(), |mut db| async move {
            let query = sqlx::query_scalar!(
                r#"UPDATE orders.provider_turns SET sweep_at = now() + interval '5 seconds'
                   WHERE $1 OR sweep_at <= now() AND EXISTS (SELECT FROM orders.checkouts WHERE state = 'open')
                   RETURNING greatest(swept_to, now() - interval '10 minutes') AS "since!""#,
                at_once,
            );
            query.fetch_optional(&mut *db).await
        });
        lease.await
    }

    pub(crate) async fn note_swept(&self, to: Time) -> Result<(), CallError> {
        let query = || sqlx::query!("UPDATE orders.provider_turns SET swept_to = greatest(swept_to, $1)", to);
        self.execute(background(), query).await.map(drop)
    }

    /// How many checkouts are late or failing, and the seconds for which the oldest has been.
    pub(crate) async fn checkout_backlog(&self) -> Result<(i64, f64), CallError> {
        let read = self.database.call(background(), |mut db| async move {
            let query = sqlx::query!(
                r#"SELECT count(*) AS "count!",
                          coalesce(extract(epoch FROM now() - min(least(failing_since, due_at))), 0)::float8 AS "oldest!"
                   FROM orders.checkouts WHERE due_at IS NOT NULL AND (due_at <= now() OR failing_since IS NOT NULL)"#
            );
            query.fetch_one(&mut *db).await.map(|row| (row.count, row.oldest))
        });
        read.await
    }

    /// How long it is until the caller's turn, or nothing if none is free within `patience`. After a `429`, the rate comes
    /// back by a twentieth of the quota each second.
    pub(crate) async fn take_turn(
        &self,
        deadline: Deadline,
        per_second: u32,
        patience: Duration,
    ) -> Result<Option<Duration>, CallError> {
        let take = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query_scalar!(
                r#"INSERT INTO orders.provider_turns AS turns (free_at) VALUES (now() + make_interval(secs => 1 / $1::float8))
                   ON CONFLICT (only_row) DO UPDATE
                   SET free_at = greatest(turns.free_at, now()) + make_interval(secs => 1 / $1
                       / least(1, turns.share + extract(epoch FROM now() - turns.slowed_at)::float8 / 20))
                   WHERE turns.free_at <= now() + make_interval(secs => $2)
                   RETURNING extract(epoch FROM free_at - clock_timestamp())::float8 AS "wait!""#,
                f64::from(per_second),
                patience.as_secs_f64(),
            );
            query.fetch_optional(&mut *db).await
        });
        Ok(take.await?.map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default()))
    }

    /// Halves the rate, down to a tenth. Calls that were under way together are one signal, so this acts once a second.
    pub(crate) async fn slow_down(&self, deadline: Deadline, pause: Duration) -> Result<(), CallError> {
        let written = self.execute(deadline, || {
            sqlx::query!(
                "UPDATE orders.provider_turns
                 SET share = greatest(0.1, least(1, share + extract(epoch FROM now() - slowed_at)::float8 / 20) / 2),
                     slowed_at = now(), free_at = greatest(free_at, now() + make_interval(secs => $1))
                 WHERE slowed_at < now() - interval '1 second'",
                pause.min(LONGEST_PAUSE).as_secs_f64(),
            )
        });
        written.await.map(drop)
    }
}

fn background() -> Deadline {
    RequestContext::background().deadline
}
