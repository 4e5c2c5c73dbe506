//! Lends connections, to PostgreSQL itself or to a pooler such as PgBouncer.
//!
//! A pooler may hand each transaction to another server connection. Nothing outlives a transaction then: no setting,
//! and no prepared statement, not even between sqlx's preparing one and running it. So there each call is one
//! transaction, which begins with the settings.

use std::{mem, time::Duration};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use seckill_resilience::CallError;
use sqlx::{
    AssertSqlSafe, Connection, Executor, PgPool, Postgres, SqlSafeStr, SqlStr,
    pool::PoolConnection,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

const CONNECTIONS: u32 = 8;
/// Inside the guard's default timeout, so that "no connection" is known to mean "nothing was sent".
pub(super) const ACQUIRE_TIMEOUT: Duration = Duration::from_millis(400);
/// A connection that has been idle for longer is tried before it is lent.
const TRUSTED_FOR: Duration = Duration::from_millis(500);

const SETTINGS: [(&str, &str); 4] = [
    // Dropping a future cancels nothing on the server, and a frozen replica would keep its row locks for ever.
    ("statement_timeout", "2000"),
    ("idle_in_transaction_session_timeout", "1500"),
    // Every query goes by an index. A sale fills an empty table in seconds, long before its statistics are renewed,
    // and a scan planned while it was empty would be kept.
    ("enable_seqscan", "off"),
    ("jit", "off"),
];

/// A bare `COMMIT` succeeds though the transaction has failed, or went with its connection. The savepoint does not.
const COMMIT: &str = "SAVEPOINT intact; COMMIT";

pub(super) enum Pool {
    Direct(PgPool),
    BehindPooler(Box<Transactions>),
}

pub(super) struct Transactions {
    options: PgConnectOptions,
    begin: SqlStr,
    /// Pools of one connection each, since a call consumes its connection, and the commit needs that same one. A call
    /// that fails or is dropped never puts its pool back. That closes the connection, and so rolls back.
    idle: Mutex<Vec<PgPool>>,
    free: Semaphore,
}

impl Pool {
    pub fn direct(options: PgConnectOptions, schema: &str) -> Self {
        Self::Direct(
            pool_of(CONNECTIONS).connect_lazy_with(options.options([("search_path", schema)]).options(SETTINGS)),
        )
    }

    pub fn behind_pooler(options: PgConnectOptions, schema: &str) -> Self {
        let settings = SETTINGS.map(|(name, value)| format!("; SET LOCAL {name} = {value}")).concat();
        Self::BehindPooler(Box::new(Transactions {
            options: for_pooler(options),
            begin: AssertSqlSafe(format!("BEGIN; SET LOCAL search_path = {schema}{settings}")).into_sql_str(),
            idle: Mutex::default(),
            free: Semaphore::new(CONNECTIONS as usize),
        }))
    }

    pub fn is_behind_pooler(&self) -> bool {
        matches!(self, Self::BehindPooler(_))
    }

    /// How many are idle, and how many busy.
    pub fn connections(&self) -> (usize, usize) {
        match self {
            Self::Direct(pool) => (pool.num_idle(), (pool.size() as usize).saturating_sub(pool.num_idle())),
            Self::BehindPooler(it) => (it.idle.lock().len(), CONNECTIONS as usize - it.free.available_permits()),
        }
    }

    pub async fn run<T, F>(&self, op: impl FnOnce(PoolConnection<Postgres>) -> F) -> Result<T, CallError>
    where
        F: Future<Output = sqlx::Result<T>>,
    {
        let (db, transaction) = self.lend().await?;
        let value = op(db).await.map_err(call_error)?;
        if let Some(transaction) = transaction {
            transaction.commit().await.map_err(call_error)?;
        }
        Ok(value)
    }

    /// Boxed, so that connecting is compiled once and not in every service.
    fn lend(&self) -> BoxFuture<'_, Result<Lent<'_>, CallError>> {
        Box::pin(async move {
            let lent = match self {
                Self::Direct(pool) => pool.acquire().await.map(|db| (db, None)),
                Self::BehindPooler(transactions) => {
                    let begun = timeout(ACQUIRE_TIMEOUT, Box::pin(transactions.begin())).await;
                    begun.unwrap_or(Err(sqlx::Error::PoolTimedOut)).map(|(db, transaction)| (db, Some(transaction)))
                }
            };
            lent.map_err(CallError::unreachable)
        })
    }
}

/// A connection, and behind a pooler the transaction that it is in.
type Lent<'a> = (PoolConnection<Postgres>, Option<Transaction<'a>>);

