//! What only Seckill's own services say to each other. Releases keep to the same JSON, so that old and new replicas work
//! together, but these Rust types may change in any release.

pub mod coupon;
pub mod erasure;
pub mod fleet;
pub mod notify;
pub mod order;
pub mod records;
pub mod stock;

use crate::call::call;
