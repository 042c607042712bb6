//! Takes apart one line of a CUDA compiler's output.

use std::sync::LazyLock;

use base::Line;
use regex::Regex;

#[derive(Debug, PartialEq)]
pub struct CompilerError<'a> {
    /// As the compiler spells it.
    pub file: &'a str,
    pub line: Line,
    pub message: &'a str,
}

impl<'a> CompilerError<'a> {
    /// From `k.cu(5): error: …` or `k.cu:5:9: error: …`. `None` for an error with no place.
    pub fn parse(text: &'a str) -> Option<Self> {
        static ERROR: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(.+?)[(:]([0-9]+)(?:\)|:[0-9]+)?: [a-z ]*error[^:]*: (.*)").unwrap()
        });
        let (_, [file, line, message]) = ERROR.captures(text)?.extract();
        Some(Self {
            file,
            line: Line::from_number(line.parse().ok()?)?,
            message,
        })
    }

    /// As the `#include` names it.
    pub fn missing_header(&self) -> Option<&'a str> {
        static MISSING: LazyLock<Regex> = LazyLock::new(|| {
            let of_compilers =
                r#"^(.+): No such file|'(.+)' file not found|open \w+ file:? ["'](.+?)["']"#;
            Regex::new(of_compilers).unwrap()
        });
        let (_, [name]) = MISSING.captures(self.message)?.extract();
        Some(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nvcc_gcc_and_clang_are_understood() {
        let parts = |text| {
            let error = CompilerError::parse(text)?;
            Some((error.file, error.line.number(), error.missing_header()))
        };
        assert_eq!(
            parts("C:/k.cu(5): error: expected a ;"),
            Some(("C:/k.cu", 5, None))
        );
        let missing = Some(("k.cu", 1, Some("a/b.h")));
        assert_eq!(
            parts("k.cu:1:10: fatal error: a/b.h: No such file or directory"),
            missing
        );
        assert_eq!(
            parts("k.cu:1:10: fatal error: 'a/b.h' file not found"),
            missing
        );
        assert_eq!(parts("nvcc fatal   : Unknown option"), None);
    }
}
