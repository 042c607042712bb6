//! A stall lands on the instruction that waits. This finds the loads that it waits for.

use std::ops::Range;
use std::sync::OnceLock;

use model::flow::Flow;
use profiles::{Row, StallReason};
use ptx::{Function, Mnemonic, Space};
use rustc_hash::{FxHashMap, FxHashSet};

use super::kernel_code::{KernelCode, loaded_space};
use super::reference::Reference;

/// How many instructions are looked through for one stall.
const MAX_STEPS: usize = 256;

#[derive(Default)]
pub struct Blame {
    /// By row, the statements of the loads that it waits for.
    pub waits_for: FxHashMap<usize, Vec<usize>>,
    /// By a load's statement, the samples spent waiting for it. A wait for several loads is split
    /// evenly.
    pub caused: FxHashMap<usize, u64>,
    /// By a load's statement, the memory that its machine code reads.
    pub spaces: FxHashMap<usize, Space>,
}

impl Blame {
    /// From the machine code, which names what each instruction waits for.
    pub fn by_scoreboards(reference: &Reference, rows: Range<usize>, code: &KernelCode) -> Self {
        let mut blame = Self::default();
        let own = &reference.rows()[rows.clone()];
        let row_of = |place| {
            let (_, line) = code
                .code()
                .ptx_line(place)
                .filter(|&(module, _)| module == reference.module)?;
            Some(rows.start + own.binary_search_by_key(&line, |row| row.line).ok()?)
        };
        for wait in code.waits() {
            let Some((waiter, cause)) = row_of(wait.waiter).zip(row_of(wait.cause)) else {
                continue;
            };
            let is_main =
                main_stalls(&reference.rows()[waiter]).any(|(reason, _)| *reason == wait.reason);
            if let Some(space) = loaded_space(wait.operation)
                && is_main
                && waiter != cause
            {
                let load = reference.statement(cause).index;
                blame.add(waiter, load, wait.samples);
                blame.spaces.insert(load, space);
            }
        }
        blame
    }

    /// From the PTX alone, for machine code that is not decoded. It is a guess at what the
    /// assembler did.
    pub fn by_data_flow(reference: &Reference, rows: Range<usize>, function: &Function) -> Self {
        let mut blame = Self::default();
        let flow = OnceLock::new();
        for (index, row) in rows.clone().zip(&reference.rows()[rows]) {
            for (reason, samples) in
                main_stalls(row).filter(|(reason, _)| reason.ends_with("scoreboard"))
            {
                let Some(flow) = flow.get_or_init(|| Flow::new(&reference.text, function)) else {
                    return blame;
                };
                let statements = reference.statements_of(index);
                let loads: Vec<_> = statements
                    .flat_map(|it| awaited_loads(flow, it.index, reason))
                    .collect();
                loads
                    .iter()
                    .for_each(|&load| blame.add(index, load, samples / loads.len() as u64));
            }
        }
        blame
    }

    fn add(&mut self, row: usize, load: usize, samples: u64) {
        let caused = self.caused.entry(load).or_default();
        *caused = caused.saturating_add(samples);
        let loads = self.waits_for.entry(row).or_default();
        if !loads.contains(&load) {
            loads.push(load);
        }
    }
}

/// A few stray samples do not make a line one that waits.
pub(crate) fn main_stalls(row: &Row) -> impl Iterator<Item = &(StallReason, u64)> {
    row.detail
        .iter()
        .flat_map(|detail| &detail.stalls)
        .filter(|(_, samples)| *samples > row.cost / 4)
}

/// The loads, in order, whose results a statement reads and for which a warp waits with that stall
/// reason.
pub fn awaited_loads(flow: &Flow, statement: usize, reason: &str) -> Vec<usize> {
    let spaces: &[_] = match reason {
        "long_scoreboard" => &[Space::Global, Space::Local, Space::Generic, Space::Texture],
        "short_scoreboard" => &[Space::Shared],
        _ => return Vec::new(),
    };
    let mut loads = Vec::new();
    let mut seen = FxHashSet::default();
    let mut pending = vec![statement];
    for _ in 0..MAX_STEPS {
        let Some((index, reader)) = pending
            .pop()
            .and_then(|index| Some((index, flow.body.instruction(index)?)))
        else {
            break;
        };
        for write in reader
            .reads()
            .into_iter()
            .flat_map(|name| flow.reaching_writes(index, &name.text))
        {
            let Some(writer) = flow.body.instruction(write).map(|writer| writer.mnemonic()) else {
                continue;
            };
            if writer.space().is_some_and(|space| spaces.contains(&space)) {
                loads.push(write);
            } else if folds_into(writer, reader.mnemonic()) && seen.insert(write) {
                pending.push(write);
            }
        }
    }
    loads.sort_unstable();
    loads.dedup();
    loads
}

/// Whether the assembler can make the writer a part of the reader, which then does the waiting.
fn folds_into(writer: Mnemonic, reader: Mnemonic) -> bool {
    match writer.opcode() {
        "mov" | "cvt" | "cvta" | "neg" | "abs" | "not" => true,
        // A product and a sum become one multiply-add, unless the product names its rounding.
        "mul" => {
            matches!(reader.opcode(), "add" | "sub")
                && !["rn", "rz", "rm", "rp"].iter().any(|r| writer.has(r))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use ptx::Document;

    use super::*;

    /// The lines that the last one waits for.
    fn awaited(text: &str, reason: &str) -> Vec<u64> {
        let document = Document::new(text);
        let flow = Flow::of_statements(&document, 0..document.statement_count()).unwrap();
        let loads = awaited_loads(&flow, document.statement_count() - 1, reason);
        loads
            .into_iter()
            .map(|load| document.statement(load).line().number())
            .collect()
    }

    #[test]
    fn each_reason_has_its_own_loads() {
        let text = "ld.global.f32 a, [p];\nld.shared.f32 b, [q];\nld.param.f32 c, [n];\nfma.rn.f32 d, a, b, c;";
        assert_eq!(awaited(text, "long_scoreboard"), [1]);
        assert_eq!(awaited(text, "short_scoreboard"), [2]);
        assert!(awaited(text, "barrier").is_empty());
    }

    #[test]
    fn follows_moves_and_unpacking_but_not_arithmetic() {
        let text = "mov.u32 a, 0;\n@p ld.global.b32 {a}, [p];\nmov.b32 {lo, hi}, a;\ncvt.f32.f16 b, lo;\n\
                    ld.global.f32 c, [q];\nex2.approx.f32 d, c;\nsub.f32 e, b, d;";
        assert_eq!(awaited(text, "long_scoreboard"), [2]);
    }

    #[test]
    fn follows_a_product_that_can_be_fused() {
        let text = |mul| format!("ld.f32 a, [p];\n{mul} b, a, a;\nadd.f32 c, b, b;");
        assert_eq!(awaited(&text("mul.f32"), "long_scoreboard"), [1]);
        assert!(awaited(&text("mul.rn.f32"), "long_scoreboard").is_empty());
    }

    #[test]
    fn a_load_can_wait_for_its_own_last_round() {
        assert_eq!(
            awaited(
                "L: mov.u64 p, q;\nld.u64 q, [p];\n@c bra L;\nst.u64 [q], p;",
                "long_scoreboard"
            ),
            [2]
        );
    }
}
