//! The batch client: concurrent calls of one kind share a request. An HTTP exchange costs more than most of the calls that it carries.
//!
//! Only the transport is shared. Each call keeps its own deadline, trace and place under the guard, and is answered as
//! soon as it is done: the response is a stream of JSON lines, so one slow call delays no other.
//!
//! At 2,500 purchases a second on two cores, sending the gateway's calls one by one costs 11% more CPU an order in the
//! whole stack: 1,005 µs against 903.

use std::{convert::Infallible, time::Duration};

use axum::{body::Body, response::Response};
use futures_util::{
    FutureExt, StreamExt,
    stream::{self, FuturesUnordered},
};
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use seckill_contract::{
    Call,
    error::{Problem, Reason},
    events::Origin,
};
use seckill_resilience::{Batcher, CallError, Deadline, Picked};
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};

use super::{Replicas, RequestContext, ServiceClient, replicas};

const MAX_CALLS: usize = 256;
/// How long a call waits for the batch ahead of it before leaving in the next.
const LINGER: Duration = Duration::from_millis(4);
/// Calls that leave together are shared among up to this many replicas. Otherwise one frozen replica could fail a whole
/// burst, and open the breaker on the healthy ones.
const SPREAD: usize = 4;

/// A call on the wire: its milliseconds left, the request it serves, and itself.
pub(super) type BatchedCall<C> = (u64, Origin, C);
type Answer<C> = Result<<C as Call>::Reply, Problem>;
/// `None` if the replica takes no batches, as one of an older release doesn't.
type Outcome<C> = Result<Option<Answer<C>>, CallError>;
/// Those of a batch's callers who are still waiting, by their places.
type Callers<C> = Vec<Option<oneshot::Sender<Outcome<C>>>>;

/// Calls a service that answers `C` with [`super::Api::on_batch`].
pub struct BatchClient<C: Call> {
    client: ServiceClient,
    calls: Batcher<(Deadline, Origin, C), oneshot::Receiver<Outcome<C>>>,
}

impl<C: Call + Clone> BatchClient<C> {
    pub fn new(client: &ServiceClient) -> Self {
        let replicas = client.replicas.clone();
        Self {
            client: client.clone(),
            calls: Batcher::new(MAX_CALLS, LINGER, move |calls| send(replicas.clone(), calls)),
        }
    }

    /// As [`ServiceClient::relay`].
    pub async fn relay(
        &self,
        call: &C,
        request: &RequestContext,
        degraded: impl Fn(&C::Reply) -> bool,
    ) -> Result<Answer<C>, CallError> {
        self.client
            .relay_by(|deadline| self.exchange(call, &request.origin, deadline), request.deadline, degraded)
            .await
    }

    /// One attempt, past the guard: for a caller that applies the guard itself.
    pub async fn exchange(&self, call: &C, origin: &Origin, deadline: Deadline) -> Result<Answer<C>, CallError> {
        let outcome = self.calls.call((deadline, origin.clone(), call.clone())).await?;
        match outcome.await.map_err(|_| CallError::timeout())?? {
            Some(Err(problem)) if problem.reason == Reason::Internal => Err(CallError::failed(problem)),
            Some(answer) => Ok(answer),
            None => Box::pin(self.client.replicas.exchange(call, origin, deadline)).await,
        }
    }
}

/// Replicas of every release answer at this path.
pub(super) fn path<C: Call>() -> String {
    format!("{}/convoy", C::PATH)
}

/// Returns where each outcome will arrive, as soon as any replica has begun to answer.
async fn send<C: Call>(
    replicas: Replicas,
    calls: Vec<(Deadline, Origin, C)>,
) -> Result<Vec<oneshot::Receiver<Outcome<C>>>, CallError> {
    let time = calls.iter().map(|(deadline, ..)| deadline.remaining()).max().unwrap_or_default();
    let on_the_wire =
        |(deadline, origin, call): (Deadline, _, _)| (deadline.remaining().as_millis() as u64, origin, call);
    let batch: Vec<BatchedCall<C>> = calls.into_iter().map(on_the_wire).collect();
    let (mut outcomes, (begun, mut any_begun)) = (Vec::with_capacity(batch.len()), mpsc::unbounded_channel());
    for batch in batch.chunks(batch.len().div_ceil(replicas.all().len().clamp(1, SPREAD))) {
        let body = serde_json::to_vec(batch).expect("plain data");
        let (callers, waiting): (Vec<_>, Vec<_>) =
            batch.iter().map(|_| oneshot::channel()).map(|(caller, outcome)| (Some(caller), outcome)).unzip();
        outcomes.extend(waiting);
        let exchange = exchange_batch::<C>(replicas.clone(), body, Deadline::after(time), begun.clone(), callers);
        tokio::spawn(timeout(time, exchange.boxed()));
    }
    drop(begun);
    any_begun.recv().await;
    Ok(outcomes)
}

/// One request, to one replica. Every caller gets an outcome.
async fn exchange_batch<C: Call>(
    replicas: Replicas,
    body: Vec<u8>,
    deadline: Deadline,
    begun: mpsc::UnboundedSender<()>,
    mut callers: Callers<C>,
) {
    let opened = replicas.open_at(&path::<C>(), body.into(), &Origin::default(), deadline).await;
    let _ = begun.send(());
    let ended = match opened {
        Ok((response, replica)) => {
            let ended = deliver_answers::<C>(response, &mut callers).await;
            replica.inspect(if ended.is_ok() { Picked::succeeded } else { Picked::failed });
            ended
        }
        Err(error) => Err(error),
    };
    callers.into_iter().flatten().for_each(|caller| drop(caller.send(ended.clone().map(|()| None))));
}

/// Answers every caller, or none if the replica takes no batches. A fault is for those who are left.
async fn deliver_answers<C: Call>(response: Response<Incoming>, callers: &mut Callers<C>) -> Result<(), CallError> {
    if response.status() == StatusCode::NOT_FOUND {
        return Ok(());
    }
    let (mut body, mut unread) = (replicas::body(C::PATH, response).await?, Vec::new());
    while let Some(frame) = body.frame().await {
        unread.extend_from_slice(&frame.map_err(CallError::broken)?.into_data().unwrap_or_default());
        let whole_lines = unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        for line in serde_json::Deserializer::from_slice(&unread[..whole_lines]).into_iter() {
            let (place, answer): (usize, _) = line.map_err(CallError::failed)?;
            if let Some(caller) = callers.get_mut(place).and_then(Option::take) {
                // The caller may have gone.
                let _ = caller.send(Ok(Some(answer)));
            }
        }
        unread.drain(..whole_lines);
    }
    if callers.iter().all(Option::is_none) {
        Ok(())
    } else {
        Err(CallError::broken("a batch's answers were cut short"))
    }
}

/// The response's head waits for the first answer. Until then the caller gathers its next batch.
pub(super) async fn respond<C: Call, F>(answers: impl Iterator<Item = F>) -> Response
where
    F: Future<Output = Answer<C>> + Send + 'static,
{
    let answers = answers.enumerate().map(|(place, answer)| answer.map(move |answer| (place, answer)));
    let mut chunks = answers.collect::<FuturesUnordered<_>>().ready_chunks(MAX_CALLS).map(|answers| {
        let mut lines = Vec::with_capacity(160 * answers.len());
        for answer in answers {
            serde_json::to_writer(&mut lines, &answer).expect("plain data");
            lines.push(b'\n');
        }
        Ok::<_, Infallible>(lines)
    });
    let first = chunks.next().await;
    Response::new(Body::from_stream(stream::iter(first).chain(chunks)))
}
