//! The purchase protocol on a real Redis and PostgreSQL, one step at a time.
//!
//! The use cases are stock's and order's own. They run against [`stock_backend`] and [`order_backend`], which pause before
//! each step. [`schedule`] turns a seed into a run: it interleaves the [`actors`] who call them, injects faults, and
//! heals them. [`promises`] then judges the run. [`protocol`] holds the claims, [`safeguards`] the schedule that
//! shows why each safeguard is there, and [`cases`] some stories of the stores alone. In a
//! [`draw`], order's own SQL runs too.

mod actors;
mod cases;
mod draw;
mod order_backend;
mod promises;
mod protocol;
mod safeguards;
mod schedule;
mod stock_backend;
mod stores;
mod topic;
mod waiting_list;
mod world;
