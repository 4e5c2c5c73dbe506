//! A sale's Redis keys, and the scripts that take them. They share a hash tag, so sales spread over a cluster's shards.

use redis::{Script, ScriptInvocation};
use seckill_contract::SaleId;
use seckill_runtime::RedisPermissions;

/// All that the scripts run, but for the `LPOS` and `LSET` that only erasing a buyer needs. `infra/redis/users.acl`
/// grants it.
pub(crate) const PERMISSIONS: RedisPermissions = RedisPermissions {
    keys: &["seckill:stock:{?}:permissions"],
    commands: &[
        "INFO server",
        "TIME",
        "HGET KEY field",
        "HGETALL KEY",
        "HMGET KEY field",
        "HVALS KEY",
        "LLEN KEY",
        "LRANGE KEY 0 0",
        "PEXPIRE KEY 60000",
        "RPUSH KEY 1",
        "ZADD KEY 0 1",
        "ZCARD KEY",
        "ZRANGEBYSCORE KEY 0 0",
        "ZREM KEY 1",
    ],
};

/// The script in `lua/NAME.lua`, after the prelude that describes the keys.
macro_rules! script {
    ($name:literal) => {{
        static SCRIPT: std::sync::LazyLock<redis::Script> = std::sync::LazyLock::new(|| {
            redis::Script::new(concat!(include_str!("lua/prelude.lua"), include_str!(concat!("lua/", $name, ".lua"))))
        });
        &*SCRIPT
    }};
}
pub(super) use script;

pub(crate) fn key(sale: &SaleId, part: &str) -> String {
    format!("seckill:stock:{{{sale}}}:{part}")
}

pub(super) fn on_sale(script: &'static Script, sale: &SaleId) -> ScriptInvocation<'static> {
    let mut call = script.prepare_invoke();
    for part in ["sale", "holds", "buyers", "requests", "unrecorded", "accepted", "unpaid"] {
        call.key(key(sale, part));
    }
    call
}
