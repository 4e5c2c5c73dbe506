//! The crates depend on each other in one direction only.

use std::process::Command;

use crate::harness::*;

/// Each crate, and the only ones of this workspace that it may depend on.
const ALLOWED: [(&str, &[&str]); 12] = [
    ("resilience", &[]),
    ("contract", &["resilience"]),
    ("runtime", &["contract", "resilience"]),
    ("messaging", &["contract", "resilience", "runtime"]),
    ("gateway", SHARED),
    ("order", SHARED),
    ("stock", SHARED),
    ("coupon", SHARED),
    ("notify", SHARED),
    ("stack", &[]),
    // The simulated provider shares no logic with its client.
    ("payments", &[]),
    // The auditor shares no logic with what it audits.
    ("loadtest", &["contract", "stack"]),
];
const SHARED: &[&str] = &["contract", "messaging", "resilience", "runtime"];

#[test]
fn no_service_depends_on_another_and_only_messaging_names_rdkafka() {
    let output = Command::new(env!("CARGO")).args(["metadata", "--no-deps", "--format-version=1"]).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let libraries = metadata["packages"].as_array().unwrap().iter().filter(|package| package["name"] != "seckill");
    assert_eq!(libraries.clone().count(), ALLOWED.len());
    for package in libraries {
        let name = package["name"].as_str().unwrap().trim_start_matches("seckill-");
        let (_, allowed) = ALLOWED.iter().find(|(known, _)| *known == name).expect("every crate has its place");
        for dependency in
            package["dependencies"].as_array().unwrap().iter().filter(|dependency| dependency["kind"] != "dev")
        {
            let dependency = dependency["name"].as_str().unwrap();
            assert!(
                dependency.strip_prefix("seckill-").is_none_or(|own| allowed.contains(&own)),
                "{name} uses {dependency}"
            );
            assert!(dependency != "rdkafka" || name == "messaging", "{name} names rdkafka");
        }
    }
}

#[test]
fn a_client_of_the_contract_compiles_no_redis_driver() {
    let uses_redis = |package: &str| {
        let words = ["tree", "--locked", "--offline", "--edges=normal", "--prefix=none", "--package", package];
        let output = Command::new(env!("CARGO")).args(words).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().lines().any(|line| line.starts_with("redis "))
    };
    assert_eq!(["seckill-contract", "seckill-runtime"].map(uses_redis), [false, true]);
}
