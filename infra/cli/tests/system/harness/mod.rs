//! Runs tests one at a time against a stack. Most share one, which is put back in order after each.

mod client;
mod receiver;

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{LazyLock, Mutex, PoisonError},
    time::{Duration, Instant},
};

use seckill_stack::{NetworkCondition, Plan, Stack};
pub use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub use self::{
    client::{Buyer, Reply, System, fresh},
    receiver::Receiver,
};

pub const BINARY: &str = env!("CARGO_BIN_EXE_seckill");
pub const SECOND: Duration = Duration::from_secs(1);
const PROXIED: [&str; 3] = ["kafka", "redis-stock", "order-1"];

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
static SHARED: Mutex<Option<System>> = Mutex::new(None);

/// Two gateways and one replica of everything else. A failed test's stack is thrown away.
pub fn on_shared_stack(test: impl AsyncFnOnce(&System)) {
    let mut slot = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    let plan = Plan { proxy: PROXIED.map(String::from).into(), ..Plan::default() };
    let system = slot.take().unwrap_or_else(|| RUNTIME.block_on(System::start(plan)));
    run(&system, async |system| {
        system.reset().await;
        test(system).await;
    });
    *slot = Some(system);
}

pub fn on_own_stack(plan: Plan, test: impl AsyncFnOnce(&System)) {
    alone(|| run(&RUNTIME.block_on(System::start(plan)), test));
}

/// For a test that sets servers up before it calls [`System::start`], or that needs no stack.
pub fn on_own_servers(test: impl AsyncFnOnce()) {
    alone(|| RUNTIME.block_on(test()));
}

/// For a test that starts stacks itself. Even an idle stack takes its share of a small machine.
pub fn alone(test: impl FnOnce()) {
    let mut slot = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    *slot = None;
    test();
}

/// Under these, a busy test machine is neither a slow dependency nor an overload. Tests of those things set their own
/// figures.
pub fn lenient_rules() -> Value {
    json!({
        "guards": {"order": {"breaker": {"slowMs": 2500}}, "redisLimits": {"timeoutMs": 400}},
        "overload": {"cpuPercent": 1000, "queueDelayMs": 10_000},
        "adaptive": {"redisSlowMs": 10_000},
    })
}

/// Polls until `check` gives something.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = check().await {
            return found;
        }
        assert!(started.elapsed() < 60 * SECOND, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(60)).await;
    }
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}

/// A gateway says 503 rather than 404 whenever stock is slow to confirm that there is no such sale.
pub async fn once_sure(ask: impl AsyncFn() -> Reply) -> Reply {
    eventually("the gateway is sure", async || Some(ask().await).filter(|reply| reply.status != 503)).await
}

fn run(system: &System, test: impl AsyncFnOnce(&System)) {
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| RUNTIME.block_on(test(system)))) {
        for process in system.stack.status().processes.iter().filter(|process| process.metrics.is_some()) {
            let log = std::fs::read_to_string(system.stack.log(&process.name)).unwrap_or_default();
            let warnings: Vec<_> = log.lines().filter(|line| !line.contains("\"INFO\"")).collect();
            warnings[warnings.len().saturating_sub(5)..].iter().for_each(|line| println!("{}: {line}", process.name));
        }
        resume_unwind(panic);
    }
}

impl System {
    /// A stack under the lenient rules. `plan.env` can point its services at other stores, which `status` then has
    /// to be told.
    pub async fn start(plan: Plan) -> Self {
        let plan = Plan { binary: Some(BINARY.into()), ..plan };
        let system = Self::new(Stack::scratch(plan).await.expect("a stack starts"));
        system.reset_rules().await;
        system
    }

    async fn reset(&self) {
        PROXIED.iter().for_each(|name| self.stack.set_network(name, NetworkCondition::Open).unwrap());
        self.provider_faults(json!({})).await;
        self.reset_rules().await;
        self.until_healthy().await;
        let factors = async || self.metric("seckill_admission_factor", &[]).await;
        until("the product limit has climbed back", async || factors().await == self.gateways() as f64).await;
    }

    /// The lenient rules, and breakers stay open for a second rather than ten.
    async fn reset_rules(&self) {
        let current = eventually("the rules can be read", async || self.admin("GET", "/rules", json!(null)).await.ok());
        let sections =
            current.await.as_object().unwrap().keys().filter(|key| *key != "version").cloned().collect::<Vec<_>>();
        self.rules(sections.into_iter().map(|section| (section, Value::Null)).collect()).await;
        let brief = json!({"breaker": {"openMs": 1000, "maxOpenMs": 1000}});
        let mut rules = lenient_rules();
        let guards = json!({"order": brief, "stock": brief, "coupon": brief, "notify": brief, "webhook": brief});
        json_patch::merge(&mut rules["guards"], &guards);
        self.rules(rules).await;
    }

    /// Until no breaker is open, nothing waits in Kafka, and both gateways sell with nothing degraded.
    pub async fn until_healthy(&self) {
        let sale = self.sale(json!({"stock": 10_000})).await;
        until("the stack is healthy", async || {
            let calm =
                self.metric("seckill_breaker_state", &[]).await + self.metric("seckill_degraded", &[]).await == 0.0;
            let mut served = calm && self.sql("SELECT count(*) FROM orders.waiters".into()).await == 0;
            for gateway in 0..self.gateways() {
                let buyer = self.buyer().at(gateway);
                let reply = if served { buyer.buy(&sale).await } else { return false };
                served = reply.status == 202 && reply.body["degraded"] == json!([]);
                if served {
                    buyer.until(&reply.order_id(), "confirmed").await;
                }
            }
            served
        })
        .await;
    }
}
