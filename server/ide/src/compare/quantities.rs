//! The figures of two versions of a kernel, as far as they compare.

use analysis::kernel::Kernel;

use super::resources;
use crate::estimate_words::Shown;
use crate::{estimate_words, words};

/// Time and traffic vary between runs. A smaller change is called none.
const NOISE: f64 = 0.02;
/// Two estimates that differ by less than this factor may be in either order.
const MODEL_ERROR: f64 = 1.25;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Quantity {
    Time,
    Registers,
    Spills,
    SharedMemory,
    Occupancy,
    Dram,
    LocalMemory,
    CompilerWarnings,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trend {
    Better,
    Same,
    Worse,
}

pub struct Change {
    pub quantity: Quantity,
    pub label: String,
    pub before: f64,
    pub after: f64,
    pub is_predicted: bool,
    show: fn(f64) -> String,
}

/// What is known on both sides and comparable, and notes on what is not.
pub fn changes(before: &Kernel, after: &Kernel) -> (Vec<Change>, Vec<String>) {
    let mut changes = Vec::new();
    let mut notes = Vec::new();
    let both = |field: fn(&Kernel) -> Option<f64>| field(before).zip(field(after));
    let mut add = |quantity, label: &str, values: Option<(f64, f64)>, show| {
        changes.extend(values.map(|(before, after)| Change {
            quantity,
            label: label.into(),
            before,
            after,
            is_predicted: false,
            show,
        }));
    };

    let obstacle = obstacle(before, after);
    let calls = both(|kernel| kernel.facts.timing.calls.map(|calls| calls.max(1) as f64))
        .filter(|(a, b)| a != b);
    let measured = |field| {
        if obstacle.is_some() {
            return None;
        }
        let (a, b) = both(field)?;
        Some(calls.map_or((a, b), |calls| (a / calls.0, b / calls.1)))
    };
    let label = |label: &str| format!("{label}{}", if calls.is_some() { " per call" } else { "" });
    match measured(|kernel| kernel.facts.timing.total_time_ns.map(|time| time as f64)) {
        time @ Some(_) => add(Quantity::Time, &label("time"), time, |time| {
            words::duration(time as u64)
        }),
        None => {
            let cycles = measured(|kernel| kernel.facts.timing.cycles.map(|cycles| cycles as f64));
            add(Quantity::Time, &label("cycles"), cycles, |cycles| {
                words::grouped(cycles as u64)
            });
        }
    }
    let registers = both(|kernel| kernel.facts.resources.registers.map(f64::from));
    add(Quantity::Registers, "registers", registers, |count| {
        count.to_string()
    });
    let spills = both(|kernel| {
        kernel
            .facts
            .resources
            .spill_store_bytes
            .map(|bytes| bytes as f64)
    });
    add(Quantity::Spills, "spills", spills, |bytes| {
        words::bytes(bytes as u64)
    });
    // Most kernels have neither, which is not worth saying.
    let has_any = |(before, after): &(f64, f64)| before + after > 0.0;
    let stack =
        both(|kernel| resources::stack_bytes(kernel).map(|bytes| bytes as f64)).filter(has_any);
    add(Quantity::LocalMemory, "local memory", stack, |bytes| {
        words::bytes(bytes as u64)
    });
    // ptxas can spill there. Elsewhere more of it is no fault: a padded tile is larger.
    let shared = both(|kernel| {
        kernel
            .facts
            .resources
            .shared_bytes
            .map(|bytes| bytes as f64)
    })
    .filter(|(before, after)| before != after);
    add(
        Quantity::SharedMemory,
        "shared memory",
        if spills.is_some_and(|(a, b)| a != b) {
            shared
        } else {
            None
        },
        |bytes| words::bytes(bytes as u64),
    );
    let warnings = both(|kernel| Some(resources::warnings(kernel)?.len() as f64)).filter(has_any);
    add(
        Quantity::CompilerWarnings,
        "ptxas warnings",
        warnings,
        |count| count.to_string(),
    );
    let occupancy = both(|kernel| Some(kernel.facts.launch.occupancy.as_ref()?.percent));
    add(Quantity::Occupancy, "occupancy", occupancy, words::percent);
    let dram = measured(|kernel| kernel.facts.counters.dram_bytes.map(|bytes| bytes as f64));
    add(Quantity::Dram, &label("DRAM"), dram, |bytes| {
        words::bytes(bytes as u64)
    });

    let is_timed = changes.iter().any(|it| it.quantity == Quantity::Time);
    if !is_timed && let Some((before, after)) = estimated_times(before, after) {
        let time = Change {
            quantity: Quantity::Time,
            label: "estimated time".into(),
            before,
            after,
            is_predicted: true,
            show: estimate_words::duration,
        };
        if time.trend() == Trend::Same && !time.is_equal() {
            notes.push("The estimated times differ by less than the model's error.".into());
        }
        changes.insert(0, time);
    }
    notes.extend(
        obstacle.map(|obstacle| format!("Time and DRAM traffic are not compared: {obstacle}.")),
    );
    if let Some((a, b)) = before
        .arch
        .as_ref()
        .zip(after.arch.as_ref())
        .filter(|(a, b)| a != b)
    {
        notes.push(format!("The architectures differ: {a} before, {b} after."));
    }
    (changes, notes)
}

impl Change {
    pub fn trend(&self) -> Trend {
        let noise = if self.varies_by_run() { NOISE } else { 0.0 };
        let ratio = (self.after / self.before).max(self.before / self.after);
        match (self.after > self.before) == (self.quantity == Quantity::Occupancy) {
            _ if (self.after - self.before).abs() <= self.before * noise => Trend::Same,
            _ if self.is_predicted && ratio < MODEL_ERROR => Trend::Same,
            true => Trend::Better,
            false => Trend::Worse,
        }
    }

    /// What it says of the kernel's speed. More registers and less occupancy are as often the price
    /// of a faster kernel.
    pub fn merit(&self) -> Trend {
        match self.quantity {
            Quantity::Registers | Quantity::Occupancy => Trend::Same,
            _ => self.trend(),
        }
    }

    /// To the digits that are shown.
    pub fn is_equal(&self) -> bool {
        let [before, after] = self.values();
        before == after && self.trend() == Trend::Same
    }

    pub fn values(&self) -> [String; 2] {
        [self.before, self.after].map(self.show)
    }

    /// As in `−13%`.
    pub fn ratio(&self) -> Option<String> {
        (self.varies_by_run() && self.before > 0.0 && self.before != self.after).then(|| {
            let sign = if self.after > self.before { '+' } else { '−' };
            format!(
                "{sign}{}%",
                words::short(100.0 * (self.after / self.before - 1.0).abs())
            )
        })
    }

    /// As in `cycles 7,468 → 6,509 (−13%)`.
    pub fn text(&self) -> String {
        format!("{} {}", self.label, self.figures())
    }

    pub fn figures(&self) -> String {
        let [before, after] = self.values();
        let ratio = self.ratio().map(|ratio| format!(" ({ratio})"));
        if self.is_equal() {
            after
        } else {
            format!("{before} → {after}{}", ratio.unwrap_or_default())
        }
    }

    fn varies_by_run(&self) -> bool {
        matches!(self.quantity, Quantity::Time | Quantity::Dram)
    }
}

/// Only where both are from the code alone, for a known launch on one GPU.
fn estimated_times(before: &Kernel, after: &Kernel) -> Option<(f64, f64)> {
    let old = Shown::new(before).filter(|it| !it.model.is_measured())?;
    let new = Shown::new(after).filter(|it| !it.model.is_measured())?;
    let are_alike = old.gpu == new.gpu && old.model.is_of_ptx() == new.model.is_of_ptx();
    old.time_ns().zip(new.time_ns()).filter(|_| are_alike)
}

/// Why the two were not measured alike.
fn obstacle(before: &Kernel, after: &Kernel) -> Option<String> {
    let devices = before
        .facts
        .timing
        .device
        .as_ref()
        .zip(after.facts.timing.device.as_ref())
        .filter(|(a, b)| a != b);
    match (before.timed_by, after.timed_by) {
        _ if before.is_time_stale || after.is_time_stale => {
            Some("one side has changed since it was timed".into())
        }
        (Some(a), Some(b)) if a != b => {
            Some(format!("their sources differ ({}, {})", a.title, b.title))
        }
        (Some(_), None) | (None, Some(_)) => Some("only one side was timed".into()),
        _ => devices.map(|(a, b)| format!("one ran on {a} and one on {b}")),
    }
}
