//! A unified diff of a file's bytes, which need not be UTF-8.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, Hunk, InternedInput};

const CONTEXT: u32 = 3;

/// `name` is the file's path with `/`, from where the diff will be applied.
pub fn unified_diff(name: &str, before: &[u8], after: &[u8]) -> Vec<u8> {
    let input = InternedInput::new(before, after);
    let hunks: Vec<_> = Diff::compute(Algorithm::Myers, &input).hunks().collect();
    if hunks.is_empty() {
        return Vec::new();
    }
    // A tab ends a name that has spaces.
    let end = if name.contains(' ') { "\t" } else { "" };
    let mut diff = format!("--- a/{name}{end}\n+++ b/{name}{end}\n").into_bytes();
    let are_near = |a: &Hunk, b: &Hunk| b.before.start - a.before.end <= 2 * CONTEXT;
    for group in hunks.chunk_by(are_near) {
        let first = &group[0];
        let last = &group[group.len() - 1];
        let above = first.before.start.min(CONTEXT);
        let below = (input.before.len() as u32 - last.before.end).min(CONTEXT);
        let span =
            |start: u32, end: u32| format!("{},{}", start - above + 1, end - start + above + below);
        let old = span(first.before.start, last.before.end);
        let new = span(first.after.start, last.after.end);
        diff.extend(format!("@@ -{old} +{new} @@\n").bytes());
        let mut add = |mark: u8, lines: Range<u32>| {
            let side = if mark == b'+' {
                &input.after
            } else {
                &input.before
            };
            for &token in &side[lines.start as usize..lines.end as usize] {
                let line = input.interner[token];
                diff.push(mark);
                diff.extend(line);
                if !line.ends_with(b"\n") {
                    diff.extend(b"\n\\ No newline at end of file\n");
                }
            }
        };
        let mut shown = first.before.start - above;
        for hunk in group {
            add(b' ', shown..hunk.before.start);
            add(b'-', hunk.before.clone());
            add(b'+', hunk.after.clone());
            shown = hunk.before.end;
        }
        add(b' ', shown..shown + below);
    }
    diff
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_that_are_far_apart_have_hunks_of_their_own() {
        let diff = unified_diff(
            "k.cu",
            b"a\r\n1\n2\n3\n4\n5\n6\n7\nz",
            b"a\r\nb\r\n1\n2\n3\n4\n5\n6\n7\ny",
        );
        assert_eq!(
            String::from_utf8(diff).unwrap(),
            "--- a/k.cu\n+++ b/k.cu\n@@ -1,4 +1,5 @@\n a\r\n+b\r\n 1\n 2\n 3\n\
             @@ -6,4 +7,4 @@\n 5\n 6\n 7\n-z\n\\ No newline at end of file\n\
             +y\n\\ No newline at end of file\n"
        );
        assert_eq!(unified_diff("k.cu", b"a", b"a"), b"");
    }
}
