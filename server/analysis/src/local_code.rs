//! The machine code that a local ptxas made of each PTX statement.

use base::Line;
use model::body::Jump;
use profiles::Profile;
use profiles::listing::Disassembly;
use ptx::{Document, Mnemonic, Space};
use rustc_hash::FxHashMap;
use sass::cubin::{CodeAddress, Instruction, Memory, Operation};

pub struct LocalCode {
    /// The cubin, read as any binary is.
    pub binary: Profile,
    /// Empty without nvdisasm.
    pub disassembly: Disassembly,
    /// Only statements that have code.
    pub by_statement: FxHashMap<usize, StatementCode>,
    /// The statement on each line of the text that ptxas was given.
    statements: Vec<usize>,
}

#[derive(Debug, Default, PartialEq)]
pub struct StatementCode {
    /// Empty without nvdisasm.
    pub instructions: Vec<String>,
    /// The most at any of its instructions.
    pub live_registers: Option<u32>,
    pub spilled_bytes: u64,
    pub reloaded_bytes: u64,
    /// The sum of the different widths of its shared loads and stores, in bytes.
    shared_widths: u64,
    /// The cubin's section that the code is in.
    section: u32,
}

impl LocalCode {
    /// `has_spills` says whether ptxas reported any.
    pub fn new(
        binary: Profile,
        disassembly: Disassembly,
        statements: Vec<usize>,
        text: &Document,
        has_spills: bool,
    ) -> Self {
        let mut code = Self {
            binary,
            disassembly,
            by_statement: FxHashMap::default(),
            statements,
        };
        let Some(cubin) = code
            .binary
            .kernels
            .iter()
            .find_map(|kernel| Some(kernel.code.as_ref()?.cubin.clone()))
        else {
            return code;
        };
        // Before CUDA 13 a cubin does not list them.
        let guesses_spills = has_spills && !cubin.lists_spills();
        for function in cubin.outermost_functions() {
            for (place, instruction) in cubin.body(function) {
                let Some(statement) = cubin
                    .line_at(place)
                    .and_then(|at| code.statement_on(at.line))
                else {
                    continue;
                };
                let is_unasked =
                    || !asks_for_local_memory(Mnemonic::of(&text.statement(statement).text()));
                let is_spill = cubin.is_spill(place)
                    || guesses_spills && instruction.is_local_access() && is_unasked();
                code.add(statement, place, instruction, is_spill);
            }
        }
        code
    }

    /// For a line of the cubin's own PTX.
    pub fn statement_on(&self, line: Line) -> Option<usize> {
        self.statements.get(line.index()).copied()
    }

    fn add(
        &mut self,
        statement: usize,
        place: CodeAddress,
        instruction: Instruction,
        is_spill: bool,
    ) {
        let new = || StatementCode {
            section: place.section(),
            ..StatementCode::default()
        };
        let code = self.by_statement.entry(statement).or_insert_with(new);
        // A device function is compiled again into each kernel that calls it.
        if code.section != place.section() {
            return;
        }
        if let Some(disassembled) = self.disassembly.get(&place) {
            code.instructions.push(disassembled.text.clone());
            code.live_registers = code.live_registers.max(disassembled.live_registers);
        }
        let bytes = instruction.access_bytes();
        match instruction.operation() {
            Operation::Store(_) if is_spill => code.spilled_bytes += bytes,
            _ if is_spill => code.reloaded_bytes += bytes,
            Operation::Load(Memory::Shared) | Operation::Store(Memory::Shared) => {
                code.shared_widths |= bytes
            }
            _ => {}
        }
    }
}

impl StatementCode {
    /// The width of its shared access. `None` if it has none, or if ptxas made unlike copies as it
    /// unrolled a loop.
    pub fn shared_access_bytes(&self) -> Option<u32> {
        self.shared_widths
            .is_power_of_two()
            .then_some(self.shared_widths as u32)
    }
}

fn asks_for_local_memory(mnemonic: Mnemonic) -> bool {
    matches!(
        mnemonic.space(),
        Some(Space::Local | Space::Generic | Space::Parameter)
    ) || Jump::of(mnemonic) == Some(Jump::Call)
}

#[cfg(test)]
mod tests {
    use profiles::binary;
    use synthetic::SPILLS_CUBIN;

    use super::*;

    /// The bytes spilled and reloaded in all.
    fn spills(cubin: &[u8], has_spills: bool) -> (u64, u64) {
        let text = Document::new(include_str!("../../synthetic/fixtures/spills.ptx"));
        let statements = Line::each(Line::all_of(text.rope()))
            .map(|line| text.statements_on(line.alone()).start);
        let binary = binary::read(cubin, "spills").unwrap();
        let code = LocalCode::new(
            binary,
            Disassembly::new(),
            statements.collect(),
            &text,
            has_spills,
        );
        code.by_statement.values().fold((0, 0), |sum, it| {
            (sum.0 + it.spilled_bytes, sum.1 + it.reloaded_bytes)
        })
    }

    #[test]
    fn the_lines_add_up_to_what_ptxas_printed_with_or_without_its_list() {
        assert_eq!(spills(SPILLS_CUBIN, true), (36, 36));
        let mut unlisted = SPILLS_CUBIN.to_vec();
        unlisted[memchr::memmem::find(SPILLS_CUBIN, &[0x04, 0x55]).unwrap() + 1] = 0x7F;
        assert_eq!(
            (spills(&unlisted, true), spills(&unlisted, false)),
            ((36, 36), (0, 0))
        );
    }
}
