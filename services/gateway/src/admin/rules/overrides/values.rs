//! Which values an override replaced, and what to put back when it ends. No I/O and no clock.

use std::collections::{BTreeMap, BTreeSet};

use seckill_contract::{Time, body, rules::Rules};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Override;

/// Where a value is in the rules' JSON.
type Path = Vec<String>;

/// One value that an override set. Null stands for a value that is absent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Change {
    path: Path,
    value: Value,
    /// The operator's own, even where this override replaced another's.
    original: Value,
}

/// What `patch` did in turning `before` into `after`. A value that it names counts even if it stays the same, since the
/// override that set it first may end first.
pub(super) fn changes(before: &Rules, after: &Rules, patch: &Map<String, Value>, others: &[Override]) -> Vec<Change> {
    let (before, after) = (flatten(before), flatten(after));
    let paths: BTreeSet<&Path> = before.keys().chain(after.keys()).collect();
    let change = |path: &Path| {
        let [replaced, value] = [&before, &after].map(|values| values.get(path).cloned().unwrap_or_default());
        let original = changes_at(path, others).find(|other| other.value == replaced).map(|it| it.original.clone());
        (replaced != value || names(patch, path)).then(|| Change {
            path: path.clone(),
            value,
            original: original.unwrap_or(replaced),
        })
    };
    paths.into_iter().filter_map(change).collect()
}

/// `rules` without what the `ending` overrides set. A value goes back to what a `lasting` override wants, or else to the
/// operator's own. One that was changed meanwhile is left alone, and so is one whose return would break the rules.
pub(super) fn undo(rules: &Rules, ending: &[Override], lasting: &[Override], now: Time) -> Rules {
    let current = flatten(rules);
    let paths: BTreeSet<&Path> = ending.iter().flat_map(|it| &it.changes).map(|change| &change.path).collect();
    let put_back = |path| Some((path, put_back(path, current.get(path).unwrap_or(&Value::Null), ending, lasting)?));
    let values: Vec<(&Path, Value)> = paths.into_iter().filter_map(put_back).collect();

    let with = |rules: &Rules, values: &[(&Path, Value)]| {
        let mut document = json!(rules);
        values.iter().for_each(|(path, value)| set(&mut document, path, value));
        body::from_value::<Rules>(&document)
            .ok()
            .filter(|new| new.check().is_ok())
            .map(|new| new.with_unknown_of(rules))
    };
    let one_by_one = || values.chunks(1).fold(rules.clone(), |rules, one| with(&rules, one).unwrap_or(rules));
    with(rules, &values).unwrap_or_else(one_by_one).effective(now)
}

fn put_back(path: &Path, current: &Value, ending: &[Override], lasting: &[Override]) -> Option<Value> {
    if changes_at(path, lasting).any(|change| change.value == *current) {
        return None;
    }
    let in_force = changes_at(path, ending).find(|change| change.value == *current);
    let change = in_force.or_else(|| changes_at(path, ending).next())?;
    let beneath = changes_at(path, lasting).find(|other| other.original == change.original);
    let wanted = beneath.map_or(&change.original, |other| &other.value);
    if in_force.is_some() {
        return Some(wanted.clone());
    }
    // The operator changed it. If it is a whole limit, they may have changed only some of its fields.
    let (mut fields, wanted) = (current.as_object()?.clone(), wanted.as_object()?);
    fields.retain(|name, field| change.value.get(name) != Some(field));
    Some(wanted.clone().into_iter().chain(fields).collect())
}

/// The latest override's first.
fn changes_at<'a>(path: &'a Path, overrides: &'a [Override]) -> impl Iterator<Item = &'a Change> {
    let mut overrides = Vec::from_iter(overrides);
    overrides.sort_by_key(|it| it.since);
    overrides.into_iter().flat_map(|it| &it.changes).filter(move |change| change.path == *path).rev()
}

/// Every value by its path. What can be added and removed only as a whole, such as one sale's limit, is one value.
fn flatten(rules: &Rules) -> BTreeMap<Path, Value> {
    let (mut values, mut pending) = (BTreeMap::new(), vec![(Path::new(), json!(rules))]);
    while let Some((path, value)) = pending.pop() {
        let names: Vec<&str> = path.iter().map(String::as_str).collect();
        let whole =
            matches!(names[..], ["limits", "sales" | "classes", _] | ["guards", "custom", _] | ["guards", _, "rate"]);
        match value {
            _ if names == ["version"] => {}
            Value::Object(fields) if !whole => {
                pending.extend(fields.into_iter().map(|(name, field)| ([&path[..], &[name]].concat(), field)));
            }
            value => _ = values.insert(path, value),
        }
    }
    values
}

