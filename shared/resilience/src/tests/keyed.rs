use futures_util::future::join_all;

use super::{rig::Rig, *};
use crate::{KeyedLimiter, Refusal, Repeat};

const REPEATS: Limit = Limit::new(10, Duration::from_secs(10));

pub fn replica(rig: &Rig) -> KeyedLimiter {
    KeyedLimiter::new(rig.store(), "user", 1_000)
}

pub fn id(id: u64) -> Option<Repeat<'static>> {
    Some(Repeat { id, limit: &REPEATS })
}

#[tokio::test]
async fn one_of_fifty_parallel_attempts_passes_across_replicas() {
    let rig = Rig::new().await;
    let replicas = [replica(&rig), replica(&rig)];
    let attempts = (0..50).map(|n| replicas[n % 2].acquire("ann", &ONE_A_MINUTE, id(n as u64)));
    assert_eq!(join_all(attempts).await.iter().flatten().count(), 1);
    assert_eq!(replicas[0].acquire("bo", &ONE_A_MINUTE, None).await, Ok(()));
}

#[tokio::test]
async fn a_blocked_user_costs_no_call_and_passes_after_the_wait() {
    let rig = Rig::new().await;
    let users = replica(&rig);
    users.acquire("ann", &ONE_A_MINUTE, id(1)).await.unwrap();
    rig.advance(SECOND);
    let refusal = Refusal { wait: 59 * SECOND };
    assert_eq!(users.refuses("ann", &ONE_A_MINUTE, id(2)), Some(refusal));
    assert_eq!(users.acquire("ann", &ONE_A_MINUTE, None).await, Err(refusal));
    assert_eq!(rig.calls(), 1);
    rig.advance(refusal.wait);
    assert_eq!(users.acquire("ann", &ONE_A_MINUTE, id(2)).await, Ok(()));
}

#[tokio::test]
async fn repeats_have_their_own_budget_on_any_replica_and_in_parallel() {
    let rig = Rig::new().await;
    let replicas = [replica(&rig), replica(&rig)];
    let attempts = (0..30).map(|n| replicas[n % 2].acquire("ann", &ONE_A_MINUTE, id(u64::MAX)));
    assert_eq!(join_all(attempts).await.iter().flatten().count(), 11);
    assert_eq!(rig.calls(), 30);
    assert_eq!(replicas[1].refuses("ann", &ONE_A_MINUTE, id(u64::MAX)), Some(Refusal { wait: SECOND }));
    rig.advance(SECOND);
    assert!(replicas[1].acquire("ann", &ONE_A_MINUTE, id(u64::MAX - 1)).await.is_err());
    assert_eq!(replicas[1].acquire("ann", &ONE_A_MINUTE, id(u64::MAX)).await, Ok(()));
}

#[tokio::test]
async fn concurrent_attempts_share_a_call_where_redis_allows_it_and_each_is_limited_without_it() {
    let rig = Rig::new().await;
    rig.allow_cross_slot();
    for (calls, cut) in [(1, false), (2, true)] {
        let (users, names) = (replica(&rig), Vec::from_iter((0..100).map(|n| format!("{cut}-{}", n / 2))));
        rig.cut(cut);
        let attempts = names.iter().zip(0..).map(|(name, n)| users.acquire(name, &ONE_A_MINUTE, id(n)));
        let answers = join_all(attempts).await;
        assert!(answers.chunks(2).all(|pair| pair[0].is_ok() != pair[1].is_ok()), "{answers:?}");
        assert_eq!(rig.calls(), calls);
    }
}

#[tokio::test]
async fn a_replica_that_has_only_refused_a_user_still_lets_the_repeat_through() {
    let rig = Rig::new().await;
    let (a, b) = (replica(&rig), replica(&rig));
    a.acquire("ann", &ONE_A_MINUTE, id(1)).await.unwrap();
    for _ in 0..2 {
        assert!(b.acquire("ann", &ONE_A_MINUTE, id(2)).await.is_err(), "a refused id earns no repeats");
    }
    assert_eq!(b.refuses("ann", &ONE_A_MINUTE, id(1)), None);
    assert_eq!(b.acquire("ann", &ONE_A_MINUTE, id(1)).await, Ok(()));
}

#[tokio::test]
async fn raising_the_limit_frees_a_blocked_user() {
    let rig = Rig::new().await;
    let users = replica(&rig);
    users.acquire("ann", &ONE_A_MINUTE, None).await.unwrap();
    let raised = Limit::new(2, MINUTE);
    assert_eq!(users.refuses("ann", &raised, None), None);
    assert_eq!(users.acquire("ann", &raised, None).await, Ok(()));
    assert_eq!(users.acquire("ann", &raised, None).await, Err(Refusal { wait: MINUTE / 2 }));
    assert_eq!(users.acquire("ann", &Limit { count_only: true, ..raised }, None).await, Ok(()));
}

#[tokio::test]
async fn any_text_is_a_key_of_its_own() {
    let rig = Rig::new().await;
    let users = replica(&rig);
    let names = ["", "{a}", "%7Ba%7D", "a", "a:b", "a b\r\n", "张三", "\0"];
    for name in names {
        assert_eq!(users.acquire(name, &ONE_A_MINUTE, None).await, Ok(()), "{name:?}");
    }
    let keys = rig.keys().await;
    assert_eq!(keys.len(), names.len());
    assert!(keys.iter().all(|key| key.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'{')), "{keys:?}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn users_refused_by_their_own_limit_spend_none_of_the_product_on_any_thread() {
    let rig = Rig::new().await;
    let (product, metrics) = Metrics::of(|| leased::replica(&rig));
    let (limiters, limit) = (std::sync::Arc::new((product, replica(&rig))), Limit::new(1_000, 1_000 * MINUTE));
    let attempts = (0..1_000).map(|n| {
        let limiters = limiters.clone();
        tokio::spawn(async move {
            let token = limiters.0.acquire(&limit).await.unwrap();
            limiters.1.acquire(&(n % 10).to_string(), &ONE_A_MINUTE, id(n)).await.map(|()| token.spend())
        })
    });
    assert_eq!(join_all(attempts).await.into_iter().flat_map(Result::unwrap).count(), 10);
    assert_eq!(metrics.get(r#"limit_passes_total{limit="product"}"#), 10.0);
    assert_eq!(leased::drain(&rig, &leased::replica(&rig), &limit, 990).await, 990);
}

#[tokio::test]
async fn a_token_given_back_allows_one_more_attempt_with_or_without_redis() {
    let rig = Rig::new().await;
    for (user, cut) in [("ann", false), ("bob", true)] {
        let users = replica(&rig);
        rig.cut(cut);
        users.acquire(user, &ONE_A_MINUTE, id(1)).await.unwrap();
        assert!(users.is_repeat(user, 1) && !users.is_repeat(user, 2));
        users.give_back(user, &ONE_A_MINUTE).await;
        users.acquire(user, &ONE_A_MINUTE, id(2)).await.unwrap();
        assert!(users.acquire(user, &ONE_A_MINUTE, id(3)).await.is_err());
    }
}
