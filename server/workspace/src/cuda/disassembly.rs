//! Runs nvdisasm on some functions of a cubin, and reads its listing.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use profiles::listing::{Disassembled, Disassembly};
use regex::{Captures, Regex};
use rustc_hash::FxHashMap;
use sass::cubin::{CodeAddress, Cubin, Function};

use crate::process::{self, TimeLimit};

/// With more, the command line could grow too long, and all functions are listed instead.
const MAX_NAMED_FUNCTIONS: usize = 1000;
/// About two million instructions.
const MAX_LISTING_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Text,
    /// Where this nvdisasm can give them. They take it up to four times as long.
    LiveRegisters,
}

/// `folder` is for its files.
pub fn disassemble(
    nvdisasm: &Path,
    cubin: &Cubin,
    functions: &[&Function],
    detail: Detail,
    folder: &Path,
    limit: &TimeLimit,
) -> Result<Disassembly> {
    let run = |arguments: &[&str]| {
        let mut command = std::process::Command::new(nvdisasm);
        command.args(arguments).current_dir(folder);
        let listing = process::run_keeping(command, limit, MAX_LISTING_BYTES)?;
        ensure!(
            !listing.is_cut,
            "its listing is larger than the limit of 256 MiB"
        );
        Ok(listing)
    };
    std::fs::write(folder.join("code.cubin"), cubin.bytes())?;
    let symbols = functions
        .iter()
        .map(|function| function.symbol.to_string())
        .collect::<Vec<_>>()
        .join(",");
    let chosen: &[&str] = if functions.len() <= MAX_NAMED_FUNCTIONS {
        &["-fun", &symbols]
    } else {
        &[]
    };
    // Newer versions give no live registers for the cubins of older ones, and fail if asked.
    let attempts: &[&[&str]] = match detail {
        Detail::Text => &[&["-ndf"]],
        Detail::LiveRegisters => &[&["-lrm", "count"], &[]],
    };
    for &options in attempts {
        let listing = run(&[&["-c", "code.cubin"], chosen, options].concat())?;
        if listing.succeeded {
            return Ok(read_sections(&listing.output, functions));
        }
    }

    // Version 13 refuses the cubins of Nsight Compute 2022.1 and earlier, but not their bare code.
    let mut disassembly = Disassembly::new();
    let mut targets = bare_targets(cubin.sm);
    for function in functions {
        std::fs::write(folder.join("code.bin"), cubin.code_of(function))?;
        while let Some(target) = targets.first() {
            let listing = run(&["-b", target, "code.bin"])?;
            if listing.succeeded {
                read_section(&listing.output, function.place, &mut disassembly);
                break;
            }
            targets.remove(0);
        }
    }
    if disassembly.is_empty() {
        bail!("it cannot read this code for sm_{}", cubin.sm);
    }
    Ok(disassembly)
}

/// Volta is no longer known to nvdisasm 13, and its instructions read the same as Turing's.
fn bare_targets(sm: u32) -> Vec<String> {
    let other = match sm {
        70 | 72 => Some("SM75".into()),
        90.. => Some(format!("SM{sm}a")),
        _ => None,
    };
    [format!("SM{sm}")].into_iter().chain(other).collect()
}

fn read_sections(listing: &str, functions: &[&Function]) -> Disassembly {
    static SECTION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^\s*\.section\s+\.text\.").unwrap());
    // Linking can leave several local functions of one name. They are listed in the order of their
    // sections.
    let mut starts = FxHashMap::<&str, Vec<CodeAddress>>::default();
    for function in functions.iter().rev() {
        starts
            .entry(&function.name)
            .or_default()
            .push(function.place);
    }
    let mut disassembly = Disassembly::new();
    for section in SECTION.split(listing).skip(1) {
        let name = section.split(',').next().unwrap_or_default();
        if let Some(start) = starts.get_mut(name).and_then(Vec::pop) {
            read_section(section, start, &mut disassembly);
        }
    }
    disassembly
}

/// Labels become offsets, so that an instruction's text stands alone.
fn read_section(listing: &str, start: CodeAddress, disassembly: &mut Disassembly) {
    static TARGET: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"`\(([^()]*)\)").unwrap());
    let mut rows = Vec::new();
    let mut labels = FxHashMap::default();
    let mut waiting = Vec::new();
    for line in listing.lines() {
        let (code, columns) = line
            .split_once("// |")
            .or(line.split_once("// +"))
            .unwrap_or((line, ""));
        if let Some((offset, text)) = instruction(code.trim())
            && offset <= u32::MAX.into()
        {
            labels.extend(waiting.drain(..).map(|label| (label, offset)));
            rows.push((offset, text, live_registers(columns)));
        } else {
            waiting.extend(
                code.trim()
                    .strip_suffix(':')
                    .filter(|label| label.starts_with(".L")),
            );
        }
    }
    let target = |found: &Captures| match labels.get(&found[1]) {
        Some(offset) => format!("{offset:#x}"),
        None => found[1].rsplit('$').next().unwrap_or_default().into(),
    };
    for (offset, text, live_registers) in rows {
        let text = TARGET
            .replace_all(text, &target)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        disassembly.extend(start.plus(offset as i64).map(|place| {
            (
                place,
                Disassembled {
                    text,
                    live_registers,
                },
            )
        }));
    }
}

/// From `/*0090*/ @P0 OPCODE operands ;`. Before sm_70, braces hold two instructions that issue
/// together.
pub(super) fn instruction(code: &str) -> Option<(u64, &str)> {
    let (offset, text) = code.strip_prefix("/*")?.split_once("*/")?;
    // A spill has a remark, as in `(*"SpillRefill"*)`.
    let text = text
        .split(';')
        .next()?
        .split("(*")
        .next()?
        .trim_start_matches([' ', '\t', '{'])
        .trim_end();
    Some((u64::from_str_radix(offset, 16).ok()?, text))
}

/// The first column counts the general registers, and is blank for none.
fn live_registers(columns: &str) -> Option<u32> {
    let count = columns.split_once('|')?.0.trim();
    if count.is_empty() {
        Some(0)
    } else {
        count.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(listing: &str) -> Vec<(u32, String, Option<u32>)> {
        let mut all = Disassembly::new();
        read_section(listing, CodeAddress::UNKNOWN, &mut all);
        all.into_iter()
            .map(|(place, it)| (place.offset(), it.text, it.live_registers))
            .collect()
    }

    #[test]
    fn labels_become_offsets_and_columns_counts() {
        let listing = "k:                                    // |     |     |\r\n\
            /*0000*/  @!P0 BRA `(.L_x_0) ;                   // |     |  1  |\r\n\
            /*0010*/       CALL.REL.NOINC `($k$twice) ;      // | 14  |  3  |\r\n\
            .L_x_0:                                          // +.....+.....+\r\n\
            /*0020*/       STL [R1], R4   (*\"Remark\"*) ;   // |  2  |     |\r\n";
        let expected = [
            (0, "@!P0 BRA 0x20", 0),
            (16, "CALL.REL.NOINC twice", 14),
            (32, "STL [R1], R4", 2),
        ];
        assert_eq!(
            read(listing),
            expected.map(|(offset, text, live)| (offset, text.into(), Some(live)))
        );
        assert_eq!(
            read("/*0010*/  FADD R0, |R1|, R2 ;"),
            [(16, "FADD R0, |R1|, R2".into(), None)]
        );
    }
}
