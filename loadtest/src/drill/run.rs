//! One drill: load, the faults once service is normal, recovery, the audit, the verdict. However it ends, the faults
//! are mended and the rules put back.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use seckill_contract::rules::Protection;
use serde_json::json;
use tokio::time::sleep;

use super::{
    environment::Environment,
    file::{Drill, Fault, Kind},
    judge,
    operator::Operator,
    upgrade,
    watch::Watch,
};
use crate::{Auditor, Load, Outage, Record, Report, generator::TICK, interrupt, report::percent, verdict};

/// How long past its target recovery is still waited for, so that a miss is measured too.
const RECOVERY_MARGIN: Duration = Duration::from_secs(25);
/// How long the first fault waits for normal service. Three new Kafka brokers on two cores can need over 25 s.
const WARM_UP_TIMEOUT: Duration = Duration::from_secs(60);

const RUNS_TO_ITS_END: &str = "the drill runs to its end";

/// Runs the drill, after a run without the protections that it names. The only error is Ctrl-C.
pub(super) async fn drill(environment: &Environment, drill: &Drill) -> Result<Report> {
    if drill.without.is_empty() {
        return once(environment, drill, &[]).await;
    }
    println!("Without {}:", Vec::from_iter(drill.without.iter().map(|it| it.as_str())).join(", "));
    let off = once(environment, drill, &drill.without).await?;
    if off.expectations.iter().any(|it| it.expected == RUNS_TO_ITS_END) {
        return Ok(off);
    }
    println!("With every protection:");
    let mut report = once(environment, drill, &[]).await?;
    let broken = off.audit.as_ref().map(|audit| audit.broken.join(", ")).unwrap_or_default();
    let measured = if broken.is_empty() { "yes".to_owned() } else { format!("{broken} broken") };
    report.expect("the books hold without the protections too", measured, broken.is_empty());
    // Leaving out one protection may show nothing, as the others cover for it.
    if Protection::ALL.iter().all(|protection| drill.without.contains(protection)) {
        let (without, with) = (off.served.unwrap_or_default(), report.served.unwrap_or_default());
        let measured = format!("{} against {}", percent(with), percent(without));
        report.expect("the protections serve more buyers", measured, with > without);
    }
    report.unprotected = Some(Box::new(off));
    Ok(report)
}

/// A run that breaks off is a miss, and its report keeps whatever had been seen by then.
async fn once(environment: &Environment, drill: &Drill, without: &[Protection]) -> Result<Report> {
    let mut report = Report::new(&drill.name, &drill.about);
    match load_and_audit(environment, drill, without, &mut report).await {
        Err(error) if interrupt::happened() => return Err(error),
        Err(error) => report.expect(RUNS_TO_ITS_END, format!("{error:#}"), false),
        Ok(()) => {}
    }
    Ok(report)
}

async fn load_and_audit(
    environment: &Environment,
    drill: &Drill,
    without: &[Protection],
    report: &mut Report,
) -> Result<()> {
    Auditor::new(&environment.deployment, None).check_access().await?;
    let mut rules = drill.load.rules.clone();
    rules.extend((!without.is_empty()).then(|| ("disabled".to_owned(), json!(without))));
    // Putting the rules back may need what is still broken, so mending goes on beside it.
    let mending = async {
        interrupt::or_stop(std::future::pending::<Result<()>>()).await.ok();
        environment.mend_all().await.ok();
        std::future::pending().await
    };
    let outcome = tokio::select! {
        outcome = environment.admin.with_rules(&rules, under_load(environment, drill, report)) => outcome,
        never = mending => never,
    };
    let mended = environment.mend_all().await;
    let record = outcome?;
    mended?;

    let mut auditor = Auditor::new(&environment.deployment, Some(&record));
    auditor.redis_failed_over = drill.faults.iter().any(|it| it.kind == Kind::MasterLost && it.target == "redis-stock");
    verdict::add_audit(interrupt::or_stop(auditor.run()).await?, report);
    crate::generator::retire(&environment.deployment, &record).await;
    Ok(())
}

