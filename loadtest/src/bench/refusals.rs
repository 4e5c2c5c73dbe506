//! The cost of saying no: each server in turn on one core, wrk on another, and every answer accounted for.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use chrono::Utc;
use serde_json::{Map, json};
use tokio::time::sleep;

use super::{
    Results, Settings, Testbed,
    baselines::{Hyper, Nginx},
    figures::{Series, each, number},
    programs::pin_process,
    wrk::{CONNECTIONS, Script, Wrk},
};
use crate::{machine, readings::Between, report::grouped};

/// The product limit. It is low so that what is measured is refusing, not selling.
const ADMITTED: u32 = 5;
/// A server whose core is less busy than this was waiting for wrk.
const SATURATED: f64 = 90.0;
const WARM_UP_TIMEOUT: Duration = Duration::from_secs(40);

#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Nginx,
    SoldOut,
    Limited,
    Bare,
    DoNothing,
    Unscripted,
}

const SUBJECTS: [Subject; 6] =
    [Subject::Nginx, Subject::SoldOut, Subject::Limited, Subject::Bare, Subject::DoNothing, Subject::Unscripted];

struct Servers {
    testbed: Testbed,
    wrk: Wrk,
    nginx: Nginx,
    bare: Hyper,
    do_nothing: Hyper,
}

struct Trial {
    rate: f64,
    cpu_micros: f64,
    redis_calls_per_100: f64,
}

pub(super) async fn measure(settings: &Settings, results: &mut Results) -> Result<()> {
    let [server_core, wrk_core, ..] = machine::cores()?[..] else { bail!("this needs two cores") };
    let (dir, buyers) = (tempfile::tempdir()?, settings.size(200_000));
    let servers = Servers::start(dir.path(), server_core, wrk_core, buyers).await?;
    for subject in SUBJECTS {
        servers.warm_up(subject).await?;
    }
    let mut trials = SUBJECTS.map(|_| Vec::new());
    for round in 0..settings.rounds.unwrap_or(3) as usize {
        // Each round starts with another server, so that none always follows the same one.
        for subject in SUBJECTS.into_iter().cycle().skip(round).take(SUBJECTS.len()) {
            let trial = servers.trial(subject, settings.duration.unwrap_or(Duration::from_secs(2))).await?;
            eprintln!("  {}: {}/s, {} µs each", subject.name(), number(trial.rate), number(trial.cpu_micros));
            trials[subject as usize].push(trial);
        }
    }
    judge(&trials, results);
    results.notes.push(format!(
        "Refusals: {} buyers with a token and an `Idempotency-Key` each, {CONNECTIONS} connections, a product limit of \
         {ADMITTED}/s. The server shares one core with the limits' Redis, whose CPU counts as the gateway's; wrk has \
         another. Redis calls include those for the purchases let through, and for `sold_out` the stock Redis's.",
        grouped(buyers.into())
    ));
    Ok(())
}

fn judge(trials: &[Vec<Trial>; SUBJECTS.len()], results: &mut Results) {
    let of = |subject: Subject, figure: fn(&Trial) -> f64| each(&trials[subject as usize], figure);
    let ratio = |subject| -> Series { of(subject, |trial| trial.rate).over(&of(Subject::Nginx, |trial| trial.rate)) };
    let cpu = |subject| of(subject, |trial| trial.cpu_micros).over(&of(Subject::DoNothing, |trial| trial.cpu_micros));
    results.detail("Refusals: the floor under their CPU, against the do-nothing server's", &cpu(Subject::Bare), "×");
    for subject in [Subject::Limited, Subject::SoldOut] {
        let (rate, calls) = (of(subject, |trial| trial.rate), of(subject, |trial| trial.redis_calls_per_100));
        let (own, ceiling) = (ratio(subject), number(ratio(Subject::DoNothing).median()));
        let measured = format!("{} at {}/s; a do-nothing server {ceiling}×", own.show("×"), number(rate.median()));
        let path = format!("Refused with `{}`", subject.refusal().unwrap_or_default());
        let target = "At least 1× nginx `limit_req`; the aim is 1.5×";
        results.target(format!("{path}, one core"), target, measured, own.median() >= 1.0);
        let cpu = cpu(subject);
        results.target(
            format!("{path}: CPU"),
            "At most 1.15× the do-nothing server's",
            cpu.show("×"),
            cpu.median() <= 1.15,
        );
        results.target(format!("{path}: Redis calls"), "Under 1 per 100", calls.show(" per 100"), calls.median() < 1.0);
    }
    for subject in SUBJECTS {
        let (name, busy) = (subject.name(), of(subject, |trial| trial.rate * trial.cpu_micros / 1e4));
        results.detail(format!("{name}: requests"), &of(subject, |trial| trial.rate), "/s");
        results.detail(format!("{name}: CPU per request"), &of(subject, |trial| trial.cpu_micros), " µs");
        if busy.median() < SATURATED {
            results.notes.push(format!(
                "{name} used only {:.0}% of its core, so wrk or other work held it back: compare CPU per request.",
                busy.median()
            ));
        }
    }
}

