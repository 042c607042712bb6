//! Code that a caller passes as text. It stands in a temporary folder, where compilers can read it.

use std::hash::BuildHasher;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use regex::Regex;
use rustc_hash::FxBuildHasher;

use crate::cleanup::TempFolder;
use crate::{confinement, files};

/// They open no file, and rename none.
const HARMLESS_DIRECTIVES: [&str; 12] = [
    "define", "undef", "if", "ifdef", "ifndef", "elif", "else", "endif", "pragma", "error",
    "warning", "",
];

#[derive(Default)]
pub struct Drafts(Mutex<Option<TempFolder>>);

impl Drafts {
    /// The same text gets the same file, untouched, so that it is compiled once.
    pub fn save(&self, name: &str, text: &str) -> Result<PathBuf> {
        let mut root = self.0.lock();
        let root = match &mut *root {
            Some(root) => root,
            none => none.insert(TempFolder::new()?),
        };
        let key = format!("{:x}", FxBuildHasher.hash_one(text));
        let folder = dunce::canonicalize(root.path())?.join(key);
        let path = folder.join(name);
        if !files::holds(&path, [text].into_iter()) {
            files::write_all(&folder, &[(name, text)])?;
        }
        Ok(path)
    }
}

/// Refuses, before a compiler runs, CUDA that could have it open a forbidden file. `folder` is
/// where the text is taken to stand.
pub fn check_includes(text: &str, folder: Option<&Path>) -> Result<()> {
    static SPLICE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\[ \t]*\n").unwrap());
    // Also inside a comment or a string, since those cannot be told as the compiler tells them.
    static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
        let start = r"(?m)(?:^|\*/)[^\n[:graph:]]*(#|%:)";
        Regex::new(&format!(
            r"{start}(?s:[^\n[:graph:]]|/\*.*?\*/)*(\w*)[ \t]*(.*)"
        ))
        .unwrap()
    });
    static HEADER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"^(?:"([^"]+)"|<([^>]+)>)"#).unwrap());
    static PROBE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\?\?[=/]|__has_include|__has_embed|GCC\s+dependency").unwrap()
    });
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let text = SPLICE.replace_all(&text, "");
    if let Some(found) = PROBE.find(&text) {
        bail!("a text cannot use `{}`. Send it without", found.as_str());
    }
    let mut start = 0;
    while let Some(found) = DIRECTIVE.captures_at(&text, start) {
        // The next may begin inside a comment that this one seems to have.
        start = found.get(1).map_or(text.len(), |sign| sign.end());
        let (_, [_, directive, rest]) = found.extract();
        if HARMLESS_DIRECTIVES.contains(&directive) {
            continue;
        }
        let header = HEADER.captures(rest).filter(|_| directive == "include");
        let Some((_, [name])) = header.map(|it| it.extract()) else {
            bail!("a text cannot use `#{directive} {rest}`. Name each header in a plain #include");
        };
        check_header(Path::new(name), folder)?;
    }
    Ok(())
}

fn check_header(name: &Path, folder: Option<&Path>) -> Result<()> {
    let mut parts = name.components();
    let leads_down = parts.all(|it| matches!(it, Component::Normal(_) | Component::CurDir));
    let beside = folder.map_or(name.into(), |folder| folder.join(name));
    if !leads_down || folder.is_some() {
        confinement::check(&beside)?;
    }
    // Else it would be looked for from the system's folders too.
    ensure!(
        leads_down || beside.is_absolute() && beside.is_file(),
        "there is no header {}. Name the file that the text stands for, or give a header's folder \
         as -IFOLDER with {}",
        name.display(),
        base::Control::BuildFlags
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_names_its_headers_plainly() {
        let sound = "#include <cuda_fp16.h>\n  # include \"a/b.h\" // #line\n#define S(x) #x\n\
                     #pragma unroll\n#\nchar c = '#';";
        check_includes(sound, None).unwrap();
        for text in [
            "#include \"../a.h\"",
            "#include <../../a.h>",
            "#define H \"a.h\"\n#include H",
            "#inc\\\r\nlude H",
            "int a;\r%:include H",
            "\u{feff}/* a */ # /* b\n */ include H",
            "// */ # /*\n#include H\n*/ define A",
            "#line 1 \"a\"",
            "# 1 \"a\"",
            "#embed \"a\"",
            "#if __has_include(\"/a\")",
        ] {
            assert!(check_includes(text, None).is_err(), "{text}");
        }
    }
}
