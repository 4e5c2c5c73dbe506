//! Order ids are derived from the sale, the buyer and the key, so that repeats agree with no shared state.
//!
//! Ten bytes name the purchase, and six more prove whose it is. So an order that has no row yet can be shown as
//! `queued` to its buyer, and to nobody else.
//!
//! An entry in a draw has no key, and its name begins with a tag for its sale. So its id alone leads to its draw.

use ring::hmac;
use seckill_contract::{BuyerId, IdempotencyKey, OrderId, SaleId};
use seckill_runtime::Secret;

const NAME_BYTES: usize = 10;
const PROOF_BYTES: usize = 6;
const TAG_BYTES: usize = 6;

pub(crate) struct Ids(hmac::Key);

impl Ids {
    pub(crate) fn new(secret: &Secret) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret.expose().as_bytes()))
    }

    pub(crate) fn derive(&self, sale: &SaleId, buyer: &BuyerId, key: &IdempotencyKey) -> OrderId {
        let name = self.sign(&["name", sale.as_str(), buyer.as_str(), key.as_str()], NAME_BYTES);
        self.with_proof(name, buyer)
    }

    pub(crate) fn derive_entry(&self, sale: &SaleId, buyer: &BuyerId) -> OrderId {
        self.with_proof(self.entry_name(&self.tag(sale), buyer), buyer)
    }

    pub(crate) fn tag(&self, sale: &SaleId) -> String {
        self.sign(&["draw", sale.as_str()], TAG_BYTES)
    }

    /// Its draw's tag, if `order` is an entry of this buyer's.
    pub(crate) fn tag_of<'a>(&self, order: &'a OrderId, buyer: &BuyerId) -> Option<&'a str> {
        let tag = &order.as_str()[..2 * TAG_BYTES];
        order.as_str().starts_with(&self.entry_name(tag, buyer)).then_some(tag)
    }

    pub(crate) fn belongs_to(&self, order: &OrderId, buyer: &BuyerId) -> bool {
        let (name, proof) = order.as_str().split_at(2 * NAME_BYTES);
        self.proof(name, buyer) == proof
    }

    fn entry_name(&self, tag: &str, buyer: &BuyerId) -> String {
        tag.to_owned() + &self.sign(&["entry", tag, buyer.as_str()], NAME_BYTES - TAG_BYTES)
    }

    fn with_proof(&self, name: String, buyer: &BuyerId) -> OrderId {
        let proof = self.proof(&name, buyer);
        (name + &proof).parse().expect("sixteen bytes in hexadecimal are an order id")
    }

    fn proof(&self, name: &str, buyer: &BuyerId) -> String {
        self.sign(&["proof", name, buyer.as_str()], PROOF_BYTES)
    }

    /// No part can hold a NUL, so two lists never give the same text.
    fn sign(&self, parts: &[&str], bytes: usize) -> String {
        hex::encode(&hmac::sign(&self.0, parts.join("\0").as_bytes()).as_ref()[..bytes])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn derive(sale: &str, buyer: &str, key: &str) -> OrderId {
        Ids::new(&"secret".parse().unwrap()).derive(
            &sale.parse().unwrap(),
            &buyer.parse().unwrap(),
            &key.parse().unwrap(),
        )
    }

    #[test]
    fn an_id_is_its_buyers_alone() {
        let (ids, order) = (Ids::new(&"secret".parse().unwrap()), derive("sale", "ann", "key"));
        assert!(ids.belongs_to(&order, &"ann".parse().unwrap()));
        assert!(!ids.belongs_to(&order, &"bob".parse().unwrap()));
    }

    #[test]
    fn an_entrys_id_leads_to_its_draw_and_a_purchases_to_none() {
        let ids = Ids::new(&"secret".parse().unwrap());
        let (sale, ann) = ("sale".parse().unwrap(), "ann".parse().unwrap());
        let entry = ids.derive_entry(&sale, &ann);
        assert!(ids.belongs_to(&entry, &ann));
        assert_eq!(ids.tag_of(&entry, &ann), Some(ids.tag(&sale).as_str()));
        assert_eq!(ids.tag_of(&derive("sale", "ann", "key"), &ann), None);
    }

    #[test]
    fn moving_text_between_buyer_and_key_gives_another_id() {
        assert_ne!(derive("sale", "an", "nkey"), derive("sale", "ann", "key"));
    }

    #[test]
    fn the_derivation_never_changes() {
        assert_eq!(derive("sale", "ann", "key").as_str(), "50fcb511b0bbfd91bdbb19fc3a44e648");
    }
}