impl Servers {
    async fn start(dir: &Path, server_core: u32, wrk_core: u32, buyers: u32) -> Result<Self> {
        let testbed = Testbed::start(&[("SECKILL_THREADS", "1")]).await?;
        for name in ["gateway-1", "redis-limits"] {
            pin_process(testbed.pid(name)?, &[server_core]).await?;
        }
        let limits = Map::from_iter([("limits".to_owned(), json!({"product": {"count": ADMITTED, "burst": 5}}))]);
        testbed.admin.patch_rules(&limits).await?;
        let (now, day) = (Utc::now(), Duration::from_secs(86_400));
        for (subject, stock) in [(Subject::SoldOut, 0), (Subject::Limited, 1_000_000)] {
            let sale = json!({"title": "Bench", "priceCents": 100, "stock": stock, "startsAt": now - day,
                "endsAt": now + day, "payWithinSeconds": day.as_secs()});
            testbed.admin.put(&format!("/sales/{}", subject.sale()), &sale).await?;
        }
        let do_nothing = Hyper::doing_nothing(server_core).await?;
        let bare = Hyper::refusing(server_core, &testbed.deployment.jwt_secret).await?;
        let nginx = Nginx::start(dir, server_core, ADMITTED, &do_nothing.url).await?;
        let wrk = Wrk::new(
            dir,
            wrk_core,
            &testbed.deployment.jwt_secret,
            &[Subject::SoldOut.sale(), Subject::Limited.sale()],
            buyers,
        )?;
        Ok(Self { testbed, wrk, nginx, bare, do_nothing })
    }

    /// Loads the server while wrk reads what it really answers, until that is the intended refusal. A cold order
    /// service can open its breaker, and the gateway's answer is then another.
    async fn warm_up(&self, subject: Subject) -> Result<()> {
        let (Some(refusal), deadline) = (subject.refusal(), Instant::now() + WARM_UP_TIMEOUT) else { return Ok(()) };
        loop {
            let run = self.wrk.run(self.url(subject), subject.sale(), Script::BuyAndCount, Duration::from_secs(1));
            match run.await.and_then(|printed| printed.expect(refusal)) {
                Err(_) if Instant::now() < deadline => sleep(Duration::from_secs(2)).await,
                outcome => return outcome,
            }
        }
    }

    async fn trial(&self, subject: Subject, duration: Duration) -> Result<Trial> {
        let script = if subject == Subject::Unscripted { Script::None } else { Script::Buy };
        let before = self.testbed.admin.overview().await?;
        let (calls, cpu) = (self.redis_calls(subject).await?, self.cpu_seconds(subject)?);
        let printed = self.wrk.run(self.url(subject), subject.sale(), script, duration).await?;
        let (cpu, calls) = (self.cpu_seconds(subject)? - cpu, self.redis_calls(subject).await? - calls);

        let (name, requests, refused) = (subject.name(), printed.requests()?, printed.refused());
        ensure!(subject.refusal().is_none() || refused >= 0.9 * requests, "{name} refused {refused} of {requests}");
        if let (Subject::SoldOut | Subject::Limited, Some(refusal)) = (subject, subject.refusal()) {
            let after = self.testbed.admin.overview().await?;
            let outcomes = Between(&before, &after).counted("seckill_purchases_total", "outcome");
            let intended = outcomes.iter().find(|(outcome, _)| refusal.ends_with(**outcome)).map_or(0.0, |it| *it.1);
            ensure!(intended >= 0.99 * refused, "the answers should be {refusal}, but were {outcomes:?}");
        }
        Ok(Trial {
            rate: printed.rate()?,
            cpu_micros: 1e6 * cpu / requests,
            redis_calls_per_100: 100.0 * calls / refused,
        })
    }

    fn url(&self, subject: Subject) -> &str {
        match subject {
            Subject::Nginx => &self.nginx.url,
            Subject::SoldOut | Subject::Limited => &self.testbed.deployment.gateways[0],
            Subject::Bare => &self.bare.url,
            Subject::DoNothing | Subject::Unscripted => &self.do_nothing.url,
        }
    }

    fn cpu_seconds(&self, subject: Subject) -> Result<f64> {
        match subject {
            Subject::Nginx => machine::cpu_seconds(self.nginx.pid),
            Subject::SoldOut | Subject::Limited => self.testbed.cpu_seconds(&["gateway-1", "redis-limits"]),
            Subject::Bare => machine::thread_cpu_seconds(self.bare.thread),
            Subject::DoNothing | Subject::Unscripted => machine::thread_cpu_seconds(self.do_nothing.thread),
        }
    }

    /// By Redis's own count. Every call on a purchase's way is a script.
    async fn redis_calls(&self, subject: Subject) -> Result<f64> {
        let mut calls = 0.0;
        for name in ["redis-limits"].into_iter().chain((subject == Subject::SoldOut).then_some("redis-stock")) {
            calls += self.testbed.redis_commands(name, &["eval", "evalsha"]).await?;
        }
        Ok(calls)
    }
}

impl Subject {
    fn name(self) -> &'static str {
        match self {
            Self::Nginx => "nginx `limit_req`",
            Self::SoldOut => "Gateway, `sold_out`",
            Self::Limited => "Gateway, `429`",
            Self::Bare => "hyper, with only a token check, a request id and a timer",
            Self::DoNothing => "Do-nothing hyper",
            Self::Unscripted => "Do-nothing hyper, wrk without a script",
        }
    }

    fn sale(self) -> &'static str {
        if self == Self::SoldOut { "gone" } else { "busy" }
    }

    fn refusal(self) -> Option<&'static str> {
        match self {
            Self::Nginx | Self::Limited => Some("429 product_limit"),
            Self::SoldOut | Self::Bare => Some("409 sold_out"),
            Self::DoNothing | Self::Unscripted => None,
        }
    }
}
