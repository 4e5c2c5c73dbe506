//! Stock's background jobs. Every replica runs them all: each is safe to run twice at once.

use std::{sync::Arc, time::Duration};

use crate::{Stock, board, demo, rebuild, reconcile, sweep};

const SECOND: Duration = Duration::from_secs(1);

pub(crate) fn start(stock: &Arc<Stock>) {
    let node = &stock.node;
    node.every(SECOND, stock.clone(), board::measure_backlog);
    node.job(SECOND, stock.clone(), sweep::round);
    node.job(SECOND / 2, (stock.clone(), Arc::default()), |(stock, turns)| rebuild::round(stock, turns));
    node.job(SECOND, (stock.clone(), Arc::default()), |(stock, memory)| reconcile::round(stock, memory));
    if node.is_demo() {
        node.spawn(demo::open_sales(stock.clone(), node.gate("demo sales")));
    }
}
