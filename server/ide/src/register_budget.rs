//! `setmaxnreg.inc` waits until the block has the registers. If it never will, the kernel hangs, and ptxas says nothing.

use std::collections::BTreeMap;
use std::ops::Range;

use analysis::occupancy::LaunchBounds;
use ptx::{Document, Mnemonic, Role};

use super::diagnostic::{Diagnostic, Severity};

const WARPGROUP_THREADS: u64 = 128;

struct Request {
    range: Range<usize>,
    is_increase: bool,
    registers: u64,
}

pub fn diagnostics(document: &Document) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for (start, requests) in requests(document) {
        let Some(entry) = document.function_at(start) else {
            continue;
        };
        let bounds = LaunchBounds::of_header(document, &entry);
        let Some((threads, by_block)) = bounds
            .required_threads
            .or(bounds.most_threads)
            .zip(bounds.registers_by_block())
        else {
            continue;
        };
        // Registers are given out eight at a time.
        let at_launch = bounds.most_registers.unwrap_or(by_block).min(by_block) / 8 * 8;
        found.extend(shortfall(
            &requests,
            threads.div_ceil(WARPGROUP_THREADS),
            at_launch,
        ));
    }
    found
}

/// By the first statement of their kernel.
fn requests(document: &Document) -> BTreeMap<usize, Vec<Request>> {
    let mut by_kernel = BTreeMap::<_, Vec<_>>::new();
    let may_have_any = document
        .modules()
        .iter()
        .any(|it| it.target.is_some_and(|target| target.suffix.is_some()));
    let bytes = if may_have_any {
        0..document.rope().len_bytes()
    } else {
        0..0
    };
    document.find_words("setmaxnreg", false, bytes, |phrase, word| {
        let (Some(statement), Role::Opcode) = (phrase.statement, word.role) else {
            return;
        };
        let count = phrase
            .code()
            .find(|word| word.role == Role::Number)
            .and_then(|word| phrase.text(word).parse().ok());
        if let Some((function, registers)) = document.function_at(statement.index).zip(count) {
            let is_increase = Mnemonic::of(&statement.text()).has("inc");
            by_kernel
                .entry(function.statements.start)
                .or_default()
                .push(Request {
                    range: statement.range(),
                    is_increase,
                    registers,
                });
        }
    });
    by_kernel
}

/// Which warpgroup runs which request is not worked out, so only what fails in every assignment is
/// a warning.
fn shortfall(requests: &[Request], warpgroups: u64, at_launch: u64) -> Option<Diagnostic> {
    let largest = requests
        .iter()
        .filter(|it| it.is_increase)
        .max_by_key(|it| it.registers)?;
    let lowest = requests
        .iter()
        .filter(|it| !it.is_increase)
        .map(|it| it.registers)
        .fold(at_launch, u64::min);
    let others = warpgroups.checked_sub(1)?;
    let most = largest.registers.min(256);
    let budget = warpgroups * at_launch;
    let is_one_producer_design = requests
        .iter()
        .all(|it| it.registers == most || it.registers == lowest);
    let (severity, case, needed) = match (most + others * lowest, others * most + lowest) {
        (least, _) if least > budget => (
            Severity::Warning,
            "Even if only one warpgroup runs this",
            least,
        ),
        (_, usual) if usual > budget && is_one_producer_design => {
            (Severity::Info, "If all warpgroups but one run this", usual)
        }
        _ => return None,
    };
    let [needed, budget] =
        [needed, budget].map(|each| super::words::grouped(each * WARPGROUP_THREADS));
    let message = format!(
        "{case}, the block needs {needed} registers and has {budget}, so it waits for ever."
    );
    Some(Diagnostic {
        range: largest.range.clone(),
        severity,
        code: "register-budget",
        message,
        related: None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn severity(threads: u32, [up, down]: [u32; 2]) -> Option<Severity> {
        let body = format!(
            "setmaxnreg.inc.sync.aligned.u32 {up};\nsetmaxnreg.dec.sync.aligned.u32 {down};"
        );
        let document = Document::new(&format!(
            ".version 8.3\n.target sm_90a\n.entry k() .reqntid {threads} {{\n{body}\n}}"
        ));
        diagnostics(&document).first().map(|found| found.severity)
    }

    #[test]
    fn the_requests_must_fit_what_the_block_was_launched_with() {
        assert_eq!(
            [severity(384, [232, 40]), severity(384, [240, 24])],
            [None; 2]
        );
        assert_eq!(severity(384, [240, 40]), Some(Severity::Info));
        assert_eq!(severity(512, [240, 96]), Some(Severity::Warning));
    }
}
