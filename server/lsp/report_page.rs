//! `ptx-lsp/report`: a report's overview, with the places where an editor can open each of its items.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use ide::advice::Advice;
use ide::facade::Effort;
use ide::items::LineItem;
use ide::overview::{Located, Overview, TimedKernel};
use ide::program::Program;
use ide::types::{Choice, SourceFile};
use ide::words;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use serde_json::{Value, json};

use super::places::{self, FileLine};
use super::requests::{analysis_at, program_at};
use super::session::Session;
use super::{baselines, trace_page};
use crate::roofline;

/// Finds each file once.
struct Locator<'a> {
    session: &'a Session,
    program: &'a Program,
    ptx_paths: Vec<PathBuf>,
    sources: FxHashMap<Arc<SourceFile>, Option<PathBuf>>,
}

pub fn report(session: &Session, path: &Path) -> Result<Value> {
    let program = program_at(session, path, &Choice::default())?;
    page(session, path, &program)
}

fn page(session: &Session, path: &Path, program: &Program) -> Result<Value> {
    let Overview {
        summary,
        kernels,
        advice,
        remarks,
        lines,
        launches,
        notes,
        missing,
    } = Overview::new(program);
    let ptx_paths = program
        .texts
        .iter()
        .map(|text| places::ptx_path(session, text))
        .collect::<Result<_>>()?;
    let mut locator = Locator {
        session,
        program,
        ptx_paths,
        sources: FxHashMap::default(),
    };

    let records = program
        .profiles
        .iter()
        .flat_map(|report| &report.recording.profile.kernels);
    let with_code: FxHashSet<_> = records
        .filter(|it| it.code.is_some())
        .map(|it| it.name.as_str())
        .collect();
    // The argument of `showMachineCode`.
    let machine_code = |kernel: &Arc<str>, offset: Option<u64>| {
        json!(
            with_code
                .contains(&**kernel)
                .then(|| json!({"path": path, "kernel": kernel, "offset": offset}))
        )
    };
    let with_machine_code = |kernel: &Located<TimedKernel>| {
        let mut item = locator.with_places(kernel);
        item["places"]["machine_code"] = machine_code(&kernel.item.item.name, None);
        item
    };
    let kernels: Vec<_> = kernels.iter().map(with_machine_code).collect();
    let with_worth = |advice: &Located<Advice>| {
        let mut item = locator.with_places(advice);
        item["worth"] = json!(advice.item.worth_text());
        if advice.item.offset.is_some() {
            item["places"]["machine_code"] = machine_code(&advice.item.kernel, advice.item.offset);
        }
        item
    };
    let advice: Vec<_> = advice.iter().map(with_worth).collect();
    let with_parts = |line: &Located<LineItem>| {
        let mut item = locator.with_places(line);
        item["parts"] = json!(line.item.parts);
        item
    };
    let lines: Vec<_> = lines.iter().map(with_parts).collect();
    if let Some(trace) = trace_page::of_program(session, path, program) {
        return Ok(json!({
            "summary": trace["summary"], "kernels": kernels, "trace": trace, "notes": notes,
            "advice": [], "remarks": [], "lines": [], "launches": [],
        }));
    }
    Ok(json!({
        "summary": summary, "kernels": kernels, "advice": advice, "remarks": remarks, "lines": lines,
        "launches": launches, "notes": notes, "missing": missing,
    }))
}

/// `ptx-lsp/roofline`. It takes nvdisasm, so a page asks for it once the rest is shown. The same
/// models add to the advice, so the rest comes again.
pub fn roofline(session: &Arc<Session>, path: &Path) -> Result<Value> {
    let analysis = analysis_at(session, path, Choice::default(), Effort::Always)?;
    let baseline = baselines::of_report(session, &analysis)?;
    let mut kernels = analysis.program.versions(|_| true);
    kernels.sort_by_cached_key(|version| version.item.rank());
    let marks = ide::roofline::marks(&kernels, baseline.as_deref());
    let marks: Vec<_> = marks.take(roofline::MAX_KERNELS).collect();
    let mut answer = json!({
        "report": page(session, path, &analysis.program)?,
        "html": roofline::svg::figure(&marks).into_string(),
        "plot": roofline::text::plot(&marks),
        "lines": roofline::text::legend(&marks),
    });
    if let Some(baseline) = baseline {
        let name = words::printable(&baseline.name);
        answer["baseline"] = if marks.iter().any(|mark| mark.before.is_some()) {
            json!(format!("The baseline is {name}."))
        } else {
            json!(format!(
                "The baseline, {name}, has a point for none of these kernels."
            ))
        };
    }
    Ok(answer)
}

impl Locator<'_> {
    fn with_places<T: Serialize>(&mut self, located: &Located<T>) -> Value {
        let ptx = located
            .ptx
            .and_then(|(text, line)| FileLine::new(self.session, &self.ptx_paths[text], line).ok());
        let mut item = json!(located.item);
        item["places"] = json!({"ptx": ptx, "source": self.source_of(located)});
        item
    }

    /// A file that has changed since the run is not offered: the line would be another.
    fn source_of<T>(&mut self, located: &Located<T>) -> Option<FileLine> {
        let view = &self.program.texts[located.ptx?.0].view;
        let (file, line) = located.source.last()?;
        let find = || {
            let found = places::find_source(self.session, &view.evidence, None, file).ok()?;
            found.is_as_compiled.then_some(found.path)
        };
        FileLine::new(
            self.session,
            self.sources
                .entry(file.clone())
                .or_insert_with(find)
                .as_ref()?,
            *line,
        )
        .ok()
    }
}
