//! The accept loop, with the bounds that `axum::serve` leaves out.

use std::{
    convert::Infallible,
    future::poll_fn,
    net::SocketAddr,
    pin::pin,
    sync::{Arc, atomic::Ordering::SeqCst},
    task::Poll,
    time::Duration,
};

use anyhow::Context;
use axum::response::Response;
use futures_util::FutureExt;
use http::{HeaderValue, header::CONNECTION};
use hyper::{Request, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use seckill_contract::error::{Language, Problem, Reason};
use tokio::{
    io::{self, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream},
    sync::Semaphore,
    task::yield_now,
    time::timeout,
};

use super::{
    connection_limit,
    request_queue::{Late, RequestQueue},
};
use crate::{ServiceContext, tasks::TaskGroup};

/// A connection is closed if it takes longer than this to send a request's head, idle time included.
pub(super) const HEAD_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a draining server keeps an idle connection. Closing it at once would lose a request that is on its way.
const IDLE_DRAIN_TIMEOUT: Duration = Duration::from_millis(500);
/// How many connections beyond the limit are told so at a time. Further ones wait in the kernel's backlog.
const MAX_REFUSING: usize = 128;
/// How long a refused connection is read from. Closing it with a request unread would discard the refusal.
const REFUSAL_TIMEOUT: Duration = Duration::from_millis(250);
/// A new connection costs several requests' time, and callers open more of them the longer that answers take. So after
/// this many, those that are open have their turn.
const ACCEPTS_PER_TURN: u64 = 16;
const MAX_HEAD_BYTES: usize = 256 * 1024;

pub fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address).with_context(|| format!("cannot listen on {address}; free that port or choose another"))?;
    Ok(socket.listen(8_192)?)
}

/// Answers requests until the replica drains; then refuses new connections and finishes the requests in flight. A
/// connection beyond [`connection_limit`] gets `503` and is closed.
pub fn serve<H, F>(context: &ServiceContext, listener: TcpListener, handler: H)
where
    H: Fn(Request<Incoming>, SocketAddr) -> F + Clone + Send + 'static,
    F: Future<Output = Response> + Send + 'static,
{
    serve_at_most(connection_limit(), context, listener, handler);
}

pub(super) fn serve_at_most<H, F>(connections: usize, context: &ServiceContext, listener: TcpListener, handler: H)
where
    H: Fn(Request<Incoming>, SocketAddr) -> F + Clone + Send + 'static,
    F: Future<Output = Response> + Send + 'static,
{
    let TaskGroup { ending, is_ending, tasks } = context.tasks.requests.clone();
    let mut http = http1::Builder::new();
    // Answers are small, so one copied buffer costs less than a vectored write.
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES).writev(false);
    let permits = Arc::new(Semaphore::new(connections));
    let queue = RequestQueue::new(&context.load_shedder);
    let refusing = Arc::new(Semaphore::new(MAX_REFUSING));

    let accepting = ending.clone().run_until_cancelled_owned(async move {
        let mut turns = (1..=ACCEPTS_PER_TURN).cycle();
        while let Ok(refusal_permit) = refusing.clone().acquire_owned().await {
            if turns.next() == Some(ACCEPTS_PER_TURN) {
                yield_now().await;
            }
            let (stream, peer) = match listener.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            let Ok(permit) = permits.clone().try_acquire_owned() else {
                tasks.spawn(timeout(REFUSAL_TIMEOUT, refuse(stream)).map(|_| drop(refusal_permit)));
                continue;
            };
            // Fails only on a connection that is gone already.
            let _ = stream.set_nodelay(true);
            let (handler, ending, is_ending) = (handler.clone(), ending.clone(), is_ending.clone());
            let stream = queue.connection(stream);
            let (draining, is_late) = (is_ending.clone(), stream.is_late.clone());
            let service = service_fn(move |mut request: Request<_>| {
                if is_late.load(SeqCst) {
                    request.extensions_mut().insert(Late);
                }
                let is_last = draining.load(SeqCst);
                handler(request, peer).map(move |mut response| {
                    if is_last {
                        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                    }
                    Ok::<_, Infallible>(response)
                })
            });
            let connection = http.serve_connection(TokioIo::new(stream), service);
            tasks.spawn(async move {
                let (mut connection, mut cancelled) = (pin!(connection), pin!(ending.cancelled()));
                // Polling the token takes a lock, and once is enough for it to wake this task.
                let _ = futures_util::poll!(&mut cancelled);
                let has_closed = poll_fn(|context| match is_ending.load(SeqCst) {
                    true => Poll::Ready(false),
                    // A connection's error is its client's affair.
                    false => connection.poll_unpin(context).map(|_| true),
                });
                if !has_closed.await && timeout(IDLE_DRAIN_TIMEOUT, connection.as_mut()).await.is_err() {
                    connection.as_mut().graceful_shutdown();
                    let _ = connection.await;
                }
                drop(permit);
            });
        }
    });
    context.tasks.requests.tasks.spawn(accepting);
}

async fn refuse(mut stream: TcpStream) -> io::Result<()> {
    let problem = Problem::new(Reason::Overloaded, "too many connections are open");
    let body = serde_json::to_string(&problem.body(Language::English, ""))?;
    let head =
        "HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json\r\nretry-after: 1\r\nconnection: close";
    stream.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes()).await?;
    stream.shutdown().await?;
    io::copy(&mut stream, &mut io::sink()).await.map(drop)
}
