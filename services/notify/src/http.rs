//! The calls that this service answers. A read that fails has done nothing, so it is a `503` and never a `504`.

use std::{sync::Arc, time::Duration};

use axum::response::{
    IntoResponse, Response, Sse,
    sse::{Event, KeepAlive},
};
use futures_util::{StreamExt, stream};
use seckill_contract::{
    error::Problem,
    internal::{
        erasure::Erase,
        notify::{ListFailedWebhooks, OpenStream, ReadInbox, ReplayWebhooks},
    },
    notices::{FailedWebhooks, Notice},
    operations::Count,
};
use seckill_resilience::CallError;
use seckill_runtime::http::{Api, RequestContext};

use crate::Notify;

/// Keeps proxies from closing a quiet stream, and uncovers a reader that has gone without a word.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

pub(crate) fn api(notify: Arc<Notify>) -> Api<Notify> {
    Api::new(&notify.context.clone(), notify)
        .on(read_inbox)
        .on_stream(open_stream)
        .on(list_failed_webhooks)
        .on(replay_webhooks)
        .on(|notify, call: Erase, request| async move { Ok(notify.store.erase(&call, request.deadline).await?) })
}

async fn read_inbox(notify: Arc<Notify>, call: ReadInbox, request: RequestContext) -> Result<Vec<Notice>, Problem> {
    let inbox = notify.store.inbox(&call.buyer, request.deadline).await.map_err(CallError::not_done)?;
    Ok(inbox.into_iter().map(|stored| stored.notice).collect())
}

async fn open_stream(notify: Arc<Notify>, call: OpenStream, request: RequestContext) -> Result<Response, Problem> {
    let opened = notify.open_stream(call.buyer, call.last_event_id, request.deadline).await;
    let (after, notices) = opened.map_err(CallError::not_done)?;
    // An id with no data is no event, but lets a reader who is cut off before the first notice resume from here.
    let start = stream::iter([Ok(Event::default().id(after.to_string()))]);
    let events = notices.map(|notice| Event::default().event("notice").id(&notice.id).json_data(&notice));
    let context = notify.context.clone();
    let events = start.chain(events).take_until(async move { context.tasks.draining().await });
    Ok(Sse::new(events).keep_alive(KeepAlive::new().interval(KEEP_ALIVE)).into_response())
}

async fn list_failed_webhooks(
    notify: Arc<Notify>,
    call: ListFailedWebhooks,
    request: RequestContext,
) -> Result<FailedWebhooks, Problem> {
    let after = call.cursor.map_or(Ok(0), |cursor| cursor.parse());
    let after = after.map_err(|_| Problem::invalid("cursor: must be the nextCursor of an earlier page"))?;
    Ok(notify.store.failed_webhooks(after, request.deadline).await.map_err(CallError::not_done)?)
}

async fn replay_webhooks(notify: Arc<Notify>, _: ReplayWebhooks, request: RequestContext) -> Result<Count, Problem> {
    Ok(Count { count: notify.store.replay_webhooks(request.deadline).await? })
}
