//! Tries every command that a service needs before it is ready, so that a missing permission is not found in a sale.

use redis::{RedisResult, Script};

use super::RedisConnection;

/// What a service asks of Redis, beside `INFO` and running scripts.
#[derive(Clone, Copy, Debug)]
pub struct RedisPermissions {
    /// One unused key under each prefix that it writes. They must share a hash tag.
    pub keys: &'static [&'static str],
    /// One harmless use of each command, with `KEY` for the key: `"LRANGE KEY 0 0"`.
    pub commands: &'static [&'static str],
}

impl RedisPermissions {
    pub(super) async fn try_all(&self, mut redis: RedisConnection) -> RedisResult<()> {
        redis::cmd("INFO").arg("server").exec_async(&mut redis).await?;
        if self.keys.is_empty() {
            return Ok(());
        }
        Script::new(include_str!("permissions.lua")).key(self.keys).arg(self.commands).invoke_async(&mut redis).await
    }

    /// Whether a script may touch keys of two hash slots. The URL does not tell, as it may name a cluster's proxy.
    /// Any error counts as no: a proxy may refuse by hanging up, and a wrong no costs only further calls.
    pub(super) async fn try_cross_slot(&self, mut redis: RedisConnection) -> bool {
        let Some(tagged) = self.keys.first() else { return false };
        let untagged = tagged.replace(['{', '}'], "");
        Script::new("return #KEYS").key(tagged).key(untagged).invoke_async(&mut redis).await == Ok(2)
    }
}
