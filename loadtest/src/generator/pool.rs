//! A bounded set of keep-alive connections to the gateways, which tells "never sent" from "sent, but unanswered".
//!
//! It does a load balancer's work too: requests take turns among the gateways, and go round one that has just failed.

use std::{
    cell::{Cell, RefCell},
    net::SocketAddr,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use http::Uri;
use tokio::{
    net::{TcpStream, lookup_host},
    sync::Semaphore,
    time::{Instant, timeout, timeout_at},
};

use super::{
    connection::{Connection, Request, Response},
    stalls::Stalls,
};

/// Well past the 3 s within which a gateway answers.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(5);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// A gateway closes a connection that has been idle for 15 s. A request that crossed the closing would go unanswered.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
const EJECTION_TIME: Duration = Duration::from_secs(1);
/// A pool that [widens](Pool::widen) starts with this many connections allowed.
const NARROW: u32 = 1_024;

#[derive(Clone)]
pub(super) struct Address {
    sockets: Vec<SocketAddr>,
    host: String,
}

pub(super) struct Pool {
    gateways: Vec<Gateway>,
    permits: Semaphore,
    /// Connections that are not yet allowed.
    withheld: Cell<u32>,
    turn: Cell<usize>,
}

pub(super) struct Exchange {
    /// The wait for a free connection.
    pub queued: Duration,
    /// The wait for the gateways, less the generator's own stalls.
    pub took: Duration,
    pub ended: Instant,
    pub reply: Result<Response, Failure>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Failure {
    /// None of the generator's own connections came free in time.
    PoolExhausted,
    /// No gateway took the request.
    NotSent,
    Unanswered,
}

struct Gateway {
    address: Address,
    /// Each with the time of its last answer.
    idle: RefCell<Vec<(Connection, Instant)>>,
    avoid_until: Cell<Instant>,
}

impl Address {
    pub async fn of(url: &str) -> Result<Self> {
        let uri: Uri = url.parse().with_context(|| format!("{url} is not a URL"))?;
        ensure!(uri.scheme_str() == Some("http") && uri.path() == "/", "{url}: a gateway's URL is http://HOST:PORT");
        let authority = uri.authority().context("a gateway's URL needs a host")?;
        let name = format!("{}:{}", authority.host(), authority.port_u16().unwrap_or(80));
        let sockets = lookup_host(name).await.with_context(|| format!("cannot find the host of {url}"))?.collect();
        Ok(Self { sockets, host: authority.to_string() })
    }
}

impl Pool {
    pub fn new(addresses: &[Address], connections: u32) -> Self {
        let gateway = |address| Gateway { address, idle: RefCell::default(), avoid_until: Cell::new(Instant::now()) };
        Self {
            gateways: addresses.iter().cloned().map(gateway).collect(),
            permits: Semaphore::new(connections as usize),
            withheld: Cell::new(0),
            turn: Cell::new(0),
        }
    }

    /// A pool that allows its further connections only as it is widened.
    pub fn narrow(addresses: &[Address], connections: u32) -> Self {
        Self {
            withheld: Cell::new(connections.saturating_sub(NARROW)),
            ..Self::new(addresses, connections.min(NARROW))
        }
    }

    /// Allows more connections, so that this many are `spare`.
    pub fn widen(&self, spare: u32) {
        let more = spare.saturating_sub(self.permits.available_permits() as u32).min(self.withheld.get());
        self.withheld.set(self.withheld.get() - more);
        self.permits.add_permits(more as usize);
    }

    pub async fn send(&self, request: &Request<'_>, give_up: Instant, stalls: &Stalls) -> Exchange {
        let asked = Instant::now();
        let (permit, sent) = match self.permits.try_acquire() {
            Ok(permit) => (Some(permit), asked),
            Err(_) => {
                (Box::pin(timeout_at(give_up, self.permits.acquire())).await.ok().and_then(Result::ok), Instant::now())
            }
        };
        let stalled = stalls.total(sent);
        let mut reply = Err(Failure::PoolExhausted);
        if permit.is_some() {
            let count = self.gateways.len();
            let turn = self.turn.replace(self.turn.get() + 1);
            let usable = |index: &usize| self.gateways[index % count].avoid_until.get() <= sent;
            let first = (turn..turn + count).find(usable).unwrap_or(turn);
            for index in first..first + count {
                let gateway = &self.gateways[index % count];
                // Boxed, so that the many buyers who only wait stay small.
                reply = Box::pin(gateway.send(request, sent)).await;
                // A gateway says `Connection: close` when it is draining.
                if !reply.as_ref().is_ok_and(|reply| !reply.is_last) {
                    gateway.avoid_until.set(Instant::now() + EJECTION_TIME);
                }
                if !matches!(reply, Err(Failure::NotSent)) {
                    break;
                }
            }
        }
        let ended = Instant::now();
        let took = (ended - sent).saturating_sub(stalls.total(ended).saturating_sub(stalled));
        Exchange { queued: sent - asked, took, ended, reply }
    }
}

impl Gateway {
    async fn send(&self, request: &Request<'_>, now: Instant) -> Result<Response, Failure> {
        let mut connection = loop {
            let mut idle = std::iter::from_fn(|| self.idle.borrow_mut().pop());
            let kept = idle.find(|(connection, used)| now - *used < IDLE_TIMEOUT && connection.is_open());
            let fresh = kept.is_none();
            let mut connection = match kept {
                Some((connection, _)) => connection,
                None => Box::pin(self.connect()).await.ok_or(Failure::NotSent)?,
            };
            // A request is far smaller than a socket's buffer, so this does not wait.
            match connection.send(&self.address.host, request).await {
                Ok(()) => break connection,
                Err(_) if fresh => return Err(Failure::NotSent),
                Err(_) => {}
            }
        };
        let response =
            timeout(RESPONSE_TIMEOUT, connection.receive()).await.ok().flatten().ok_or(Failure::Unanswered)?;
        if !response.is_last {
            self.idle.borrow_mut().push((connection, Instant::now()));
        }
        Ok(response)
    }

    async fn connect(&self) -> Option<Connection> {
        let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect(self.address.sockets.as_slice())).await.ok()?;
        stream.and_then(Connection::new).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_pool_widens_only_by_what_is_wanted_and_never_past_its_size() {
        let pool = Pool::narrow(&[], NARROW + 40);
        pool.widen(32);
        let spare_after_taking_all = || {
            pool.permits.forget_permits(usize::MAX);
            pool.widen(32);
            pool.permits.available_permits()
        };
        assert_eq!(pool.permits.available_permits(), NARROW as usize);
        assert_eq!([(); 3].map(|()| spare_after_taking_all()), [32, 8, 0]);
    }
}
