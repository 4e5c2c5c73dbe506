//! Seckill's gateway: the sign-in check, the limits, load shedding, the admin API and the web pages.
//!
//! It has two sides, `buyers` and `admin`, each with a port of its own. Neither imports the other; the remaining
//! modules are what they share. Most of a flash sale is refusals, so the gateway says no from memory. Start reading at
//! `buyers/mod.rs` for a request's layers, and at `buyers/purchase/mod.rs` for a purchase's checks.

mod admin;
mod bans;
mod buyers;
mod catalog;
mod clients;
mod config;
mod decision_log;
mod fault_injection;
mod fleet;
mod http;
mod identity;
mod metrics_help;
mod nginx;
mod request_id;
#[cfg(test)]
mod tests;

use std::{process::ExitCode, sync::Arc, time::Duration};

use seckill_contract::{demo, operations::Service, rules::Dependency};
use seckill_resilience::{BatchWindow, SharedStore};
use seckill_runtime::{Database, Redis, RedisPermissions, ServiceContext, http::Api};

pub use crate::config::Config;
use crate::{
    bans::Bans, catalog::Catalog, clients::Clients, decision_log::DecisionLog, fleet::Fleet, identity::Identity,
};

/// All that the limits, the captchas and the rules ask of Redis. `infra/redis/users.acl` grants it.
const REDIS_PERMISSIONS: RedisPermissions = RedisPermissions {
    keys: &["seckill:limit:{rules}:permissions", "{rules}:permissions"],
    commands: &[
        "TIME",
        "EXISTS KEY",
        "EXPIRE KEY 60",
        "PEXPIRE KEY 60000",
        "PTTL KEY",
        "SET KEY 1 NX EX 60",
        "HMGET KEY field",
        "HVALS KEY",
        "ZADD KEY 0 1",
        "ZCARD KEY",
        "ZREMRANGEBYRANK KEY 0 0",
        "ZREVRANGE KEY 0 0",
        "ZREVRANGEBYSCORE KEY 0 0",
    ],
};

/// Runs the gateway until SIGTERM or Ctrl-C.
pub fn main(config: Config) -> ExitCode {
    seckill_runtime::run_service(Service::Gateway, &config.settings, |context| start(context, &config))
}

/// Serves both ports, and gives the calls that other replicas make to a gateway.
fn start(context: &ServiceContext, config: &Config) -> anyhow::Result<Api<()>> {
    seckill_runtime::telemetry::describe(metrics_help::HELP);
    let admin_token = config.settings.secret("SECKILL_ADMIN_TOKEN", config.admin_token.as_ref(), demo::ADMIN_TOKEN)?;
    let redis = Redis::open_needing(
        REDIS_PERMISSIONS,
        context,
        Dependency::RedisLimits,
        "SECKILL_LIMITS_REDIS_URL",
        &config.limits_redis_url,
    )?;
    let limit_store = SharedStore::new(Arc::new(redis.clone()), "seckill:limit");
    let clients = Clients::new(context, config)?;
    // Purchases, polls and payments go on together, so that every process behind the gateway wakes once for many.
    let window = Arc::new(BatchWindow::new(Duration::from_millis(6)..=Duration::from_millis(40)));
    let identity = Arc::new(Identity::new(context, config)?);
    let fleet = Fleet::start(context)?;
    let catalog = Catalog::start(context, &clients, &limit_store);
    let database = Database::open(context, "gateway", sqlx::migrate!())?;
    let back_office = database.with_guard(admin::own_guard(context, "back-office-postgres"));
    let bans = Bans::start(context, &back_office);
    let decisions = Arc::new(DecisionLog::new(context.name()));
    let fault_injection = fault_injection::FaultInjection::new(context, config, &fleet, &catalog, &identity);

    let api = Api::new(context, Arc::new(()));
    let api = fleet.answer_calls(api);
    let api = catalog.answer_calls(api);
    let api = bans.answer_calls(api);
    let api = decisions.answer_calls(api);
    let api = fault_injection.answer_calls(api);

    let for_admin = admin::Needs {
        token: admin_token.clone(),
        redis: redis.clone(),
        limit_store: limit_store.clone(),
        database: back_office,
        bans: bans.clone(),
        clients: clients.clone(),
        window: window.clone(),
        fleet: fleet.clone(),
        catalog: catalog.clone(),
        decisions: decisions.clone(),
        fault_injection: fault_injection.clone(),
    };
    let for_buyers = buyers::Needs {
        captcha_secret: admin_token,
        redis,
        limit_store,
        clients,
        window,
        identity,
        fleet,
        catalog,
        bans,
        decisions,
        fault_injection,
    };
    buyers::serve(context, config, for_buyers)?;
    admin::serve(context, config, for_admin)?;
    config::given(&config.nginx_status_url).map_or(Ok(()), |url| nginx::watch(context, url))?;
    Ok(api)
}
