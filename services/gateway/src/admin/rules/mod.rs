//! Reading and changing the rules. When a change is answered every live gateway runs it, and the other services
//! follow at their next heartbeat.

mod overrides;
mod postgres;
mod redis;
mod store;
mod stored;

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::State,
    routing::{get, post, put},
};
use chrono::Utc;
use http::StatusCode;
use seckill_contract::{
    error::{Problem, Reason},
    operations::{Items, RulesVersion},
    rules::{Rules, SwitchName},
};
use seckill_runtime::{Database, LiveRules, Redis, ServiceContext, http::RequestContext};
use serde::Deserialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;

pub(crate) use self::store::own_guard;
use self::{
    overrides::{Name, Overrides},
    postgres::InPostgres,
    redis::InRedis,
    store::RuleStore,
};
use crate::{
    fleet::Fleet,
    http::{Answer, Body, Context, Params, Refused, within},
};

const SECOND: Duration = Duration::from_secs(1);

pub(super) struct RuleRoutes {
    rules: LiveRules,
    store: Arc<RuleStore>,
    overrides: Overrides,
}

type Shared = State<Arc<RuleRoutes>>;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Rollback {
    /// The version whose content to bring back: by default the one before the current. Version 0 is the defaults.
    version: Option<u64>,
    /// Only if the rules are at this version, so that a second click undoes nothing.
    if_version: Option<u64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OverrideBody {
    /// As for `PATCH /admin/v1/rules`.
    #[schema(value_type = Object)]
    patch: Map<String, Value>,
    /// How long it lasts, unless it is renewed.
    #[schema(minimum = 1, maximum = 3600)]
    seconds: u32,
}

/// Starts the jobs, and gives the routes.
pub(super) fn start(
    context: &ServiceContext,
    database: &Database,
    redis: &Redis,
    fleet: &Arc<Fleet>,
) -> anyhow::Result<Router> {
    let (postgres, redis) = (InPostgres::new(context, database), InRedis::new(context, redis));
    let store = Arc::new(RuleStore::new(context, postgres.clone(), redis.clone(), fleet));
    let overrides = Overrides::new(&store, postgres, redis);
    let state = Arc::new(RuleRoutes { rules: context.rules.clone(), store, overrides });

    // Plain tasks, since jobs are paced by a rule. A round that fails has been logged by its guard, and is made again.
    context.tasks.every(SECOND, state.clone(), |state| async move {
        let _ = state.store.mend(RequestContext::background().deadline).await;
    });
    context.tasks.every(SECOND, state.clone(), |state| async move {
        let _ = state.overrides.end_lapsed(&RequestContext::within(5 * SECOND)).await;
    });
    // Switches expire with no change to the rules.
    context.tasks.every(Duration::from_millis(100), context.rules.clone(), |rules| async move {
        for &name in SwitchName::ALL {
            let on = rules.current().is_on(name, Utc::now());
            metrics::gauge!("seckill_switch_on", "switch" => name.as_str()).set(u8::from(on));
        }
    });
    Ok(Router::new()
        .route("/admin/v1/rules", get(read_rules).patch(patch_rules))
        .route("/admin/v1/rules/history", get(list_rules_history))
        .route("/admin/v1/rules/rollback", post(roll_back_rules))
        .route("/admin/v1/rules/overrides/{name}", put(put_override).delete(end_override))
        .with_state(state))
}

/// Read the rules in force
#[utoipa::path(get, path = "/admin/v1/rules", tag = "Rules",
    responses((status = 200, description = "Every rule, with the `version`", body = Object)),
)]
pub(super) async fn read_rules(state: Shared) -> Json<Rules> {
    Json(state.rules.current().effective(Utc::now()))
}

/// Change the rules
///
/// The body is a JSON merge patch, in which `null` restores the default of a section, a whole limit or a whole guard.
/// A bad or unknown field changes nothing. A patch that names a `version` applies only to that one, and one that changes
/// nothing makes no new version.
#[utoipa::path(patch, path = "/admin/v1/rules", tag = "Rules",
    request_body(content = Object, example = json!({"limits": {"product": {"count": 2000}}})),
    responses(
        (status = 200, description = "The new rules", body = Object),
        (status = 409, description = "The rules are no longer at `version`"),
        (status = 503, description = "`unavailable` with both PostgreSQL and the limits' Redis down, or `overloaded`"),
        (status = 504),
    ),
)]
pub(super) async fn patch_rules(
    state: Shared,
    Context(request): Context,
    Body(patch): Body<Map<String, Value>>,
) -> Answer<Rules> {
    Ok(Json(state.store.change(|current| current.apply_patch(&patch, Utc::now()), &request).await?))
}

