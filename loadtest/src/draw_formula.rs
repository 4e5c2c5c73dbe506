//! A draw's published formula, written from its statement in docs/draws.md and not from the order service's code.

use ring::digest::{Context, SHA256};

/// `H`, of these texts joined.
pub(crate) fn hash<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut hash = Context::new(&SHA256);
    parts.into_iter().for_each(|part| hash.update(part.as_bytes()));
    hex::encode(hash.finish())
}

pub(crate) fn digest(mut order_ids: Vec<&str>) -> String {
    order_ids.sort_unstable();
    hash(order_ids.into_iter().flat_map(|id| [id, "\n"]))
}
