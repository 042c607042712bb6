//! The cycles that each instruction takes of each part of the GPU.

use super::traffic::{Traffic, transfer};
use super::{Bound, Machine};
use crate::code::{Class, Instruction, Pipe, Space};
use crate::counts::{InstructionCounts, SECTOR_BYTES};

const SCHEDULERS: f64 = 4.0;
/// Of its peak, after refreshes and turns between reads and writes.
const DRAM_EFFICIENCY: f64 = 0.9;
/// Between two atomics on one address in L2.
const ATOMIC_CYCLES: f64 = 3.0;
/// Between two sectors of atomics in one slice, and how many neighbouring sectors share a slice.
/// Both were measured on an H100.
const ATOMIC_SECTOR_CYCLES: f64 = 1.3;
const SECTORS_OF_ONE_SLICE: f64 = 16.0;

/// By [`Bound`], over the whole grid. A part of an SM counts as if the GPU had one SM.
pub type Demand = [f64; Bound::PIPES.len()];

pub fn demand(
    instruction: &Instruction,
    counts: &InstructionCounts,
    traffic: Traffic,
    machine: &Machine,
) -> Demand {
    let generation = machine.generation;
    let threads = 32.0 * counts.executions;
    let mut demand = Demand::default();
    let mut add = |bound: Bound, cycles: f64| demand[bound as usize] += cycles;
    if instruction.class != Class::Free {
        add(Bound::Issue, counts.executions / SCHEDULERS);
    }
    match instruction.class {
        Class::Arithmetic(Pipe::Fp32) => add(Bound::Fp32, threads / generation.fp32_lanes),
        Class::Arithmetic(Pipe::Fp16) => add(Bound::Fp16, threads / generation.fp16_lanes),
        Class::Arithmetic(Pipe::Fp64) => add(Bound::Fp64, threads / generation.fp64_lanes),
        Class::Arithmetic(Pipe::Integer) => add(Bound::Integer, threads / generation.integer_lanes),
        Class::Arithmetic(Pipe::IntegerMultiply) => {
            add(Bound::Fp32, threads / generation.fp32_lanes)
        }
        Class::Arithmetic(Pipe::Special) => add(Bound::Special, threads / generation.special_lanes),
        Class::Arithmetic(Pipe::Tensor { .. }) => add(
            Bound::Tensor,
            counts.executions * tensor_cycles(instruction, machine),
        ),
        Class::Memory {
            space: Space::Constant | Space::Parameter,
            ..
        } => add(Bound::L1Data, counts.passes),
        Class::Memory { .. } | Class::Shuffle => {
            add(Bound::LoadStore, threads / generation.load_store_lanes);
            add(
                Bound::L1Data,
                (counts.passes + counts.lines).max(counts.executions),
            );
        }
        _ => {}
    }

    // A slice takes a header for each line, and the sectors of a write. It gives the sectors of a
    // read.
    let slices = (machine.gpu.l2_bytes as f64 / generation.l2_slice_bytes).max(1.0);
    let sectors_per_cycle = slices * generation.l2_slice_sectors;
    let transfer = transfer(instruction);
    add(
        Bound::L2Requests,
        counts.lines * traffic.l2 / counts.sectors.max(1.0) / sectors_per_cycle,
    );
    add(
        if transfer.writes() {
            Bound::L2Requests
        } else {
            Bound::L2Reads
        },
        traffic.l2 / sectors_per_cycle,
    );
    if counts.collisions > 0.0 {
        let turns = (counts.collisions * ATOMIC_CYCLES).max(counts.sectors * ATOMIC_SECTOR_CYCLES);
        let at_once = (traffic.spread / SECTORS_OF_ONE_SLICE).clamp(1.0, slices);
        add(Bound::Atomics, turns / at_once);
    }
    add(
        Bound::Dram,
        dram_cycles(traffic.dram, machine) / DRAM_EFFICIENCY,
    );
    demand
}

/// At the peak.
pub fn dram_cycles(sectors: f64, machine: &Machine) -> f64 {
    sectors * SECTOR_BYTES / f64::from(machine.gpu.gbps) * machine.cycles_per_ns()
}

/// Of all of an SM's tensor cores, for one execution.
pub fn tensor_cycles(instruction: &Instruction, machine: &Machine) -> f64 {
    let generation = machine.generation;
    let flops_per_cycle = match instruction.class {
        Class::Arithmetic(Pipe::Tensor { bits: 64 }) => 4.0 * generation.fp64_lanes,
        Class::Arithmetic(Pipe::Tensor { bits }) => {
            generation.tensor_flops * 16.0 / f64::from(bits.max(1))
        }
        _ => return 0.0,
    };
    32.0 * f64::from(instruction.flops) / flops_per_cycle
}
