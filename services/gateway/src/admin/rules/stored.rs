//! Reads rules that any release stored. A figure that an older one did not know takes its default, and so does a
//! throttle that would keep the stack from starting.

use seckill_contract::{
    Time,
    operations::RulesVersion,
    rules::{Rules, UNREADABLE},
};
use seckill_resilience::CallError;
use serde_json::{Value, json};

pub(super) fn read(changed_at: Time, text: &str) -> Result<RulesVersion, CallError> {
    let rules = parse(text).inspect_err(|error| tracing::error!(%error, "cannot read the stored rules"));
    Ok(RulesVersion { changed_at, rules: rules.map_err(CallError::failed)? })
}

fn parse(text: &str) -> Result<Rules, String> {
    let mut document: Value = serde_json::from_str(text).map_err(|error| format!("{UNREADABLE}: {error}"))?;
    // Other sections fill their own gaps. A guard cannot, as its defaults differ from one dependency to the next.
    if let Some(guards) = document.get_mut("guards") {
        fill(guards, &json!(Rules::default().guards));
    }
    let mut rules = Rules::from_document(document)?;
    rules.guards.lift_blocking_rates();
    Ok(rules)
}

fn fill(stored: &mut Value, defaults: &Value) {
    let (Some(stored), Some(defaults)) = (stored.as_object_mut(), defaults.as_object()) else { return };
    for (name, default) in defaults {
        fill(stored.entry(name).or_insert_with(|| default.clone()), default);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_an_older_release_did_not_store_takes_its_default() {
        let old = r#"{"version": 4, "guards": {"coupon": {"timeoutMs": 900, "breaker": {"errorRatio": null}}}}"#;
        let mut expected = Rules::default();
        expected.version = 4;
        expected.guards.coupon.timeout_ms = 900;
        expected.guards.coupon.breaker.error_ratio = None;
        assert_eq!(parse(old).unwrap(), expected);
    }

    #[test]
    fn a_stored_rate_of_zero_on_the_rules_own_stores_is_lifted() {
        let none = json!({"rate": {"count": 0, "periodMs": 1000}});
        let rules = parse(&json!({"guards": {"postgres": none, "redisLimits": none}}).to_string()).unwrap();
        assert_eq!(rules, Rules::default());
    }

    #[test]
    fn what_an_operator_removed_stays_removed() {
        let patch = json!({"limits": {"classes": {"vip": null}, "product": {"burst": null}}, "guards": {"stock": {"rate": null}}});
        let rules = Rules::default().apply_patch(patch.as_object().unwrap(), Time::UNIX_EPOCH).unwrap();
        assert_eq!(parse(&json!(rules).to_string()).unwrap(), rules);
    }
}
