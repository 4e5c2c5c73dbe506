//! The published formula, which [`seckill_contract::draws`] states. It can never change.

use ring::digest::{Context, SHA256};

/// An order id as a number, which sorts as its text does.
pub(super) type Id = [u8; 16];

pub(super) fn digest<'a>(sorted: impl Iterator<Item = &'a Id>) -> String {
    let mut hash = Context::new(&SHA256);
    for id in sorted {
        hash.update(&text(id));
        hash.update(b"\n");
    }
    hex::encode(hash.finish())
}

pub(super) fn seed(secret: &str, digest: &str, beacon_value: &str) -> String {
    hex::encode(ring::digest::digest(&SHA256, [secret, digest, beacon_value].concat().as_bytes()))
}

/// The lowest is ranked first.
pub(super) fn ticket(seed: &str, id: &Id) -> [u8; 32] {
    let mut hash = Context::new(&SHA256);
    hash.update(seed.as_bytes());
    hash.update(&text(id));
    hash.finish().as_ref().try_into().expect("SHA-256 has 32 bytes")
}

fn text(id: &Id) -> [u8; 32] {
    let mut text = [0; 32];
    hex::encode_to_slice(id, &mut text).expect("two digits a byte");
    text
}
