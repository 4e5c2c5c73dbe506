//! Recomputes a draw from its two public addresses. It needs no token, and trusts nothing else.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail};
use clap::Args;
use reqwest::Url;
use seckill_contract::{draws::Draw, error::ErrorBody};

use crate::{
    admin::http_client,
    draw_formula::{digest, hash},
    report::{exit_code, grouped},
};

/// For a million entries over a slow line.
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(600);

/// The flags of `seckill verify-draw`.
#[derive(Args)]
pub struct VerifyDrawArgs {
    /// The draw's address, such as http://localhost:8080/api/v1/sales/SALE/draw
    url: Url,
    /// Also require this order to be among the entries, and print its rank
    #[arg(long, value_name = "ORDER_ID")]
    order: Option<String>,
    /// Also require this commitment, which you noted before the draw
    #[arg(long, value_name = "HASH")]
    commitment: Option<String>,
}

impl VerifyDrawArgs {
    pub(crate) async fn run(self) -> Result<ExitCode> {
        let (draw, list) = download(self.url.as_str()).await?;
        let entries: Vec<&str> = list.lines().collect();
        let mut checks = checks(&draw, &entries);
        if let Some(noted) = &self.commitment {
            let is_same = noted.trim().eq_ignore_ascii_case(&draw.commitment);
            checks.push(("the commitment is the one that you noted".to_owned(), is_same));
        }
        if let Some(order) = &self.order {
            let place = entries.iter().position(|entry| entry.eq_ignore_ascii_case(order.trim()));
            let rank = place.map(|place| format!(", at rank {}", grouped(place as u64 + 1))).unwrap_or_default();
            checks.push((format!("your order is among the entries{rank}"), place.is_some()));
        }
        for (claim, holds) in &checks {
            println!("{:<10}{claim}", if *holds { "ok" } else { "MISMATCH" });
        }
        if let (Some(beacon), Some(value)) = (&draw.beacon, &draw.beacon_value) {
            println!("Check for yourself that the value of {:?} is {value:?}.", beacon.as_str());
        }
        Ok(exit_code(checks.iter().all(|(_, holds)| *holds)))
    }
}

/// The draw at `url`, and its list of entries.
pub(crate) async fn download(url: &str) -> Result<(Draw, String)> {
    let url = url.trim_end_matches('/');
    let draw: Draw = serde_json::from_str(&get(url).await?).ok().with_context(|| format!("{url} is not a draw"))?;
    if draw.seed.is_none() {
        bail!("the draw has not been made yet. Its time is {}, and its commitment {}", draw.draw_at, draw.commitment);
    }
    Ok((draw, get(&format!("{url}/entries")).await?))
}

/// Each claim, and whether it holds.
pub(crate) fn checks(draw: &Draw, entries: &[&str]) -> Vec<(String, bool)> {
    let [secret, stated_digest, seed, value] =
        [&draw.secret, &draw.digest, &draw.seed, &draw.beacon_value].map(|text| text.as_deref().unwrap_or_default());
    let count = draw.entries.unwrap_or_default();
    // Strictly, so that no entry is there twice.
    let is_ranked = entries.iter().map(|id| hash([seed, id])).is_sorted_by(|a, b| a < b);
    vec![
        ("the secret is the one that was committed to".to_owned(), hash([secret]) == draw.commitment),
        (format!("the list has {} entries", grouped(count.into())), entries.len() == count as usize),
        ("the digest is that of the list".to_owned(), digest(entries.to_vec()) == stated_digest),
        ("there is a beacon's value only if a beacon was named".to_owned(), draw.beacon.is_none() == value.is_empty()),
        ("the seed follows from these".to_owned(), hash([secret, stated_digest, value]) == seed),
        ("the list is in the order that the seed gives".to_owned(), is_ranked),
    ]
}

async fn get(url: &str) -> Result<String> {
    let request = http_client()?.get(url).timeout(DOWNLOAD_TIMEOUT);
    let reply = request.send().await.with_context(|| format!("cannot reach {url}"))?;
    let (status, text) = (reply.status(), reply.text().await.with_context(|| format!("{url} was cut short"))?);
    if !status.is_success() {
        let said = serde_json::from_str::<ErrorBody>(&text).map(|body| format!(": {}", body.message));
        bail!("{url} answered {status}{}", said.unwrap_or_default());
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_honest_draw_passes_and_each_way_of_rigging_it_is_a_mismatch() {
        let verdict = |rig: fn(&mut Draw, &mut Vec<&str>)| {
            let (mut draw, mut entries) = (Draw::new(hash(["secret"]), Default::default(), None), vec!["a", "b", "c"]);
            let seed = hash(["secret", &digest(entries.clone())]);
            entries.sort_by_key(|id| hash([seed.as_str(), id]));
            (draw.entries, draw.digest) = (Some(3), Some(digest(entries.clone())));
            (draw.secret, draw.seed) = (Some("secret".into()), Some(seed));
            rig(&mut draw, &mut entries);
            checks(&draw, &entries).iter().position(|(_, holds)| !holds)
        };
        assert_eq!(verdict(|_, _| ()), None);
        assert_eq!(verdict(|draw, _| draw.secret = Some("another".into())), Some(0));
        assert_eq!(verdict(|_, entries| _ = entries.pop()), Some(1));
        assert_eq!(verdict(|_, entries| entries[0] = "friend"), Some(2));
        assert_eq!(verdict(|draw, _| draw.beacon_value = Some("chosen".into())), Some(3));
        assert_eq!(verdict(|draw, _| draw.seed = Some("chosen".into())), Some(4));
        assert_eq!(verdict(|_, entries| entries.swap(0, 2)), Some(5));
    }
}