async fn under_load(environment: &Environment, drill: &Drill, report: &mut Report) -> Result<Record> {
    let load = Load::start(&environment.deployment, &drill.load).await?;
    let watch = Watch::new(&load);
    let outcome = tokio::select! {
        outcome = with_any_operator(environment, drill, &load, &watch, report) => outcome,
        never = watch.keep(environment, &load) => never,
    };
    load.stop();
    let tally = load.tally.clone();
    let order_rate = tally.lock().accepted() as f64 / load.started.elapsed().min(drill.load.duration).as_secs_f64();
    if let Err(error) = &outcome {
        watch.tell(format!("the drill breaks off: {error:#}"));
    }
    let (summary, record) = load.finish().await?;
    ensure!(summary.count("unauthorized") == 0, "the buyers' tokens were refused: set SECKILL_JWT_SECRET");

    let ticks = tally.lock().ticks.clone();
    let seen = watch.seen.into_inner();
    match outcome {
        Ok(()) => {
            report.served = Some(judge::served(&ticks, &report.faults));
            judge::answers(&drill.expect, &summary, order_rate, report);
            let absence = drill.faults.first().map_or(Duration::ZERO, |fault| fault.lasts);
            judge::times(&drill.expect, absence, &ticks, &seen, report);
            verdict::somebody_buys(&drill.load, &summary, report);
            if drill.faults.iter().all(|fault| fault.target == "payments") {
                verdict::every_checkout_is_in_time(&drill.load, &summary, report);
            }
            // During a fault, refusals are what `expect` says they are, and afterwards the recovery is the proof.
            if drill.faults.is_empty() {
                verdict::purchases_are_decided(drill.load.expect.decided, &summary, report);
            }
        }
        Err(error) => report.expect(RUNS_TO_ITS_END, format!("{error:#}"), false),
    }
    report.load = Some(summary);
    report.timeline = seen.timeline;
    Ok(record)
}

async fn with_any_operator(
    environment: &Environment,
    drill: &Drill,
    load: &Load,
    watch: &Watch,
    report: &mut Report,
) -> Result<()> {
    let faults = faults_and_recovery(environment, drill, load, watch, report);
    let Some(operator) = Operator::of(drill, &environment.admin, load) else { return faults.await };
    operator.work_through(faults).await?.judge(report);
    Ok(())
}

async fn faults_and_recovery(
    environment: &Environment,
    drill: &Drill,
    load: &Load,
    watch: &Watch,
    report: &mut Report,
) -> Result<()> {
    if drill.faults.is_empty() {
        while load.is_arriving() {
            sleep(TICK).await;
        }
        return Ok(());
    }
    let normal = |from, patience| until_normal(drill, load, watch, from, patience);
    normal(0.0, WARM_UP_TIMEOUT).await.context("service was not normal even before the first fault")?;
    let run = async |fault: &Fault| {
        sleep(fault.at).await;
        environment.until_alive(&fault.target).await;
        let from = watch.now();
        environment.run_fault(fault, |what| watch.tell(what)).await?;
        anyhow::Ok(Outage { what: format!("{} {}", fault.target, fault.kind), from, until: watch.now() })
    };
    let faults = try_join_all(drill.faults.iter().map(run));
    report.faults = match environment.is_upgrade {
        true => upgrade::with_rules_changing(&environment.admin, faults, report).await?,
        false => faults.await?,
    };
    let ended = judge::span(&report.faults).map_or(0.0, |span| span.end);
    let patience = drill.expect.recover_within + RECOVERY_MARGIN;
    report.recovery_seconds = normal(ended, patience).await.map(|at| at - ended);
    if let Some(seconds) = report.recovery_seconds {
        watch.tell(format!("service has been normal since {:.1} s", ended + seconds));
    }
    Ok(())
}

/// When buyers were served normally again and the drill's breaker had closed, whichever came last.
async fn until_normal(drill: &Drill, load: &Load, watch: &Watch, from: f64, patience: Duration) -> Option<f64> {
    while load.is_arriving() && watch.now() < from + patience.as_secs_f64() {
        sleep(TICK).await;
        let opening = drill.expect.breaker.and_then(|it| watch.seen.lock().openings(it.as_str()).last().copied());
        let closed = opening.map_or(Some(from), |opening| opening.closed);
        if let Some((normal, closed)) = judge::normal_since(&load.tally.lock().ticks, from).zip(closed) {
            return Some(normal.max(closed));
        }
    }
    None
}
