//! Draws. A draw is a waiting list, shuffled: an entry is a purchase that waits, and winners go through the same reserve,
//! ledger and outbox as any other. docs/draws.md has the protocol.
//!
//! [`enter`] takes entries and fences them at `drawAt`. [`line`] ranks them by the public [`formula`]. [`serve`] offers
//! units down the ranks. [`view`] keeps the draws in memory, from where [`read`] answers most polls.

pub(crate) mod backend;
pub(crate) mod enter;
pub(crate) mod line;
pub(crate) mod read;
pub(crate) mod serve;
pub(crate) mod view;

mod formula;
pub(crate) mod jobs;
