//! Tells an edit that cannot change the compiled code from one that can.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Whether two texts of the file at `path` differ only in comments and blank space. In a language
/// whose comments are not known here, they count as code.
pub fn has_same_code(path: &str, a: &str, b: &str) -> bool {
    let extension = path.rsplit('.').next().unwrap_or_default();
    let extension = extension.to_ascii_lowercase();
    a == b || code_lines(&extension, a) == code_lines(&extension, b)
}

fn code_lines(extension: &str, text: &str) -> Vec<String> {
    // Literals are matched too, so that nothing inside one starts a comment.
    const LITERAL: &str = r#""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"#;
    static C: LazyLock<Regex> = LazyLock::new(|| {
        let comment = r"//(?:\\\r?\n|[^\n])*|/\*.*?\*/";
        Regex::new(&format!(r#"(?s)R"\w*\(.*?\)\w*"|{LITERAL}|({comment})"#)).unwrap()
    });
    static PYTHON: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(
            r#"(?s)""".*?"""|\'{{3}}.*?\'{{3}}|{LITERAL}|(#[^\n]*)"#
        ))
        .unwrap()
    });
    let without_comments = |pattern: &Regex| {
        let blank = |found: &Captures| match found.get(1) {
            Some(_) => " ".to_string(),
            None => found[0].to_string(),
        };
        pattern.replace_all(text, blank).into_owned()
    };
    let is_like_c = matches!(
        extension,
        "cu" | "cuh" | "h" | "hh" | "hpp" | "inl" | "c" | "cc" | "cpp" | "cxx"
    );
    let code = match extension {
        _ if is_like_c => without_comments(&C),
        "py" => without_comments(&PYTHON),
        _ => text.to_string(),
    };
    let mut lines = Vec::new();
    for line in code.trim_start_matches('\u{feff}').lines() {
        // Python's indentation is code.
        let line = if is_like_c {
            line.trim()
        } else {
            line.trim_end()
        };
        if !line.is_empty() {
            lines.push(line.to_string());
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_comments_and_blank_space_are_no_code() {
        let cuda = |edited| has_same_code("k.cu", "f(\"//a\"); // b\nx = 1;\n", edited);
        assert!(cuda("/* new\n */\n  f(\"//a\");\r\n\nx = 1; // it's"));
        assert!(!cuda("f(\"//c\"); // b\nx = 1;\n"));
        assert!(!cuda("f(\"//a\"); // b \\\nx = 1;\n"));
        assert!(!cuda("f(\"//a\"); /* b\nx = 1; */\n"));

        let python = |edited| has_same_code("k.py", "if a:\n  x = n // 2\n  y = '#'\n", edited);
        assert!(python("# new\nif a:  # b\n\n  x = n // 2\n  y = '#'"));
        assert!(!python("if a:\n  x = n // 4\n  y = '#'\n"));
        assert!(!python("if a:\n  x = n // 2\ny = '#'\n"));
    }
}
