//! Summaries and traces: a row gives the time of a kernel's launches, or of one.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::fields::Field;
use super::numbers::{self, Quantity};
use super::table::{Row, Table};
use super::{Repeats, Tool, nvtx};
use crate::namesakes::is_cut;
use crate::{Facts, KernelRecord, LaunchFacts, ResourceFacts, TimingFacts};

/// Sums as it reads, since a trace can have millions of rows.
#[derive(Default)]
pub struct Totals {
    kernels: Vec<Kernel>,
    /// By the name and the unit.
    places: FxHashMap<(String, usize), usize>,
    /// How often each name that was cut has stood in this table.
    cut_names: FxHashMap<String, usize>,
    repeats: Repeats,
    runs: usize,
    has_shares: bool,
    /// Of kernels and copies together.
    gpu_time_ns: f64,
    unreadable_rows: usize,
}

/// What decides a launch's occupancy: its block, registers and dynamic shared memory.
type Setup = (Option<[u32; 3]>, Option<u32>, Option<u64>);

#[derive(Default)]
struct Kernel {
    name: String,
    unit: usize,
    device: Option<String>,
    setups: BTreeMap<Setup, Facts>,
    /// Rows of a summary that has one row per kernel.
    own_rows: usize,
    coarse_dynamic_shared: Option<String>,
}

impl Totals {
    pub fn read(&mut self, tool: Tool, table: &Table) -> Result<()> {
        // Each process has its own `==123==`, which keeps equal runs apart.
        let process = table
            .above
            .trim_start()
            .strip_prefix("==")
            .and_then(|line| line.split('=').next());
        let mut on_gpu = true;
        let mut is_new = false;
        let mut has_units = true;
        let mut has_calls_on_host = false;
        self.repeats.start_table();
        self.cut_names.clear();
        table.for_each_row(|row| {
            if row.text(Field::Category) == "CUDA_API" {
                has_calls_on_host = true;
                return ControlFlow::Continue(());
            }
            let name = match tool {
                Tool::Nsys => nvtx::without_range(row.text(Field::Name)),
                _ => kernel_name(row.text(Field::Name)),
            };
            let is_name = name.starts_with(|c: char| !c.is_ascii_digit());
            let (true, Some(facts)) = (is_name, facts(row)) else {
                let started = row
                    .quantity(Field::Share)
                    .or(row.quantity(Field::Start))
                    .and_then(Quantity::decimal);
                let is_copy = table.has(Field::Registers) && row.block().is_none();
                let has_figures = row
                    .quantity(Field::Time)
                    .or(row.quantity(Field::Calls))
                    .is_some();
                self.unreadable_rows +=
                    usize::from(on_gpu && started.is_some() && has_figures && !is_copy);
                return ControlFlow::Continue(());
            };
            match row.text(Field::Group) {
                "" => {}
                group => {
                    on_gpu = group
                        .get(..3)
                        .is_some_and(|start| start.eq_ignore_ascii_case("gpu"))
                }
            }
            has_units &=
                tool == Tool::Nsys || row.quantity(Field::Time).is_some_and(Quantity::has_unit);
            let figures = (
                process,
                row.text(Field::Start),
                facts.timing.calls,
                facts.timing.total_time_ns,
                facts.timing.min_time_ns,
            );
            if on_gpu && !self.repeats.is_repeat(name, figures) {
                is_new = true;
                self.add(name, facts, row, table);
            }
            ControlFlow::Continue(())
        });
        ensure!(
            has_units,
            "its times have no unit. Keep the row of units that nvprof writes under the header"
        );
        self.has_shares |= table.has(Field::Share) && !has_calls_on_host;
        self.runs += usize::from(is_new);
        Ok(())
    }

    pub fn finish(self, notes: &mut Vec<String>) -> Vec<KernelRecord> {
        notes.extend(unreadable_note(self.unreadable_rows));
        if self.runs > 1 {
            notes.push(format!(
                "It holds {} runs or processes, whose calls and times are added up.",
                self.runs
            ));
        }
        let record = |kernel: Kernel| {
            let mut facts = Facts::sum(&kernel.setups.values().collect::<Vec<_>>());
            facts.timing.device = kernel.device;
            // The tool's own share stays right in an excerpt.
            if self.runs > 1 || !self.has_shares {
                let share = facts
                    .timing
                    .total_time_ns
                    .map(|time| 100.0 * time as f64 / self.gpu_time_ns);
                facts.timing.time_share_percent = share.filter(|share| share.is_finite());
            }
            let mut notes = Vec::new();
            if kernel.own_rows > self.runs {
                notes.push(format!(
                    "{} kernels are printed under this name, and these figures are their sum.",
                    kernel.own_rows.div_ceil(self.runs)
                ));
            }
            notes.extend(kernel.coarse_dynamic_shared.map(|size| {
                format!(
                    "The launch had about {size} MB of dynamic shared memory, which is too coarse for occupancy. \
                     Give it with {}.", base::Control::DynamicShared
                )
            }));
            KernelRecord {
                name: kernel.name,
                unit: kernel.unit,
                facts,
                notes,
                ..KernelRecord::default()
            }
        };
        self.kernels.into_iter().map(record).collect()
    }

