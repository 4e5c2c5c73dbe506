//! The webhooks that were given up, which the notify service keeps until they are replayed.

use axum::{
    Json, Router,
    extract::State,
    routing::{get, post},
};
use seckill_contract::{
    internal::notify::{ListFailedWebhooks, ReplayWebhooks},
    notices::FailedWebhooks,
    operations::Count,
};
use seckill_runtime::http::ServiceClient;

use super::commands::{Cursor, command, look_up};
use crate::http::{Answer, Context, Query};

pub(super) fn routes(notify: &ServiceClient) -> Router {
    Router::new()
        .route("/admin/v1/webhooks/failed", get(list_failed_webhooks))
        .route("/admin/v1/webhooks/replay", post(replay_webhooks))
        .with_state(notify.clone())
}

/// List the webhooks that were given up
///
/// A webhook is given up when the receiver has not accepted it in three days.
#[utoipa::path(get, path = "/admin/v1/webhooks/failed", tag = "Recovery", params(Cursor),
    responses((status = 200, description = "A hundred at most, oldest first", body = FailedWebhooks), (status = 503)),
)]
pub(super) async fn list_failed_webhooks(
    State(notify): State<ServiceClient>,
    Query(Cursor { cursor }): Query<Cursor>,
    Context(request): Context,
) -> Answer<FailedWebhooks> {
    Ok(Json(look_up(&notify, &ListFailedWebhooks { cursor }, &request).await?))
}

/// Send every webhook that was given up again
///
/// Each keeps its `webhook-id`, and is retried for another three days.
#[utoipa::path(post, path = "/admin/v1/webhooks/replay", tag = "Recovery",
    responses((status = 200, description = "How many will be sent", body = Count), (status = 503), (status = 504)),
)]
pub(super) async fn replay_webhooks(State(notify): State<ServiceClient>, Context(request): Context) -> Answer<Count> {
    Ok(Json(command(&notify, &ReplayWebhooks {}, &request).await?))
}
