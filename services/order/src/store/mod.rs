//! The orders in PostgreSQL.

mod back_office;
mod bad_rows;
mod checkout_queue;
mod checkouts;
mod debts;
mod draws;
mod entries;
mod erasure;
mod expiry;
mod lost;
mod pay_and_cancel;
mod reads;
mod row;
mod settlements;
mod waiters;
mod writes;

use seckill_messaging::outbox::Outbox;
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::{Database, ServiceContext};
use sqlx::{Postgres, postgres::PgArguments, query::Query};

pub(crate) use self::{
    checkout_queue::Next,
    checkouts::{CheckoutRow, CheckoutState, NewIntent},
    debts::Debt,
    draws::KNOWN_TO_ALL_AFTER,
    pay_and_cancel::PayAndCancel,
    row::Row,
    waiters::Joiner,
    writes::NewOrder,
};
pub use self::{
    draws::{DrawRow, DrawStore},
    entries::{Admission, Entrant},
    waiters::Position,
};

#[derive(Clone)]
pub(crate) struct Store {
    pub(crate) database: Database,
    pub(crate) standby: Option<Database>,
    pub(crate) outbox: Outbox,
}

impl Store {
    async fn execute<'a>(
        &self,
        deadline: Deadline,
        query: impl Fn() -> Query<'a, Postgres, PgArguments> + Sync,
    ) -> Result<u64, CallError> {
        execute(&self.database, deadline, query).await
    }
}

/// Runs one statement, and counts the rows that it changed.
async fn execute<'a>(
    database: &Database,
    deadline: Deadline,
    query: impl Fn() -> Query<'a, Postgres, PgArguments> + Sync,
) -> Result<u64, CallError> {
    let query = &query;
    Ok(database.call(deadline, |mut db| async move { query().execute(&mut *db).await }).await?.rows_affected())
}

pub(crate) fn open_database(context: &ServiceContext) -> anyhow::Result<Database> {
    Database::open(context, "orders", sqlx::migrate!())
}
