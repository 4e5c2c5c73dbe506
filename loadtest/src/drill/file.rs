//! What a drill file says: the stack, the load, the faults, and what must be seen.

use std::{fmt, time::Duration};

use anyhow::{Result, ensure};
use include_dir::include_dir;
use seckill_contract::{
    Feature,
    rules::{Dependency, Protection},
};
use seckill_stack::Ha;
use serde::{Deserialize, Serialize};

use crate::{
    Scenario,
    files::BuiltIns,
    scenario::{duration, share},
};

pub(super) static BUILT_IN: BuiltIns = BuiltIns { kind: "drill", files: include_dir!("$CARGO_MANIFEST_DIR/drills") };

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(super) struct Drill {
    #[serde(skip)]
    pub name: String,
    pub about: String,
    /// Protections to leave out in a first run, which is then shown beside the real one.
    pub without: Vec<Protection>,
    pub stack: StackNeeds,
    /// With faults, this only sets the rate and the longest run: buyers stop coming once service is normal again.
    pub load: Scenario,
    pub faults: Vec<Fault>,
    /// Adds random faults.
    pub chaos: Option<Chaos>,
    /// Adds an operator, who refunds, cancels and bans meanwhile.
    pub operator: Option<OperatorPlan>,
    pub expect: Expect,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct StackNeeds {
    /// Of each service but the gateway, which always has two.
    pub replicas: usize,
    pub ha: Option<Ha>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Fault {
    /// A store, every replica of a service, or one replica, such as `order-2`.
    pub target: String,
    pub kind: Kind,
    /// Counted from when service is first normal.
    #[serde(default, deserialize_with = "duration")]
    pub at: Duration,
    #[serde(default, rename = "for", deserialize_with = "duration")]
    pub lasts: Duration,
    /// Of a slow target's replies.
    #[serde(default, deserialize_with = "duration")]
    pub delay: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Kind {
    Down,
    Frozen,
    Slow,
    /// Killed, and brought back empty.
    Wiped,
    /// Stopped politely and started again, one replica at a time.
    Restarted,
    /// The member of a replicated store that takes the writes is killed. PostgreSQL's standby is promoted.
    MasterLost,
    /// This gateway cannot reach the limiter's Redis.
    CutOff,
    /// A further replica joins, and leaves at the end.
    Scaled,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Chaos {
    pub seed: u64,
    #[serde(deserialize_with = "duration")]
    pub duration: Duration,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OperatorPlan {
    /// The title of the sale that is ended and archived.
    pub archives: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(super) struct Expect {
    /// Opens within `opens_within` of the first fault, and closes again.
    pub breaker: Option<Dependency>,
    #[serde(deserialize_with = "duration")]
    pub opens_within: Duration,
    /// Replies name each of these as degraded.
    pub degraded: Vec<Feature>,
    /// Some purchase gets each of these answers.
    pub answers: Vec<String>,
    /// No purchase gets any but these.
    pub only: Vec<String>,
    /// The least share of the purchases begun during the faults that get `202` or `409` within 3 s.
    #[serde(deserialize_with = "share")]
    pub served: f64,
    /// The least and the most orders accepted in a second, on average.
    pub accepted_per_second: Option<[u32; 2]>,
    /// Every request is answered within 3 s.
    pub in_time: bool,
    /// From the end of the last fault.
    #[serde(deserialize_with = "duration")]
    pub recover_within: Duration,
    /// Service is normal this soon after the first fault begins, without waiting for its end.
    #[serde(deserialize_with = "some_duration")]
    pub fail_over_within: Option<Duration>,
    /// Prometheus fires this.
    pub alert: Option<String>,
}

impl Drill {
    /// A built-in drill by its name, or a file by its path.
    pub fn find(name: &str) -> Result<Self> {
        let (stem, mut drill): (_, Self) = BUILT_IN.read(name)?;
        drill.load.name = name.to_owned();
        drill.load.validate()?;
        drill.expect.in_time &= drill.load.expect.in_time;
        for (index, fault) in drill.faults.iter().enumerate() {
            let timed = fault.kind == Kind::Restarted || !fault.lasts.is_zero();
            ensure!(timed, "{name}: faults[{index}].for: say how long the fault lasts");
            let delayed = (fault.kind == Kind::Slow) != fault.delay.is_zero();
            ensure!(delayed, "{name}: faults[{index}].delay: a slow fault needs one, and no other kind takes one");
            let inside = fault.at + fault.lasts < drill.load.duration;
            ensure!(inside, "{name}: faults[{index}]: it outlasts the buyers; raise load.duration");
        }
        let is_known = drill.operator.is_none() || drill.sale_to_archive().is_some();
        ensure!(is_known, "{name}: operator.archives: none of load.sales has that title");
        Ok(Self { name: stem, ..drill })
    }

    /// Its place among the load's sales.
    pub fn sale_to_archive(&self) -> Option<usize> {
        let title = &self.operator.as_ref()?.archives;
        self.load.each_sale().position(|sale| sale.title.as_str() == title)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Default for StackNeeds {
    fn default() -> Self {
        Self { replicas: 1, ha: None }
    }
}

impl Default for Expect {
    fn default() -> Self {
        Self {
            breaker: None,
            opens_within: Duration::from_secs(8),
            degraded: Vec::new(),
            answers: Vec::new(),
            only: Vec::new(),
            served: 0.0,
            accepted_per_second: None,
            in_time: true,
            recover_within: Duration::from_secs(15),
            fail_over_within: None,
            alert: None,
        }
    }
}

fn some_duration<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    duration(from).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_service_and_store_has_a_drill_for_each_way_to_fail() {
        let drills = Vec::from_iter(BUILT_IN.names().iter().map(|name| Drill::find(name).unwrap()));
        for target in seckill_contract::fault_injection::Target::ALL {
            for (word, kind) in [("down", Kind::Down), ("frozen", Kind::Frozen), ("slow", Kind::Slow)] {
                let drill = drills.iter().find(|drill| drill.name == format!("{target}-{word}")).unwrap();
                assert!(drill.faults[0].kind == kind && drill.faults[0].target.starts_with(target.as_str()));
            }
        }
    }

    #[test]
    fn a_fault_that_could_not_work_names_its_file_and_field() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("mine.toml");
        for (rest, expected) in [
            ("kind = 'down'", "mine.toml: faults[0].for: "),
            ("kind = 'slow'\nfor = '1s'", "mine.toml: faults[0].delay: "),
            ("kind = 'down'\nfor = '1h'", "raise load.duration"),
            ("kind = 'restarted'\n[operator]\narchives = 'Tea'", "mine.toml: operator.archives: none of"),
            ("kind = 'dead'", "mine.toml:3: faults[0].kind: unknown variant"),
        ] {
            std::fs::write(&file, format!("[[faults]]\ntarget = 'stock'\n{rest}")).unwrap();
            let mistake = Drill::find(file.to_str().unwrap()).unwrap_err().to_string();
            assert!(mistake.contains(expected), "{mistake}");
        }
    }
}
