//! The request queue: work that has begun comes before new requests.
//!
//! Tokio has one queue for all its tasks, and a purchase passes from task to task some twenty times. Were the crowd in
//! that queue, the purchase would wait behind it at every step. So a connection that has a request waits here, unread,
//! and only a few are let in at a time. How long they wait tells the load shedder how far behind this replica is.

use std::{
    collections::VecDeque,
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    runtime::Handle,
    sync::oneshot,
    task::yield_now,
    time::Instant,
};

use crate::load_shedding::LoadShedder;

/// Reads that each thread takes on, before every task that is ready has had its turn.
const READS_PER_TURN: usize = 64;
/// Adaptive LIFO: for this long after the oldest becomes [`Late`], the newest go first. They are still in the CPU's
/// caches, and cost half as much to answer. Oldest first, a queue that a stall had filled could take seconds to drain.
const NEWEST_FIRST_FOR: Duration = Duration::from_millis(500);

/// An extension of a request that waited longer than `overload.queueDelayMs` to be read.
#[derive(Clone, Copy)]
pub struct Late;

/// One listener's queue. So the crowd on the buyers' port delays neither the operator nor the other services.
pub(super) struct RequestQueue {
    reads_per_turn: usize,
    load_shedder: LoadShedder,
    state: Mutex<State>,
}

struct State {
    /// Reads that may yet begin in this turn. Nobody waits while there are some.
    room: usize,
    is_turning: bool,
    /// Each is told whether it is [`Late`].
    waiting: VecDeque<(Instant, oneshot::Sender<bool>)>,
}

/// A connection whose reads pass through a [`RequestQueue`].
pub(super) struct Queued {
    stream: TcpStream,
    queue: Arc<RequestQueue>,
    place: Option<oneshot::Receiver<bool>>,
    /// Whether what was last read is [`Late`].
    pub is_late: Arc<AtomicBool>,
}

impl RequestQueue {
    pub fn new(load_shedder: &LoadShedder) -> Arc<Self> {
        let reads_per_turn = READS_PER_TURN * Handle::current().metrics().num_workers();
        let state = Mutex::new(State { room: reads_per_turn, is_turning: false, waiting: VecDeque::new() });
        Arc::new(Self { reads_per_turn, load_shedder: load_shedder.clone(), state })
    }

    pub fn connection(self: &Arc<Self>, stream: TcpStream) -> Queued {
        Queued { stream, queue: self.clone(), place: None, is_late: Arc::default() }
    }

    /// A place to wait in, unless there is room.
    fn join(self: &Arc<Self>) -> Option<oneshot::Receiver<bool>> {
        let mut state = self.state.lock();
        // Begun early, so that a replica that keeps up seldom runs out of room.
        if state.room <= self.reads_per_turn / 2 && !state.is_turning {
            state.is_turning = true;
            tokio::spawn(self.clone().take_turns());
        }
        if state.room > 0 {
            state.room -= 1;
            return None;
        }
        let (call, place) = oneshot::channel();
        state.waiting.push_back((Instant::now(), call));
        Some(place)
    }

    async fn take_turns(self: Arc<Self>) {
        while self.let_some_in(Instant::now()) {
            yield_now().await;
        }
    }

    /// Says whether they took all the room.
    fn let_some_in(&self, now: Instant) -> bool {
        let (late_after, mut state) = (self.load_shedder.late_after(), self.state.lock());
        let longest_wait = state.waiting.front().map(|(since, _)| now - *since);
        longest_wait.inspect(|&wait| self.load_shedder.note_wait(wait));
        let count = state.waiting.len().min(self.reads_per_turn);
        let is_standing = longest_wait.is_some_and(|wait| late_after < wait && wait < late_after + NEWEST_FIRST_FOR);
        let first = if is_standing { state.waiting.len() - count } else { 0 };
        for (since, call) in state.waiting.drain(first..first + count) {
            // The connection may have closed meanwhile.
            let _ = call.send(now - since > late_after);
        }
        state.room = self.reads_per_turn - count;
        state.is_turning = state.room == 0;
        state.is_turning
    }
}

