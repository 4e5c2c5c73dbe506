//! What a caller asks of a stack.

use std::env;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::tools;

const MOST_REPLICAS: usize = 32;

/// Where a stack keeps its state when given no folder: `SECKILL_DIR`, or else `.seckill` in the working directory.
pub fn default_dir() -> PathBuf {
    env::var_os("SECKILL_DIR").filter(|dir| !dir.is_empty()).map_or_else(|| ".seckill".into(), PathBuf::from)
}

/// The shape of a stack. With no gateways and no replicas it is the stores alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    /// How many gateways run.
    pub gateways: usize,
    /// How many replicas of each other service run.
    pub replicas: usize,
    /// Gateways serve buyers on this port, +2, +4 and so on, and admins one above each. 0 picks free ports.
    pub port: u16,
    /// Replicates every store, and runs a second replica of any service that would have only one.
    pub ha: Option<Ha>,
    /// Puts a fault proxy before every store and every service's internal port. Buyers' traffic passes none.
    pub proxied: bool,
    /// Puts a fault proxy before these processes, whatever `proxied` says. A gateway named here has one before its
    /// buyers' port too.
    pub proxy: Vec<String>,
    /// The `seckill` binary, if it is not the running program.
    pub binary: Option<PathBuf>,
    /// Variables for every service, which override the stack's own.
    pub env: Vec<(String, String)>,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            gateways: 2,
            replicas: 1,
            port: 8080,
            ha: None,
            proxied: false,
            proxy: vec![],
            binary: None,
            env: vec![],
        }
    }
}

impl Plan {
    /// The plan with nothing left implied, so that two which mean the same are equal.
    pub(crate) fn settled(mut self) -> Result<Self> {
        for count in [&mut self.gateways, &mut self.replicas] {
            ensure!(*count <= MOST_REPLICAS, "{count} replicas are too many for one machine: at most {MOST_REPLICAS}");
            if self.ha.is_some() && *count == 1 {
                *count = 2;
            }
        }
        self.binary = Some(self.binary.map_or_else(env::current_exe, std::path::absolute)?);
        Ok(self)
    }

    pub(crate) fn has_shape_of(&self, other: &Self) -> bool {
        *self == Self { binary: self.binary.clone(), ..other.clone() }
    }
}

/// How Redis is replicated. Either way Kafka has three brokers, and PostgreSQL a synchronous standby.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ha {
    /// A master and a replica for each role, watched by three sentinels.
    Sentinel,
    /// Three shards for each role, each a master and a replica. Needs Redis 7.
    Cluster,
}

/// What speaks Kafka's protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Broker {
    /// Apache Kafka.
    Apache,
    /// librdkafka's mock cluster, which keeps nothing on disk.
    Embedded,
}

impl Broker {
    pub(crate) fn choose(plan: &Plan) -> Result<Self> {
        let forced = env::var("SECKILL_BROKER").unwrap_or_default();
        let reason = match (forced.as_str(), tools::kafka()) {
            ("" | "apache", Ok(_)) => return Ok(Self::Apache),
            ("apache", Err(missing)) => return Err(missing),
            ("", Err(missing)) => missing.to_string(),
            ("embedded", _) => "SECKILL_BROKER is `embedded`".to_owned(),
            _ => bail!("SECKILL_BROKER is {forced:?}, but must be `apache` or `embedded`"),
        };
        ensure!(plan.ha.is_none(), "replicated stores need Apache Kafka, but {reason}");
        anstream::eprintln!(
            "WARNING: NOT USING APACHE KAFKA. The embedded broker keeps NOTHING ON DISK, and only the newest 5 MiB \
             of each partition. {reason}."
        );
        Ok(Self::Embedded)
    }
}
