//! From a line of PTX or machine code to its source and back, and the lines that match when both are open.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use ide::View;
use ide::compiled::{Instance, export};
use ide::line_map::{LineMap, lines_in};
use ide::types::{
    Evidence, Line, MeasuredLine, Metric, SourceFile, file_name, is_named, is_same_text,
};
use serde::{Deserialize, Serialize};
use tower_lsp_server::ls_types::{MessageType, Uri};

use super::places::{self, FileLine};
use super::session::Session;
use super::snapshot::{PtxSnapshot, Snapshot, SourceSnapshot};
use super::uris::name_of;

const ADD_LINE_INFO: &str = "Compile with -lineinfo";

#[derive(Deserialize)]
pub struct LineParams {
    pub uri: Uri,
    pub line: Line,
    /// The document of the other kind.
    pub other: Option<Uri>,
}

#[derive(Default, Serialize)]
pub struct MatchingLines {
    /// In the document that was asked about: the lines that belong with the given one.
    own: Vec<Line>,
    other: Vec<Line>,
}

/// PTX or machine code, or a part of it, with the source of each line.
struct Code<'a> {
    map: Arc<LineMap>,
    evidence: &'a Evidence,
    path: Option<&'a Path>,
}

impl<'a> Code<'a> {
    /// With a line, only the function around it is wanted. `None` for a source file.
    fn of(open: &'a Snapshot, around: Option<Line>) -> Option<Self> {
        match open {
            Snapshot::Ptx(ptx) => Some(Self {
                map: match around {
                    Some(line) => Arc::new(map_around(&ptx.view, line)?),
                    None => whole_map(&ptx.session, &ptx.view),
                },
                evidence: &ptx.view.evidence,
                path: ptx.path.as_deref(),
            }),
            Snapshot::Listing(listing) => Some(Self {
                map: Arc::new(LineMap::new(listing.lines().sources())),
                evidence: &listing.view.evidence,
                path: None,
            }),
            Snapshot::Source(_) => None,
        }
    }

    /// Its files that were compiled from exactly the text of the source.
    fn files_of(&self, source: &SourceSnapshot) -> Vec<Arc<SourceFile>> {
        let path = name_of(&source.uri);
        let has_text = |file: &SourceFile| {
            places::compiled_text(&source.session, self.evidence, self.path, file)
                .is_some_and(|text| is_same_text(&text, &source.text))
        };
        let mut files = self.map.files();
        files.retain(|file| is_named(&file.path, file_name(&path)) && has_text(file));
        files
    }
}

/// `instance` is the compiled kernel that a lens stands for.
pub fn counterpart(open: &Snapshot, line: Line, instance: Option<usize>) -> Result<FileLine> {
    let place = match open {
        Snapshot::Source(source) => ptx_of(source, line, instance)?,
        Snapshot::Ptx(_) | Snapshot::Listing(_) => source_of(open, line)?,
    };
    super::baselines::carry_baseline(open, &place.uri);
    Ok(place)
}

/// Nothing matches a source text other than the one that was compiled.
pub fn matching_lines(open: &Snapshot, line: Line, other: &Snapshot) -> MatchingLines {
    let mut matching = MatchingLines::default();
    if let Snapshot::Source(source) = other
        && let Some(code) = Code::of(open, Some(line))
    {
        let files = code.files_of(source);
        if let Some(chain) = code.map.source_on(line) {
            matching.other = lines_in(chain, &files).collect();
        }
        if let Some(&innermost) = matching.other.first() {
            matching.own = code.map.ptx_of(&files, innermost);
        }
    } else if let Snapshot::Source(source) = open
        && let Some(code) = Code::of(other, None)
    {
        matching.other = code.map.ptx_of(&code.files_of(source), line);
        if !matching.other.is_empty() {
            matching.own = vec![line];
        }
    }
    matching
}

/// The line that the user wrote, where the code was inlined; failing that, the outermost that can
/// be opened.
fn source_of(open: &Snapshot, line: Line) -> Result<FileLine> {
    let session = open.session();
    let code = Code::of(open, Some(line))
        .with_context(|| format!("line {line} of {} is in no function", name_of(open.uri())))?;
    let chain = code
        .map
        .source_near(line)
        .with_context(|| format!("this code does not name its source. {ADD_LINE_INFO}"))?;
    let mut attempts = chain.iter().rev().map(|(file, line)| {
        Ok((
            places::find_source(session, code.evidence, code.path, file)?,
            *line,
        ))
    });
    let outermost: Result<_> = attempts.next().context(ADD_LINE_INFO)?;
    let (found, line) = outermost.or_else(|problem| attempts.flatten().next().ok_or(problem))?;
    let place = FileLine::new(session, &found.path, line)?;
    if !found.is_as_compiled {
        let message = format!(
            "{} has changed since it was compiled, so line {line} may have moved.",
            name_of(&place.uri)
        );
        session.client.show(MessageType::WARNING, message);
    }
    Ok(place)
}

