//! The readers of printed tables, on made-up ones. `text_tests.rs` has their variants and their
//! damage.

use expect_test::expect;

use super::Activity;
use super::samples::{JULIA_SUMMARY, JULIA_TRACE, PYTORCH_TABLE};
use crate::read;
use crate::samples::describe;

fn without_lines(text: &str, word: &str) -> String {
    text.split_inclusive('\n')
        .filter(|line| !line.contains(word))
        .collect()
}

#[test]
fn operators_labels_and_copies_are_no_kernels() {
    expect![[r#"
        pytorch-table: void ns::tile<64, ns:...
          calls: 4, total_time_ns: 1250000, time_share_percent: 62.5
        pytorch-table: triton_red_fused_1
          calls: 6, total_time_ns: 250000, time_share_percent: 12.5
    "#]]
    .assert_eq(&describe(PYTORCH_TABLE));
}

#[test]
fn columns_of_memory_and_shapes_change_nothing() {
    let calls = regex::Regex::new(r"(?m) ([0-9]+)$").unwrap();
    let wider = calls.replace_all(
        PYTORCH_TABLE,
        " 0 b  -4.00 Kb  1.50 Mb  0 B  $1  [[8, 16], []]",
    );
    let wider = wider.replace(
        "# of Calls",
        "CPU Mem  Self CPU Mem  CUDA Mem  Self CUDA Mem  # of Calls  Input Shapes",
    );
    assert_eq!(describe(&wider), describe(PYTORCH_TABLE));
}

#[test]
fn a_pytorch_table_says_what_it_lacks() {
    let short = describe(&without_lines(PYTORCH_TABLE, "Memcpy"));
    assert!(
        short.contains("Its rows hold 75% of the GPU time")
            && short.contains("time_share_percent: 62.5")
    );
    assert!(
        describe(&without_lines(PYTORCH_TABLE, "90.00%"))
            .contains("some are labels of record_function")
    );
    assert!(
        describe(&PYTORCH_TABLE[..PYTORCH_TABLE.find("500.000us").unwrap()]).contains("cut off")
    );
    assert!(
        describe(&without_lines(PYTORCH_TABLE, "0.000us       0.000us"))
            .contains("The trace is empty")
    );
    assert!(describe(&PYTORCH_TABLE.replace("aten::bmm", "hipLaunchKernel")).contains("AMD GPU"));
}

#[test]
fn rows_whose_names_were_cut_alike_are_different_kernels() {
    let table = without_lines(PYTORCH_TABLE, "8.00%");
    let table = table.replace("triton_red_fused_1", "void ns::tile<64, ns:...");
    let kernels = crate::read(table.as_bytes()).unwrap().remove(0).kernels;
    let times = kernels.iter().map(|it| it.facts.timing.total_time_ns);
    assert_eq!(Vec::from_iter(times), [Some(1_250_000), Some(250_000)]);
    assert_ne!(kernels[0].unit, kernels[1].unit);
    assert!(kernels[0].notes[0].contains("cut 2 rows"));
}

#[test]
fn of_several_tables_the_last_one_counts() {
    for (table, old, new) in [
        (PYTORCH_TABLE, "1.250ms", "1.249ms"),
        (JULIA_TRACE, "2.25 ms", "2.24 ms"),
    ] {
        let later = table.replace(old, new);
        let both = &read(format!("{table}{later}").as_bytes()).unwrap()[0];
        assert_eq!(both.kernels, read(later.as_bytes()).unwrap()[0].kernels);
        assert!(both.notes[0].contains("only the last one"));
    }
}

#[test]
fn julia_gives_launches_or_sums_from_the_devices_table_alone() {
    expect![[r#"
        julia-table: blur(CuDeviceArray<F>)
          registers: 36, shared_bytes: 2048, dynamic_shared_bytes: 128, block_size: 256, block_shape: [16, 16, 1], grid_shape: [64, 8, 1], grid_blocks: 512, calls: 2, total_time_ns: 3000000, min_time_ns: 750000, max_time_ns: 2250000, time_share_percent: 75.0
        julia-table: _Z4scanPfS_…
          calls: 10, total_time_ns: 4000000, min_time_ns: 380250, max_time_ns: 1450000, time_share_percent: 80.0
        julia-table: fill_with_z…
          calls: 1, total_time_ns: 1000000, min_time_ns: 1000000, max_time_ns: 1000000, time_share_percent: 20.0
    "#]].assert_eq(&(describe(JULIA_TRACE) + &describe(JULIA_SUMMARY)));
    let trace = read(JULIA_TRACE.as_bytes())
        .unwrap()
        .remove(0)
        .trace
        .unwrap();
    assert_eq!(
        trace.activity,
        Some(Activity {
            busy_ns: 4_000_000,
            span_ns: 10_000_000
        })
    );
}

#[test]
fn a_julia_table_that_the_terminal_cut_says_so() {
    assert!(
        describe(&JULIA_SUMMARY.replace("│ Name ", "")).contains("cut off its column of names")
    );
    assert!(
        describe(&JULIA_SUMMARY.replace("fill_with_z", "fill       "))
            .contains("julia-table: fill\n")
    );
    let cut = describe(&JULIA_TRACE[..JULIA_TRACE.rfind("Array").unwrap()]);
    assert!(
        cut.contains("calls: 1,") && cut.contains("rows are cut off"),
        "{cut}"
    );
}
