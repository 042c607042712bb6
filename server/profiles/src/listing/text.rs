//! The text of a listing: writing it, and reading its instructions back.

use std::fmt::Write;
use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock};

use base::{Line, SourceChain, file_name};
use ptx::Document;
use regex::Regex;
use rustc_hash::FxBuildHasher;
use sass::cubin::{Function, Instruction, Operation, Place, SourceLine};

use super::{Disassembled, Disassembly, Listed, Locate};
use crate::MachineCode;

const HEADING: &str = "// Machine code for";
const NO_TEXT: &str = "// Without nvdisasm's text, only some instructions have a name.";

/// Whether a text is a listing. The language's rules and ptxas do not apply to one.
pub fn is_listing(document: &Document) -> bool {
    document
        .rope()
        .bytes()
        .take(HEADING.len())
        .eq(HEADING.bytes())
}

/// Tells a listing's code from that of another build, whose instructions may look alike.
pub fn fingerprint(code: &MachineCode) -> String {
    format!(
        "{:012x}",
        FxBuildHasher.hash_one(code.cubin.code_of(code.function())) >> 16
    )
}

/// What nvdisasm gave when the listing was written.
pub fn read(listing: &Document, functions: &[&Function]) -> Disassembly {
    static ROW: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"/\* 0x([0-9a-f]+) +(?:([0-9]+) )?\*/  ([^;]*);").unwrap());
    let mut disassembly = Disassembly::new();
    if Line::FIRST
        .down(1)
        .text_in(listing.rope())
        .is_some_and(|line| line.starts_with(NO_TEXT))
    {
        return disassembly;
    }
    for function in functions {
        let Some(block) = listing.functions_named(&function.name).next() else {
            continue;
        };
        let bytes = block.name_range.end..listing.statement(block.statements.end - 1).range().end;
        for row in ROW.captures_iter(&listing.text(bytes)) {
            let place = i64::from_str_radix(&row[1], 16)
                .ok()
                .and_then(|offset| function.place.plus(offset));
            let live_registers = row.get(2).and_then(|count| count.as_str().parse().ok());
            disassembly.extend(place.map(|place| {
                (
                    place,
                    Disassembled {
                        text: row[3].into(),
                        live_registers,
                    },
                )
            }));
        }
    }
    disassembly
}

pub struct Writer<'a> {
    code: &'a MachineCode,
    disassembly: &'a Disassembly,
    locate: Option<Locate<'a>>,
    next_line: Line,
    pub text: String,
    pub instructions: Vec<Listed>,
    pub source_lines: Vec<SourceLine>,
}

impl<'a> Writer<'a> {
    pub fn new(
        code: &'a MachineCode,
        disassembly: &'a Disassembly,
        locate: Option<Locate<'a>>,
    ) -> Self {
        let (text, next_line, instructions, source_lines) = Default::default();
        let mut writer = Self {
            code,
            disassembly,
            locate,
            text,
            next_line,
            instructions,
            source_lines,
        };
        let has_live = disassembly.values().any(|it| it.live_registers.is_some());
        let columns = if has_live {
            "its offset and its live registers"
        } else {
            "its offset"
        };
        let sm = code.cubin.sm;
        let fingerprint = fingerprint(code);
        writer.line(format_args!(
            "{HEADING} sm_{sm} ({fingerprint}). Before each instruction: {columns}."
        ));
        if disassembly.is_empty() {
            writer.line(format_args!("{NO_TEXT}"));
        }
        writer
    }

    pub fn function(
        &mut self,
        function: &Function,
        is_callee: bool,
        instructions: &[(Place, Instruction)],
    ) {
        let keyword = if is_callee { ".func" } else { ".entry" };
        self.line(format_args!(
            "{keyword} {}",
            function.name.replace(|c| !is_in_symbol(c), "_")
        ));
        self.line(format_args!("{{"));
        let cubin = &*self.code.cubin;
        let mut shown = None;
        for &(place, instruction) in instructions {
            if let Some(inner) = cubin
                .function_at(place)
                .filter(|it| it.place == place && place != function.place)
            {
                self.comment(inner.own_name());
            }
            let (ptx_line, chain) = self.origin(place);
            let origin = describe(ptx_line, &chain);
            if let Some(origin) = origin.as_ref().filter(|_| origin != shown) {
                self.comment(origin);
            }
            shown = origin;
            if !chain.is_empty() {
                self.source_lines.push(SourceLine {
                    ptx_line: self.next_line,
                    chain,
                });
            }
            self.instructions.push(Listed {
                place,
                line: self.next_line,
                callee: is_callee.then(|| Arc::clone(&function.name)),
                instruction,
                disassembled: self.disassembly.get(&place).cloned(),
                is_spill: cubin.is_spill(place),
                ptx_line,
            });
            self.instruction(place, instruction);
        }
        self.line(format_args!("}}"));
    }

    fn origin(&self, place: Place) -> (Option<Line>, SourceChain) {
        let line = self.code.cubin.line_at(place).map(|at| at.line);
        let own = self.code.cubin.source_at(place);
        let Some(locate) = self.locate else {
            return (line, own);
        };
        let (line, chain) = line
            .and_then(|line| locate(self.code.function(), line))
            .unzip();
        (line, chain.filter(|_| own.is_empty()).unwrap_or(own))
    }

    fn instruction(&mut self, place: Place, instruction: Instruction) {
        let disassembled = self.disassembly.get(&place);
        let text = disassembled
            .map(|it| &*it.text)
            .or(instruction.mnemonic())
            .unwrap_or("other");
        let live = disassembled
            .and_then(|it| it.live_registers)
            .map(|count| format!(" {count:3}"))
            .unwrap_or_default();
        let remark = match (self.code.cubin.is_spill(place), instruction.operation()) {
            (true, Operation::Store(_)) => "  // spill",
            (true, _) => "  // reload",
            (false, _) => "",
        };
        // These would end the statement or open a block.
        let text = text
            .replace([';', '"'], " ")
            .replace('{', "(")
            .replace('}', ")");
        self.line(format_args!(
            "    /* {:#06x}{live} */  {text};{remark}",
            place.offset()
        ));
    }

    fn comment(&mut self, text: &str) {
        self.line(format_args!(
            "    // {}",
            text.replace(char::is_control, " ")
        ));
    }

    fn line(&mut self, text: std::fmt::Arguments) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.text, "{text}");
        self.next_line = self.next_line.down(1);
    }
}

fn is_in_symbol(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$')
}

/// The source line, or failing that the PTX line.
fn describe(ptx_line: Option<Line>, chain: &SourceChain) -> Option<String> {
    let place = |index: usize| format!("{}:{}", file_name(&chain[index].0.path), chain[index].1);
    match chain.len() {
        0 => ptx_line.map(|line| format!("PTX line {line}")),
        1 => Some(place(0)),
        depth => Some(format!("{}, inlined at {}", place(0), place(depth - 1))),
    }
}
