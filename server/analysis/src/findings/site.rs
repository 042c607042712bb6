//! One instruction as the rules see it: what it does, what was counted or predicted on it, and
//! where to point.

use base::Line;
use model::code::InstructionId;
use model::predict::Pattern;
use profiles::{Detail, HelperJob, Row, StallReason};
use ptx::{Mnemonic, Space};
use sass::cubin::{Memory, Operation};

use super::finding::{Direction, SlowMath};
use super::spacing;
use crate::findings::grade::{Fault, Grade};
use base::SourceFile;
use std::sync::Arc;

#[derive(Debug, Clone)]
pub struct Site {
    pub operation: Operation,
    /// The bytes that each lane moves, where that is known. For a bad access that ptxas merges,
    /// those of the wide one.
    pub bytes: Option<u32>,
    /// Whether it moves rows of a tile, which must stay aligned to 16 bytes.
    pub moves_rows: bool,
    /// Whether it is a `cp.async` in which each lane gives its own addresses.
    pub is_copy_by_lanes: bool,
    /// Whether it is a `setmaxnreg`.
    pub moves_registers: bool,
    /// Whether the data that it moves is of a 64-bit floating type.
    pub moves_doubles: bool,
    /// Whether it belongs to CUDA's math library, and so is not the user's to mend.
    pub is_libdevice: bool,
    /// Whether it is a branch at which lanes are meant to split: a leader's, or one in a library's
    /// header.
    pub is_meant_to_split: bool,
    /// Whether it turns a float into a double.
    pub widens_float: bool,
    /// For arithmetic that becomes a long sequence or a call.
    pub slow_math: Option<SlowMath>,
    /// Whether its local memory traffic is that of registers, and not of an array.
    pub is_spill: bool,
    /// All 0 where nothing is measured.
    pub cost: u64,
    pub executions: u64,
    pub counts: Detail,
    /// The samples that other instructions spent waiting for this load.
    pub caused: u64,
    /// Measured or else predicted.
    pub grades: Vec<Grade>,
    /// The addresses of the worst warp, where the code tells and the kernel has a bad access.
    pub pattern: Option<Box<Pattern>>,
    /// The known part of that warp's first address.
    pub start: i64,
    /// The symbol of the variable or the parameter that its address comes from.
    pub array: Option<Arc<str>>,
    /// What it became in the kernel's model.
    pub instructions: Vec<InstructionId>,
    /// Where the function that it stands in was called.
    pub caller: Option<(Arc<SourceFile>, Line)>,
    /// As a prediction has them.
    pub lane_gaps: u64,
    pub statement: Option<usize>,
    pub line: Option<Line>,
    pub offset: Option<u64>,
    /// In the user's own code.
    pub source: Option<(Arc<SourceFile>, Line)>,
}

impl Site {
    pub fn new(operation: Operation) -> Self {
        Self {
            operation,
            bytes: None,
            moves_rows: false,
            is_copy_by_lanes: false,
            moves_registers: false,
            moves_doubles: false,
            is_libdevice: false,
            is_meant_to_split: false,
            widens_float: false,
            slow_math: None,
            is_spill: false,
            cost: 0,
            executions: 0,
            counts: Detail::default(),
            caused: 0,
            grades: Vec::new(),
            pattern: None,
            start: 0,
            array: None,
            instructions: Vec::new(),
            caller: None,
            lane_gaps: 0,
            statement: None,
            line: None,
            offset: None,
            source: None,
        }
    }

    pub fn of_ptx(instruction: &str) -> Self {
        let mnemonic = Mnemonic::of(instruction);
        let moves_rows = matches!(mnemonic.opcode(), "ldmatrix" | "stmatrix" | "wmma" | "cp");
        Self {
            moves_rows,
            is_copy_by_lanes: mnemonic.opcode() == "cp"
                && (mnemonic.has("ca") || mnemonic.has("cg")),
            moves_registers: mnemonic.opcode() == "setmaxnreg",
            bytes: if moves_rows {
                Some(16)
            } else {
                mnemonic.access_bytes()
            },
            widens_float: mnemonic.opcode() == "cvt" && mnemonic.0.ends_with(".f64.f32"),
            slow_math: slow_math(mnemonic, instruction),
            ..Self::new(operation(mnemonic))
        }
    }

    pub fn count(&mut self, row: &Row) {
        self.cost = row.cost;
        self.executions = row.executions;
        self.counts = row.detail.as_deref().cloned().unwrap_or_default();
        let may_be_local = |memory| matches!(memory, Memory::Local | Memory::Generic);
        let may_be_array = matches!(self.operation, Operation::Load(it) | Operation::Store(it) if may_be_local(it));
        self.is_spill = self.counts.local_sectors > 0 && !may_be_array;
    }

    pub fn finding(&self, fault: Fault) -> Option<Grade> {
        self.grades
            .iter()
            .copied()
            .find(|grade| grade.fault == fault && grade.is_finding())
    }

    /// Of its bank conflict or its uncoalesced access, and 1 if it has neither.
    pub fn worst_factor(&self) -> f64 {
        let findings = [Fault::BankConflict, Fault::Uncoalesced].map(|fault| self.finding(fault));
        findings
            .iter()
            .flatten()
            .fold(1.0, |worst, grade| grade.size.max(worst))
    }

