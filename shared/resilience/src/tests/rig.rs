//! A real Redis behind a connection that counts calls and can be cut or held, and the clock that everything on it shares.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::future::BoxFuture;
use redis::{AsyncConnectionConfig, ScriptInvocation, Value, aio::MultiplexedConnection};
use seckill_stack::Server;
use tokio::sync::RwLock;

use crate::{CallError, ScriptRunner, SharedStore, rate_limit::clock::Clock};

pub struct Rig {
    pub server: Server,
    pub connection: Arc<Connection>,
    now: Arc<AtomicU64>,
}

pub struct Connection {
    pub redis: MultiplexedConnection,
    /// Calls wait while this is locked for writing.
    pub hold: RwLock<()>,
    allows_cross_slot: AtomicBool,
    cut: AtomicBool,
    calls: AtomicU64,
}

impl Rig {
    pub async fn new() -> Self {
        let server = Server::redis().await.unwrap();
        let patient = AsyncConnectionConfig::new().set_response_timeout(None).set_connection_timeout(None);
        let client = redis::Client::open(server.url()).unwrap();
        let redis = client.get_multiplexed_async_connection_with_config(&patient).await.unwrap();
        redis::cmd("CONFIG").arg(&["SET", "appendonly", "no"]).exec_async(&mut redis.clone()).await.unwrap();
        let connection = Connection {
            redis,
            hold: RwLock::new(()),
            allows_cross_slot: false.into(),
            cut: false.into(),
            calls: 0.into(),
        };
        Self { server, connection: Arc::new(connection), now: Arc::new(1_800_000_000_000_000.into()) }
    }

    /// One more replica's view of the store.
    pub fn store(&self) -> SharedStore {
        SharedStore::with_clock(self.connection.clone(), "test", Clock::Manual(self.now.clone()))
    }

    pub fn advance(&self, time: Duration) {
        self.now.fetch_add(time.as_micros() as u64, Relaxed);
    }

    pub fn allow_cross_slot(&self) {
        self.connection.allows_cross_slot.store(true, Relaxed);
    }

    pub fn cut(&self, cut: bool) {
        self.connection.cut.store(cut, Relaxed);
    }

    pub fn calls(&self) -> u64 {
        self.connection.calls.load(Relaxed)
    }

    pub async fn keys(&self) -> Vec<String> {
        redis::cmd("KEYS").arg("*").query_async(&mut self.connection.redis.clone()).await.unwrap()
    }
}

impl ScriptRunner for Connection {
    fn run<'a>(&'a self, call: &'a ScriptInvocation<'a>) -> BoxFuture<'a, Result<Value, CallError>> {
        Box::pin(async move {
            self.calls.fetch_add(1, Relaxed);
            drop(self.hold.read().await);
            if self.cut.load(Relaxed) {
                return Err(CallError::unreachable("cut"));
            }
            // Not an error: falling back would hide a broken script.
            Ok(call.invoke_async(&mut self.redis.clone()).await.unwrap())
        })
    }

    fn allows_cross_slot(&self) -> bool {
        self.allows_cross_slot.load(Relaxed)
    }
}
