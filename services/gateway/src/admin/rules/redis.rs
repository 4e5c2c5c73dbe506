//! The copy of the rules that can be changed while PostgreSQL is down.
//!
//! It is one sorted set. The score is the version and a member begins with its time, so Redis orders the versions as
//! the replicas do.

use std::sync::LazyLock;

use redis::{Cmd, FromRedisValue, Script, cmd};
use seckill_contract::{Time, operations::RulesVersion};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::{Redis, ServiceContext};

use super::{
    store::{CALL_TIMEOUT, Claim, KEPT, own_guard},
    stored,
};

const KEY: &str = "{rules}:versions";
/// A hash of the overrides' records.
const OVERRIDES: &str = "{rules}:overrides";
/// Every key in this Redis expires.
const OVERRIDES_KEPT_SECONDS: u32 = 30 * 24 * 3_600;

static ADD: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("add.lua")));

#[derive(Clone)]
pub(super) struct InRedis(Redis);

impl InRedis {
    pub fn new(context: &ServiceContext, redis: &Redis) -> Self {
        Self(redis.with_guard(own_guard(context, "rule-store-redis")))
    }

    /// Newest first.
    pub async fn newest(&self, count: usize, deadline: Deadline) -> Result<Vec<RulesVersion>, CallError> {
        let members: Vec<String> = self.query(cmd("ZREVRANGE").arg(KEY).arg(0).arg(count - 1), deadline).await?;
        members.iter().map(|member| decode(member)).collect()
    }

    pub async fn count(&self, deadline: Deadline) -> Result<i64, CallError> {
        self.query(cmd("ZCARD").arg(KEY), deadline).await
    }

    pub async fn claim(&self, new: &RulesVersion, deadline: Deadline) -> Result<Claim, CallError> {
        let rival = self.add("claim", std::slice::from_ref(new), deadline).await?;
        rival.map_or(Ok(Claim::Won), |member| Ok(Claim::Lost(decode(&member)?.into())))
    }

    /// Adds versions that were made elsewhere.
    pub async fn keep(&self, versions: &[RulesVersion], deadline: Deadline) -> Result<(), CallError> {
        self.add("keep", versions, deadline).await.map(drop)
    }

    pub async fn overrides(&self, deadline: Deadline) -> Result<Vec<String>, CallError> {
        self.query(cmd("HVALS").arg(OVERRIDES), deadline).await
    }

    pub async fn add_override(&self, id: &str, record: &str, deadline: Deadline) -> Result<(), CallError> {
        self.query::<()>(cmd("HSET").arg(OVERRIDES).arg(id).arg(record), deadline).await?;
        self.query(cmd("EXPIRE").arg(OVERRIDES).arg(OVERRIDES_KEPT_SECONDS), deadline).await
    }

    pub async fn delete_overrides(&self, ids: &[String], deadline: Deadline) -> Result<(), CallError> {
        self.query(cmd("HDEL").arg(OVERRIDES).arg(ids), deadline).await
    }

    async fn add(
        &self,
        mode: &str,
        versions: &[RulesVersion],
        deadline: Deadline,
    ) -> Result<Option<String>, CallError> {
        let mut script = ADD.key(KEY);
        script.arg(mode).arg(KEPT);
        for RulesVersion { changed_at, rules } in versions {
            let text = rules.to_document();
            script.arg(rules.version).arg(format!("{:015} {text}", changed_at.timestamp_millis()));
        }
        let script = &script;
        self.0.run(bounded(deadline), |mut redis| async move { script.invoke_async(&mut redis).await }).await
    }

    async fn query<T: FromRedisValue>(&self, command: &Cmd, deadline: Deadline) -> Result<T, CallError> {
        self.0.run(bounded(deadline), |mut redis| async move { command.query_async(&mut redis).await }).await
    }
}

fn bounded(deadline: Deadline) -> Deadline {
    deadline.min(Deadline::after(CALL_TIMEOUT))
}

fn decode(member: &str) -> Result<RulesVersion, CallError> {
    let (ms, text) = member.split_once(' ').unwrap_or_default();
    let changed_at = ms.parse().ok().and_then(Time::from_timestamp_millis);
    stored::read(changed_at.ok_or_else(|| CallError::failed("a stored version of the rules has no time"))?, text)
}
