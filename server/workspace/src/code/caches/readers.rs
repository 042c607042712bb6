//! From an entry of each cache to PTX whose lines count in the user's file.

use std::path::Path;
use std::sync::LazyLock;

use analysis::compilation::SavedSource;
use base::{Line, file_name};
use ptx::parse_file_directive;
use regex::{Captures, Regex};
use source::cuda::Launch;
use source::python::helion;

use super::cubin::{file_directive, ptx_in};
use super::tilelang;
use crate::files;

#[derive(Default)]
pub struct Code {
    pub ptx: String,
    /// By the kernels' symbols.
    pub launches: Vec<(String, Launch)>,
    /// Lines of the user's file, as they were when it was compiled.
    pub quotes: Vec<(Line, String)>,
}

/// A `#line` and a cubin's table keep the escapes that a `.file` has.
pub fn is_at(recorded: &str, source: &SavedSource) -> bool {
    let is_source = |path: &str| {
        let has_name = Path::new(path).file_name() == source.path.file_name();
        has_name && !path.starts_with(r"\\") && files::normal(Path::new(path)) == source.path
    };
    let unescaped = || parse_file_directive(&format!(".file 1 \"{recorded}\""));
    is_source(recorded) || unescaped().is_some_and(|(_, file)| is_source(&file.path))
}

pub fn cute(entry: &Path, _: &SavedSource) -> Option<Code> {
    Some(Code {
        ptx: files::read_text(entry).ok()?,
        ..Code::default()
    })
}

/// The CUDA that it writes quotes each line in a comment, before a `#line` that names it.
pub fn warp(entry: &Path, source: &SavedSource) -> Option<Code> {
    static QUOTE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)^\s*// (.*?) *<L ([0-9]+)>\r?\n#line ([0-9]+) "(.*)""#).unwrap()
    });
    let name = entry.parent()?.file_name()?.to_str()?;
    let cuda = cuda_of(&entry.with_file_name(format!("{name}.cu")), source)?;
    let mut quotes = Vec::new();
    for (_, [text, quoted, next, file]) in QUOTE.captures_iter(&cuda).map(|it| it.extract()) {
        if quoted == next && !text.starts_with("adj: ") && is_at(file, source) {
            quotes.push((Line::from_number(quoted.parse().ok()?)?, text.into()));
        }
    }
    let ptx = if files::has_ptx_name(entry) {
        files::read_text(entry).ok()?
    } else {
        ptx_in(entry, &source.path, |file, line| {
            is_at(file, source).then_some(line)
        })?
    };
    Some(Code {
        ptx,
        quotes,
        ..Code::default()
    })
}

/// The kernel's text is beside its cubin, and stands in the user's file as a string.
pub fn cupy(entry: &Path, source: &SavedSource) -> Option<Code> {
    let cuda = files::read_text(entry).ok()?;
    let text = source.text.replace("\r\n", "\n");
    let (above, below) = text.split_once(&cuda)?;
    if cuda.trim().is_empty() || below.contains(&cuda) {
        return None;
    }
    let start = above.matches('\n').count();
    let lines = text
        .lines()
        .enumerate()
        .skip(start)
        .take(cuda.lines().count());
    let quotes = lines.map(|(index, text)| (Line::from_index(index), text.into()));
    let moved = |file: &str, line: Line| file.ends_with(".cubin.cu").then(|| line.down(start));
    Some(Code {
        ptx: ptx_in(&entry.with_extension(""), &source.path, moved)?,
        quotes: quotes.collect(),
        ..Code::default()
    })
}

/// It writes Triton, so its PTX counts in the lines of that.
pub fn helion(entry: &Path, source: &SavedSource) -> Option<Code> {
    let symbol = entry.file_stem()?.to_str()?;
    let mut kernels = source.python()?.kernels.iter().map(|it| &it.definition);
    let definition = kernels.find(|it| symbol.strip_prefix("_helion_") == Some(&it.name))?;
    let ptx = files::read_text(entry).ok()?;
    let directive = |line: &str| parse_file_directive(line.trim()).filter(|(index, _)| *index == 1);
    let (old_directive, (_, file)) = ptx
        .lines()
        .find_map(|line| Some((line, directive(line)?)))?;
    let triton = files::read_text(Path::new(&file.path)).ok()?;
    let name = source.path.file_name()?.to_str()?;
    let generated = helion::Generated::new(&triton, name);
    let (first_quoted, _) = generated.quotes.iter().min()?;
    // What comes before the first statement belongs to the header, wherever that was.
    let header = definition.name_line.min(first_quoted.up(1));

    let in_comment = regex::escape(file_name(&file.path));
    let places = Regex::new(&format!(
        r"(\.loc\s+1\s+|inlined_at\s+1\s+|{in_comment}:)([0-9]+)"
    ))
    .ok()?;
    let moved = |found: &Captures| {
        let line = found[2].parse().ok().and_then(Line::from_number);
        let origin = line.and_then(|line| *generated.origins.get(line.index())?);
        let lead = found[1].replace(file_name(&file.path), name);
        format!("{lead}{}", origin.unwrap_or(header))
    };
    let ptx = ptx.replace(
        old_directive,
        &file_directive(1, &source.path.to_string_lossy()),
    );
    let metadata = files::read_text(&entry.with_extension("json")).ok()?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata).ok()?;
    let launch = Launch {
        grid: helion::grid(&triton, symbol),
        shared_bytes: metadata["shared"].as_u64(),
        ..Launch::default()
    };
    Some(Code {
        ptx: places.replace_all(&ptx, moved).into(),
        launches: vec![(symbol.into(), launch)],
        quotes: generated.quotes,
    })
}

/// Its cubin is inside a library for the host, whose source has the launch.
pub fn tilelang(entry: &Path, source: &SavedSource) -> Option<Code> {
    let device = cuda_of(&entry.with_file_name("device_kernel.cu"), source)?;
    let host = files::read_text(&entry.with_file_name("host_kernel.cu")).unwrap_or_default();
    Some(Code {
        ptx: ptx_in(entry, &source.path, |file, line| {
            is_at(file, source).then_some(line)
        })?,
        launches: tilelang::launches(&host, &device),
        quotes: Vec::new(),
    })
}

/// Generated CUDA, if a `#line` in it names the source.
fn cuda_of(path: &Path, source: &SavedSource) -> Option<String> {
    let text = files::read_text(path).ok()?;
    let directives = text.lines().filter(|line| line.starts_with("#line "));
    let named: rustc_hash::FxHashSet<_> = directives
        .filter_map(|line| line.split('"').nth(1))
        .collect();
    let is_own = named.iter().any(|file| is_at(file, source));
    is_own.then_some(text)
}
