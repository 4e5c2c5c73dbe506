//! The calls that stock answers.

use std::sync::Arc;

use seckill_runtime::Api;

use crate::{Stock, board, books, commit, define, reserve};

pub(crate) fn api(stock: Arc<Stock>) -> Api<Stock> {
    Api::new(&stock.node.clone(), stock)
        .on(reserve::reserve)
        .on_convoy(reserve::closure)
        .on(commit::commit)
        .on(commit::recorded)
        .on(board::read)
        .on(define::put)
        .on(define::freeze)
        .on(books::read)
}
