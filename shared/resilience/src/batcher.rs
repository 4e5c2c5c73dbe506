//! The batcher: turns concurrent calls into one, without making a lone call wait.
//!
//! Batches form only while another is in flight, so their size follows the load. A hung batch delays the next by the
//! linger at most. There is no timeout or bound here: callers bring both, and work stops when they have gone.

use std::{pin::pin, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use tokio::{
    select,
    sync::{mpsc, oneshot},
    task::{JoinSet, yield_now},
    time::sleep,
};

use crate::CallError;

/// Futures are boxed here so that tokio's code for a task is compiled once, and not for each kind of batch.
type Flush<I, O> = dyn Fn(Vec<I>) -> BoxFuture<'static, Result<Vec<O>, CallError>> + Send + Sync;
type Job<I, O> = (I, oneshot::Sender<Result<O, CallError>>);

/// Collects items from concurrent callers and hands them to one `flush`.
///
/// ```
/// use std::time::Duration;
/// use seckill_resilience::Batcher;
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let lengths = Batcher::new(100, Duration::from_millis(2), |words: Vec<&str>| async move {
///     Ok(words.iter().map(|word| word.len()).collect())
/// });
/// assert_eq!(tokio::join!(lengths.call("one"), lengths.call("batch")), (Ok(3), Ok(5)));
/// # }
/// ```
pub struct Batcher<I, O> {
    jobs: mpsc::UnboundedSender<Job<I, O>>,
}

impl<I: Send + 'static, O: Send + 'static> Batcher<I, O> {
    /// `flush` answers a batch with one output per item, in order. Starts a task, which ends when this is dropped.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn new<Fut>(max_batch: usize, linger: Duration, flush: impl Fn(Vec<I>) -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Result<Vec<O>, CallError>> + Send + 'static,
    {
        let (jobs, queue) = mpsc::unbounded_channel();
        let flush: Arc<Flush<I, O>> = Arc::new(move |items| Box::pin(flush(items)));
        tokio::spawn(collect(queue, max_batch.max(1), linger, flush).boxed());
        Self { jobs }
    }

    /// The item's output, or its batch's error.
    pub async fn call(&self, item: I) -> Result<O, CallError> {
        let (reply, answer) = oneshot::channel();
        self.jobs.send((item, reply)).map_err(|_| CallError::unreachable("the batching task has stopped"))?;
        answer.await.unwrap_or_else(|_| Err(CallError::failed("the batch ended without an answer")))
    }
}

async fn collect<I: Send + 'static, O: Send + 'static>(
    mut queue: mpsc::UnboundedReceiver<Job<I, O>>,
    max: usize,
    linger: Duration,
    flush: Arc<Flush<I, O>>,
) {
    let mut flights = JoinSet::new();
    while let Some(first) = queue.recv().await {
        let mut batch = vec![first];
        while flights.try_join_next().is_some() {}
        if flights.is_empty() {
            yield_now().await;
        } else {
            let mut lingered = pin!(sleep(linger));
            while let room @ 1.. = max - batch.len() {
                select! {
                    received = queue.recv_many(&mut batch, room) => if received == 0 { return },
                    _ = flights.join_next() => break,
                    () = &mut lingered => break,
                }
            }
        }
        let room = max - batch.len();
        batch.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(room));
        flights.spawn(send(batch, flush.clone()).boxed());
    }
}

async fn send<I, O>(batch: Vec<Job<I, O>>, flush: Arc<Flush<I, O>>) {
    let (items, mut replies): (Vec<_>, Vec<_>) = batch.into_iter().filter(|(_, reply)| !reply.is_closed()).unzip();
    if items.is_empty() {
        return;
    }
    let all_gone = async {
        for reply in &mut replies {
            reply.closed().await;
        }
    };
    let flushed = select! {
        flushed = flush(items) => flushed,
        () = all_gone => return,
    };
    let error = match flushed {
        Ok(outputs) if outputs.len() == replies.len() => {
            return replies.into_iter().zip(outputs).for_each(|(reply, output)| drop(reply.send(Ok(output))));
        }
        Ok(outputs) => CallError::failed(format_args!("{} answers to a batch of {}", outputs.len(), replies.len())),
        Err(error) => error,
    };
    replies.into_iter().for_each(|reply| drop(reply.send(Err(error.clone()))));
}
