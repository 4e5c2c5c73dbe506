//! The calls that stock answers.

use std::sync::Arc;

use seckill_runtime::http::Api;

use crate::{Stock, archive, books, commit, define, erase, reserve, snapshot, sweep};

pub(crate) fn api(stock: Arc<Stock>) -> Api<Stock> {
    let reserves = Arc::new(reserve::batcher(stock.clone()));
    Api::new(&stock.context.clone(), stock)
        .on_batch(move |_, call, request| reserve::reserve(reserves.clone(), call, request))
        .on_batch(reserve::sold_out_lease)
        .on(|stock, call, request| async move { Ok(commit::commit(&*stock, request.deadline, call).await?) })
        .on(|stock, call, request| async move { Ok(commit::recorded(&*stock, request.deadline, call).await?) })
        .on(|stock, call, request| async move { define::put(&*stock, request.deadline, call).await })
        .on(define::read)
        .on(define::freeze)
        .on(define::bind_draw)
        .on(snapshot::read)
        .on(sweep::find_unrecorded)
        .on(books::read)
        .on(archive::archive)
        .on(archive::find)
        .on(archive::list)
        .on(erase::erase)
}