    fn add(&mut self, name: &str, facts: Facts, row: &Row, table: &Table) {
        let has_block = table.has(Field::Block) || table.has(Field::BlockSide(0));
        let is_kernel = !name.starts_with('[')
            && !name.starts_with("MPI_")
            && has_block == facts.launch.block_size.is_some();
        if is_kernel || name.starts_with("[CUDA ") {
            self.gpu_time_ns += facts.timing.total_time_ns.unwrap_or(0) as f64;
        }
        if !is_kernel {
            return;
        }
        let printed = row.text(Field::Name);
        let mut unit = 0;
        // A summary has one row for each kernel, so rows whose names were cut alike are of several.
        if !has_block && is_cut(name) {
            let rows = self.cut_names.entry(name.into()).or_default();
            unit = *rows;
            *rows += 1;
        }
        let place = *self.places.entry((name.into(), unit)).or_insert_with(|| {
            self.kernels.push(Kernel {
                name: name.into(),
                unit,
                device: row.device().map(Into::into),
                ..Kernel::default()
            });
            self.kernels.len() - 1
        });
        let kernel = &mut self.kernels[place];
        kernel.own_rows += usize::from(!has_block && printed == name);
        let dynamic = row
            .quantity(Field::DynamicShared)
            .and_then(Quantity::decimal);
        if facts.resources.dynamic_shared_bytes.is_none() && dynamic.is_some_and(|size| size > 0.0)
        {
            kernel.coarse_dynamic_shared = dynamic.map(|size| size.to_string());
        }
        let setup = (
            facts.launch.block_shape,
            facts.resources.registers,
            facts.resources.dynamic_shared_bytes,
        );
        let total = kernel
            .setups
            .entry(setup)
            .and_modify(|total| *total = Facts::sum(&[total, &facts]));
        total.or_insert(facts);
    }
}

pub fn unreadable_note(rows: usize) -> Option<String> {
    (rows > 0).then(|| format!("Rows that are cut off or damaged were left out: {rows}."))
}

/// A trace puts ` [123]` after each name.
fn kernel_name(cell: &str) -> &str {
    let numbered = cell
        .strip_suffix(']')
        .and_then(|cell| cell.rsplit_once(" ["));
    numbered
        .filter(|(_, id)| id.bytes().all(|byte| byte.is_ascii_digit()))
        .map_or(cell, |(name, _)| name)
}

pub fn facts(row: &Row) -> Option<Facts> {
    let time = |field| {
        row.quantity(field)?
            .nanoseconds()
            .map(|time| time.round() as u64)
    };
    let size = |field| {
        row.quantity(field)?
            .bytes()
            .map(|bytes| bytes.round() as u64)
    };
    let total = time(Field::Time)?;
    let (calls, min_time_ns, max_time_ns) = match row.text(Field::Calls) {
        "" => (
            row.quantity(Field::Start).map(|_| 1)?,
            Some(total),
            Some(total),
        ),
        _ => (
            row.quantity(Field::Calls)?.count()?,
            time(Field::Min),
            time(Field::Max),
        ),
    };
    let block_shape = row.block();
    Some(Facts {
        resources: ResourceFacts {
            registers: row.quantity(Field::Registers).and_then(Quantity::count),
            shared_bytes: size(Field::StaticShared),
            dynamic_shared_bytes: size(Field::DynamicShared),
            ..ResourceFacts::default()
        },
        launch: LaunchFacts {
            block_shape,
            block_size: block_shape.and_then(numbers::threads),
            grid_shape: row.grid(),
            ..LaunchFacts::default()
        },
        timing: TimingFacts {
            calls: Some(calls),
            total_time_ns: Some(total),
            min_time_ns,
            max_time_ns,
            time_share_percent: row.quantity(Field::Share).and_then(Quantity::decimal),
            ..TimingFacts::default()
        },
        ..Facts::default()
    })
}
