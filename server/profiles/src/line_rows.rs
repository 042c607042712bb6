//! From the counters of a launch's instructions to rows on lines.

use std::collections::BTreeMap;

use base::Line;

use std::sync::Arc;

use super::lines::{Measurements, Row};
use super::machine_code::{MachineCode, Unattributed};
use super::profile::{KernelRecord, Profile};

impl KernelRecord {
    /// Its code, if that has counters which reach no line of PTX.
    pub fn counted_instructions(&self) -> Option<&Arc<MachineCode>> {
        self.code
            .as_ref()
            .filter(|code| self.module.is_none() && code.is_counted())
    }

    /// Whether its counters reach a source file through the cubin alone, with no PTX between.
    pub fn has_only_source_lines(&self) -> bool {
        self.counted_instructions()
            .is_some_and(|code| code.has_source_lines())
    }
}

impl Profile {
    /// Whether it has figures for lines of PTX, or at least for lines of source.
    pub fn has_any_lines(&self) -> bool {
        self.has_lines() || self.kernels.iter().any(KernelRecord::has_only_source_lines)
    }

    /// Adds a record with this code, and the rows and buckets that its counters sum to.
    pub(super) fn add_launch(&mut self, record: &KernelRecord, code: MachineCode) {
        let mut rows = BTreeMap::<usize, BTreeMap<Line, Row>>::new();
        let mut buckets = BTreeMap::<_, u64>::new();
        for (place, instruction) in code.counters.rows() {
            if let Some((module, line)) = code.ptx_line(place) {
                let row = rows
                    .entry(module)
                    .or_default()
                    .entry(line)
                    .or_insert_with(|| Row {
                        line,
                        ..Row::default()
                    });
                row.add_instruction(&instruction);
            } else if instruction.cost > 0 {
                let samples = buckets
                    .entry(Unattributed::of(
                        code.cubin.function_at(place),
                        code.function(),
                    ))
                    .or_default();
                *samples = samples.saturating_add(instruction.cost);
            }
        }
        let kernel = Some(self.kernels.len());
        let of_module = |(module, rows): (_, BTreeMap<_, _>)| Measurements {
            module,
            kernel,
            rows: rows.into_values().collect(),
        };
        self.measurements.extend(rows.into_iter().map(of_module));

        let mut buckets: Vec<_> = buckets.into_iter().collect();
        buckets.sort_by_key(|(_, samples)| std::cmp::Reverse(*samples));
        let module = code
            .ptx_line(code.function().place)
            .map(|(module, _)| module);
        self.kernels.push(KernelRecord {
            module,
            code: Some(Arc::new(code)),
            unattributed: buckets,
            ..record.clone()
        });
    }
}
