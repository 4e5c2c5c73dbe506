//! The `notify` schema. Every write is safe to repeat.

mod erasure;
mod failed_webhooks;
mod notices;
mod retention;
mod webhooks;

use seckill_runtime::Database;

pub(crate) use self::{
    notices::Stored,
    webhooks::{Outcome, Owed},
};

#[derive(Clone)]
pub(crate) struct Store {
    database: Database,
}

impl Store {
    pub(crate) fn new(database: Database) -> Self {
        Self { database }
    }

    pub(crate) fn is_degraded(&self) -> bool {
        self.database.is_degraded()
    }
}
