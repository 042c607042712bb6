//! What holds for every text reader.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::{TEXT_READERS, looks_like_profile, read, samples};

#[test]
fn every_reader_has_a_sample_that_it_alone_recognises() {
    for reader in TEXT_READERS {
        assert!(
            samples::ALL.iter().any(|(id, _)| *id == reader.format.id),
            "{}",
            reader.format.id
        );
    }
    for (id, text) in samples::ALL {
        let formats: Vec<_> = read(text.as_bytes())
            .unwrap()
            .iter()
            .map(|profile| profile.format.id)
            .collect();
        assert_eq!(formats, [*id]);
    }
}

#[test]
fn how_a_file_was_saved_changes_nothing() {
    let spaces = regex::Regex::new(" +").unwrap();
    for (id, text) in samples::ALL {
        let utf16 = |bytes: fn(u16) -> [u8; 2]| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(bytes)
                .collect()
        };
        let mut variants: Vec<(_, Vec<u8>)> = vec![
            ("CRLF", text.replace('\n', "\r\n").into()),
            ("CR", text.replace('\n', "\r").into()),
            ("no-break spaces", text.replace(' ', "\u{a0}").into()),
            (
                "colours",
                text.lines()
                    .flat_map(|line| ["\x1b[1;32m", line, "\x1b[0m\n"])
                    .collect::<String>()
                    .into(),
            ),
            ("byte order mark", format!("\u{feff}{text}").into()),
            ("UTF-16LE", utf16(u16::to_le_bytes)),
            ("UTF-16BE", utf16(u16::to_be_bytes)),
            ("no last newline", text.trim_end().into()),
            ("blank lines", text.replace('\n', "\n\n").into()),
            (
                "other output",
                format!("$ ./run.sh 3\nsize = 1,024\n{text}Test passed in 2.5 s\n$ \n").into(),
            ),
        ];
        if !id.starts_with("gpgpu-sim") {
            variants.push((
                "collapsed spaces",
                spaces.replace_all(text, " ").into_owned().into(),
            ));
            variants.push(("pasted twice", text.repeat(2).into()));
        }
        let clean = read(text.as_bytes()).unwrap();
        for (variant, bytes) in variants {
            assert!(looks_like_profile(&bytes), "{id} with {variant}");
            assert_eq!(read(&bytes[..]).unwrap(), clean, "{id} with {variant}");
        }
    }
}

#[test]
fn a_mention_of_a_tool_is_no_profile() {
    let mentions = [
        "Run `nvcc -Xptxas -v` and look for `ptxas info : Used N registers`, or try nvprof, nsys and ncu.",
        r#"pattern = r"ptxas info\s+: Used (\d+) registers" # or REG:(\d+) STACK:(\d+)"#,
        "table = frame[[\"Time (%)\",\"Total Time (ns)\",\"Instances\",\"Name\"]]\nprint(table, 1, 2, 3)\n",
        "| Time | Calls | Name |\n|---|---|---|\n| total time | how often | the kernel |\n",
        "Each launch starts with `name, Context 1, Stream 7`.\n",
        r#"{"name": "config", "shared": true, "options": {"num_warps": 4}}"#,
        include_str!("../../../examples/tour/before/tour.sm_70.ptx"),
    ];
    for text in mentions {
        assert!(!looks_like_profile(text.as_bytes()), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_file_gives_an_error_or_sound_records(
        sample in any::<Index>(),
        edits in prop::collection::vec((any::<Index>(), 0..12usize, prop::sample::select(DAMAGE)), 0..6),
        length in prop::option::of(any::<Index>()),
    ) {
        let mut bytes = sample.get(samples::ALL).1.as_bytes().to_vec();
        for (at, removed, inserted) in edits {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + removed), inserted.bytes());
        }
        bytes.truncate(length.map_or(bytes.len(), |length| length.index(bytes.len())));
        for profile in read(&bytes[..]).unwrap_or_default() {
            for kernel in &profile.kernels {
                let facts = &kernel.facts;
                let rates = [facts.timing.time_share_percent, facts.launch.achieved_occupancy_percent, facts.counters.l2_hit_percent];
                prop_assert!(!kernel.name.is_empty());
                prop_assert!(rates.into_iter().flatten().all(f64::is_finite));
            }
            for measurements in &profile.measurements {
                prop_assert!(measurements.module < profile.modules.len());
                prop_assert!(measurements.rows.is_sorted_by(|a, b| a.line < b.line));
            }
        }
    }
}

const DAMAGE: &[&str] = &[
    "",
    "\n",
    " ",
    ",",
    "\"",
    "(",
    ":",
    "-",
    "0",
    "é",
    "\u{a0}",
    "\0",
    "4294967296",
    "99999999999999999999",
    "1e308",
];
