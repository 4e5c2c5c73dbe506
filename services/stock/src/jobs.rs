//! Stock's background jobs. Every replica runs them all: each is safe to run twice at once.

use std::{sync::Arc, time::Duration};

use crate::{Stock, archive, demo, rebuild, reconcile, snapshot, sweep};

const SECOND: Duration = Duration::from_secs(1);

pub(crate) fn start(stock: &Arc<Stock>, archive_after: Duration) {
    let context = &stock.context;
    context.tasks.every(SECOND, stock.clone(), snapshot::measure_backlog);
    context.jobs.start(SECOND, (stock.clone(), Arc::default()), |(stock, oldest)| sweep::round(stock, oldest));
    context
        .jobs
        .start(SECOND / 2, (stock.clone(), Arc::default()), |(stock, round_robin)| rebuild::round(stock, round_robin));
    context.jobs.start(SECOND, (stock.clone(), Arc::default()), |(stock, memory)| reconcile::round(stock, memory));
    context.jobs.start(5 * SECOND, stock.clone(), move |stock| archive::round(stock, archive_after));
    if context.is_demo() {
        context.tasks.spawn(demo::open_sales(stock.clone(), context.readiness.check("demo sales")));
    }
}
