//! Batched calls and the accept loop, between a caller and a service on loopback.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::future::join_all;
use metrics_exporter_prometheus::PrometheusBuilder;
use seckill_contract::{
    Call, Priority,
    error::{Problem, Reason},
    events::Origin,
    rules::Dependency,
};
use seckill_resilience::{CallError, Deadline};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::Notify,
};

use super::{Api, BatchClient, Late, Replicas, RequestContext, ServiceClient, bind};
use crate::ServiceContext;

#[derive(Clone, Serialize, Deserialize)]
enum Ask {
    Echo,
    Refuse,
    WaitForGo,
    Crash,
}

/// The request id and the whole seconds left, as the service saw them.
type Seen = (String, u64);

impl Call for Ask {
    const PATH: &'static str = "/internal/ask";
    const PRIORITY: Priority = Priority::L1;
    type Reply = Seen;
}

async fn answer(go: Arc<Notify>, call: Ask, request: RequestContext) -> Result<Seen, Problem> {
    match call {
        Ask::Echo => {}
        Ask::Refuse => return Err(Reason::SoldOut.into()),
        Ask::WaitForGo => go.notified().await,
        Ask::Crash => {
            go.notified().await;
            panic!("as asked");
        }
    }
    Ok((request.origin.request_id, request.deadline.remaining().as_secs()))
}

fn context(token: &str) -> ServiceContext {
    crate::tests::context_with("--internal-token", token)
}

/// A batch from a caller who holds `token`, and the signal that lets a waiting call go on.
fn start(token: &str, routes: fn(Api<Notify>) -> Api<Notify>) -> (BatchClient<Ask>, Arc<Notify>) {
    start_beside("", token, routes)
}

/// `others` are further replicas, each followed by a comma.
fn start_beside(others: &str, token: &str, routes: fn(Api<Notify>) -> Api<Notify>) -> (BatchClient<Ask>, Arc<Notify>) {
    let (listener, go) = (bind(([127, 0, 0, 1], 0).into()).unwrap(), Arc::new(Notify::new()));
    let (address, caller) = (format!("{others}{}", listener.local_addr().unwrap()), context(token));
    routes(Api::new(&context("ours"), go.clone()))
        .without_state()
        .serve(listener, PrometheusBuilder::new().build_recorder().handle());
    let replicas = Replicas::new(&caller, "PEERS", &address).unwrap();
    (BatchClient::new(&ServiceClient { replicas, dependency: caller.dependencies.get(Dependency::Order) }), go)
}

async fn ask(batch: &BatchClient<Ask>, call: Ask, id: &str, ms: u64) -> Result<Result<Seen, Problem>, CallError> {
    let origin = Origin { request_id: id.to_owned(), traceparent: None };
    batch.relay(&call, &RequestContext::new(Deadline::after(Duration::from_millis(ms)), origin), |_| false).await
}

#[tokio::test]
async fn each_call_keeps_its_own_request_deadline_and_answer_whether_or_not_the_replica_takes_batches() {
    for routes in [|api: Api<Notify>| api.on_batch(answer), |api: Api<Notify>| api.on(answer)] {
        let (batch, _) = start("ours", routes);
        let one = async |n: u64| {
            let call = if n.is_multiple_of(3) { Ask::Refuse } else { Ask::Echo };
            ask(&batch, call, &format!("request-{n}"), 2_000 + n % 2 * 1_000).await.unwrap()
        };
        for (n, answer) in (0u64..).zip(join_all((0..60).map(one)).await) {
            let expected = (!n.is_multiple_of(3)).then(|| (format!("request-{n}"), 1 + n % 2));
            assert_eq!(answer, expected.ok_or(Reason::SoldOut.into()));
        }
    }
}

#[tokio::test]
async fn a_slow_call_delays_no_other() {
    let (batch, go) = start("ours", |api| api.on_batch(answer));
    let quick_then_go = async {
        let quick = ask(&batch, Ask::Echo, "quick", 3_000).await;
        go.notify_one();
        quick
    };
    let (slow, quick) = tokio::join!(ask(&batch, Ask::WaitForGo, "slow", 3_000), quick_then_go);
    assert_eq!([slow, quick].map(|answer| answer.unwrap().unwrap().0), ["slow", "quick"]);
}

#[tokio::test]
async fn a_frozen_replica_takes_only_its_share_of_a_burst() {
    let frozen = bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (batch, _) = start_beside(&format!("{},", frozen.local_addr().unwrap()), "ours", |api| api.on_batch(answer));
    let answers = join_all((0..40).map(|_| ask(&batch, Ask::Echo, "one", 1_000))).await;
    assert_eq!(answers.iter().filter(|answer| answer.is_ok()).count(), 20);
}

#[tokio::test]
async fn a_batch_cut_short_leaves_in_doubt_only_the_calls_unanswered() {
    let (batch, go) = start("ours", |api| api.on_batch(answer));
    let quick_then_crash = async {
        let quick = ask(&batch, Ask::Echo, "quick", 3_000).await;
        go.notify_one();
        quick
    };
    let (lost, quick) = tokio::join!(ask(&batch, Ask::Crash, "lost", 3_000), quick_then_crash);
    assert_eq!(quick.unwrap().unwrap().0, "quick");
    assert!(lost.unwrap_err().maybe_done);
}

#[tokio::test]
async fn a_batch_without_the_internal_token_is_refused_whole() {
    let (batch, _) = start("theirs", |api| api.on_batch(answer));
    let error = ask(&batch, Ask::Echo, "stranger", 3_000).await.unwrap_err();
    assert_eq!((error.maybe_done, error.detail()), (false, "the services disagree on SECKILL_INTERNAL_TOKEN"));
}

#[tokio::test]
async fn a_connection_beyond_the_limit_is_refused_rather_than_left_waiting() {
    let listener = bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = listener.local_addr().unwrap();
    super::server::serve_at_most(2, &context("ours"), listener, |_, _| async { axum::response::Response::default() });
    let idle = [TcpStream::connect(address).await.unwrap(), TcpStream::connect(address).await.unwrap()];

    let get = async || {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).await.unwrap();
        response
    };
    let refusal = get().await;
    assert!(refusal.starts_with("HTTP/1.1 503") && refusal.contains(r#""reason":"overloaded""#), "{refusal}");

    drop(idle);
    let served = async { while !get().await.starts_with("HTTP/1.0 200") {} };
    tokio::time::timeout(Duration::from_secs(60), served).await.expect("closed connections make room");
}

#[tokio::test]
async fn the_end_of_a_crowd_reaches_its_handler_marked_as_late_and_a_lone_request_never() {
    let listener = bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (address, late) = (listener.local_addr().unwrap(), Arc::new(AtomicUsize::new(0)));
    let seen = late.clone();
    super::serve(&context("ours"), listener, move |request, _| {
        seen.fetch_add(request.extensions().get::<Late>().is_some().into(), Relaxed);
        std::thread::sleep(Duration::from_millis(1));
        async { axum::response::Response::default() }
    });
    async fn get(stream: &mut TcpStream) {
        stream.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
        assert!(stream.read(&mut [0; 256]).await.unwrap() > 0);
    }
    let mut crowd = Vec::new();
    for _ in 0..250 {
        crowd.push(TcpStream::connect(address).await.unwrap());
        get(crowd.last_mut().unwrap()).await;
    }
    assert_eq!(late.load(Relaxed), 0);

    // One future sends them all, before the server has its turn.
    tokio::task::unconstrained(join_all(crowd.iter_mut().map(get))).await;
    assert!((1..crowd.len()).contains(&late.load(Relaxed)), "{late:?}");
}