/// Whether a merge patch names the value at `path`, or replaces something that holds it.
fn names(patch: &Map<String, Value>, path: &[String]) -> bool {
    let [name, rest @ ..] = path else { return true };
    patch.get(name).is_some_and(|inner| inner.as_object().is_none_or(|inner| names(inner, rest)))
}

fn set(document: &mut Value, path: &[String], value: &Value) {
    let [parents @ .., name] = path else { return };
    let parent = parents.iter().fold(document, |document, name| &mut document[name]);
    parent[name] = value.clone();
    if let (Value::Null, Some(fields)) = (value, parent.as_object_mut()) {
        fields.remove(name);
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::{super::Stage, *};

    const NOW: Time = Time::UNIX_EPOCH;

    /// The rules and their overrides, with no store.
    #[derive(Default)]
    struct World {
        rules: Rules,
        overrides: Vec<Override>,
    }

    impl World {
        fn patch(&mut self, patch: &Value) {
            self.rules = self.rules.apply_patch(patch.as_object().unwrap(), NOW).unwrap();
        }

        fn start(&mut self, name: usize, patch: &Value) {
            let before = self.rules.clone();
            self.patch(patch);
            let patch = patch.as_object().unwrap().clone();
            let changes = changes(&before, &self.rules, &patch, &self.overrides);
            let (name, since) = (name.to_string().try_into().unwrap(), NOW + TimeDelta::days(before.version as i64));
            self.overrides.push(Override {
                name,
                written_at: NOW,
                since,
                until: NOW,
                stage: Stage::Applied,
                patch,
                changes,
            });
        }

        fn end(&mut self, name: usize) {
            let ending: Vec<_> = self.overrides.extract_if(.., |it| it.name.0 == name.to_string()).collect();
            self.rules = undo(&self.rules, &ending, &self.overrides, NOW);
        }
    }

    fn product(count: u64) -> Value {
        json!({"limits": {"product": {"count": count}}})
    }

    #[test]
    fn overlapping_overrides_end_at_the_operators_own_values_in_any_order() {
        let tea = |count| json!({"limits": {"sales": {"tea": {"count": count, "periodMs": 1000}}}});
        let patches = [
            product(100),
            product(100),
            product(50),
            tea(1),
            tea(2),
            json!({"limits": null}),
            json!({"limits": {"classes": {"vip": null}, "product": {"burst": null}}}),
            json!({"switches": {"stock": "degraded"}, "disabled": ["limits"], "guards": {"stock": {"rate": null}}}),
            json!({"guards": {"custom": {"risk": {"timeoutMs": 9}}}}),
        ];
        for seed in 0..100 {
            let (mut random, mut world) = (fastrand::Rng::with_seed(seed), World::default());
            world.patch(&product(700));
            let own = flatten(&world.rules);
            // Each of four names comes twice: once to start and once to end.
            let mut steps = [0, 0, 1, 1, 2, 2, 3, 3];
            random.shuffle(&mut steps);
            for (step, name) in steps.iter().enumerate() {
                if steps[..step].contains(name) {
                    world.end(*name);
                } else {
                    world.start(*name, random.choice(&patches).unwrap());
                }
            }
            assert_eq!(flatten(&world.rules), own, "seed {seed}");
        }
    }

    #[test]
    fn an_override_that_lasts_gets_its_value_back_when_a_later_one_ends() {
        let mut world = World::default();
        world.start(0, &product(100));
        world.start(1, &product(50));
        world.end(1);
        assert_eq!(world.rules.limits.product.count, 100);
        world.start(2, &product(100));
        world.end(0);
        assert_eq!(world.rules.limits.product.count, 100);
    }

    #[test]
    fn a_value_that_the_operator_changed_meanwhile_is_left_alone() {
        let mut world = World::default();
        world.start(0, &json!({"limits": {"product": {"count": 100, "burst": 5}, "classes": {"vip": {"count": 99}}}}));
        world.patch(&json!({"limits": {"product": {"count": 300}, "classes": {"vip": {"periodMs": 7}}}}));
        world.start(1, &product(100));
        world.end(0);
        world.end(1);
        let (product, vip) = (world.rules.limits.product, world.rules.limits.classes["vip"]);
        assert_eq!((product.count, product.burst, vip.count, vip.period_ms), (300, Some(1_000), 5, 7));
    }

    #[test]
    fn a_value_whose_return_would_break_the_rules_stays_and_the_others_return() {
        let mut world = World::default();
        world.start(0, &json!({"waitingList": {"max": 50_000}, "tracesPerSecond": 0}));
        world.patch(&json!({"waitingList": {"min": 20_000}}));
        world.end(0);
        assert_eq!((world.rules.waiting_list.max, world.rules.traces_per_second), (50_000, 20));
    }
}
