//! The orders in PostgreSQL.

mod bad_rows;
mod debts;
mod draws;
mod entries;
mod expiry;
mod lost;
mod pay_and_cancel;
mod reads;
mod row;
mod settlements;
mod waiters;
mod writes;

use seckill_messaging::outbox::Outbox;
use seckill_runtime::{Database, ServiceContext};

pub(crate) use self::{
    debts::Debt, draws::KNOWN_TO_ALL_AFTER, pay_and_cancel::PayAndCancel, row::Row, waiters::Joiner, writes::NewOrder,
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

pub(crate) fn open_database(context: &ServiceContext) -> anyhow::Result<Database> {
    Database::open(context, "orders", sqlx::migrate!())
}
