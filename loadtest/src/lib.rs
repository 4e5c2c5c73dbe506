//! Seckill's load generator, auditor, drills and reports. They know the system only from outside: its two APIs, its
//! tables, and its processes.
//!
//! [`load_test`] does a whole run. Its parts can be used alone: [`Load`] sends the buyers of a [`Scenario`] and keeps
//! a [`Record`] of what each was told, and an [`Auditor`] holds that against the stores.

// Unlike the standard ones, these do not panic once a reader such as `head` has gone.
#[macro_use(eprintln, println)]
extern crate anstream;

mod admin;
mod audit;
mod bench;
mod capacity;
mod command;
mod deployment;
mod draw_formula;
mod drill;
mod files;
mod generator;
mod interrupt;
mod machine;
mod overrides;
mod preflight;
mod readings;
mod record;
mod report;
mod scenario;
mod shape;
mod tokens;
mod verdict;
mod verify_draw;

pub use admin::Admin;
pub use audit::{Audit, Auditor, Check, ScriptShare};
pub use command::{Command, demo, load_test};
pub use deployment::{Databases, Deployment, StripeAccount, TargetArgs};
pub use generator::{Load, Percentiles, Second, Summary};
pub use record::{Answer, Record, Said};
pub use report::{Event, Expectation, Outage, Report, ReportArgs};
pub use scenario::{Behaviour, CouponPlan, SalePlan, Scenario, ServiceLevel};
pub use shape::Shape;
