//! Which entries of Triton's cache are of a function's present text.

use std::sync::{Arc, OnceLock};

use base::Arch;
use source::{Definition, python};

use crate::compilation::{
    Compilation, Compiled, CompiledKernel, CompiledSource, Freshness, Gap, SavedSource, SourceCode,
};

/// Every configuration of each function, the newest first.
pub fn configurations(
    code: &SourceCode,
    saved: &Arc<SavedSource>,
    architecture: Option<Arch>,
    gaps: &mut Vec<Gap>,
) -> Vec<Compiled> {
    let mut shown = Vec::<Compiled>::new();
    let mut refused = Vec::new();
    for entry in code
        .compilations
        .iter()
        .filter(|it| it.configuration().is_some())
    {
        match of_present_text(entry, saved) {
            Some(compiled) if shown.iter().any(|newer| replaces(newer, &compiled)) => {}
            Some(compiled) => shown.push(compiled),
            None => {
                refused.extend(function_of(entry, saved).map(|function| &function.definition.name))
            }
        }
    }
    let definitions = || {
        shown
            .iter()
            .filter_map(|compiled| compiled.kernels[0].definition.as_ref())
    };
    refused.retain(|name| definitions().all(|definition| definition.name != **name));
    refused.sort_unstable();
    refused.dedup();
    gaps.extend(refused.into_iter().cloned().map(Gap::OtherText));
    if code.unread_entries > 0 {
        gaps.push(Gap::UnreadEntries(code.unread_entries));
    }

    if shown.iter().any(|it| it.compilation.is_for(architecture)) {
        shown.retain(|it| it.compilation.is_for(architecture));
    }
    shown
}

fn of_present_text(entry: &Arc<Compilation>, saved: &Arc<SavedSource>) -> Option<Compiled> {
    let first_seen = &entry.sources[0].file;
    let present = function_of(entry, saved)?;
    let (fit, freshness) = match fit(entry, first_seen) {
        // An edit that was seen tells more than the positions can.
        Some(earlier) if earlier.fingerprint != present.fingerprint => return None,
        Some(earlier) if entry.stamp.modified >= first_seen.stamp.modified => {
            (earlier, Freshness::Current)
        }
        Some(earlier) => (earlier, Freshness::Unconfirmed),
        None => (fit(entry, saved)?, Freshness::Unconfirmed),
    };
    let symbol = entry
        .document
        .functions()
        .iter()
        .find(|function| function.is_entry)?
        .name
        .clone();
    Some(Compiled {
        compilation: entry.clone(),
        source: CompiledSource {
            file: fit.file,
            recorded: entry.sources[0].recorded.clone(),
        },
        freshness,
        kernels: vec![CompiledKernel {
            symbol,
            definition: Some(fit.definition),
        }],
    })
}

/// A text whose lines the entry's positions count in, and its function there.
struct Fit {
    file: Arc<SavedSource>,
    definition: Definition,
    fingerprint: u64,
}

fn fit(entry: &Compilation, file: &Arc<SavedSource>) -> Option<Fit> {
    let outline = file.python()?;
    let positions = &entry.configuration()?.positions;
    let function = function_of(entry, file)?;
    let mut fit = Fit {
        file: file.clone(),
        definition: function.definition.clone(),
        fingerprint: function.fingerprint,
    };
    if outline.fits(function, positions) {
        return Some(fit);
    }
    let shift = outline.shift(function, positions)?;
    let lines = &function.definition.lines;
    fit.definition.lines = shift.compiled_line(lines.start)..shift.compiled_line(lines.end);
    fit.definition.name_line = shift.compiled_line(function.definition.name_line);
    fit.file = Arc::new(SavedSource {
        path: file.path.clone(),
        stamp: file.stamp,
        text: shift.undo(&file.text),
        outline: OnceLock::new(),
    });
    Some(fit)
}

/// The one with the longest name that the kernel's starts with. Among namesakes, the one that its
/// code starts in.
fn function_of<'a>(entry: &Compilation, file: &'a SavedSource) -> Option<&'a python::Function> {
    let kernel = entry.path.file_stem()?.to_str()?;
    let (start, _) = entry.configuration()?.positions.first()?;
    let named = file
        .python()?
        .functions
        .iter()
        .filter(|function| kernel.starts_with(&function.definition.name));
    named.max_by_key(|function| {
        (
            function.definition.name.len(),
            function.definition.lines.contains(start),
        )
    })
}

/// Triton compiles a configuration again only if its function has changed or moved.
fn replaces(newer: &Compiled, older: &Compiled) -> bool {
    let key = |it: &Compiled| {
        let configuration = it.compilation.configuration()?;
        let architecture = it.compilation.architecture();
        Some((
            it.kernels[0].symbol.clone(),
            architecture,
            configuration.warps,
            configuration.stages,
            configuration.shared_bytes(),
            configuration.specialisation.clone(),
        ))
    };
    let line = |it: &Compiled| {
        it.kernels[0]
            .definition
            .as_ref()
            .map(|definition| definition.name_line)
    };
    key(newer) == key(older) && (newer.freshness < older.freshness || line(newer) != line(older))
}
