use std::sync::Arc;

use fastrand::Rng;
use redis::AsyncCommands;

use super::{rig::Rig, *};
use crate::{
    Algorithm, Grant, KeyedLimiter, LeasedLimiter, LimiterState, Repeat, ScriptRunner, SharedStore,
    rate_limit::distributed::script::{self, Request},
};

pub fn any_limit(random: &mut Rng) -> Limit {
    let count = random.choice([0, 1, 1, 3, 7, 10, 100, 1_500, 99_991, 1_000_000_000]).unwrap();
    let period = random.choice([1, 7, 1_000, 1_000, 60_000, 86_400_000]).unwrap();
    let burst = random.bool().then(|| random.u64(1..=2 * count + 1));
    Limit { burst, ..Limit::new(count, ms(period)).with_algorithm(random.choice(Algorithm::ALL).unwrap()) }
}

#[tokio::test]
async fn lua_and_rust_give_the_same_answers() {
    let rig = Rig::new().await;
    let (mut granted, mut refused) = (0, 0);
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let (key, mut state, mut limit) = (seed.to_string(), LimiterState::default(), any_limit(&mut random));
        let mut now = 1_800_000_000_000_000 + random.u64(..1 << 40);
        for step in 0..100 {
            match random.u8(..40) {
                0 | 1 => limit = any_limit(&mut random),
                2 => now -= random.u64(..2_000_000),
                3 => now += limit.period_ms * 1000,
                4..10 => now += state.wait(&limit, now).as_micros() as u64,
                10..30 => now += random.u64(..limit.period_ms * 30),
                _ => {}
            }
            let wanted = if random.bool() { 1 } else { random.u64(..=limit.count / 2 + 2) };
            let call = script::call(Some(now), &[Request::take(key.clone(), &limit, wanted, None)]);
            let reply = rig.connection.run(&call).await.and_then(script::replies).unwrap()[0];
            let grant = state.take(&limit, now, wanted);
            assert_eq!(Grant { tokens: reply.tokens, wait: reply.wait }, grant, "seed {seed}, step {step}, {limit:?}");
            *if grant.tokens > 0 { &mut granted } else { &mut refused } += 1;
            if grant.tokens > 0 && random.u8(..5) == 0 {
                let (taken_at, unused) = (now - random.u64(..limit.period_ms * 1200), random.u64(1..=grant.tokens));
                let call = script::call(Some(now), &[Request::give_back(key.clone(), &limit, taken_at, unused)]);
                rig.connection.run(&call).await.unwrap();
                state.give_back(&limit, taken_at, unused);
            }
        }
    }
    assert!(granted > 4_000 && refused > 4_000, "{granted} granted, {refused} refused");
}

#[tokio::test]
async fn requests_in_one_call_get_the_answers_that_they_would_one_by_one() {
    let rig = Rig::new().await;
    let run = async |now, requests: &[Request]| {
        rig.connection.run(&script::call(Some(now), requests)).await.and_then(script::replies).unwrap()
    };
    let (mut granted, mut repeated) = (0, 0);
    for seed in 0..50 {
        let now = 1_800_000_000_000_000 + seed * 300_000;
        let requests = |prefix: &str| {
            let mut random = Rng::with_seed(seed);
            Vec::from_iter((0..40).map(|_| {
                let key = format!("{prefix}{}", random.u8(..5));
                let (limit, repeats) = (any_limit(&mut random), any_limit(&mut random));
                match random.u64(..5) {
                    0 => Request::give_back(key, &limit, now, 1),
                    1 => Request::take(key, &limit, 3, None),
                    id => Request::take(key, &limit, 1, Some(Repeat { id, limit: &repeats })),
                }
            }))
        };
        let together = run(now, &requests("together")).await;
        let mut alone = Vec::new();
        for request in requests("alone") {
            alone.extend(run(now, &[request]).await);
        }
        assert_eq!(together, alone, "seed {seed}");
        granted += alone.iter().filter(|reply| reply.tokens > 0).count();
        repeated += alone.iter().filter(|reply| reply.repeated).count();
    }
    assert!((300..1_500).contains(&granted) && repeated > 200, "{granted} granted, {repeated} repeated");
}

#[tokio::test]
async fn on_the_clock_of_redis_limits_hold_and_every_key_expires() {
    let rig = Rig::new().await;
    let store = || SharedStore::new(rig.connection.clone(), "real");
    for algorithm in Algorithm::ALL {
        let (limit, name) = (ONE_A_MINUTE.with_algorithm(algorithm), algorithm.as_str());
        LeasedLimiter::new(store(), "hot", name).acquire(&limit).await.unwrap().spend();
        KeyedLimiter::new(store(), "user", 1)
            .acquire(name, &limit, Some(Repeat { id: 1, limit: &limit }))
            .await
            .unwrap();
    }
    let wait = LeasedLimiter::new(store(), "hot", "tokenBucket").acquire(&ONE_A_MINUTE).await.unwrap_err().wait;
    assert!(wait < MINUTE);
    rig.connection.run(&script::call(None, &[Request::give_back("absent".into(), &ONE_A_MINUTE, 0, 1)])).await.unwrap();

    let keys = rig.keys().await;
    assert_eq!(keys.len(), 8);
    for key in keys {
        let ttl: i64 = rig.connection.redis.clone().pttl(&key).await.unwrap();
        assert!((1..=61_000).contains(&ttl), "{key} lives {ttl} ms");
    }
}

#[tokio::test]
async fn a_connection_manager_runs_the_script_and_gives_up_on_a_stalled_redis() {
    let rig = Rig::new().await;
    let manager = redis::Client::open(rig.server.url()).unwrap().get_connection_manager().await.unwrap();
    let runner: Arc<dyn ScriptRunner> = Arc::new(manager);
    let call = script::call(None, &[Request::take("key".into(), &ONE_A_MINUTE, 0, None)]);
    let deadline = Deadline::after(MINUTE);
    // A busy machine may well miss the 50 ms.
    while let Err(error) = runner.run(&call).await.and_then(script::replies) {
        assert!(error == crate::CallError::timeout() && !deadline.expired(), "{error}");
    }
    redis::cmd("CLIENT").arg("PAUSE").arg(600_000).exec_async(&mut rig.connection.redis.clone()).await.unwrap();
    assert_eq!(runner.run(&call).await, Err(crate::CallError::timeout()));
}
