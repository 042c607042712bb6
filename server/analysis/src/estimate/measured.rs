//! The model of a launch that a report counted.

use std::sync::Arc;

use model::code::{Class, Effect, KernelCode, Register, Source, Space};
use model::counts::{Basis, Counts, InstructionCounts, Locality, SECTOR_BYTES, Stream};
use model::dry_run::Stop;
use model::gpu::Gpu;
use model::launch::Launch;
use model::time::{Timing, time};
use profiles::{Counter, Facts, KernelRecord, MachineCode, Unit};

use super::{KernelModel, NoEstimate, Outcome, lines, stopped};

/// Below this load of DRAM, its traffic is too rough a measure of its peak.
const LEAST_DRAM_PERCENT: f64 = 5.0;

/// From a parameter to an address that is the same for all threads.
const MOST_STEPS: u32 = 4;

impl KernelModel {
    /// Whether the record is of one launch, and has its shape and how often each instruction ran.
    pub fn can_take(record: &KernelRecord) -> bool {
        let is_counted = |code: &Arc<MachineCode>| {
            code.is_counted() && code.counters.has(&Counter::WarpInstructions)
        };
        record.launch.is_some()
            && record.code.as_ref().is_some_and(is_counted)
            && launch_of(&record.facts).is_some()
    }

    /// `code` is that of the record, which [`Self::can_take`]. `other` is a GPU to carry it to.
    pub fn of_report(code: KernelCode, record: &KernelRecord, other: Option<&Gpu>) -> Outcome {
        let facts = &record.facts;
        let machine_code = record.code.as_ref().ok_or(NoEstimate::NoCode)?;
        let gpu = gpu_of_report(record).ok_or(NoEstimate::NoGpu)?;
        let impossible = || stopped(Stop::ImpossibleLaunch, &code);
        let launch = launch_of(facts).ok_or_else(impossible)?;
        let counts = counts_of(&code, machine_code, facts);
        let estimate = time(&code, &counts, &launch, &gpu).ok_or_else(impossible)?;
        let measured_ns = facts.timing.total_time_ns.map(|time| time as f64);
        let carry = |other: &Gpu| {
            let timing = time(&code, &counts, &launch, other)?;
            let factor = measured_ns? / estimate.time_ns;
            let scaled = Timing {
                time_ns: timing.time_ns * factor,
                cycles: timing.cycles * factor,
                ..timing
            };
            Some((other.clone(), scaled))
        };
        Ok(Arc::new(Self {
            carried: other.filter(|it| it.name != gpu.name).and_then(carry),
            lines: lines::by_statement(&code, &counts, &estimate),
            code: Arc::new(code),
            launch,
            gpu,
            counts,
            estimate,
            assumed: Vec::new(),
            measured_ns,
            code_hash: None,
        }))
    }
}

/// With the clock and the SMs that it ran with. A card that is not in the table has the L2 of a
/// usual one.
pub fn gpu_of_report(record: &KernelRecord) -> Option<Gpu> {
    let Facts {
        launch,
        timing,
        counters,
        ..
    } = &record.facts;
    let device = timing.device.as_deref()?;
    let nanoseconds = timing.total_time_ns.filter(|&time| time > 0);
    let per_ns = |count: Option<u64>| Some(count? as f64 / nanoseconds? as f64);
    let mut gpu = match Gpu::named(device) {
        Some(gpu) => gpu,
        None => {
            let usual = Gpu::usual(record.arch?)?;
            let percent = counters
                .utilisation
                .as_ref()
                .map(|it| it.of_unit(Unit::Dram));
            let percent = percent.filter(|&percent| percent >= LEAST_DRAM_PERCENT);
            let peak = per_ns(counters.dram_bytes).zip(percent);
            Gpu {
                name: device.to_string().into(),
                gbps: peak.map_or(usual.gbps, |(gbps, percent)| {
                    (100.0 * gbps / percent) as u32
                }),
                ..usual
            }
        }
    };
    if let Some(gigahertz) = per_ns(timing.cycles) {
        gpu.mhz = (1000.0 * gigahertz).round() as u32;
    }
    gpu.sms = launch.sm_count.unwrap_or(gpu.sms);
    (gpu.mhz > 0 && gpu.sms > 0 && gpu.gbps > 0).then_some(gpu)
}

fn launch_of(facts: &Facts) -> Option<Launch> {
    let [x, y, z] = facts
        .launch
        .grid_shape?
        .map(|side| u32::try_from(side).ok());
    Some(Launch {
        dynamic_shared_bytes: facts.resources.dynamic_shared_bytes.unwrap_or(0),
        ..Launch::new([x?, y?, z?], facts.launch.block_shape?)
    })
}

