//! The options that decide which text is compiled: macros, include folders and files included
//! first.

use std::path::{Path, PathBuf};

use crate::files;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Define,
    Undefine,
    Folder,
    SystemFolder,
    FirstFile,
}

/// The short spelling, and nvcc's long one.
const SPELLINGS: [(Kind, &str, &str); 5] = [
    (Kind::Define, "-D", "--define-macro"),
    (Kind::Undefine, "-U", "--undefine-macro"),
    (Kind::Folder, "-I", "--include-path"),
    (Kind::SystemFolder, "-isystem", "--system-include"),
    (Kind::FirstFile, "-include", "--pre-include"),
];

/// In the order in which the preprocessor gets them, with each value as it was written.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Inputs(pub Vec<(Kind, String)>);

/// The option's kind and value. It takes a value that stands apart from `rest`.
pub fn parse<'a>(
    argument: &'a str,
    rest: &mut impl Iterator<Item = &'a str>,
) -> Option<(Kind, &'a str)> {
    // clang has options of its own that start alike.
    if argument.starts_with("-include-") || argument.starts_with("-isystem-") {
        return None;
    }
    let (kind, attached) = SPELLINGS.iter().find_map(|&(kind, short, long)| {
        Some((
            kind,
            argument
                .strip_prefix(short)
                .or_else(|| argument.strip_prefix(long))?,
        ))
    })?;
    let value = if attached.is_empty() {
        rest.next()?
    } else {
        attached.strip_prefix('=').unwrap_or(attached)
    };
    Some((kind, value))
}

/// As nvcc splits a value: at each comma that is neither in double quotes nor after a backslash.
pub fn list_items(list: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let mut is_escaped = false;
    let is_separator = move |character| {
        let separates = character == ',' && !is_quoted && !is_escaped;
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        separates
    };
    list.split(is_separator).filter(|item| !item.is_empty())
}

impl Inputs {
    pub fn arguments(&self) -> Vec<String> {
        let mut arguments = Vec::new();
        for (kind, value) in &self.0 {
            let short = SPELLINGS
                .iter()
                .find(|(own, ..)| own == kind)
                .map_or("", |(_, short, _)| short);
            match kind {
                Kind::SystemFolder | Kind::FirstFile => {
                    arguments.extend([short.into(), value.clone()])
                }
                _ => arguments.push(format!("{short}{value}")),
            }
        }
        arguments
    }

    /// The macros that are defined in the end, with their text.
    pub fn defines(&self) -> Vec<(String, String)> {
        let mut defines = Vec::<(String, String)>::new();
        for (kind, text) in self
            .0
            .iter()
            .filter(|(kind, _)| matches!(kind, Kind::Define | Kind::Undefine))
        {
            let (name, value) = text.split_once('=').unwrap_or((text, "1"));
            defines.retain(|(known, _)| known != name);
            if *kind == Kind::Define {
                defines.push((name.into(), value.replace("\\,", ",")));
            }
        }
        defines
    }

    /// As they were written, so they may be relative.
    pub fn paths(&self, wanted: Kind) -> impl Iterator<Item = PathBuf> {
        self.0
            .iter()
            .filter(move |(kind, _)| *kind == wanted)
            .map(|(_, value)| path_of(value))
    }

    /// For another checkout. `twin` gives its version of a path, where it has one. The first
    /// folders stay behind it, since only they have the headers that a build generates.
    pub fn move_to(&mut self, directory: &Path, twin: impl Fn(&Path) -> Option<PathBuf>) {
        let mut folders = Vec::new();
        for (kind, value) in self
            .0
            .iter_mut()
            .filter(|(kind, _)| !matches!(kind, Kind::Define | Kind::Undefine))
        {
            let path = directory.join(path_of(value));
            let Some(twin) =
                twin(&dunce::canonicalize(&path).unwrap_or_else(|_| files::normal(&path)))
            else {
                continue;
            };
            match kind {
                Kind::FirstFile => *value = twin.display().to_string(),
                _ => folders.push((*kind, twin.display().to_string())),
            }
        }
        self.0.splice(0..0, folders);
    }
}

fn path_of(value: &str) -> PathBuf {
    value.trim_matches('"').replace("\\,", ",").into()
}
