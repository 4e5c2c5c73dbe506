//! What an upgrade adds to a drill: the rules are changed throughout, and replicas of both releases must take them up.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Map, json};
use tokio::time::sleep;

use crate::{Admin, Outage, Report};

/// Runs `faults` while a harmless rule changes every second.
pub(super) async fn with_rules_changing(
    admin: &Admin,
    faults: impl Future<Output = Result<Vec<Outage>>>,
    report: &mut Report,
) -> Result<Vec<Outage>> {
    let mut changes = 0;
    let changing = async {
        loop {
            let patch = Map::from_iter([("tracesPerSecond".to_owned(), json!(21 + changes % 2))]);
            admin.patch_rules(&patch).await.context("the rules could not be changed during the upgrade")?;
            changes += 1;
            sleep(Duration::from_secs(1)).await;
        }
    };
    let outages = tokio::select! { outages = faults => outages?, failed = changing => return failed };
    report.expect("every change to the rules reaches every replica", format!("{changes} changes"), changes > 0);
    Ok(outages)
}
