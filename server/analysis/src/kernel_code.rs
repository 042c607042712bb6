//! One kernel's machine instructions, with the counters of all its launches together.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use profiles::{MachineCode, Row};
use ptx::Space;
use sass::cubin::{CodeAddress, Memory, Operation};

use super::scoreboards::{self, Wait};

#[derive(Debug)]
pub struct KernelCode {
    launches: Vec<Arc<MachineCode>>,
    rows: OnceLock<BTreeMap<CodeAddress, Row>>,
    waits: OnceLock<Vec<Wait>>,
}

impl KernelCode {
    /// `None` unless all launches ran the same cubin, whose instructions are decoded.
    pub fn new(launches: Vec<Option<Arc<MachineCode>>>) -> Option<Self> {
        let launches: Vec<_> = launches.into_iter().collect::<Option<_>>()?;
        let first = launches.first()?;
        first.cubin.instruction(first.function().place)?;
        let is_same = |launch: &Arc<MachineCode>| {
            Arc::ptr_eq(&launch.cubin, &first.cubin) || launch.cubin == first.cubin
        };
        launches.iter().all(is_same).then(|| Self {
            launches,
            rows: OnceLock::new(),
            waits: OnceLock::new(),
        })
    }

    /// For its cubin and its lines. Its counters are those of one launch.
    pub fn code(&self) -> &MachineCode {
        &self.launches[0]
    }

    pub fn rows(&self) -> &BTreeMap<CodeAddress, Row> {
        self.rows.get_or_init(|| {
            let mut sums = BTreeMap::<_, Row>::new();
            for (place, row) in self
                .launches
                .iter()
                .flat_map(|launch| launch.counters.rows())
            {
                sums.entry(place).or_default().add(&row);
            }
            sums
        })
    }

    pub fn waits(&self) -> &[Wait] {
        self.waits
            .get_or_init(|| scoreboards::waits(&self.code().cubin, self.rows()))
    }
}

/// The memory that an operation brings a value from. Constants do not count, since they are no
/// loads in PTX.
pub fn loaded_space(operation: Operation) -> Option<Space> {
    match operation {
        Operation::AsyncCopy => Some(Space::Global),
        Operation::Load(memory) | Operation::Atomic(memory) => match memory {
            Memory::Generic => Some(Space::Generic),
            Memory::Global => Some(Space::Global),
            Memory::Shared => Some(Space::Shared),
            Memory::Local => Some(Space::Local),
            Memory::Texture => Some(Space::Texture),
            Memory::Constant => None,
        },
        _ => None,
    }
}