impl AsyncRead for Queued {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.place.is_none() {
            ready!(self.stream.poll_read_ready(context))?;
            self.place = self.queue.join();
        }
        let is_late = match &mut self.place {
            Some(place) => ready!(place.poll_unpin(context)) == Ok(true),
            None => false,
        };
        self.is_late.store(is_late, Relaxed);
        self.place = None;
        Pin::new(&mut self.stream).poll_read(context, into)
    }
}

impl AsyncWrite for Queued {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use chrono::Utc;
    use seckill_contract::{operations::RulesVersion, rules::Rules};
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpListener,
    };

    use super::*;

    fn context() -> crate::ServiceContext {
        crate::tests::context_with("--internal-token", "token")
    }

    fn queue() -> Arc<RequestQueue> {
        RequestQueue::new(&context().load_shedder)
    }

    #[tokio::test]
    async fn work_that_has_begun_waits_for_a_turn_at_each_step_and_not_for_the_whole_crowd() {
        let (queue, reads) = (queue(), Arc::new(Mutex::new(0)));
        let read = |_| {
            let (queue, reads) = (queue.clone(), reads.clone());
            tokio::spawn(async move {
                if let Some(place) = queue.join() {
                    place.await.unwrap();
                }
                *reads.lock() += 1;
            })
        };
        let crowd = Vec::from_iter((0..100 * READS_PER_TURN).map(read));
        for _step in 0..10 {
            tokio::spawn(async {}).await.unwrap();
        }
        let meanwhile = *reads.lock();
        assert!(meanwhile <= 22 * READS_PER_TURN, "{meanwhile}");
        futures_util::future::try_join_all(crowd).await.unwrap();
        assert_eq!(*reads.lock(), 100 * READS_PER_TURN);
    }

    #[tokio::test]
    async fn a_request_is_late_for_its_own_wait_and_not_for_the_one_before_it() {
        let (queue, listener) = (queue(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let mut connection = queue.connection(listener.accept().await.unwrap().0);
        for (waited_ms, is_late) in [(Some(21), true), (None, false), (Some(20), false)] {
            *queue.state.lock() =
                State { room: waited_ms.is_none().into(), is_turning: true, waiting: VecDeque::new() };
            client.write_u8(7).await.unwrap();
            connection.stream.readable().await.unwrap();
            if let Some(waited) = waited_ms.map(Duration::from_millis) {
                assert!(connection.read_u8().now_or_never().is_none());
                let since = queue.state.lock().waiting[0].0;
                queue.let_some_in(since + waited);
            }
            // A short read, as that of a request is.
            assert_eq!(connection.read(&mut [0; 2]).await.unwrap(), 1);
            assert_eq!(connection.is_late.load(Relaxed), is_late, "after {waited_ms:?} ms");
        }
    }

    #[tokio::test]
    async fn the_newest_go_first_while_the_queue_stands_but_nobody_is_left_in_it() {
        let newest = 2 * READS_PER_TURN;
        let cases = [(20, 20, 0), (20, 21, newest), (20, 520, 0), (900, 21, 0), (900, 901, newest)];
        for (rule_ms, waited_ms, first) in cases {
            let (context, mut rules) = (context(), Rules::default());
            (rules.version, rules.overload.queue_delay_ms) = (1, rule_ms);
            context.rules.adopt(RulesVersion { changed_at: Utc::now(), rules });
            let queue = RequestQueue::new(&context.load_shedder);
            // The test takes the turns.
            *queue.state.lock() = State { room: 0, is_turning: true, waiting: VecDeque::new() };
            let mut places = Vec::from_iter((0..3 * READS_PER_TURN).map(|_| queue.join().unwrap()));
            let now = queue.state.lock().waiting[0].0 + Duration::from_millis(waited_ms);
            assert!(queue.let_some_in(now));
            let called = Vec::from_iter((0..places.len()).filter(|&place| places[place].try_recv().is_ok()));
            assert_eq!(called, Vec::from_iter(first..first + READS_PER_TURN), "after {waited_ms} ms");

            // Connections that have closed hold up nobody.
            drop(places);
            assert_eq!([(); 3].map(|()| queue.let_some_in(now)), [true, true, false]);
            assert!(queue.join().is_none());
        }
    }
}
