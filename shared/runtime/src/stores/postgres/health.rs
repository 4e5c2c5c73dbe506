//! The health check, which also reports the connections in use and the standbys' lag.

use std::time::{Duration, Instant};

use metrics::gauge;
use seckill_resilience::Deadline;

use super::Database;
use crate::{
    PostgresConnection,
    stores::replication::{self, ReplicationLag},
};

pub(super) const CHECK_EVERY: Duration = Duration::from_secs(1);

/// The primary's position is asked for only if it has standbys: a server that is one, or Aurora, would refuse.
const CHECK: &str = "
    WITH standbys AS (
        SELECT array_agg((flush_lsn - '0/0')::bigint) AS positions FROM pg_stat_replication
        WHERE state IS NULL OR state = 'catchup' OR state = 'streaming')
    SELECT NOT pg_is_in_recovery(), numbackends, coalesce(positions, '{}'),
        CASE WHEN positions IS NULL OR pg_is_in_recovery() THEN 0 ELSE (pg_current_wal_flush_lsn() - '0/0')::bigint END
    FROM pg_stat_database, standbys WHERE datname = current_database()";

/// Whether it is the primary, its connections, each standby's position in the log, and its own.
type Answer = (bool, i32, Vec<Option<i64>>, i64);

#[derive(Default)]
pub(super) struct Health {
    lag: ReplicationLag,
}

impl Health {
    /// Whether the server answers, and is the primary.
    pub async fn check(&mut self, database: &Database) -> bool {
        let ask = |mut db: PostgresConnection| async move { sqlx::query_as(CHECK).fetch_one(&mut *db).await };
        let answer: Result<Answer, _> = database.call(Deadline::after(CHECK_EVERY), ask).await;
        if let Some(pool) = database.shared.pool.load_full() {
            let (idle, busy) = pool.connections();
            gauge!("seckill_pool_connections", "state" => "idle").set(idle as f64);
            gauge!("seckill_pool_connections", "state" => "busy").set(busy as f64);
        }
        let Ok((is_primary, connections, standbys, position)) = answer else { return false };
        gauge!("seckill_postgres_connections").set(connections);
        // The positions are hidden from a role without `pg_monitor`.
        let known: Option<Vec<_>> = standbys.iter().copied().collect();
        let lag = known.map(|standbys| self.lag.see(Instant::now(), position, standbys));
        replication::report("postgres", standbys.len(), lag);
        is_primary
    }
}
