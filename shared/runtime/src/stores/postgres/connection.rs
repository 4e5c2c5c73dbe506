//! The connection that a call is lent.

use std::ops::{Deref, DerefMut};

use sqlx::{PgConnection, Postgres, pool::PoolConnection};

/// A connection to PostgreSQL, which goes back to its pool when dropped.
// Boxed, since dropping a `PoolConnection` may open another, and all of that would be compiled in every service.
pub struct PostgresConnection(Box<dyn DerefMut<Target = PgConnection> + Send>);

impl PostgresConnection {
    pub(super) fn new(connection: PoolConnection<Postgres>) -> Self {
        Self(Box::new(connection))
    }
}

impl Deref for PostgresConnection {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.0
    }
}

impl DerefMut for PostgresConnection {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.0
    }
}