/// List the last hundred versions of the rules
#[utoipa::path(get, path = "/admin/v1/rules/history", tag = "Rules",
    responses((status = 200, description = "Newest first", body = Items<RulesVersion>), (status = 503)),
)]
pub(super) async fn list_rules_history(state: Shared, Context(request): Context) -> Answer<Items<RulesVersion>> {
    Ok(Json(Items { items: state.store.history(request.deadline).await? }))
}

/// Undo the last change, or go back to any kept version
///
/// It makes a new version with the old content, so a second rollback undoes the first, unless it names `ifVersion`.
#[utoipa::path(post, path = "/admin/v1/rules/rollback", tag = "Rules",
    request_body = Option<Rollback>,
    responses(
        (status = 200, description = "The new rules", body = Object),
        (status = 404, description = "That version is not kept"),
        (status = 409, description = "The rules have never been changed, or were changed meanwhile"),
        (status = 503, description = "`unavailable`, `overloaded`"), (status = 504),
    ),
)]
pub(super) async fn roll_back_rules(
    state: Shared,
    Context(request): Context,
    Body(Rollback { version, if_version }): Body<Rollback>,
) -> Answer<Rules> {
    let changed_meanwhile = || Problem::new(Reason::WrongState, "the rules were changed meanwhile");
    let history = state.store.history(request.deadline).await?;
    let newest = history.first().map_or(0, |newest| newest.rules.version);
    if if_version.is_some_and(|expected| expected != newest) {
        return Err(changed_meanwhile().into());
    }
    let wanted = version.or(newest.checked_sub(1));
    let wanted = wanted.ok_or_else(|| Problem::new(Reason::WrongState, "the rules have never been changed"))?;
    let old = history.into_iter().map(|kept| kept.rules).chain([Rules::default()]).find(|old| old.version == wanted);
    let old = old.ok_or_else(|| Problem::new(Reason::NotFound, format!("version: {wanted} is not kept")))?;
    old.check()?;
    let restore = |current: &Rules| {
        if current.version == newest { Ok(old.effective(Utc::now())) } else { Err(changed_meanwhile()) }
    };
    Ok(Json(state.store.change(restore, &request).await?))
}

/// Change the rules for a while
///
/// The gateways undo the patch by themselves after `seconds`, but leave alone any value that was changed meanwhile. The
/// same request again renews it, and may change the patch. Overrides may overlap, and end in any order.
#[utoipa::path(put, path = "/admin/v1/rules/overrides/{name}", tag = "Rules",
    params(("name" = String, Path, pattern = "^[A-Za-z0-9_.-]{1,64}$", example = "rehearsal")),
    request_body(content = OverrideBody,
        example = json!({"patch": {"limits": {"product": {"count": 2000}}}, "seconds": 60})),
    responses(
        (status = 200, description = "The rules, with the patch", body = Object),
        (status = 409, description = "A hundred overrides are in force already"),
        (status = 503, description = "`unavailable`, `overloaded`"), (status = 504),
    ),
)]
pub(super) async fn put_override(
    state: Shared,
    Params(name): Params<Name>,
    Context(request): Context,
    Body(OverrideBody { patch, seconds }): Body<OverrideBody>,
) -> Answer<Rules> {
    within("seconds", seconds, 1, 3_600)?;
    Ok(Json(state.overrides.put(&name, &patch, SECOND * seconds, &request).await?))
}

/// End an override now
#[utoipa::path(delete, path = "/admin/v1/rules/overrides/{name}", tag = "Rules",
    params(("name" = String, Path, pattern = "^[A-Za-z0-9_.-]{1,64}$", example = "rehearsal")),
    responses(
        (status = 204, description = "It has been undone, now or before"),
        (status = 503, description = "`unavailable`, `overloaded`"), (status = 504),
    ),
)]
pub(super) async fn end_override(
    state: Shared,
    Params(name): Params<Name>,
    Context(request): Context,
) -> Result<StatusCode, Refused> {
    state.overrides.end(&name, &request).await?;
    Ok(StatusCode::NO_CONTENT)
}
