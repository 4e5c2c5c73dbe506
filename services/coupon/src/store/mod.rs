//! The `coupon` schema. Every write is safe to repeat. Writers lock coupons by code and then other rows by order id,
//! so replicas never deadlock.

mod coupons;
mod erasure;
mod points;
mod redemptions;

use seckill_contract::InvalidValue;
use seckill_runtime::Database;

pub(crate) use self::points::Earning;

pub(crate) struct Store {
    database: Database,
}

impl Store {
    pub(crate) fn new(database: Database) -> Self {
        Self { database }
    }
}

/// Checks a column's value on its way into one of the contract's types.
fn decode<V, T: TryFrom<V, Error = InvalidValue>>(value: V) -> sqlx::Result<T> {
    T::try_from(value).map_err(|error| sqlx::Error::Decode(error.into()))
}