struct Transaction<'a> {
    pool: PgPool,
    idle: &'a Mutex<Vec<PgPool>>,
    _permit: SemaphorePermit<'a>,
}

impl Transactions {
    async fn begin(&self) -> sqlx::Result<(PoolConnection<Postgres>, Transaction<'_>)> {
        let permit = self.free.acquire().await.map_err(|_| sqlx::Error::PoolClosed)?;
        // A connection that is retired for its age might be between a call and its commit.
        let new = || pool_of(1).max_lifetime(None).connect_lazy_with(self.options.clone());
        let pool = self.idle.lock().pop().unwrap_or_else(new);
        let mut db = pool.acquire().await?;
        if db.is_in_transaction() {
            db.execute(self.begin.clone()).await?;
        } else {
            // From now on sqlx takes this connection to be in a transaction, and makes a call's own a savepoint.
            mem::forget(db.begin_with(self.begin.clone()).await?);
        }
        Ok((db, Transaction { pool, idle: &self.idle, _permit: permit }))
    }
}

impl<'a> Transaction<'a> {
    fn commit(self) -> BoxFuture<'a, sqlx::Result<()>> {
        Box::pin(async move {
            let Self { pool, idle, _permit } = self;
            pool.execute(COMMIT).await?;
            idle.lock().push(pool);
            Ok(())
        })
    }
}

/// With no named statements, and none of the start-up parameters that a pooler refuses.
pub(super) fn for_pooler(options: PgConnectOptions) -> PgConnectOptions {
    options.statement_cache_capacity(0).extra_float_digits(None)
}

fn pool_of(connections: u32) -> PgPoolOptions {
    PgPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .test_before_acquire(false)
        .before_acquire(|db, state| {
            Box::pin(async move { Ok(state.idle_for < TRUSTED_FOR || db.ping().await.is_ok()) })
        })
}

fn call_error(error: sqlx::Error) -> CallError {
    match error {
        sqlx::Error::Io(_) => CallError::broken(error),
        _ => CallError::failed(error),
    }
}

#[cfg(test)]
mod tests {
    use seckill_stack::Server;
    use sqlx::PgConnection;

    use super::*;

    type Db = PoolConnection<Postgres>;

    #[tokio::test]
    async fn behind_a_pooler_a_call_is_kept_whole_exactly_when_it_reports_success() {
        let server = Server::postgres().await.unwrap();
        let mut direct = PgConnection::connect(server.url()).await.unwrap();
        direct.execute("CREATE SCHEMA shop; CREATE TABLE shop.kept (id int PRIMARY KEY)").await.unwrap();
        let pool = Pool::behind_pooler(server.url().parse().unwrap(), "shop");
        let insert = |id: i32| sqlx::query("INSERT INTO kept VALUES ($1)").bind(id);

        let nested = async |mut db: Db| {
            insert(1).execute(&mut *db).await?;
            let mut transaction = db.begin().await?;
            insert(2).execute(&mut *transaction).await?;
            transaction.rollback().await
        };
        pool.run(nested).await.unwrap();

        let hides_an_error = async |mut db: Db| {
            let mut transaction = db.begin().await?;
            insert(3).execute(&mut *transaction).await?;
            transaction.commit().await?;
            Ok(insert(1).execute(&mut *db).await.is_err())
        };
        assert!(pool.run(hides_an_error).await.unwrap_err().to_string().contains("transaction is aborted"));

        let (written, is_written) = tokio::sync::oneshot::channel();
        let dropped = async |mut db: Db| {
            written.send(insert(4).execute(&mut *db).await?).unwrap();
            std::future::pending::<sqlx::Result<()>>().await
        };
        tokio::select! {
            outcome = pool.run(dropped) => panic!("{outcome:?}"),
            _ = is_written => {}
        }

        // This would be a duplicate, or wait, had the dropped call not been rolled back.
        pool.run(async |mut db: Db| insert(4).execute(&mut *db).await).await.unwrap();
        let kept: Vec<i32> =
            sqlx::query_scalar("SELECT id FROM shop.kept ORDER BY id").fetch_all(&mut direct).await.unwrap();
        assert_eq!(kept, [1, 4]);
    }
}
