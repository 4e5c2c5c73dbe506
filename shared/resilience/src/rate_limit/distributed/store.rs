//! The Redis that replicas share, and what happens without it: any error means "decide locally", never "refuse".
//!
//! After an error the store is left alone for a moment, then gets one trial call at a time, so that an outage costs
//! one request a timeout now and then rather than every request.
//!
//! Concurrent requests share one script call where Redis allows that, which saves it a third of what each costs.

use std::{
    fmt::Write,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::future::BoxFuture;
use metrics::{Counter, counter};
use parking_lot::Mutex;
use redis::{ScriptInvocation, Value, aio::ConnectionManager};
use tokio::time::timeout;

use super::script::{self, Reply, Request};
use crate::{Batcher, CallError, Cause, Limit, prefix::prefixed, rate_limit::clock::Clock};

const TIMEOUT: Duration = Duration::from_millis(50);
const MAX_BATCH: usize = 128;
/// How long a request waits for the batch ahead of it before going in the next.
const LINGER: Duration = Duration::from_millis(1);
/// The first rest is short, since limits are looser while it lasts and one slow reply proves little.
const FIRST_REST_US: u64 = 25_000;
const LONGEST_REST_US: u64 = 500_000;
/// With no traffic nothing tries the store, and after this long the last error is old news.
const STALE_US: u64 = 2_000_000;
/// Replicas that cannot agree aim a little low.
const LOCAL_SHARE: f64 = 0.9;

/// Sends a script to Redis. Implement it to bring your own connections or [`Guard`](crate::Guard).
pub trait ScriptRunner: Send + Sync + 'static {
    /// Runs the call. It must end in bounded time: requests are waiting for it.
    fn run<'a>(&'a self, call: &'a ScriptInvocation<'a>) -> BoxFuture<'a, Result<Value, CallError>>;

    /// Whether a call may touch keys of different hash slots, which a cluster forbids. If not, each touches one key.
    fn allows_cross_slot(&self) -> bool {
        false
    }
}

/// Gives each call 50 ms, reconnecting included.
impl ScriptRunner for ConnectionManager {
    fn run<'a>(&'a self, call: &'a ScriptInvocation<'a>) -> BoxFuture<'a, Result<Value, CallError>> {
        Box::pin(async move {
            match timeout(TIMEOUT, call.invoke_async(&mut self.clone())).await {
                Ok(Ok(value)) => Ok(value),
                Ok(Err(error)) if error.is_connection_refusal() => Err(CallError::unreachable(error)),
                Ok(Err(error)) if error.is_io_error() => Err(CallError::broken(error)),
                Ok(Err(error)) => Err(CallError::failed(error)),
                Err(_) => Err(CallError::timeout()),
            }
        })
    }
}

/// Where [`LeasedLimiter`](crate::LeasedLimiter) and [`KeyedLimiter`](crate::KeyedLimiter) limiters keep their counts. Clones share everything.
#[derive(Clone)]
pub struct SharedStore(Arc<Inner>);

struct Inner {
    runner: Arc<dyn ScriptRunner>,
    /// Started at its first use, as a store may be made outside a runtime.
    batcher: OnceLock<Batcher<Request, Reply>>,
    prefix: String,
    clock: Clock,
    replicas: AtomicUsize,
    outage: Mutex<Option<Outage>>,
    fallbacks: [Counter; Cause::ALL.len()],
}

struct Outage {
    cause: Cause,
    rest: u64,
    next_trial: u64,
}

impl SharedStore {
    /// Keys are named `prefix:kind:key`.
    pub fn new(runner: Arc<dyn ScriptRunner>, prefix: &str) -> Self {
        Self::with_clock(runner, prefix, Clock::start())
    }

