//! The requests that `state.lua` understands, and its replies.

use std::{sync::LazyLock, time::Duration};

use redis::{Script, ScriptInvocation, Value};

use super::Repeat;
use crate::{CallError, Limit, rate_limit::state::Rule};

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("state.lua")));

/// What is asked of one key. The script describes the fields.
pub(crate) struct Request {
    key: String,
    tokens: i64,
    id: Option<u64>,
    limit: Limit,
    repeat_limit: Option<Limit>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Reply {
    pub tokens: u64,
    /// The deciding clock, in microseconds.
    pub at: u64,
    /// Until the main limit has another token.
    pub wait: Duration,
    pub repeat_wait: Duration,
    pub admitted: Option<u64>,
    /// The attempt drew on the repeat limit.
    pub repeated: bool,
}

impl Request {
    pub fn take(key: String, limit: &Limit, wanted: u64, repeat: Option<Repeat<'_>>) -> Self {
        let (id, repeat_limit) = repeat.map(|repeat| (repeat.id, *repeat.limit)).unzip();
        Self { key, tokens: wanted.try_into().unwrap_or(i64::MAX), id, limit: *limit, repeat_limit }
    }

    pub fn give_back(key: String, limit: &Limit, taken_at: u64, tokens: u64) -> Self {
        Self { key, tokens: -(tokens as i64), id: Some(taken_at), limit: *limit, repeat_limit: None }
    }
}

/// One call for all of `requests`, which are decided in their order. `now` replaces Redis's clock, for tests.
pub(crate) fn call(now: Option<u64>, requests: &[Request]) -> ScriptInvocation<'static> {
    let mut call = SCRIPT.prepare_invoke();
    optional(&mut call, now);
    for Request { key, tokens, id, limit, repeat_limit } in requests {
        optional(call.key(key).arg(tokens), *id);
        call.arg(packed(limit)).arg(repeat_limit.as_ref().map(packed).unwrap_or_default());
    }
    call
}

/// One for each request.
pub(crate) fn replies(value: Value) -> Result<Vec<Reply>, CallError> {
    let reply = |value| {
        let (tokens, at, wait, repeat_wait, admitted, repeated) = redis::from_redis_value(value)?;
        let (wait, repeat_wait) = (Duration::from_micros(wait), Duration::from_micros(repeat_wait));
        Ok::<_, redis::ParsingError>(Reply { tokens, at, wait, repeat_wait, admitted, repeated })
    };
    let values = value.into_sequence().map_err(|_| CallError::failed("the script gave no list"))?;
    values.into_iter().map(reply).collect::<Result<_, _>>().map_err(CallError::failed)
}

fn optional(call: &mut ScriptInvocation<'static>, number: Option<u64>) {
    match number {
        Some(number) => call.arg(number),
        None => call.arg(""),
    };
}

fn packed(limit: &Limit) -> Vec<u8> {
    let Rule { algorithm, count, period, capacity } = limit.into();
    [[count, period, capacity].map(f64::to_le_bytes).as_flattened(), algorithm.as_str().as_bytes()].concat()
}
