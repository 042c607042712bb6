use super::*;
use crate::code::InstructionId;
use crate::counts::{Basis, InstructionCounts, count};
use crate::fixture::{INDEX, kernel, launch};

const ELEMENTS: f64 = (1 << 24) as f64;
const ADDRESSES: &str =
    "IMAD.WIDE R2, R0, 0x4, c[0x0][0x160]; IMAD.WIDE R6, R0, 0x4, c[0x0][0x168];";

fn gpu() -> Gpu {
    Gpu::named("RTX 3080").unwrap()
}

fn timed(body: &str, launch: &Launch) -> Timing {
    let code = kernel(&format!("{INDEX} {body}; EXIT"));
    let counts = count(&code, launch, &|| false).unwrap().counts;
    time(&code, &counts, launch, &gpu()).unwrap()
}

fn over_all_elements(body: &str) -> Timing {
    timed(body, &launch(1 << 16, 256, &[]))
}

fn assert_near(value: f64, expected: f64) {
    assert!(
        (value / expected - 1.0).abs() < 0.1,
        "{value} is not near {expected}"
    );
}

#[test]
fn a_copy_runs_near_the_peak_of_dram() {
    let copy = over_all_elements(&format!("{ADDRESSES} LDG.E R4, [R2.64]; STG.E [R6.64], R4"));
    assert_eq!(copy.limit, Bound::Dram);
    assert_near(copy.dram_bytes, 8.0 * ELEMENTS);
    assert_near(copy.floor_ns, 8.0 * ELEMENTS / 760.0);
    assert_near(copy.time_ns, 1.15 * copy.floor_ns);
    assert_near(copy.costs[5].share + copy.costs[6].share, 1.0);
    assert_near(copy.costs[5].latency_cycles.unwrap(), 466.0);
}

#[test]
fn what_all_blocks_read_comes_from_dram_once() {
    let table = over_all_elements("IMAD.WIDE R2, R3, 0x4, c[0x0][0x160]; LDG.E R4, [R2.64]");
    assert_near(table.dram_bytes, 1024.0);
}

#[test]
fn a_second_pass_hits_only_if_the_rows_of_all_running_blocks_fit() {
    let pass = |label| {
        format!(
            "MOV R4, R3; {label}: IMAD R5, R8, c[0x0][0x170], R4; IMAD.WIDE R6, R5, 0x4, c[0x0][0x160];
            LDG.E R9, [R6.64]; IADD3 R4, R4, 0x100, RZ; ISETP.LT.AND P0, PT, R4, c[0x0][0x170], PT;
            @P0 BRA ${label}"
        )
    };
    let body = format!("S2R R8, SR_CTAID.X; {}; {}", pass("first"), pass("second"));
    for (row, passes) in [(512, 1.0), (16384, 2.0)] {
        assert_near(
            timed(&body, &launch(8192, 256, &[row])).dram_bytes,
            passes * 8192.0 * 4.0 * row as f64,
        );
    }
}

#[test]
fn the_busiest_pipe_is_the_limit() {
    let repeated = |instruction: &str| over_all_elements(&[instruction; 64].join(";"));
    assert_eq!(repeated("DFMA R4, R4, R4, R4").limit, Bound::Fp64);
    assert_eq!(repeated("MUFU.EX2 R4, R4").limit, Bound::Special);
    assert_eq!(repeated("LDS R4, [R3.X16]").limit, Bound::L1Data);
    let tensor = repeated("HMMA.16816.F32 R4, R8, R12, R4");
    assert_eq!(tensor.limit, Bound::Tensor);
    assert_near(tensor.flops, ELEMENTS / 32.0 * 64.0 * 4096.0);
    assert_eq!(timed("NOP", &launch(1, 32, &[])).limit, Bound::Latency);
}

#[test]
fn atomics_on_one_address_take_turns() {
    let one = over_all_elements("ULDC.64 UR4, c[0x0][0x160]; RED.E.ADD.F32 [UR4], R0");
    let each = over_all_elements(&format!("{ADDRESSES} RED.E.ADD.F32 [R2.64], R0"));
    assert_eq!(one.limit, Bound::Atomics);
    assert!(one.time_ns > 50.0 * each.time_ns);
}

#[test]
fn a_saving_is_the_model_on_mended_counts() {
    let code = kernel(&format!(
        "{INDEX} IMAD R4, R3, 0x80, RZ; {}; EXIT",
        ["LDS R5, [R4]"; 16].join(";")
    ));
    let launch = launch(1 << 16, 256, &[]);
    let mut counts = count(&code, &launch, &|| false).unwrap().counts;
    let before = time(&code, &counts, &launch, &gpu()).unwrap();
    for index in 4..20 {
        let own = &mut counts[InstructionId(index)];
        own.passes = own.ideal_passes;
    }
    let after = time(&code, &counts, &launch, &gpu()).unwrap();
    assert!(before.time_ns > 10.0 * after.time_ns);
    assert_near(after.costs.iter().map(|cost| cost.share).sum(), 1.0);
}

#[test]
fn measured_traffic_takes_the_place_of_the_cache_model() {
    let code = kernel(&format!("{INDEX} {ADDRESSES} LDG.E R4, [R2.64]; EXIT"));
    let mut counts = Counts::new(crate::counts::Basis::Measured, code.instructions().len());
    counts[InstructionId(5)].executions = 1e6;
    counts[InstructionId(5)].sectors = 4e6;
    counts[InstructionId(5)].dram_bytes = Some(1e6);
    assert_eq!(
        time(&code, &counts, &launch(125_000, 256, &[]), &gpu())
            .unwrap()
            .dram_bytes,
        1e6
    );
}

#[test]
fn the_floor_of_measured_counts_has_the_traffic_that_is_used() {
    let code = kernel("LDG.E R4, [R2.64]; EXIT");
    let floor = |ideal_sectors: f64| {
        // Made-up counts.
        let mut counts = Counts::new(Basis::Measured, 2);
        counts[InstructionId(0)] = InstructionCounts {
            executions: 1e6,
            sectors: 32e6,
            ideal_sectors,
            dram_bytes: Some(256e6),
            ..InstructionCounts::default()
        };
        let timing = time(&code, &counts, &launch(1 << 17, 256, &[]), &gpu());
        timing.unwrap().floor_ns
    };
    assert_near(floor(32e6), 256e6 / 760.0);
    assert_near(floor(4e6), 128e6 / 760.0);
}

#[test]
fn a_million_empty_blocks_take_as_long_as_an_h100_needs_to_start_them() {
    let code = kernel("EXIT");
    let launch = launch(1_000_000, 32, &[]);
    let counts = count(&code, &launch, &|| false).unwrap().counts;
    let timing = time(&code, &counts, &launch, &Gpu::named("h100").unwrap());
    assert_near(timing.unwrap().time_ns, 620_000.0);
}

#[test]
fn atomics_on_a_small_table_queue_at_few_slices() {
    let on = |words: u32| {
        let body = format!(
            "LOP3.LUT R4, R0, {:#x}, RZ, 0xc0, !PT;
            IMAD.WIDE R2, R4, 0x4, c[0x0][0x160]; RED.E.ADD [R2.64], R0",
            words - 1
        );
        over_all_elements(&body).bounds[Bound::Atomics as usize]
    };
    assert_near(on(256) / on(1024), 4.0);
}
