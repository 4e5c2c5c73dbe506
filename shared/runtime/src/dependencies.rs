//! Everything that a replica calls. Each call to one dependency passes the same [`Guard`], tuned by the live rules.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use chrono::Utc;
use futures_util::TryFutureExt;
use parking_lot::Mutex;
use seckill_contract::rules::{Dependency, Protection, Rules};
use seckill_resilience::{BreakerState, CallError, Cause, Deadline, Disabled, Guard, GuardRule, Limit, LocalLimiter};

use crate::{FaultInjector, LiveRules, Tasks, telemetry};

/// Hands out this replica's one guard for each dependency.
#[derive(Clone)]
pub struct Dependencies {
    by_name: Arc<Mutex<BTreeMap<&'static str, GuardedDependency>>>,
    rules: LiveRules,
    fault_injector: FaultInjector,
}

/// A dependency behind its timeout, retries, throttle, bulkhead and circuit breaker.
#[derive(Clone)]
pub struct GuardedDependency(Arc<Inner>);

struct Inner {
    source: RuleSource,
    guard: Guard,
    rule: Mutex<GuardRule>,
    fault_injector: FaultInjector,
    log_limiter: LocalLimiter,
}

/// Where in the rules a guard's figures are.
#[derive(Clone, Copy)]
enum RuleSource {
    BuiltIn(Dependency),
    Custom { default: GuardRule },
}

impl Dependencies {
    pub(crate) fn start(rules: &LiveRules, tasks: &Tasks, fault_injector: &FaultInjector) -> Self {
        let dependencies =
            Self { by_name: Arc::default(), rules: rules.clone(), fault_injector: fault_injector.clone() };
        let by_name = dependencies.by_name.clone();
        let tune = move |rules: &Rules| {
            metrics::gauge!("seckill_rules_version").set(rules.version as f64);
            by_name.lock().values().for_each(|dependency| dependency.tune(rules));
        };
        rules.on_change(tune.clone());
        // Switches expire with no change to the rules.
        tasks.every(Duration::from_millis(100), rules.clone(), move |rules| {
            tune(&rules.current());
            std::future::ready(())
        });
        dependencies
    }

    /// One of the dependencies that the rules list.
    pub fn get(&self, dependency: Dependency) -> GuardedDependency {
        self.get_or_create(dependency.as_str(), RuleSource::BuiltIn(dependency))
    }

    /// A dependency of this service's own. `name` labels its metrics, and the rule `guards.custom.NAME` can replace any
    /// figure of `default` while running.
    pub fn declare(&self, name: &'static str, default: GuardRule) -> GuardedDependency {
        self.get_or_create(name, RuleSource::Custom { default })
    }

    fn get_or_create(&self, name: &'static str, source: RuleSource) -> GuardedDependency {
        let create = || {
            let rule = match source {
                RuleSource::BuiltIn(_) => GuardRule::default(),
                RuleSource::Custom { default } => default,
            };
            let dependency = GuardedDependency(Arc::new(Inner {
                source,
                guard: Guard::new(name, rule),
                rule: Mutex::new(rule),
                fault_injector: self.fault_injector.clone(),
                log_limiter: LocalLimiter::new(),
            }));
            dependency.tune(&self.rules.current());
            dependency
        };
        self.by_name.lock().entry(name).or_insert_with(create).clone()
    }
}

impl GuardedDependency {
    /// Makes a call. Any `Ok` is a success, so a business answer such as "sold out" belongs inside it.
    pub async fn call<T, F>(&self, deadline: Deadline, op: impl FnMut(Deadline) -> F) -> Result<T, CallError>
    where
        F: Future<Output = Result<T, CallError>>,
    {
        self.call_excusing(deadline, op, |_| false).await
    }

    /// As [`GuardedDependency::call`], but an answer that `excuse` accepts never counts as slow.
    pub async fn call_excusing<T, F>(
        &self,
        deadline: Deadline,
        mut op: impl FnMut(Deadline) -> F,
        excuse: impl Fn(&T) -> bool,
    ) -> Result<T, CallError>
    where
        F: Future<Output = Result<T, CallError>>,
    {
        let attempt = |deadline| {
            let call = op(deadline);
            self.apply_injected_fault().and_then(|()| call)
        };
        self.0.guard.call_excusing(deadline, attempt, excuse).await.inspect_err(|error| self.log(error))
    }

    /// Whether the breaker is anything but closed, so that callers should expect the fallback.
    pub fn is_degraded(&self) -> bool {
        self.0.guard.state() != BreakerState::Closed
    }

    /// The rule's timeout for one attempt.
    pub fn timeout(&self) -> Duration {
        self.0.guard.timeout()
    }

    /// Counts a fallback that stood in for this dependency, under its name, in `seckill_fallbacks_total`.
    pub fn count_fallback(&self, error: &CallError) {
        telemetry::count_fallback(self.0.guard.name(), error.cause.as_str());
    }

    pub(crate) async fn apply_injected_fault(&self) -> Result<(), CallError> {
        self.0.fault_injector.apply(self.built_in().and_then(Dependency::target)).await
    }

    fn built_in(&self) -> Option<Dependency> {
        match self.0.source {
            RuleSource::BuiltIn(dependency) => Some(dependency),
            RuleSource::Custom { .. } => None,
        }
    }

    fn tune(&self, rules: &Rules) {
        let guard = &self.0.guard;
        let wanted = match self.0.source {
            RuleSource::BuiltIn(dependency) => Ok(*rules.guards.get(dependency)),
            RuleSource::Custom { default } => rules.guards.custom_rule(guard.name(), &default),
        };
        let mut current = self.0.rule.lock();
        match wanted {
            Ok(wanted) if wanted == *current => {}
            Ok(wanted) => {
                *current = wanted;
                guard.set_rule(wanted);
            }
            Err(problem) if self.may_log() => tracing::warn!(%problem, "keeping a guard's last figures"),
            Err(_) => {}
        }
        let switch = self.built_in().and_then(Dependency::switched_off_with);
        guard.force_open(switch.is_some_and(|feature| rules.forces(feature, Utc::now())));
        guard.set_disabled(Disabled {
            breaker: !rules.protects(Protection::Breakers),
            bulkhead: !rules.protects(Protection::Bulkheads),
            timeout: !rules.protects(Protection::Timeouts),
            retry_budget: !rules.protects(Protection::RetryBudget),
        });
    }

    /// Says nothing of what the breaker has already said.
    fn log(&self, error: &CallError) {
        if !matches!(error.cause, Cause::BreakerOpen | Cause::Forced) && self.may_log() {
            tracing::warn!(dependency = self.0.guard.name(), fault = %error, "call failed");
        }
    }

    /// One line a second at most.
    fn may_log(&self) -> bool {
        self.0.log_limiter.check(&Limit::new(1, Duration::from_secs(1))).is_ok()
    }
}
