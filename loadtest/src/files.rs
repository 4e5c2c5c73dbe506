//! Reads scenario and drill files as editors save them. A mistake names its file, line and field.

use std::{fs, path::Path};

use anyhow::{Context, Result, anyhow, bail};
use include_dir::Dir;
use serde::de::DeserializeOwned;

/// The files of one kind that are built into the binary.
pub(crate) struct BuiltIns {
    pub kind: &'static str,
    pub files: Dir<'static>,
}

impl BuiltIns {
    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.files.files().map(|file| stem(file.path())).collect();
        names.sort();
        names
    }

    /// A built-in file by its name, or any file by its path. Also returns its name.
    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<(String, T)> {
        if let Some(file) = self.files.get_file(format!("{name}.toml")) {
            return Ok((name.to_owned(), parse(name, file.contents())?));
        }
        let path = Path::new(name);
        if !path.exists() {
            bail!("no {} or file is called {name:?}; built in are {}", self.kind, self.names().join(", "));
        }
        let bytes = fs::read(path).with_context(|| format!("cannot read {name}"))?;
        Ok((stem(path), parse(name, &bytes)?))
    }
}

pub(crate) fn parse<T: DeserializeOwned>(file: &str, bytes: &[u8]) -> Result<T> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = line_at(text.as_bytes(), text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default());
        bail!("{file}:{line}: this line is not UTF-8; save the file as UTF-8");
    }
    // Every field has a default, so a file that was never saved would run a load that nobody asked for.
    if text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#')) {
        bail!("{file}: the file is empty; set at least one field, such as about = \"...\"");
    }
    let mistake = |field: &str, error: &toml::de::Error| {
        let line = line_at(text.as_bytes(), error.span().map_or(0, |span| span.start));
        let field = match field {
            "." => String::new(),
            "" => format!("{:.80}: ", text.lines().nth(line - 1).unwrap_or_default().trim()),
            field => format!("{field}: "),
        };
        anyhow!("{file}:{line}: {field}{}", error.message())
    };
    let document = toml::Deserializer::parse(&text).map_err(|error| mistake("", &error))?;
    serde_path_to_error::deserialize(document).map_err(|error| mistake(&error.path().to_string(), error.inner()))
}

fn line_at(bytes: &[u8], offset: usize) -> usize {
    1 + bytes.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::parse;
    use crate::Scenario;

    const CLEAN: &str = "about = \"双十一\"\nbuyers = 10\n\n[[sales]]\ntitle = \"新款手机\"\nstock = 3\n";

    fn mistake(text: impl AsRef<[u8]>) -> String {
        parse::<Scenario>("mine.toml", text.as_ref()).unwrap_err().to_string()
    }

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let clean: Scenario = parse("a", CLEAN.as_bytes()).unwrap();
        let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
        let little: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [windows.as_bytes(), &little, &big] {
            assert_eq!(parse::<Scenario>("a", bytes).unwrap(), clean);
        }
        assert_eq!(clean.sales[0].title.as_str(), "新款手机");
    }

    #[test]
    fn a_mistake_names_its_file_line_and_field() {
        for (text, expected) in [
            ("buyers = 1\r\n[[sales]]\r\nstock = -1\r\n", "mine.toml:3: sales[0].stock: "),
            ("\n[behaviour]\npay = 60\n", "mine.toml:3: behaviour.pay: must be a share from 0 to 1"),
            ("\nbuyer = 1\n", "mine.toml:2: buyer: unknown field"),
            ("\nduration = \"30\"\n", "mine.toml:2: duration: "),
            ("\nduration = \"9years\"\n", "mine.toml:2: duration: must be at most 24h"),
            ("\nbuyers = 0\n", "mine.toml:2: buyers: "),
            ("\n\nshape = “spike”\n", "mine.toml:3: shape = “spike”: "),
            ("\n[rules]\nlimits.user.cuont = 1\n", "mine.toml:2: rules: limits.user.cuont"),
        ] {
            assert!(mistake(text).starts_with(expected), "{}", mistake(text));
        }
    }

    #[test]
    fn a_file_that_sets_nothing_is_refused() {
        for text in ["", "\u{feff}", " \r\n\n", "# buyers = 5\n"] {
            assert!(mistake(text).starts_with("mine.toml: the file is empty"), "{text:?}");
        }
    }

    #[test]
    fn a_file_in_gbk_is_refused_with_its_line() {
        assert_eq!(
            mistake(b"\nabout = \"\xC3\xEB\xC9\xB1\""),
            "mine.toml:2: this line is not UTF-8; save the file as UTF-8"
        );
    }

    proptest! {
        #[test]
        fn fuzzed_files_are_read_or_refused_at_a_line_that_they_have(
            lines in prop::collection::vec(
                r#"\[\[sales\]\]|\[(behaviour|rules|\PC)\]|(buyers|duration|stock|pay|title|limits\.user\.count|\PC) ?= ?(-?[0-9_]{1,21}|0\.5|nan|"([0-9]{1,21}(s|h|years)|\PC)"|\PC)|\PC"#,
                1..5,
            ),
        ) {
            if let Err(error) = parse::<Scenario>("mine.toml", lines.join("\r\n").as_bytes()) {
                let error = error.to_string();
                let at_a_line = (1..=lines.len()).any(|line| error.starts_with(&format!("mine.toml:{line}: ")));
                prop_assert!(at_a_line || error.contains("the file is empty"), "{}", error);
            }
        }
    }
}
