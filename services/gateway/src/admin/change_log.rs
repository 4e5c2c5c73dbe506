//! Logs each request by which an operator has changed something. The change never waits for its entry: while PostgreSQL
//! is away, entries wait in memory.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::Body,
    extract::{MatchedPath, RawPathParams, Request, State, rejection::RawPathParamsRejection},
    middleware::Next,
    response::Response,
    routing::get,
};
use chrono::Utc;
use http::StatusCode;
use http_body_util::BodyExt;
use seckill_contract::{
    back_office::{AdminChange, Page},
    error::{Problem, Reason},
    orders::MAX_PAGE,
};
use seckill_resilience::CallError;
use seckill_runtime::{Database, Jobs, ServiceContext, http::RequestContext};
use tokio::{
    sync::{mpsc, oneshot},
    time::{sleep, timeout},
};

use super::commands::Cursor;
use crate::{
    bans::Bans,
    http::{Answer, Arrival, Context, Query, Refused},
};

const MAX_WAITING: usize = 1_000;
const MAX_BODY_CHARS: usize = 2_000;
/// For how long an answer is held back, so that the list has the change by the time the operator looks.
const PATIENCE: Duration = Duration::from_millis(50);

pub(super) struct ChangeLog {
    database: Database,
    bans: Arc<Bans>,
    waiting: mpsc::Sender<(AdminChange, oneshot::Sender<()>)>,
}

type Shared = State<Arc<ChangeLog>>;

impl ChangeLog {
    pub fn start(context: &ServiceContext, database: &Database, bans: &Arc<Bans>) -> Arc<Self> {
        let (waiting, mut entries) = mpsc::channel(MAX_WAITING);
        let log = Arc::new(Self { database: database.clone(), bans: bans.clone(), waiting });
        let writer = log.clone();
        context.tasks.spawn(async move {
            while let Some((change, written)) = entries.recv().await {
                let mut backoff = Jobs::backoff();
                while writer.write(&change).await.is_err() {
                    sleep(backoff.next_wait()).await;
                }
                let _ = written.send(());
            }
        });
        log
    }

    pub fn routes(self: &Arc<Self>) -> Router {
        Router::new().route("/admin/v1/changes", get(list_changes)).with_state(self.clone())
    }

    async fn write(&self, change: &AdminChange) -> Result<(), CallError> {
        let insert = self.database.call(RequestContext::background().deadline, |mut db| async move {
            let query = sqlx::query!(
                "WITH forgotten AS (DELETE FROM gateway.changes WHERE at < now() - interval '2 years')
                 INSERT INTO gateway.changes (request_id, at, method, path, body, status) VALUES ($1, $2, $3, $4, $5, $6)
                 ON CONFLICT DO NOTHING",
                change.request_id,
                change.at,
                change.method,
                change.path,
                change.body,
                i32::from(change.status),
            );
            query.execute(&mut *db).await
        });
        insert.await.map(drop)
    }

    /// A buyer is named by their pseudonym, so that erasing them leaves nothing here.
    fn path(&self, request: &Request, route: &MatchedPath, params: Option<RawPathParams>) -> String {
        let Some((_, buyer)) = params.iter().flatten().find(|(name, _)| *name == "userId") else {
            return request.uri().path().to_owned();
        };
        let pseudonym = buyer.parse().ok().and_then(|buyer| self.bans.pseudonym(&buyer));
        route.as_str().replace("{userId}", pseudonym.as_ref().map_or("unknown", |it| it.as_str()))
    }
}

/// The middleware.
pub(super) async fn record(
    log: Shared,
    arrival: Arrival,
    route: MatchedPath,
    params: Result<RawPathParams, RawPathParamsRejection>,
    request: Request,
    next: Next,
) -> Result<Response, Refused> {
    if request.method().is_safe() {
        return Ok(next.run(request).await);
    }
    let (method, path) = (request.method().to_string(), log.path(&request, &route, params.ok()));
    let (head, body) = request.into_parts();
    let bytes = body.collect().await.map_err(|_| Reason::Internal)?.to_bytes();
    let body = String::from_utf8_lossy(&bytes).chars().filter(|&c| c != '\0').take(MAX_BODY_CHARS).collect();

    let response = next.run(Request::from_parts(head, Body::from(bytes))).await;
    let status = response.status();
    if status.is_success() || status == StatusCode::GATEWAY_TIMEOUT {
        tracing::info!(method, path, status = status.as_u16(), "admin change");
        let (written, is_written) = oneshot::channel();
        let change = AdminChange::new(arrival.id.to_string(), Utc::now(), method, path, body, status.as_u16());
        if log.waiting.try_send((change, written)).is_err() {
            tracing::warn!("too many changes wait for PostgreSQL: this one is only in this log");
        }
        let _ = timeout(PATIENCE.min(arrival.deadline.remaining()), is_written).await;
    }
    Ok(response)
}

/// List what operators have changed
#[utoipa::path(get, path = "/admin/v1/changes", tag = "Recovery", params(Cursor),
    responses((status = 200, description = "A hundred at most, newest first", body = Page<AdminChange>), (status = 503)),
)]
pub(super) async fn list_changes(
    log: Shared,
    Query(page): Query<Cursor>,
    Context(request): Context,
) -> Answer<Page<AdminChange>> {
    let (before, limit) = (page.parse()?.unwrap_or(i64::MAX), MAX_PAGE as usize);
    let read = log.database.call(request.deadline, |mut db| async move {
        let query = sqlx::query!(
            "SELECT id, request_id, at, method, path, body, status FROM gateway.changes WHERE id < $1 ORDER BY id DESC LIMIT $2",
            before,
            limit as i64 + 1,
        );
        query.fetch_all(&mut *db).await
    });
    let rows = read.await.map_err(|error| Problem::from(error.not_done()))?;
    let last = rows.get(limit - 1).map(|row| row.id).unwrap_or_default();
    let changes = rows
        .into_iter()
        .map(|row| AdminChange::new(row.request_id, row.at, row.method, row.path, row.body, row.status as u16));
    Ok(Json(Page::cut(changes.collect(), limit, |_| last.to_string())))
}