fn counts_of(code: &KernelCode, machine_code: &MachineCode, facts: &Facts) -> Counts {
    let mut counts = Counts::new(Basis::Measured, code.instructions().len());
    let section = machine_code.function().place.section();
    for (counter, values) in &machine_code.counters.series {
        for &(place, value) in values.iter().filter(|(it, _)| it.section() == section) {
            let offset = Some(place.offset());
            let instructions = code.instructions();
            if let Ok(index) = instructions.binary_search_by_key(&offset, |it| it.place.offset) {
                add(&mut counts.instructions[index], counter, value as f64);
            }
        }
    }
    let counters = &machine_code.counters;
    for (instruction, own) in code.instructions().iter().zip(&mut counts.instructions) {
        if !counters.has(&Counter::TrueThreadInstructions) {
            own.lanes = 32.0 * own.executions;
        }
        let Class::Memory {
            space,
            transfer,
            bytes,
        } = instruction.class
        else {
            continue;
        };
        own.bytes = own.lanes * f64::from(bytes);
        if space == Space::Local {
            own.ideal_sectors = own.sectors;
        }
        // Reports count sectors. Those beyond the fewest are taken to lie in lines of their own.
        if own.sectors > 0.0 {
            let packed = (own.ideal_sectors.min(own.sectors) / 4.0).max(own.executions);
            let beyond = (own.sectors - 2.0 * own.ideal_sectors).max(0.0);
            own.lines = (packed.max(own.sectors / 4.0) + beyond).min(own.sectors);
        }
        // Lanes that need fewer sectors than their bytes would fill share addresses.
        if transfer.is_atomic() && own.sectors > 0.0 {
            let sharing = own.bytes / (own.sectors * SECTOR_BYTES);
            let is_one_address = own.sectors <= own.executions && sharing > 1.0;
            own.collisions = if is_one_address {
                own.lanes
            } else {
                own.executions
            };
        }
    }
    mark_single_addresses(code, &mut counts);
    share_out_traffic(code, &mut counts, facts);
    counts
}

fn add(own: &mut InstructionCounts, counter: &Counter, value: f64) {
    match counter {
        Counter::WarpInstructions => own.executions += value,
        Counter::TrueThreadInstructions => own.lanes += value,
        Counter::SharedPasses => own.passes += value,
        Counter::FewestSharedPasses => own.ideal_passes += value,
        Counter::GlobalSectors | Counter::LocalSectors => own.sectors += value,
        Counter::FewestGlobalSectors => own.ideal_sectors += value,
        Counter::DivergentBranches => own.divergent += value,
        _ => {}
    }
}

/// A report does not tell whether all warps add to one address, but the code can.
fn mark_single_addresses(code: &KernelCode, counts: &mut Counts) {
    for (id, instruction) in code.iter() {
        let data: Vec<_> = instruction.accesses().flat_map(|it| &it.values).collect();
        let is_address = |register: &Register| {
            let source = Source::Register(*register);
            !data.contains(&&source) && instruction.conditions().all(|it| it != source)
        };
        let mut address = instruction.reads().filter(is_address);
        if counts[id].collisions > 0.0 && address.all(|it| is_fixed(code, it, id.0, MOST_STEPS)) {
            counts[id].locality = Some(Locality {
                stream: counts.streams.len(),
                fresh: counts[id].sectors,
                ..Locality::default()
            });
            counts.streams.push(Stream {
                range_bytes: Some(SECTOR_BYTES),
                overlap: [1.0; 3],
                is_local: false,
            });
        }
    }
}

/// Whether the last instruction before this one that writes the register computes it from
/// parameters and constants alone.
fn is_fixed(code: &KernelCode, register: Register, before: usize, steps: u32) -> bool {
    let earlier = &code.instructions()[..before];
    let Some(index) = earlier
        .iter()
        .rposition(|it| it.writes().any(|own| own == register))
    else {
        return false;
    };
    let writer = &earlier[index];
    let mut sources = writer.effects.iter().flat_map(Effect::sources);
    steps > 0
        && writer
            .accesses()
            .all(|it| matches!(it.space, Space::Constant | Space::Parameter))
        && !sources.any(|it| matches!(it, Source::Special(_)))
        && writer
            .reads()
            .all(|it| is_fixed(code, it, index, steps - 1))
}

/// A report has the traffic of L2 and of DRAM only for the whole kernel. Each access gets a part,
/// by its sectors.
fn share_out_traffic(code: &KernelCode, counts: &mut Counts, facts: &Facts) {
    let writes = |index: usize| {
        let class = code.instructions()[index].class;
        matches!(class, Class::Memory { transfer, .. } if transfer.writes())
    };
    let sectors = counts.total(|it| it.sectors);
    let all = counts.instructions.iter().enumerate();
    let written: f64 = all
        .filter(|&(index, _)| writes(index))
        .map(|(_, own)| own.sectors)
        .sum();
    let counters = &facts.counters;
    let in_l2 = counters.l2_sectors_of_sms.or(counters.l2_sectors);
    let in_l2 = in_l2.map(|sectors| sectors as f64);
    // L1 passes every write on, so the reads have what is left.
    let left_for_reads = in_l2.map(|all| (all - written).max(0.0));
    let reads = counters.l2_reads_of_sms.map(|sectors| sectors as f64);
    let reads = reads.or(left_for_reads);
    let all = counts.instructions.iter_mut().enumerate();
    for (index, own) in all.filter(|(_, it)| it.sectors > 0.0) {
        let passed = |(all, reads): (f64, f64)| match writes(index) {
            // The lanes of an atomic that share an address each take a sector of their own.
            true => ((all - reads) / written).max(0.0),
            false => (reads / (sectors - written)).min(1.0),
        };
        own.l2_bytes = in_l2
            .zip(reads)
            .map(|it| passed(it) * own.sectors * SECTOR_BYTES);
        own.dram_bytes = counters
            .dram_bytes
            .map(|total| total as f64 * own.sectors / sectors);
    }
}
