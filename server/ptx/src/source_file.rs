//! Source files as `.file` directives name them.

use base::SourceFile;

pub fn parse_file_directive(text: &str) -> Option<(u32, SourceFile)> {
    let (index, rest) = text.strip_prefix(".file")?.split_once('"')?;
    let (quoted, rest) = rest.rsplit_once('"')?;
    // Old LLVM gives the folder and the name as two strings.
    let parts: Vec<_> = quoted.split('"').step_by(2).collect();
    let path = match parts[..] {
        [folder, name] if !name.starts_with('/') => format!("{folder}/{name}"),
        _ => parts.last()?.to_string(),
    };
    let mut numbers = rest
        .split(',')
        .skip(1)
        .map(|number| number.trim().parse().ok().filter(|&number| number > 0));
    let file = SourceFile {
        path: unescape(&path),
        modified: numbers.next().flatten(),
        size: numbers.next().flatten(),
    };
    Some((index.trim().parse().ok()?, file))
}

/// Compilers double backslashes, and write bytes outside ASCII in octal.
fn unescape(path: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = path.as_bytes();
    while let [first, after @ ..] = rest {
        let (byte, after) = match rest {
            [b'\\', b'\\', after @ ..] => (b'\\', after),
            [
                b'\\',
                a @ b'0'..=b'3',
                b @ b'0'..=b'7',
                c @ b'0'..=b'7',
                after @ ..,
            ] => ((a & 7) << 6 | (b & 7) << 3 | c & 7, after),
            _ => (*first, after),
        };
        bytes.push(byte);
        rest = after;
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
