//! The buyers' handlers. Each file has its own routes, and the state that they share.

pub(super) mod checkout;
pub(super) mod draws;
pub(super) mod notices;
pub(super) mod orders;
pub(super) mod purchase;
pub(super) mod sales;
pub(super) mod sessions;
pub(super) mod stream;

mod signed_in;
