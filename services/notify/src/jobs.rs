//! Background work. Every replica does all of it.

use std::{sync::Arc, time::Duration};

use seckill_runtime::{Work, http::RequestContext};

use crate::Notify;

/// The longest that a stored notice waits for its buyer's stream.
const TAIL_EVERY: Duration = Duration::from_millis(150);
const PRUNE_EVERY: Duration = Duration::from_secs(60);
const REPORT_EVERY: Duration = Duration::from_secs(1);

pub(crate) fn start(notify: &Arc<Notify>, retention: Duration) {
    let context = &notify.context;
    context.jobs.start(TAIL_EVERY, notify.clone(), |notify| async move { notify.feed_streams().await });
    context.jobs.start(PRUNE_EVERY, notify.clone(), move |notify| async move {
        let batch = notify.context.jobs.batch_size();
        Ok(Work::after(notify.store.prune(retention, batch, RequestContext::background().deadline).await?, batch))
    });
    if let Some(webhooks) = &notify.webhooks {
        context.tasks.spawn(webhooks.clone().deliver());
        context.tasks.every(REPORT_EVERY, webhooks.clone(), |webhooks| async move { webhooks.report().await });
    }
}
