//! What a user says about a kernel's launch, as in `// ptx-lsp: block=32x8 grid=64 K=4096`.

use std::str::FromStr;

use crate::kernel::{BlockShape, GridShape};

const MARKER: &str = "ptx-lsp:";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct AssumedLaunch {
    pub block: Option<BlockShape>,
    pub grid: Option<GridShape>,
    pub dynamic_shared_bytes: Option<u64>,
    pub arguments: Vec<Argument>,
}

/// A value for a kernel's parameter.
#[derive(Debug, Clone, PartialEq)]
pub struct Argument {
    /// Its name, or its index from 0.
    pub parameter: String,
    pub value: i64,
}

impl AssumedLaunch {
    /// From one line of PTX, CUDA or Python. `None` if that is no `ptx-lsp:` comment.
    pub fn from_comment(line: &str) -> Option<Result<Self, String>> {
        let line = base::text::without_byte_order_mark(line).trim();
        let items = comment_items(line)?;
        Ignored::from_items(items).is_none().then(|| items.parse())
    }
}

/// A comment that silences bugs, as in `// ptx-lsp: ignore race, barrier`.
#[derive(Debug, PartialEq)]
pub struct Ignored {
    /// Empty for all.
    pub codes: Vec<String>,
    /// It has its line to itself, so it is about the next one.
    pub is_alone: bool,
}

impl Ignored {
    pub fn from_line(line: &str) -> Option<Self> {
        let line = line.trim();
        let mut starts = line.match_indices(['/', '#']).map(|(start, _)| start);
        starts.find_map(|start| {
            Some(Self {
                codes: Self::from_items(comment_items(&line[start..])?)?,
                is_alone: start == 0,
            })
        })
    }

    /// A reason may follow, after `--` or a colon.
    fn from_items(items: &str) -> Option<Vec<String>> {
        let items = items.split("--").next()?.split([':', '*']).next()?;
        let words = items.split([' ', '\t', ',']).filter(|it| !it.is_empty());
        let mut words = words.map(str::to_lowercase);
        (words.next()? == "ignore").then(|| words.collect())
    }

    pub fn covers(&self, code: &str) -> bool {
        self.codes.is_empty() || self.codes.iter().any(|own| own == code)
    }
}

/// What follows the marker, in a text that starts with a comment.
fn comment_items(text: &str) -> Option<&str> {
    let comment = ["//", "#", "/*"]
        .iter()
        .find_map(|opening| text.strip_prefix(opening))?;
    let (marker, items) = comment
        .trim_start_matches(['/', '*', ' ', '\t'])
        .split_at_checked(MARKER.len())?;
    marker
        .eq_ignore_ascii_case(MARKER)
        .then(|| items.trim_end_matches("*/"))
}

impl FromStr for AssumedLaunch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.split('=').map(str::trim).collect::<Vec<_>>().join("=");
        let mut launch = Self::default();
        for item in text
            .split_whitespace()
            .map(|item| item.trim_end_matches([',', ';']))
        {
            match item.split_once('=') {
                Some((key, shape)) if key.eq_ignore_ascii_case("block") => {
                    launch.block = Some(shape.parse().map_err(|error| format!("{item}: {error}"))?);
                }
                Some((key, shape)) if key.eq_ignore_ascii_case("grid") => {
                    launch.grid = Some(shape.parse().map_err(|error| format!("{item}: {error}"))?);
                }
                Some((key, bytes)) if key.eq_ignore_ascii_case("shared") => {
                    let bytes = bytes
                        .parse()
                        .map_err(|_| format!("{item}: expected bytes, as in shared=4096"))?;
                    launch.dynamic_shared_bytes = Some(bytes);
                }
                _ => launch
                    .arguments
                    .push(item.parse().map_err(|error| format!("{item}: {error}"))?),
            }
        }
        Ok(launch)
    }
}

impl FromStr for Argument {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected =
            || "expected a parameter's name or index and a whole number, as in 2=4096".to_string();
        let (parameter, value) = text.split_once('=').ok_or_else(expected)?;
        let parameter = parameter.trim();
        let value = value.trim();
        let value = value
            .strip_prefix("0x")
            .map_or_else(|| value.parse(), |digits| i64::from_str_radix(digits, 16));
        match value {
            Ok(value) if !parameter.is_empty() => Ok(Self {
                parameter: parameter.into(),
                value,
            }),
            _ => Err(expected()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_reads_the_same_however_it_is_typed() {
        let expected = AssumedLaunch {
            block: Some(BlockShape([32, 8, 1])),
            grid: Some(GridShape([128, 64, 1])),
            dynamic_shared_bytes: Some(4096),
            arguments: vec![Argument {
                parameter: "K".into(),
                value: 4096,
            }],
        };
        for line in [
            "// ptx-lsp: block=32x8 grid=128x64 shared=4096 K=4096",
            "\u{feff}\t#PTX-LSP:Block = 32,8, shared=4096; Grid=128,64 K=0x1000\r\n",
            "/* ptx-lsp: K=4096 block=32×8 grid=128×64 shared=4096 */",
        ] {
            assert_eq!(
                AssumedLaunch::from_comment(line),
                Some(Ok(expected.clone())),
                "{line}"
            );
        }
    }

    #[test]
    fn other_comments_are_passed_over_and_mistakes_are_named() {
        assert_eq!(AssumedLaunch::from_comment("// .globl k"), None);
        assert_eq!(AssumedLaunch::from_comment("ptx-lsp: block=32"), None);
        for item in [
            "block=2048",
            "grid=0",
            "grid=1x65536",
            "shared=-1",
            "K",
            "K=1.5",
            "=3",
        ] {
            let error = AssumedLaunch::from_comment(&format!("// ptx-lsp: {item}"))
                .unwrap()
                .unwrap_err();
            assert!(error.starts_with(&format!("{item}: expected")), "{error}");
        }
    }

    #[test]
    fn a_comment_that_silences_is_no_launch() {
        let ignored = |line| Ignored::from_line(line).map(|it| (it.codes.join(" "), it.is_alone));
        let alone = "  # ptx-lsp: ignore -- one warp";
        assert_eq!(ignored(alone), Some((String::new(), true)));
        assert_eq!(AssumedLaunch::from_comment(alone), None);
        assert_eq!(
            ignored("s[t / 2] = 1; /* ptx-lsp: ignore race, barrier */"),
            Some(("race barrier".into(), false))
        );
        assert_eq!(ignored("// ptx-lsp: ignore=1 block=32"), None);
    }
}
