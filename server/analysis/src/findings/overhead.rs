//! Tells a kernel's work from what it does only to get at it, which a rewrite can spare.

use model::code::{Class, Instruction, InstructionId, Pipe, Space};

use super::trial::Baseline;

impl Baseline {
    /// Indexes, loops and synchronisation: what a kernel does only to get at its work. What it
    /// computes from loaded data or for a result is that work, also where it is done in integers.
    pub fn overhead(&self) -> Vec<InstructionId> {
        let mut holds_data = vec![false; self.code().register_count()];
        let for_results = self.for_results();
        let mut overhead = Vec::new();
        for id in self.ids(|_| true) {
            let instruction = self.code().instruction(id);
            let is_on_data = instruction.reads().any(|it| holds_data[it.0 as usize]);
            let can_be = may_be_overhead(instruction);
            let loads = matches!(instruction.class, Class::Memory { .. }) && !can_be;
            for register in instruction.writes() {
                holds_data[register.0 as usize] = is_on_data || loads;
            }
            if can_be && !is_on_data && !for_results[id.0] {
                overhead.push(id);
            }
        }
        overhead
    }

    /// By instruction, whether it computes a value that is stored, without a load in between.
    fn for_results(&self) -> Vec<bool> {
        let mut is_stored = vec![false; self.code().register_count()];
        let mut for_results = vec![false; self.code().instructions().len()];
        for id in self.ids(|_| true).into_iter().rev() {
            let instruction = self.code().instruction(id);
            for register in instruction.writes() {
                for_results[id.0] |= std::mem::take(&mut is_stored[register.0 as usize]);
            }
            let values = instruction.accesses().flat_map(|it| &it.values);
            let mut needed: Vec<_> = values.filter_map(|it| it.register()).collect();
            if for_results[id.0] && matches!(instruction.class, Class::Arithmetic(_)) {
                needed.extend(instruction.reads());
            }
            for register in needed {
                is_stored[register.0 as usize] = true;
            }
        }
        for_results
    }
}

fn may_be_overhead(instruction: &Instruction) -> bool {
    match instruction.class {
        Class::Arithmetic(pipe) => {
            matches!(pipe, Pipe::Integer | Pipe::IntegerMultiply | Pipe::Uniform)
        }
        Class::Memory { space, .. } => matches!(space, Space::Constant | Space::Parameter),
        Class::Shuffle | Class::ExternalCall => false,
        _ => true,
    }
}
