//! The pages here are made up.

use expect_test::expect;
use sass::cubin::{Memory, Operation};

use crate::samples::NCU_SOURCE_CSV;
use crate::{KernelRecord, Profile};

fn read(text: &str) -> Profile {
    crate::read(text.as_bytes()).unwrap().remove(0)
}

/// A line for each instruction that has any count.
fn rows(record: &KernelRecord) -> String {
    let code = record.code.as_ref().unwrap();
    let mut text = String::new();
    for (place, row) in code.counters.rows() {
        let chain = code.cubin.source_at(place).into_iter();
        let chain: Vec<_> = chain
            .map(|(file, line)| format!("{}:{line:?}", file.path))
            .collect();
        let detail = row.detail.unwrap();
        let passes = (detail.shared.actual, detail.shared.fewest);
        let offset = place.offset();
        text += &format!(
            "{offset:#x} {chain:?} {} {passes:?} {:?}\n",
            row.cost, detail.stalls
        );
    }
    text
}

#[test]
fn an_inlined_instruction_counts_once() {
    let profile = read(NCU_SOURCE_CSV);
    assert!(profile.has_any_lines() && profile.notes.is_empty());
    assert!(profile.kernels[0].notes[0].contains("inlined code"));
    expect![[r#"
        0x0 ["/made/up/k.cu:3"] 10 (0, 0) []
        0x10 ["/made/up/column.h:9", "/made/up/k.cu:5"] 80 (64, 16) [("short_scoreboard", 70)]
        0x20 ["/made/up/k.cu:5"] 10 (0, 0) []
    "#]]
    .assert_eq(&rows(&profile.kernels[0]));
    let code = profile.kernels[0].code.as_ref().unwrap();
    let (_, load) = code.cubin.instructions(code.function()).nth(1).unwrap();
    assert_eq!(
        (load.operation(), load.access_bytes()),
        (Operation::Load(Memory::Shared), 8)
    );
}

#[test]
fn launches_of_one_build_share_its_code_and_another_build_stands_apart() {
    let other = NCU_SOURCE_CSV.replace("LDS.64", "LDS.128");
    let again = NCU_SOURCE_CSV.replace("80", "81");
    let profile = read(&[NCU_SOURCE_CSV, &again, &other].concat());
    let launches = profile
        .kernels
        .iter()
        .map(|it| (it.launch.unwrap(), it.unit));
    assert_eq!(Vec::from_iter(launches), [(0, 0), (1, 0), (2, 1)]);
}

#[test]
fn a_page_that_lacks_lines_or_counters_says_how_to_get_them() {
    let of_instructions = "Kernel Name,fold,\nAddress,Source,# Samples\n0x100,EXIT,\"1,024\"\n";
    let profile = read(of_instructions);
    assert_eq!(rows(&profile.kernels[0]), "0x0 [] 1024 (0, 0) []\n");
    let of_lines = "\"File Name\",\"k.cu\"\n\"Line No\",\"Source\"\n\"1\",\"int a;\"\n";
    let as_text = "------- ------ ------\nAddress Source Warp S\n";
    for text in [of_instructions, of_lines, as_text] {
        assert!(
            read(text).notes[0].contains("--print-source cuda,sass --csv"),
            "{text}"
        );
    }
}

#[test]
fn addresses_that_lie_far_apart_are_refused() {
    let damaged = NCU_SOURCE_CSV.replace("0x7f20", "0x7f200000");
    let error = crate::read(damaged.as_bytes()).unwrap_err();
    assert!(error.to_string().contains("not those of one function"));
}