    pub(crate) fn with_clock(runner: Arc<dyn ScriptRunner>, prefix: &str, clock: Clock) -> Self {
        let fallbacks =
            |cause: Cause| counter!(prefixed("fallbacks_total"), "feature" => "limits", "cause" => cause.as_str());
        Self(Arc::new(Inner {
            runner,
            batcher: OnceLock::new(),
            clock,
            prefix: prefix.trim_end_matches(':').to_owned(),
            replicas: AtomicUsize::new(1),
            outage: Mutex::default(),
            fallbacks: Cause::ALL.map(fallbacks),
        }))
    }

    /// How many replicas are alive. Without Redis, each allows 90% of its share of a leased limit.
    pub fn set_replicas(&self, replicas: usize) {
        self.0.replicas.store(replicas.max(1), Relaxed);
    }

    /// Whether limits are being decided locally.
    pub fn is_degraded(&self) -> bool {
        self.0.outage.lock().as_ref().is_some_and(|outage| self.now() < outage.next_trial + STALE_US)
    }

    pub(super) fn now(&self) -> u64 {
        self.0.clock.now()
    }

    pub(super) fn local_share(&self, limit: &Limit) -> Limit {
        limit.scaled(LOCAL_SHARE / self.0.replicas.load(Relaxed) as f64)
    }

    /// The Redis key under which a limiter of this `kind` counts `text`. The text is escaped, so that it can neither pose as another key nor choose a cluster slot with braces.
    pub fn key(&self, kind: &str, text: &str) -> String {
        let mut key = String::with_capacity(self.0.prefix.len() + kind.len() + text.len() + 2);
        key.extend([&self.0.prefix, ":", kind, ":"]);
        for byte in text.bytes() {
            if byte.is_ascii_alphanumeric() || b"-_.".contains(&byte) {
                key.push(byte.into());
            } else {
                let _ = write!(key, "%{byte:02X}");
            }
        }
        key
    }

    /// Redis's reply, or `None` when the caller is to decide locally. `calls` counts what is really sent.
    pub(super) async fn ask(&self, calls: &Counter, request: Request) -> Option<Reply> {
        if let Some(cause) = self.resting() {
            self.0.fallbacks[cause as usize].increment(1);
            return None;
        }
        calls.increment(1);
        let reply = self.send(request).await;
        let mut outage = self.0.outage.lock();
        match &reply {
            Ok(_) if outage.take().is_some() => tracing::info!("limits are shared again"),
            Ok(_) => {}
            Err(error) => {
                self.0.fallbacks[error.cause as usize].increment(1);
                if outage.is_none() {
                    tracing::warn!(%error, "limits are decided locally");
                }
                let rest = outage.as_ref().map_or(FIRST_REST_US, |outage| outage.rest);
                *outage = Some(Outage { cause: error.cause, rest, next_trial: self.now() + rest });
            }
        }
        reply.ok()
    }

    async fn send(&self, request: Request) -> Result<Reply, CallError> {
        let Inner { runner, clock, batcher, .. } = &*self.0;
        if !runner.allows_cross_slot() {
            let replies = run_script(&**runner, clock, &[request]).await?;
            return replies.first().copied().ok_or_else(|| CallError::failed("the script gave no reply"));
        }
        let start = || {
            let (runner, clock) = (runner.clone(), clock.clone());
            Batcher::new(MAX_BATCH, LINGER, move |requests| {
                let (runner, clock) = (runner.clone(), clock.clone());
                async move { run_script(&*runner, &clock, &requests).await }
            })
        };
        batcher.get_or_init(start).call(request).await
    }

    /// Why not to call now. Taking the trial moves the next one on, so a dropped trial leaves nothing to clean up.
    fn resting(&self) -> Option<Cause> {
        let mut outage = self.0.outage.lock();
        let (outage, now) = (outage.as_mut()?, self.now());
        if now < outage.next_trial {
            return Some(outage.cause);
        }
        outage.rest = (outage.rest * 2).min(LONGEST_REST_US);
        outage.next_trial = now + outage.rest;
        None
    }
}

async fn run_script(runner: &dyn ScriptRunner, clock: &Clock, requests: &[Request]) -> Result<Vec<Reply>, CallError> {
    script::replies(runner.run(&script::call(clock.for_redis(), requests)).await?)
}
