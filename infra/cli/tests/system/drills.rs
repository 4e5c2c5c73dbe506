//! A quick selection of the drills, run as a user would run them.

use std::{fs, path::Path, process::Command};

use crate::harness::*;

/// A built-in drill with `changes`, and a crowd that an unoptimised build can serve. How soon and how many depend on the
/// machine, so those bounds are wide. Everything else that the drill expects stands.
fn lighter(name: &str, changes: &Value) -> String {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../loadtest/drills/{name}.toml"));
    let mut drill = toml::from_str(&fs::read_to_string(file).unwrap()).unwrap();
    json_patch::merge(&mut drill, &json!({"load": {"buyers": 1800, "duration": "120s", "rules": lenient_rules()}}));
    let wide = json!({"served": 0.5, "inTime": false, "opensWithin": "60s", "recoverWithin": "60s"});
    json_patch::merge(&mut drill, &json!({"expect": wide}));
    json_patch::merge(&mut drill, changes);
    toml::to_string(&drill).unwrap()
}

/// Runs drill files with these texts. Returns the exit code, and the JSON report.
fn drill(texts: &[String], environment: &[(&str, &str)]) -> (Option<i32>, Value) {
    let dir = tempfile::tempdir().unwrap();
    let files = Vec::from_iter((1..=texts.len()).map(|number| format!("drill-{number}.toml")));
    files.iter().zip(texts).for_each(|(file, text)| fs::write(dir.path().join(file), text).unwrap());
    let mut command = Command::new(BINARY);
    command.current_dir(&dir).envs(environment.iter().copied()).args(["drill", "--json", "report.json"]).args(files);
    let output = command.output().unwrap();
    println!("{}{}", String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    let page = fs::read_dir(dir.path().join("reports")).unwrap().flatten().map(|file| file.path());
    assert!(page.filter_map(|file| fs::read_to_string(file).ok()).any(|page| page.contains("<svg")));
    (output.status.code(), serde_json::from_slice(&fs::read(dir.path().join("report.json")).unwrap()).unwrap())
}

/// Runs drills that must all pass, and returns the JSON report.
#[track_caller]
fn passing(texts: &[String]) -> Value {
    let (code, report) = drill(texts, &[]);
    assert_eq!(code, Some(0));
    report
}

/// The variables that aim a drill at this stack as at any deployment.
fn urls(system: &System) -> [(&str, &str); 3] {
    [
        ("SECKILL_GATEWAY_URLS", &system.status.gateways[0]),
        ("SECKILL_ADMIN_URL", &system.status.admin),
        ("SECKILL_POSTGRES_URL", &system.status.postgres_url),
    ]
}

#[test]
fn the_books_and_every_answer_hold_through_frozen_killed_and_wiped_parts_on_apache_kafka() {
    alone(|| {
        let scarce = json!({"load": {"sales": [{"title": "Scarce", "stock": 90}, {"title": "Plenty"}]}, "expect": {"served": 0.25}});
        let [frozen, killed, wiped] =
            ["stock-frozen", "postgres-down", "kafka-wiped"].map(|it| lighter(it, &json!({})));
        let reports = passing(&[frozen, killed, lighter("redis-wiped", &scarce), wiped]);
        assert_eq!(reports.as_array().unwrap().len(), 4);
    });
}

#[test]
fn a_rolling_restart_fails_no_purchase_and_every_answer_holds_through_chaos_on_apache_kafka() {
    alone(|| {
        // Two of each service leave little room for buyers.
        let load = json!({"buyers": 480});
        let chaos = lighter("chaos", &json!({"load": load, "chaos": {"duration": "20s"}, "expect": {"served": 0}}));
        // An unoptimised replica takes seconds of a core to start, so here the restarts do not overlap.
        let services = ["gateway", "order", "stock", "coupon", "notify"].into_iter().zip((0..).step_by(7));
        let restart =
            |(target, at)| json!({"target": target, "kind": "restarted", "at": format!("{at}s"), "for": "1s"});
        let faults = Vec::from_iter(services.map(restart));
        let reports = passing(&[lighter("rolling-restart", &json!({"load": load, "faults": faults})), chaos]);
        let answers = reports[0]["load"]["outcomes"].as_object().unwrap();
        assert!(answers.keys().all(|answer| answer == "reserved" || answer == "waiting"), "{answers:?}");
    });
}

#[test]
fn a_fault_waits_for_a_target_that_another_has_killed() {
    alone(|| {
        let kill = |at| json!({"target": "notify", "kind": "down", "at": at, "for": "1s"});
        let twice = json!({"faults": [kill("0s"), kill("500ms")], "expect": {"breaker": null, "degraded": null}});
        let report = passing(&[lighter("notify-down", &twice)]);
        let timeline = report["timeline"].as_array().unwrap().iter().map(|it| it["what"].as_str().unwrap());
        let steps = Vec::from_iter(timeline.filter(|what| what.starts_with("notify")));
        assert_eq!(steps, ["notify-1 is killed", "notify is as before"].repeat(2));
    });
}

#[test]
fn given_urls_a_drill_injects_its_fault_and_a_miss_is_exit_code_1() {
    on_shared_stack(async |system| {
        let mine = "load.buyers = 600\r\nload.duration = '120s'\r\n[[faults]]\r\ntarget = 'stock'\r\nkind = 'down'\r\nfor = '2s'\r\n\
                    [expect]\r\nanswers = ['waiting', 'ended']\r\n";
        let (code, report) = drill(&[mine.to_owned()], &urls(system));
        assert_eq!((code, &report["audit"]["passed"]), (Some(1), &json!(true)));
        assert_eq!([0, 1].map(|n| report["expectations"][n]["met"] == true), [true, false]);
        assert_eq!(system.admin_until_ok("GET", "/faults", json!(null)).await["items"], json!([]));
    });
}

#[test]
fn a_drill_that_breaks_off_before_its_fault_keeps_its_evidence() {
    on_shared_stack(async |system| {
        // Service counts as normal after two seconds, and this crowd is gone by then.
        let brief = "load = { buyers = 30, duration = '1s', behaviour = { watch = 0 }, sales = [{ payWithin = '10m' }] }\n\
                     faults = [{ target = 'stock', kind = 'down', for = '500ms' }]";
        let (code, report) = drill(&[brief.to_owned()], &urls(system));
        assert_eq!((code, &report["faults"]), (Some(1), &json!([])));
        assert_eq!((&report["load"]["buyers"], &report["audit"]["passed"]), (&json!(30), &json!(true)));
        let last = &report["timeline"].as_array().unwrap().last().unwrap()["what"];
        assert_eq!(last, "the drill breaks off: service was not normal even before the first fault");
    });
}

#[test]
fn an_upgrade_starts_on_the_older_binary_and_restarts_on_this_one_while_the_rules_change() {
    alone(|| {
        let dir = tempfile::tempdir().unwrap();
        let (older, starts) = (dir.path().join("older"), dir.path().join("starts"));
        fs::write(&older, format!("#!/bin/sh\necho \"$2\" >>'{}'\nexec '{BINARY}' \"$@\"\n", starts.display()))
            .unwrap();
        fs::set_permissions(&older, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        let faults = json!([{"target": "coupon", "kind": "restarted", "for": "3s"}]);
        let text = lighter("rolling-restart", &json!({"stack": {"replicas": 1}, "faults": faults}));
        fs::write(dir.path().join("upgrade.toml"), text).unwrap();
        let mut command = Command::new(BINARY);
        command.current_dir(&dir).args(["drill", "upgrade.toml", "--from", "older"]);
        let output = command.output().unwrap();
        let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success() && printed.contains("coupon-1 is restarted"), "{printed}");
        assert!(printed.contains("every change to the rules reaches every replica"), "{printed}");
        assert_eq!(fs::read_to_string(starts).unwrap().matches("coupon").count(), 1);
    });
}
