//! What a load test does: who arrives when, what is on sale, and how buyers behave. Every field has a default.

use std::{num::NonZeroU32, time::Duration};

use anyhow::{Result, ensure};
use include_dir::include_dir;
use seckill_contract::{Cents, Quantity, Title, rules::Rules};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Map, Value};

use crate::{Shape, files::BuiltIns, report::grouped};

static BUILT_IN: BuiltIns = BuiltIns { kind: "scenario", files: include_dir!("$CARGO_MANIFEST_DIR/scenarios") };

/// A load test: its crowd, its sales and coupons, and the rules under which it runs.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[non_exhaustive]
pub struct Scenario {
    #[serde(skip)]
    pub name: String,
    pub about: String,
    #[serde(deserialize_with = "positive")]
    pub buyers: u32,
    /// The time over which they arrive.
    #[serde(deserialize_with = "duration")]
    pub duration: Duration,
    pub shape: Shape,
    /// Decides what kind of person each buyer is.
    pub seed: u64,
    /// The most purchases in flight. Other requests have as many connections again, so neither can crowd out the other.
    #[serde(deserialize_with = "positive")]
    pub connections: u32,
    pub sales: Vec<SalePlan>,
    pub coupons: Vec<CouponPlan>,
    pub behaviour: Behaviour,
    /// A merge patch of the rules, in force for this run only.
    #[serde(deserialize_with = "rules_patch")]
    pub rules: Map<String, Value>,
    pub expect: ServiceLevel,
    /// Whether its buyers' notices go to the deployment's webhook.
    pub webhooks: bool,
}

/// How well the buyers of a [`Scenario`] must be served for it to pass.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[non_exhaustive]
pub struct ServiceLevel {
    /// The least share of purchases that end in an order, a `409` or a `429`.
    #[serde(deserialize_with = "share")]
    pub decided: f64,
    /// Every request is answered within 3 s.
    pub in_time: bool,
}

/// Sales of one kind that a [`Scenario`] makes.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[non_exhaustive]
pub struct SalePlan {
    pub title: Title,
    /// How many sales like this there are.
    #[serde(deserialize_with = "positive")]
    pub count: u32,
    pub stock: u32,
    pub price_cents: Cents,
    /// Each buyer asks for 1 to this many units.
    pub max_per_order: Quantity,
    /// Buyers choose among the sales in proportion to this.
    #[serde(deserialize_with = "positive")]
    pub weight: u32,
    #[serde(deserialize_with = "duration")]
    pub pay_within: Duration,
    /// Units added every `restock_every`.
    pub restock: u32,
    #[serde(deserialize_with = "duration")]
    pub restock_every: Duration,
    /// Makes the sale a draw, which is drawn this long after it is made.
    #[serde(deserialize_with = "some_duration")]
    pub draw_after: Option<Duration>,
}

/// A coupon that a [`Scenario`] makes.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct CouponPlan {
    pub discount_cents: Cents,
    pub max_uses: u32,
}

/// How the buyers of a [`Scenario`] behave. Each `f64` is a share of the buyers, from 0 to 1.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[non_exhaustive]
pub struct Behaviour {
    /// Look at the stock while buying, and at the inbox afterwards.
    #[serde(deserialize_with = "share")]
    pub browse: f64,
    /// Send the purchase twice at once, with one key.
    #[serde(deserialize_with = "share")]
    pub double_click: f64,
    /// Send `bot_clicks` purchases in quick succession, each with a new key.
    #[serde(deserialize_with = "share")]
    pub bots: f64,
    pub bot_clicks: u8,
    /// Run by a script: these arrive first, send `script_clicks` purchases whatever they are told, and never pay.
    #[serde(deserialize_with = "share")]
    pub scripts: f64,
    pub script_clicks: u16,
    #[serde(deserialize_with = "share")]
    pub coupon: f64,
    /// After a `429` or `503`, try again, up to `retries` times.
    #[serde(deserialize_with = "share")]
    pub retry: f64,
    pub retries: u8,
    /// Of those who retry: ignore `Retry-After`.
    #[serde(deserialize_with = "share")]
    pub impatient: f64,
    /// Poll an accepted order until it is decided. The others never come back.
    #[serde(deserialize_with = "share")]
    pub watch: f64,
    /// Of those who see their order confirmed.
    #[serde(deserialize_with = "share")]
    pub pay: f64,
    /// Of those who pay: do so on the simulated provider's page, and not in one call.
    #[serde(deserialize_with = "share")]
    pub checkout: f64,
    /// Of those who see it confirmed and do not pay. The rest let it expire.
    #[serde(deserialize_with = "share")]
    pub cancel: f64,
    /// Of those who cancel: buy once more, with a new key.
    #[serde(deserialize_with = "share")]
    pub buy_again: f64,
    /// Send an accepted purchase again at the very end, as a reloaded page would.
    #[serde(deserialize_with = "share")]
    pub reload: f64,
    /// The longest pause before paying or cancelling.
    #[serde(deserialize_with = "duration")]
    pub think: Duration,
    /// How long after arriving a buyer gives up.
    #[serde(deserialize_with = "duration")]
    pub patience: Duration,
}

impl Scenario {
    /// A built-in scenario by its name, or a file by its path.
    pub fn find(name: &str) -> Result<Self> {
        let (name, scenario) = BUILT_IN.read(name)?;
        Ok(Self { name, ..scenario })
    }

    pub fn parse(name: &str, toml: &str) -> Result<Self> {
        Ok(Self { name: name.to_owned(), ..crate::files::parse(name, toml.as_bytes())? })
    }

