//! The two stores. Redis is quick and hands out units; PostgreSQL is durable and has the last word.

pub(crate) mod catalog;
mod erasure;
pub(crate) mod holds;
pub(crate) mod ledger;
pub(crate) mod sales;

mod keys;
mod options;
mod sale_state;

#[cfg(test)]
pub(crate) use self::keys::key;
pub(crate) use self::{
    keys::PERMISSIONS,
    sale_state::{Counts, FencingToken, Level, Shrunk},
};
