//! Connections to PostgreSQL and Redis that are guarded, watched, and find a new primary by themselves.

mod postgres;
mod redis;
mod replication;
mod url;

pub use self::{
    postgres::{Database, PostgresConnection},
    redis::{Redis, RedisConnection, RedisPermissions},
};

/// An error and its sources on one line. The drivers' errors quote their source, which would otherwise show twice.
fn cause_of(error: &anyhow::Error) -> String {
    let mut links = Vec::from_iter(error.chain().map(ToString::to_string));
    links.dedup_by(|source, error| error.contains(source.as_str()));
    links.join(": ")
}
