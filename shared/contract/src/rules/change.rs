//! Changing the rules. A change is checked whole, and a mistake names its field.

use seckill_resilience::{GuardRule, Invalid, Limit};
use serde_json::{Map, Value, json};

use super::{
    Dependency, Rules,
    guards::{NEEDED_TO_START, blocks_every_call},
};
use crate::{
    Time, body,
    error::{Problem, Reason, require},
};

/// Bounds the size of the document that every replica holds.
const MAX_OVERRIDES: usize = 2_000;
const MAX_CUSTOM_GUARDS: usize = 100;

impl Rules {
    /// The next version: these rules with a JSON merge patch applied.
    pub fn apply_patch(&self, patch: &Map<String, Value>, now: Time) -> Result<Self, Problem> {
        let mut document = json!(self.effective(now));
        // Flipping a switch again without an expiry means "until further notice".
        for name in patch.get("switches").and_then(Value::as_object).into_iter().flat_map(Map::keys) {
            document["switchesUntil"].as_object_mut().and_then(|until| until.remove(name));
        }
        json_patch::merge(&mut document, &Value::Object(patch.clone()));
        // A longer `openMs` takes `maxOpenMs` along, unless the patch names that too.
        for (name, guard) in patch.get("guards").and_then(Value::as_object).into_iter().flatten() {
            if let (Some(open), None) = (guard["breaker"]["openMs"].as_u64(), guard["breaker"].get("maxOpenMs"))
                && let Some(max) = document["guards"][name].pointer_mut("/breaker/maxOpenMs")
                && max.as_u64().is_some_and(|max| max < open)
            {
                *max = open.into();
            }
        }
        let rules: Self = body::from_value(&document)?;
        if rules.version != self.version {
            let detail = format!("version: the rules are now at version {}", self.version);
            return Err(Problem::new(Reason::WrongState, detail));
        }
        if let Some((name, _)) = rules.switches_until.iter().find(|(name, _)| !rules.is_on(**name, now)) {
            return Err(Problem::invalid(format!(
                "switchesUntil.{name}: must be in the future, for a degraded switch"
            )));
        }
        rules.check()?;
        Ok(Self { version: self.version + 1, ..rules.effective(now) }.with_unknown_of(self))
    }

    /// Whether every figure is within its range. The error names the field.
    pub fn check(&self) -> Result<(), Problem> {
        self.check_limits()?;
        self.check_guards()?;
        let (overload, adaptive, waiting) = (&self.overload, &self.adaptive, &self.waiting_list);
        within("overload.maxInFlight", overload.max_in_flight, 1, 1_000_000)?;
        within("overload.cpuPercent", overload.cpu_percent, 1, 1_000)?;
        within("overload.memoryMb", overload.memory_mb, 1, 1_000_000)?;
        within("overload.queueDelayMs", overload.queue_delay_ms, 1, 60_000)?;
        within("adaptive.redisSlowMs", adaptive.redis_slow_ms, 1, 60_000)?;
        within("adaptive.cut", adaptive.cut, 0.0, 0.9)?;
        within("adaptive.floor", adaptive.floor, 0.01, 1.0)?;
        within("waitingList.max", waiting.max, 0, 1_000_000)?;
        within("waitingList.min", waiting.min, 0, waiting.max)?;
        within("background.batch", self.background.batch, 1, 2_000)?;
        within("background.pace.count", self.background.pace.count, 1, 1_000_000)?;
        within("recommendations.offAbove", self.recommendations.off_above, 0.0, 100.0)?;
        within("webhooksPerSecond", self.webhooks_per_second, 1, 10_000)?;
        within("tracesPerSecond", self.traces_per_second, 0, 1_000_000)
    }

    fn check_limits(&self) -> Result<(), Problem> {
        let limits = &self.limits;
        within("limits.sales and limits.classes", limits.sales.len() + limits.classes.len(), 0, MAX_OVERRIDES)?;
        if limits.classes.keys().any(|class| class.len() > 64 || class.chars().any(char::is_control)) {
            return Err(Problem::invalid("limits.classes: a name must be at most 64 bytes of printable text"));
        }
        let for_buyers = [
            ("user", &limits.user),
            ("repeat", &limits.repeat),
            ("product", &limits.product),
            ("total", &limits.total),
            ("buyerRoutes", &limits.buyer_routes),
            ("publicRoutes", &limits.public_routes),
            ("signIn", &limits.sign_in),
        ];
        let named = for_buyers.into_iter().map(|(name, limit)| (format!("limits.{name}"), limit));
        let classes = limits.classes.iter().map(|(class, limit)| (format!("limits.classes.{class}"), limit));
        let sales = limits.sales.iter().map(|(sale, limit)| (format!("limits.sales.{sale}"), limit));
        for (path, limit) in named.chain(classes).chain(sales) {
            check_limit(&path, limit)?;
            // A purchase may wait at three limits, and still has to be answered in time.
            within(&format!("{path}.maxWaitMs"), limit.max_wait_ms, 0, 250)?;
        }
        check_limit("overload.rate", &self.overload.rate)?;
        check_limit("background.pace", &self.background.pace)
    }