    /// One item for each sale to be made.
    pub(crate) fn each_sale(&self) -> impl Iterator<Item = &SalePlan> {
        self.sales.iter().flat_map(|plan| std::iter::repeat_n(plan, plan.count as usize))
    }

    /// The units with which the sales open, all together.
    pub(crate) fn units(&self) -> u64 {
        self.each_sale().map(|sale| u64::from(sale.stock)).sum()
    }

    /// How many buyers are scripts. They have the lowest numbers.
    pub(crate) fn scripts(&self) -> u32 {
        (f64::from(self.buyers) * self.behaviour.scripts).round() as u32
    }

    /// The run's size in a sentence. Unlike `about`, it follows `--buyers` and `--duration`.
    pub(crate) fn size(&self) -> String {
        let count =
            |number: u64, noun: &str| format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" });
        let buyers = count(self.buyers.into(), "buyer");
        let sales = count(self.each_sale().count() as u64, "sale");
        let duration = humantime::format_duration(self.duration);
        format!("{buyers} over {duration}, for {} in {sales}.", count(self.units(), "unit"))
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let sales: u64 = self.sales.iter().map(|plan| u64::from(plan.count)).sum();
        ensure!((1..=10_000).contains(&sales), "{}: sales: there must be 1 to 10000, not {sales}", self.name);
        ensure!(self.connections <= 30_000, "{}: connections: must be at most 30000", self.name);
        Ok(())
    }
}

/// A light, steady load in which every feature is used: what a drill runs unless it says otherwise.
impl Default for Scenario {
    fn default() -> Self {
        Self {
            name: "load".to_owned(),
            about: String::new(),
            buyers: 12_000,
            duration: Duration::from_secs(60),
            shape: Shape::Steady,
            seed: 1,
            connections: 1_024,
            sales: vec![SalePlan { count: 4, ..SalePlan::default() }],
            coupons: vec![CouponPlan { discount_cents: cents(1_000), max_uses: 1_000 }],
            behaviour: Behaviour::default(),
            rules: Map::new(),
            expect: ServiceLevel::default(),
            webhooks: false,
        }
    }
}

impl Default for ServiceLevel {
    fn default() -> Self {
        Self { decided: 0.9, in_time: true }
    }
}

impl Default for SalePlan {
    fn default() -> Self {
        Self {
            title: "Load test".parse().expect("a valid title"),
            count: 1,
            stock: 100_000,
            price_cents: cents(9_900),
            max_per_order: Quantity::ONE,
            weight: 1,
            pay_within: Duration::from_secs(3),
            restock: 0,
            restock_every: Duration::from_secs(5),
            draw_after: None,
        }
    }
}

impl Default for Behaviour {
    fn default() -> Self {
        Self {
            browse: 0.1,
            double_click: 0.05,
            bots: 0.0,
            bot_clicks: 5,
            scripts: 0.0,
            script_clicks: 100,
            coupon: 0.2,
            retry: 0.3,
            retries: 2,
            impatient: 0.0,
            watch: 0.5,
            pay: 0.7,
            checkout: 0.0,
            cancel: 0.5,
            buy_again: 0.0,
            reload: 0.05,
            think: Duration::from_millis(500),
            patience: Duration::from_secs(30),
        }
    }
}

pub(crate) fn share<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    let share = f64::deserialize(from)?;
    (0.0..=1.0).contains(&share).then_some(share).ok_or_else(|| D::Error::custom("must be a share from 0 to 1"))
}

pub(crate) fn duration<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    parse_duration(&String::deserialize(from)?).map_err(D::Error::custom)
}

fn some_duration<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    duration(from).map(Some)
}

pub(crate) fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text.trim()).map_err(|error| format!("{error}; write it like \"60s\""))?;
    (duration.as_secs() <= 86_400).then_some(duration).ok_or_else(|| "must be at most 24h".to_owned())
}

fn positive<'de, D: Deserializer<'de>>(from: D) -> Result<u32, D::Error> {
    NonZeroU32::deserialize(from).map(NonZeroU32::get)
}

fn rules_patch<'de, D: Deserializer<'de>>(from: D) -> Result<Map<String, Value>, D::Error> {
    let patch = Map::deserialize(from)?;
    let tried = Rules::default().apply_patch(&patch, chrono::Utc::now());
    tried.map(|_| patch).map_err(|problem| D::Error::custom(problem.detail.unwrap_or_default()))
}

fn cents(amount: i64) -> Cents {
    amount.try_into().expect("a valid amount")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_scenario_is_valid() {
        assert_eq!(BUILT_IN.names(), ["bots", "checkout", "default", "intermittent", "million", "spike", "steady"]);
        for name in BUILT_IN.names() {
            Scenario::find(&name).unwrap().validate().unwrap();
        }
        assert_eq!(Scenario::find("default").unwrap().buyers, 100_000);
    }

    #[test]
    fn a_run_is_described_by_its_own_size_and_not_by_its_files() {
        let spike = Scenario { buyers: 80, ..Scenario::find("spike").unwrap() };
        assert_eq!(spike.size(), "80 buyers over 20s, for 1,000 units in 1 sale.");
        for name in BUILT_IN.names() {
            assert!(!Scenario::find(&name).unwrap().about.contains(char::is_numeric), "{name}");
        }
    }

    #[test]
    fn an_unknown_name_lists_the_known_ones() {
        assert!(Scenario::find("spiek").unwrap_err().to_string().contains("spike, steady"));
    }
}
