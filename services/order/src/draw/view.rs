//! The draws that are going on, in memory.
//!
//! Each replica polls for them, and trusts the answer for [`VIEW_LASTS`]. In return, a draw's horizon and its end take
//! effect only [`KNOWN_TO_ALL_AFTER`] they are stored. So an entry beyond the horizon can be answered from memory, and no
//! replica says `queued` of one that another has shown as decided.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use moka::{policy::EvictionPolicy, sync::Cache};
use parking_lot::Mutex;
use seckill_contract::SaleId;
use seckill_resilience::CallError;
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use super::{
    enter::{self, EntryBatcher},
    line::Line,
};
use crate::{
    Orders,
    store::{DrawRow, DrawStore, KNOWN_TO_ALL_AFTER},
};

pub(super) const POLL_EVERY: Duration = Duration::from_millis(200);
/// Counted from when the poll was sent. It leaves time for a change to commit.
const VIEW_LASTS: Duration = KNOWN_TO_ALL_AFTER.saturating_sub(Duration::from_millis(100));

/// About 100 MB. Beyond it, the line that was used longest ago is read again when it is next needed.
const ENTRIES_KEPT: u32 = 4_500_000;
const LINE_KEPT_IDLE: Duration = Duration::from_secs(60);

pub(crate) struct Draws {
    pub(crate) store: DrawStore,
    pub(super) entering: EntryBatcher,
    view: Mutex<View>,
    lines: Cache<SaleId, (Arc<RwLock<Line>>, u32)>,
}

#[derive(Default)]
struct View {
    by_tag: HashMap<String, Arc<DrawRow>>,
    asked_at: Option<Instant>,
}

impl Draws {
    pub(crate) fn new(store: DrawStore, orders: Weak<Orders>) -> Self {
        let lines = Cache::builder()
            .max_capacity(ENTRIES_KEPT.into())
            .weigher(|_, &(_, entries): &(_, u32)| entries.clamp(1_000, ENTRIES_KEPT / 2))
            .eviction_policy(EvictionPolicy::lru())
            .time_to_idle(LINE_KEPT_IDLE);
        Self { store, entering: enter::batcher(orders), view: Mutex::default(), lines: lines.build() }
    }

    /// With PostgreSQL away, the view runs out.
    pub(super) async fn poll(&self) {
        let asked_at = Instant::now();
        if let Ok(draws) = self.store.active().await {
            let by_tag = draws.into_iter().map(|draw| (draw.tag.clone(), Arc::new(draw))).collect();
            *self.view.lock() = View { by_tag, asked_at: Some(asked_at) };
        }
        self.lines.run_pending_tasks();
    }

    /// As last polled, however long ago.
    pub(super) fn active(&self) -> Vec<Arc<DrawRow>> {
        self.view.lock().by_tag.values().cloned().collect()
    }

    /// From memory if that can be trusted, and else from PostgreSQL.
    pub(super) async fn find(&self, tag: &str) -> Result<Option<Arc<DrawRow>>, CallError> {
        let seen = {
            let view = self.view.lock();
            view.asked_at.filter(|at| at.elapsed() < VIEW_LASTS).and_then(|_| view.by_tag.get(tag).cloned())
        };
        match seen {
            Some(draw) => Ok(Some(draw)),
            None => Ok(self.store.find(tag).await?.map(Arc::new)),
        }
    }

    /// The line of a draw that is fenced. It is read in a task of its own, as that can take longer than a request may.
    pub(super) async fn line(&self, draw: &Arc<DrawRow>) -> Result<OwnedRwLockReadGuard<Line>, CallError> {
        let new = || (Arc::default(), draw.entries.unwrap_or_default());
        let (line, _) = self.lines.get_with_by_ref(&draw.sale_id, new);
        if let Some(complete) = Some(line.clone().read_owned().await).filter(|line| line.is_complete(draw)) {
            return Ok(complete);
        }
        let (store, draw) = (self.store.clone(), draw.clone());
        let catching_up = tokio::spawn(async move {
            let mut line = line.write_owned().await;
            line.catch_up(&store, &draw).await.map(|()| line.downgrade())
        });
        catching_up.await.map_err(CallError::unreachable)?
    }
}