    fn check_guards(&self) -> Result<(), Problem> {
        for &dependency in Dependency::ALL {
            let (name, guard) = self.guards.named(dependency);
            guard.validate().map_err(|invalid| at(&format!("guards.{name}"), &invalid))?;
            within(&format!("guards.{name}.timeoutMs"), guard.timeout_ms, 1, 30_000)?;
        }
        for dependency in NEEDED_TO_START {
            let (name, guard) = self.guards.named(dependency);
            require(
                !blocks_every_call(guard),
                &format!("guards.{name}.rate.count: cannot be 0, or nothing could start"),
            )?;
        }
        within("guards.custom", self.guards.custom.len(), 0, MAX_CUSTOM_GUARDS)?;
        for name in self.guards.custom.keys() {
            require(
                name.len() <= 64 && name.bytes().all(|byte| byte.is_ascii_graphic()),
                "guards.custom: a name must be at most 64 printable ASCII characters",
            )?;
            require(!name.starts_with("rule-store"), "guards.custom: the rule store's guards cannot be changed")?;
            self.guards.custom_rule(name, &GuardRule::default())?;
        }
        for &dependency in Dependency::ALL {
            let (name, guard) = self.guards.named(dependency);
            for steps in dependency.waits_for() {
                let inner = steps.iter().map(|&step| self.guards.named(step));
                let needed: u64 = inner.clone().map(|(_, guard)| guard.timeout_ms).sum();
                if guard.timeout_ms <= needed {
                    let names: Vec<_> = inner.map(|(name, _)| format!("guards.{name}.timeoutMs")).collect();
                    let names = names.join(" + ");
                    return Err(Problem::invalid(format!("guards.{name}.timeoutMs: must exceed {names} ({needed})")));
                }
            }
        }
        Ok(())
    }
}

fn check_limit(path: &str, limit: &Limit) -> Result<(), Problem> {
    limit.validate().map_err(|invalid| at(path, &invalid))
}

pub(super) fn at(path: &str, invalid: &Invalid) -> Problem {
    Problem::invalid(format!("{path}.{}: {}", invalid.field, invalid.problem))
}

fn within<T: PartialOrd + std::fmt::Display>(path: &str, value: T, min: T, max: T) -> Result<(), Problem> {
    if min <= value && value <= max {
        return Ok(());
    }
    Err(Problem::invalid(format!("{path}: must be from {min} to {max}")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Feature, error::Language};

    fn time(text: &str) -> Time {
        text.parse().unwrap()
    }

    fn patch(rules: &Rules, patch: Value, now: &str) -> Result<Rules, Problem> {
        rules.apply_patch(patch.as_object().unwrap(), time(now))
    }

    const NOON: &str = "2030-01-01T12:00:00Z";

    #[test]
    fn a_patch_changes_what_it_names_and_the_version() {
        let rules = patch(&Rules::default(), json!({"limits": {"product": {"count": 7}}}), NOON).unwrap();
        let mut expected = Rules { version: 1, ..Rules::default() };
        expected.limits.product.count = 7;
        assert_eq!(rules, expected);
    }

    #[test]
    fn a_longer_open_time_takes_the_longest_along_unless_the_patch_names_both() {
        let longest = |breaker| {
            let rules = patch(&Rules::default(), json!({"guards": {"stock": {"breaker": breaker}}}), NOON);
            rules.ok().map(|rules| rules.guards.stock.breaker.max_open_ms)
        };
        assert_eq!(longest(json!({"openMs": 20_000})), Some(20_000));
        assert_eq!(longest(json!({"openMs": 2_000})), Some(10_000));
        assert_eq!(longest(json!({"openMs": 20_000, "maxOpenMs": 10_000})), None);
    }

    #[test]
    fn a_mistake_names_its_field() {
        for (mistake, field) in [
            (json!({"limits": {"usr": {}}}), "limits.usr"),
            (json!({"limits": {"user": {"periodMs": 0}}}), "limits.user.periodMs"),
            (json!({"limits": {"user": {"count": -1}}}), "limits.user.count"),
            (json!({"switches": {"stock": "off"}}), "switches.stock"),
            (json!({"switchesUntil": {"stock": "2031-01-01T00:00:00Z"}}), "switchesUntil.stock"),
            (json!({"guards": {"stock": {"timeoutMs": 2900}}}), "guards.stock.timeoutMs"),
            (json!({"guards": {"custom": {"risk": {"timeoutMs": 0}}}}), "guards.custom.risk.timeoutMs"),
            (json!({"guards": {"custom": {"risk": {"timeout": 9}}}}), "guards.custom.risk.timeout"),
            (json!({"guards": {"custom": {"rule-store-redis": {"timeoutMs": 1}}}}), "guards.custom"),
            (json!({"guards": {"postgres": {"rate": {"count": 0, "periodMs": 1}}}}), "guards.postgres.rate.count"),
            (json!({"guards": {"redisLimits": {"rate": {"count": 0}}}}), "guards.redisLimits.rate.periodMs"),
            (json!({"version": 3}), "version"),
        ] {
            let problem = patch(&Rules::default(), mistake, NOON).unwrap_err();
            let chinese = problem.body(Language::Chinese, "").message;
            let detail = problem.detail.unwrap();
            assert!(chinese.contains(field) && !chinese.contains(&detail), "{chinese}");
            assert!(detail.contains(field), "{detail} should name {field}");
        }
    }

    #[test]
    fn a_switch_expires_and_its_expiry_does_not_outlive_it() {
        let on = json!({"switches": {"tierL3": "degraded"}, "switchesUntil": {"tierL3": "2030-01-01T20:01:00+08:00"}});
        let rules = patch(&Rules::default(), on, NOON).unwrap();
        assert!(rules.forces(Feature::Points, time(NOON)) && !rules.forces(Feature::Quote, time(NOON)));
        assert!(!rules.forces(Feature::Points, time("2030-01-01T12:01:00Z")));

        let again = patch(&rules, json!({"switches": {"tierL3": "degraded"}}), NOON).unwrap();
        assert!(again.forces(Feature::Points, time("2031-01-01T00:00:00Z")));
    }
}