    pub fn lane_stride(&self) -> Option<u64> {
        spacing::lane_stride(self.pattern.as_ref()?)
    }

    /// Whether it goes to global or shared memory, or may.
    pub fn is_access(&self) -> bool {
        let (Operation::Load(memory) | Operation::Store(memory) | Operation::Atomic(memory)) =
            self.operation
        else {
            return false;
        };
        matches!(memory, Memory::Global | Memory::Shared | Memory::Generic)
    }

    pub fn stalled(&self, reason: &StallReason) -> u64 {
        self.counts
            .stalls
            .iter()
            .find(|(own, _)| **own == **reason)
            .map_or(0, |(_, samples)| *samples)
    }

    pub fn is_atomic(&self) -> bool {
        matches!(self.operation, Operation::Atomic(_))
    }

    pub fn direction(&self) -> Option<Direction> {
        match self.operation {
            Operation::Load(_) => Some(Direction::Load),
            Operation::Store(_) => Some(Direction::Store),
            Operation::AsyncCopy => Some(Direction::Copy),
            _ => None,
        }
    }

    /// True for the copies of one line that unrolling and inlining make, and for lines that use one
    /// array alike.
    pub fn is_same_fault(&self, other: &Self) -> bool {
        let is_same_kind = self.operation == other.operation && self.bytes == other.bytes;
        let (Some(own), Some(theirs)) = (&self.source, &other.source) else {
            return is_same_kind && self.source == other.source;
        };
        let is_same_array = match self.array.as_ref().zip(other.array.as_ref()) {
            Some((own, theirs)) => own == theirs && self.lane_stride() == other.lane_stride(),
            None => own.0 == theirs.0 && own.1.index().abs_diff(theirs.1.index()) == 1,
        };
        let is_as_bad = self.worst_factor() > 1.0 && self.worst_factor() == other.worst_factor();
        own == theirs || is_same_kind && is_as_bad && is_same_array
    }
}

fn operation(mnemonic: Mnemonic) -> Operation {
    let memory = match mnemonic.space() {
        Some(Space::Global) => Memory::Global,
        Some(Space::Shared) => Memory::Shared,
        Some(Space::Local) => Memory::Local,
        Some(Space::Constant | Space::Parameter) => Memory::Constant,
        Some(Space::Texture) => Memory::Texture,
        Some(Space::Generic) | None => Memory::Generic,
    };
    match mnemonic.opcode() {
        "ld" | "ldu" | "ldmatrix" | "tex" | "tld4" => Operation::Load(memory),
        "st" | "stmatrix" => Operation::Store(memory),
        "wmma" if mnemonic.has("load") => Operation::Load(memory),
        "wmma" if mnemonic.has("store") => Operation::Store(memory),
        "atom" | "red" => Operation::Atomic(memory),
        "cp" if mnemonic.has("wait_group") || mnemonic.has("wait_all") => Operation::WaitForGroup,
        "cp" => Operation::AsyncCopy,
        "wgmma" if !mnemonic.has("mma_async") => Operation::Warpgroup,
        "mma" | "wmma" | "wgmma" | "tcgen05" => Operation::Tensor,
        "bar" | "barrier" if !mnemonic.has("warp") && !mnemonic.has("arrive") => Operation::Barrier,
        "mbarrier" => Operation::Mbarrier,
        "bra" | "brx" => Operation::Branch,
        "cvt" if mnemonic.has("f64") => Operation::WideConversion,
        "mov" | "selp" => Operation::Other,
        _ if mnemonic.has("f64") => Operation::Fp64,
        _ => Operation::Other,
    }
}

fn slow_math(mnemonic: Mnemonic, instruction: &str) -> Option<SlowMath> {
    let job = match mnemonic.opcode() {
        "div" => HelperJob::Division,
        "rem" => HelperJob::Remainder,
        "sqrt" => HelperJob::SquareRoot,
        "rcp" => HelperJob::Reciprocal,
        _ => return None,
    };
    if mnemonic.has("f32") || mnemonic.has("f64") {
        return (!mnemonic.has("approx") && !mnemonic.has("full")).then_some(SlowMath::Exact(job));
    }
    // ptxas multiplies where the divisor is a constant.
    let divisor = instruction
        .rsplit(',')
        .next()
        .unwrap_or_default()
        .trim_start();
    (!divisor.starts_with(|first: char| first.is_ascii_digit() || first == '-'))
        .then_some(SlowMath::IntegerDivision)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_exact_floats_and_run_time_divisors_are_slow() {
        let of = |text| Site::of_ptx(text).slow_math;
        assert_eq!(
            of("div.rn.f32 a, b, c;"),
            Some(SlowMath::Exact(HelperJob::Division))
        );
        assert_eq!(of("rem.u32 a, b, %r3;"), Some(SlowMath::IntegerDivision));
        assert_eq!(
            [
                of("div.full.f32 a, b, c;"),
                of("sqrt.approx.f32 a, b;"),
                of("div.s32 a, b, 7;")
            ],
            [None; 3]
        );
    }
}
