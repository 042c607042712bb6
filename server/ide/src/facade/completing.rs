//! Has the local ptxas fill in what no profile says about the kernels of a program, and waits for
//! it.

use std::sync::Arc;

use analysis::local_build::LocalBuilds;
use analysis::selection::local;
use workspace::cuda::{
    Depth, MAX_STATEMENTS_BUILT_WHOLE, MAX_STATEMENTS_CHECKED, MAX_STATEMENTS_OF_FUNCTION, build,
    build_compiled,
};

use crate::program::Program;
use crate::progress::Stage;

/// In a large file. For more, one run of ptxas on all of it is quicker.
const MAX_KERNELS_BUILT_SINGLY: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    Never,
    /// For registers alone, and only if that is quick.
    IfQuick,
    /// For spills and warnings too.
    Always,
}

pub fn complete(program: &mut Program, is_wanted: impl Fn(&str) -> bool, effort: Effort) {
    if effort == Effort::Never {
        return;
    }
    let count = program.texts.len();
    let texts = program.texts.iter_mut();
    for text in program.progress.each(Stage::Assembling, texts) {
        let view = &text.view;
        if text.module.is_some() || !view.settings.ptxas.enabled {
            continue;
        }
        let is_thorough = effort == Effort::Always;
        if let Some(compiled) = &text.compiled {
            // Only the commands that show lines have a use for live registers.
            let depth = if is_thorough {
                Depth::Resources
            } else {
                text.depth_among(count)
            };
            let is_needed = text.entries().any(|entry| is_wanted(&entry.name));
            let build = || build_compiled(&compiled.compilation, &text.ptxas_options(), depth);
            text.view = Arc::new(view.with_builds(is_needed.then(build).unwrap_or_default()));
            continue;
        }
        let entries = view.entries().filter(|entry| is_wanted(&entry.name));
        let unknown: Vec<_> = entries
            .filter(|entry| local::is_wanted(view.evidence.records(&entry.name), is_thorough))
            .cloned()
            .collect();
        let own: usize = unknown.iter().map(|entry| entry.statements.len()).sum();
        let all = view.document.statement_count();
        let most = if is_thorough {
            MAX_STATEMENTS_CHECKED
        } else {
            MAX_STATEMENTS_BUILT_WHOLE
        };
        let build = |functions| {
            build(
                &view.document,
                functions,
                Depth::Resources,
                &view.settings.ptxas_options(),
            )
        };
        let builds = match unknown.len() {
            0 => continue,
            _ if all <= MAX_STATEMENTS_BUILT_WHOLE => build(None),
            1..=MAX_KERNELS_BUILT_SINGLY if own <= most => build(Some(unknown)),
            _ if all <= most => build(None),
            _ => LocalBuilds {
                is_too_large: true,
                ..LocalBuilds::default()
            },
        };
        text.view = Arc::new(view.with_builds(builds));
    }
}

/// Builds a text again, with nvdisasm, if a kernel in it spills or the user wants every line's live
/// registers.
pub fn add_live_registers(program: &mut Program, is_wanted: impl Fn(&str) -> bool) {
    let files = program
        .texts
        .iter_mut()
        .filter(|text| text.module.is_none() && text.compiled.is_none());
    for text in files.filter(|text| text.view.settings.ptxas.enabled) {
        let view = &text.view;
        let spills = |entry| view.kernel(entry).facts.resources.spill_store_bytes > Some(0);
        let entries = view.entries().filter(|entry| is_wanted(&entry.name));
        let mut entries =
            entries.filter(|entry| view.settings.hints.live_registers || spills(entry));
        let functions = match view.document.statement_count() {
            ..=MAX_STATEMENTS_BUILT_WHOLE => entries.next().map(|_| None),
            _ if view
                .entries()
                .filter(|entry| is_wanted(&entry.name))
                .count()
                > 1 =>
            {
                None
            }
            _ => entries
                .find(|it| it.statements.len() <= MAX_STATEMENTS_OF_FUNCTION)
                .map(|it| Some(vec![it.clone()])),
        };
        drop(entries);
        if let Some(functions) = functions {
            let builds = build(
                &view.document,
                functions,
                Depth::MachineCode,
                &text.ptxas_options(),
            );
            text.view = Arc::new(view.with_builds(builds));
        }
    }
}
