//! Another service, behind this replica's guard for it.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use axum::body::Body;
use seckill_contract::{
    Call,
    error::{Problem, Reason},
};
use seckill_resilience::{CallError, Deadline};
use tokio::time::{sleep, timeout};

use super::{Replicas, RequestContext, replicas};
use crate::GuardedDependency;

const START_UP: Duration = Duration::from_secs(20);

/// Calls another service: its replicas are balanced over, and its guard applies to them all.
#[derive(Clone)]
#[non_exhaustive]
pub struct ServiceClient {
    pub replicas: Replicas,
    pub dependency: GuardedDependency,
}

impl ServiceClient {
    /// Several clients may share `replicas`, each with a guard of its own.
    pub fn new(replicas: Replicas, dependency: GuardedDependency) -> Self {
        Self { replicas, dependency }
    }

    /// Asks past the guard until the reply `is_up`, for a while at most. Services start in any order, and a job that
    /// polls one which is merely late must not open its breaker.
    pub async fn until_started<C: Call>(&self, call: &C, is_up: impl Fn(C::Reply) -> bool) {
        let started = async {
            let request = || RequestContext::within(Duration::from_secs(1));
            while !self.replicas.send(call, &request()).await.is_ok_and(|answer| answer.is_ok_and(&is_up)) {
                sleep(Duration::from_millis(100)).await;
            }
        };
        let _ = timeout(START_UP, started).await;
    }

    /// For a caller that needs the reply itself, and has a fallback or tries again later without it.
    pub async fn call<C: Call>(&self, call: &C, request: &RequestContext) -> Result<C::Reply, CallError> {
        let attempt = |deadline| async move {
            self.replicas.exchange(call, &request.origin, deadline).await?.map_err(Self::call_error)
        };
        self.dependency.call(request.deadline, attempt).await
    }

    /// As [`ServiceClient::call`], but a service that explains why it cannot help is alive, so its breaker stays closed
    /// while the store behind it is away.
    pub async fn call_excusing_refusals<C: Call>(
        &self,
        call: &C,
        request: &RequestContext,
    ) -> Result<C::Reply, CallError> {
        self.relay(call, request, |_| false).await?.map_err(Self::call_error)
    }

    /// For a caller that passes the answer on. A service that explains why it cannot help is alive, so that never
    /// counts against its breaker; nor does the time of a reply that `degraded` recognises.
    pub async fn relay<C: Call>(
        &self,
        call: &C,
        request: &RequestContext,
        degraded: impl Fn(&C::Reply) -> bool,
    ) -> Result<Result<C::Reply, Problem>, CallError> {
        self.relay_by(|deadline| self.replicas.exchange(call, &request.origin, deadline), request.deadline, degraded)
            .await
    }

    pub(super) async fn relay_by<T, F>(
        &self,
        exchange: impl Fn(Deadline) -> F,
        deadline: Deadline,
        degraded: impl Fn(&T) -> bool,
    ) -> Result<Result<T, Problem>, CallError>
    where
        F: Future<Output = Result<Result<T, Problem>, CallError>>,
    {
        let (exchange, in_doubt) = (&exchange, &AtomicBool::new(false));
        let attempt = |deadline| async move {
            exchange(deadline).await.inspect_err(|error| _ = in_doubt.fetch_or(error.maybe_done, Relaxed))
        };
        let excuse =
            |answer: &Result<_, Problem>| answer.as_ref().map_or_else(|no| no.reason.status() >= 500, &degraded);
        match self.dependency.call_excusing(deadline, attempt, excuse).await? {
            // A refusal speaks only for the retry. The first attempt may yet take effect.
            Err(_) if in_doubt.load(Relaxed) => Ok(Err(Reason::OutcomeUnknown.into())),
            answer => Ok(answer),
        }
    }

    /// For an operator's command, which must get through while a switch holds the breaker open.
    pub async fn command<C: Call>(&self, call: &C, request: &RequestContext) -> Result<C::Reply, Problem> {
        request.deadline.bound(self.dependency.apply_injected_fault()).await?;
        self.replicas.send(call, request).await?
    }

    /// The guard covers the wait for the response's head. The body then flows for as long as both ends like. A
    /// refusal is excused, as in [`ServiceClient::call_excusing_refusals`].
    pub async fn stream<C: Call>(&self, call: &C, request: &RequestContext) -> Result<Body, CallError> {
        let attempt = |deadline| async move {
            let response = self.replicas.open(C::PATH, replicas::json(call)?, &request.origin, deadline).await?;
            if response.status().is_success() {
                return Ok(Ok(Body::new(response.into_body())));
            }
            Ok(Err(replicas::read(C::PATH, response).await?.err().unwrap_or_else(|| Reason::Internal.into())))
        };
        self.relay_by(attempt, request.deadline, |_| false).await?.map_err(Self::call_error)
    }

    /// What a service's refusal means to a caller that needed a reply.
    pub fn call_error(problem: Problem) -> CallError {
        match problem.reason {
            Reason::Overloaded => CallError::throttled(problem.retry_after),
            Reason::OutcomeUnknown => CallError::failed(problem),
            _ => CallError::failed(problem).not_done(),
        }
    }
}
