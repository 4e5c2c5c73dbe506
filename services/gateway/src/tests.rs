//! Claims about the gateway as a whole.

use std::{env, fs, path::Path};

use include_dir::{Dir, include_dir};
use seckill_contract::error::Reason;
use serde_json::{Value, json};

use crate::{admin, buyers};

static SOURCE: Dir = include_dir!("$CARGO_MANIFEST_DIR/src");

/// A module may import only from the rows below its own.
const ROWS: [&[&str]; 6] = [
    &["lib", "main", "tests"],
    &["admin", "buyers"],
    &["fault_injection"],
    &["bans", "catalog", "decision_log", "fleet", "identity"],
    &["clients", "http"],
    &["config", "metrics_help", "nginx", "request_id"],
];

fn row(module: &str) -> usize {
    ROWS.iter().position(|row| row.contains(&module)).unwrap_or_else(|| panic!("`{module}` has no row"))
}

/// The first name of each path that starts at the crate's root, as in `crate::a::B` or `crate::{a::{B, C}, d}`.
fn imported(source: &str) -> Vec<String> {
    let name = |text: &str| text.trim_start().chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect();
    let mut names: Vec<String> = Vec::new();
    for path in source.split("crate::").skip(1) {
        names.push(name(path));
        let mut depth = 0;
        for (at, c) in path.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (0, _) => break,
                (1, '{' | ',') => names.push(name(&path[at + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

#[test]
fn imports_point_one_way_and_neither_side_imports_the_other() {
    assert_eq!(imported("use crate::{a::{B, C}, d}; crate::e::f(g, h)"), ["a", "d", "e"]);
    let mut folders = vec![&SOURCE];
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        for file in folder.files() {
            let path = file.path().to_str().unwrap();
            let module = path.split(['/', '.']).next().unwrap();
            for other in imported(file.contents_utf8().unwrap()).iter().filter(|_| module != "tests") {
                assert!(other == module || row(other) > row(module), "{path} imports {other}");
            }
        }
    }
}

#[test]
fn the_published_documents_are_what_the_handlers_generate() {
    for (name, document) in [("openapi.json", buyers::openapi()), ("openapi-admin.json", admin::openapi())] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(name);
        let generated = format!("{document:#}\n");
        if env::var_os("UPDATE_SNAPSHOTS").is_some() {
            fs::write(&path, &generated).unwrap();
        }
        let published = fs::read_to_string(&path).unwrap();
        assert!(published == generated, "docs/{name} is out of date: run this test with UPDATE_SNAPSHOTS=1");
    }
}

#[test]
fn a_document_gives_the_names_that_are_on_the_wire() {
    assert_eq!(buyers::openapi()["components"]["schemas"]["Reason"]["enum"], json!(Reason::ALL));
}

#[test]
fn each_route_names_only_its_own_reasons_under_their_status() {
    let values = |object: &Value| object.as_object().unwrap().values().cloned().collect::<Vec<_>>();
    for document in [buyers::openapi(), admin::openapi()] {
        for operation in values(&document["paths"]).iter().flat_map(values) {
            let id = &operation["operationId"];
            let errors = operation["responses"].as_object().unwrap().iter().filter(|(status, _)| status.as_str() > "4");
            for (status, response) in errors {
                let quoted = response["description"].as_str().unwrap().split('`');
                let reasons: Vec<Reason> = quoted.filter_map(|word| word.parse().ok()).collect();
                assert!(!reasons.is_empty(), "{id} {status} names no reason");
                assert!(reasons.iter().all(|reason| reason.status().to_string() == *status), "{id} {status}");
                assert!(id == "buy" || !reasons.contains(&Reason::SoldOut) && !reasons.contains(&Reason::UserLimit));
            }
        }
    }
}

#[test]
fn the_documented_defaults_and_ranges_of_a_sale_are_the_real_ones() {
    use seckill_contract::{body, sales::SaleBody};

    let document = admin::openapi();
    let example = &document["paths"]["/admin/v1/sales/{saleId}"]["put"]["requestBody"]["content"]["application/json"];
    let read = |field: &str, value: Option<i64>| {
        let mut fields = example["example"].as_object().unwrap().clone();
        fields.remove(field);
        fields.extend(value.map(|value| (field.to_owned(), value.into())));
        body::from_value::<SaleBody>(&fields.into()).and_then(|sale| sale.check().map(|()| json!(sale)))
    };
    let schema = &document["components"]["schemas"]["SaleBody"]["properties"];
    for field in ["captcha", "maxPerOrder", "payWithinSeconds"] {
        assert_eq!(read(field, None).unwrap()[field], schema[field]["default"], "{field}");
    }
    for field in ["stock", "priceCents", "payWithinSeconds"] {
        let [min, max] = ["minimum", "maximum"].map(|end| schema[field][end].as_i64().unwrap());
        let accepted = [min - 1, min, max, max + 1].map(|value| read(field, Some(value)).is_ok());
        assert_eq!(accepted, [false, true, true, false], "{field}");
    }
}