/// A measured line leads to its costliest instruction, and any other to the first of the next line
/// that has code.
fn ptx_of(source: &SourceSnapshot, line: Line, instance: Option<usize>) -> Result<FileLine> {
    let session = &source.session;
    let texts = source
        .view
        .iter()
        .flat_map(|view| &view.program.texts)
        .collect::<Vec<_>>();
    let lines = source.lines();
    if let Some(row) = lines.measured().on(line).first() {
        let Some(text) = texts.get(row.code) else {
            let (path, line) = super::machine_code::of_source(source, None, Some(line))?;
            return FileLine::new(session, &path, line);
        };
        let place = FileLine::new(session, &places::ptx_path(session, text)?, row.own_line)?;
        return Ok(in_open_file(session, &text.view, place));
    }
    if let Some((instance, line)) = lines.compiled_ptx(line, instance) {
        return compiled_place(session, instance, line);
    }
    let first_instruction = |view: &Arc<View>, path: Option<&Path>| {
        let code = Code {
            map: whole_map(session, view),
            evidence: &view.evidence,
            path,
        };
        let files = code.files_of(source);
        let map = &code.map;
        map.ptx_of(&files, map.line_with_code(&files, line)?)
            .first()
            .copied()
    };
    for open in PtxSnapshot::take_all(session) {
        if let Some(line) = first_instruction(&open.view, open.path.as_deref()) {
            return Ok(FileLine {
                uri: open.uri,
                line,
            });
        }
    }
    for text in texts.into_iter().filter(|text| text.compiled.is_none()) {
        if let Some(line) =
            first_instruction(&text.view, text.module.is_none().then_some(&text.name))
        {
            return FileLine::new(session, &places::ptx_path(session, text)?, line);
        }
    }
    bail!(
        "no PTX is known of {} as it is now. {ADD_LINE_INFO}, and open the PTX or profile it",
        name_of(&source.uri)
    )
}

/// A build's PTX is written out for this.
fn compiled_place(session: &Session, instance: &Instance, line: Line) -> Result<FileLine> {
    let compilation = &instance.compiled.compilation;
    if !compilation.is_built() {
        return FileLine::new(session, &compilation.path, line);
    }
    let (text, line) = export::with_launches(&instance.view, line);
    let origin = &compilation.sources[0].file.path;
    FileLine::new(
        session,
        &session
            .scratch
            .read_only(origin, &compilation.path.to_string_lossy(), &text)?,
        line,
    )
}

/// The same instruction in a PTX file that is open: the measured one with edits above that line, or
/// another build.
fn in_open_file(session: &Arc<Session>, measured: &View, place: FileLine) -> FileLine {
    let Some(wanted) = measured.measured_on(place.line) else {
        return place;
    };
    let run = &wanted.measurement.context.path;
    let row = wanted.measurement.raw.line;
    let is_same = |found: &MeasuredLine| {
        found.measurement.context.path == *run
            && found.measurement.raw.line == row
            && found.kernel == wanted.kernel
    };
    let mut open = PtxSnapshot::take_all(session);
    open.retain(|file| file.view.evidence.runs().any(|own| own.path == *run));
    open.sort_by_key(|file| file.uri != place.uri);
    let find = |file: PtxSnapshot| {
        Some(FileLine {
            line: file
                .view
                .hottest(Metric::Cost, None, 1, is_same)
                .pop()?
                .line,
            uri: file.uri,
        })
    };
    open.into_iter().find_map(find).unwrap_or(place)
}

fn map_around(view: &View, line: Line) -> Option<LineMap> {
    let function = view
        .document
        .function_at(view.document.statements_on(line.alone()).start)?;
    Some(LineMap::of_function(view, &function))
}

/// It is asked for at each move of the cursor, so the last one is kept.
fn whole_map(session: &Session, view: &Arc<View>) -> Arc<LineMap> {
    let mut kept = session.line_map.lock();
    if let Some((kept_view, map)) = &*kept
        && std::ptr::eq(kept_view.as_ptr(), Arc::as_ptr(view))
    {
        return map.clone();
    }
    let map = Arc::new(LineMap::of_text(view));
    *kept = Some((Arc::downgrade(view), map.clone()));
    map
}
