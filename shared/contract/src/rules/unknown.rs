//! Rules that a newer release wrote. A replica runs the fields that it knows, and keeps and passes on the rest, so that a
//! change made at an older gateway during an upgrade loses nothing.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::{Map, Value, json};

use super::{Rules, SwitchName};

/// How every error of [`Rules::from_document`] begins.
pub const UNREADABLE: &str = "this release cannot read the rules";
/// Each costs one more pass over the document.
const MAX_UNKNOWN: usize = 200;

/// The fields that this release does not know, by their paths.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UnknownFields(Vec<(Vec<String>, Value)>);

impl Rules {
    /// Reads rules that any release stored or sent. A value that a known field cannot take is still an error.
    pub fn from_document(mut document: Value) -> Result<Self, String> {
        let mut unknown = UnknownFields::default();
        for section in ["switches", "switchesUntil"] {
            let names = document[section].as_object().into_iter().flat_map(Map::keys);
            for name in Vec::from_iter(names.filter(|name| name.parse::<SwitchName>().is_err()).cloned()) {
                unknown.take(&mut document, vec![section.to_owned(), name]);
            }
        }
        loop {
            let error = match serde_path_to_error::deserialize(&document) {
                Ok(rules) => return Ok(Self { unknown, ..rules }),
                Err(error) => error,
            };
            let path = error.path().iter().map(ToString::to_string).collect();
            let is_unknown = error.inner().to_string().starts_with("unknown field");
            if !is_unknown || unknown.0.len() >= MAX_UNKNOWN || !unknown.take(&mut document, path) {
                return Err(format!("{UNREADABLE}: {error}"));
            }
        }
    }

    /// The rules as they are stored and sent. An unknown field goes when the object that held it is removed.
    pub fn to_document(&self) -> Value {
        let mut document = json!(self);
        for (path, value) in &self.unknown.0 {
            if let Some((object, name)) = holder(&mut document, path) {
                object.insert(name.clone(), value.clone());
            }
        }
        document
    }

    /// These rules, made from `earlier`, with its unknown fields wherever they still have a place.
    pub fn with_unknown_of(self, earlier: &Self) -> Self {
        let (mut document, mut unknown) = (json!(self), earlier.unknown.clone());
        unknown.0.retain(|(path, _)| holder(&mut document, path).is_some());
        Self { unknown, ..self }
    }
}

impl UnknownFields {
    fn take(&mut self, document: &mut Value, path: Vec<String>) -> bool {
        let value = holder(document, &path).and_then(|(object, name)| object.remove(name));
        value.map(|value| self.0.push((path, value))).is_some()
    }
}

/// The object that holds the field at `path`, and the field's name.
fn holder<'a, 'b>(document: &'a mut Value, path: &'b [String]) -> Option<(&'a mut Map<String, Value>, &'b String)> {
    let (name, parents) = path.split_last()?;
    Some((parents.iter().try_fold(document, |value, parent| value.get_mut(parent))?.as_object_mut()?, name))
}

pub(crate) fn serialize<S: Serializer>(rules: &Rules, to: S) -> Result<S::Ok, S::Error> {
    rules.to_document().serialize(to)
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Rules, D::Error> {
    Rules::from_document(Value::deserialize(from)?).map_err(D::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Time, operations::RulesVersion};

    fn of_a_newer_release() -> Value {
        let mut document = json!(Rules::default());
        document["lottery"] = json!({"odds": 3});
        document["limits"]["product"]["jitterMs"] = json!(5);
        document["limits"]["classes"]["vip"]["jitterMs"] = json!(6);
        document["guards"]["stock"]["breaker"]["warmUpMs"] = json!(7);
        document["switches"]["reviews"] = json!("degraded");
        document
    }

    fn patched(rules: &Rules, patch: &Value) -> Result<Rules, crate::error::Problem> {
        rules.apply_patch(patch.as_object().unwrap(), Time::UNIX_EPOCH)
    }

    #[test]
    fn unknown_fields_are_passed_on_whole() {
        let sent = json!({"changedAt": "2030-01-01T00:00:00Z", "rules": of_a_newer_release()});
        let heard: RulesVersion = serde_json::from_value(sent.clone()).unwrap();
        assert_eq!(json!(heard.rules), json!(Rules::default()));
        assert_eq!(json!(heard), sent);
    }

    #[test]
    fn a_patch_keeps_them_unless_it_removes_what_holds_them_and_cannot_add_one() {
        let rules = Rules::from_document(of_a_newer_release()).unwrap();
        let patch = json!({"limits": {"product": {"count": 7}, "classes": {"vip": null}}});
        let mut expected = of_a_newer_release();
        json_patch::merge(&mut expected, &patch);
        expected["version"] = json!(1);
        assert_eq!(patched(&rules, &patch).unwrap().to_document(), expected);
        assert!(patched(&rules, &json!({"lottery": {"odds": 4}})).is_err());
    }

    #[test]
    fn a_value_that_cannot_be_run_is_an_error_that_names_its_field() {
        let mut document = of_a_newer_release();
        document["limits"]["user"]["algorithm"] = json!("gcra");
        let error = Rules::from_document(document).unwrap_err();
        assert!(error.starts_with("this release cannot read the rules: limits.user.algorithm: "), "{error}");
    }
}
