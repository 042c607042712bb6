//! `gpgpu_inst_stats.txt`: a header, then `FILE LINE : n1 ... n9` per executed line.

use std::io::{BufRead, Read};

use anyhow::{Context, Result, bail, ensure};
use base::Line;

use crate::{
    Accesses, CostUnit, Detail, Format, Measurements, Module, Profile, ReferenceText, Row, plain,
};

pub const FORMAT: Format = Format::of_launch("gpgpu-sim", "GPGPU-Sim stats");

/// As the simulator writes it.
pub const START: &str = "kernel line : count latency dram_traffic";

const COLUMNS: [&str; 9] = [
    "count",
    "latency",
    "dram_traffic",
    "smem_bk_conflicts",
    "smem_warp",
    "gmem_access_generated",
    "gmem_warp",
    "exposed_latency",
    "warp_divergence",
];

const MAX_MODULES: usize = 10_000;
const BLOCK_BYTES: u64 = if cfg!(test) { 200 } else { 128 << 10 };

pub fn recognises(text: &str) -> bool {
    header(text).is_some()
}

pub fn read(text: &str) -> Result<Profile> {
    let (columns, rows) = header(text).context("it has no header")?;
    let mut profile = empty_profile();
    add_rows(&mut profile, &columns, rows)?;
    finish(profile)
}

/// For a file that begins with [`START`]. Stats are the one text that is large, so it is never all
/// in memory.
pub fn stream(mut source: impl BufRead, expected_bytes: u64) -> Result<Profile> {
    let mut profile = empty_profile();
    let mut columns = Vec::new();
    let mut block = Vec::new();
    while (&mut source).take(BLOCK_BYTES).read_to_end(&mut block)?
        + source.read_until(b'\n', &mut block)?
        > 0
    {
        let text = encoding_rs::UTF_8.decode(&block).0;
        let text = plain(&text);
        let is_first = columns.is_empty();
        let mut rows = &*text;
        if is_first {
            (columns, rows) = header(rows).context("it has no header")?;
        }
        add_rows(&mut profile, &columns, rows)?;
        if is_first && let Some(Measurements { rows, .. }) = profile.measurements.last_mut() {
            rows.reserve(rows.len() * (expected_bytes / BLOCK_BYTES) as usize);
        }
        block.clear();
    }
    finish(profile)
}

fn empty_profile() -> Profile {
    Profile {
        cost_unit: CostUnit::Cycles,
        reference_text: ReferenceText::OnDisk,
        ..Profile::new(FORMAT)
    }
}

fn add_rows(profile: &mut Profile, columns: &[Option<usize>], mut rest: &str) -> Result<()> {
    let mut module = profile.modules.len().saturating_sub(1);
    // Rows are found by their colons rather than by line, since pasted copies lose their newlines.
    while let Some(colon) = memchr::memchr(b':', rest.as_bytes()) {
        let before = &rest[..colon];
        let after = &rest[colon + 1..];
        rest = after;
        let Some((file, line)) = file_and_line(before) else {
            continue;
        };
        let mut values = [0; COLUMNS.len()];
        for (index, column) in columns.iter().enumerate() {
            match (number(rest), column) {
                (Some((value, after)), Some(column)) => (values[*column], rest) = (value, after),
                (Some((_, after)), None) => rest = after,
                (None, _) if rest.trim().is_empty() => {
                    bail!("it is cut short in the row for line {line}")
                }
                (None, _) => bail!(
                    "the row for line {line} has {index} of {} whole numbers",
                    columns.len()
                ),
            }
        }
        let line = line
            .parse()
            .with_context(|| format!("a row is for line {line}, past the limit of {}", u32::MAX))?;
        let line =
            Line::from_number(line).context("a row is for line 0, and lines count from 1")?;
        if profile
            .modules
            .get(module)
            .is_none_or(|known| known.name != file)
        {
            module = module_index(profile, file)?;
        }
        // Functional simulation writes rows with a count of 0.
        if values[0] > 0 {
            profile.measurements[module].rows.push(row(line, values));
        }
    }
    ensure!(
        !is_start_of_row(rest, profile),
        "it is cut short in its last row"
    );
    Ok(())
}

fn finish(mut profile: Profile) -> Result<Profile> {
    for measurements in &mut profile.measurements {
        let rows = measurements.rows.len();
        Row::merge(&mut measurements.rows);
        ensure!(
            rows == measurements.rows.len(),
            "it has a line twice; keep one run to a file"
        );
    }
    profile.notes.extend(note(&profile).map(String::from));
    Ok(profile)
}

/// Where each of the file's columns goes among [`COLUMNS`], and the text after the header.
fn header(text: &str) -> Option<(Vec<Option<usize>>, &str)> {
    static PASTED: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        regex::Regex::new(r"(?i-u)kernel\s+line\s*:\s*(count\s+latency\s+dram_traffic)").unwrap()
    });
    let first_column = if text.starts_with(START) {
        text.find(COLUMNS[0])?
    } else {
        PASTED.captures(text)?.get(1)?.start()
    };
    let mut rest = &text[first_column..];
    let mut columns = Vec::new();
    loop {
        let from_word = rest.trim_start_matches([' ', '\t']);
        let word = from_word
            .split(|c: char| c.is_whitespace() || c.is_control())
            .next()?;
        // Forks add columns. With the newlines lost, the first row's file name ends the header.
        if word.is_empty() || word.contains('.') {
            return Some((columns, rest));
        }
        columns.push(
            COLUMNS
                .iter()
                .position(|known| known.eq_ignore_ascii_case(word)),
        );
        rest = &from_word[word.len()..];
    }
}

/// The `FILE LINE` that ends the text before a colon.
fn file_and_line(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_ascii_end();
    let digits = text.bytes().rev().take_while(u8::is_ascii_digit).count();
    let (file, line) = text.split_at(text.len() - digits);
    let file = file[memchr::memrchr(b'\n', file.as_bytes()).unwrap_or(0)..].trim_ascii();
    (digits > 0 && file.ends_with(".ptx")).then_some((file, line))
}

#[inline(always)]
fn number(text: &str) -> Option<(u64, &str)> {
    let bytes = text.as_bytes();
    // Most counters are 0.
    if let [b' ', b'0', b' ', ..] = bytes {
        return Some((0, &text[2..]));
    }
    let start = bytes.iter().position(|byte| !byte.is_ascii_whitespace())?;
    let mut end = start;
    let mut value = 0u64;
    while let Some(byte) = bytes.get(end).filter(|byte| !byte.is_ascii_whitespace()) {
        value = value
            .checked_mul(10)?
            .checked_add(u64::from(char::from(*byte).to_digit(10)?))?;
        end += 1;
    }
    Some((value, &text[end..]))
}

fn module_index(profile: &mut Profile, file: &str) -> Result<usize> {
    if let Some(index) = profile.modules.iter().position(|known| known.name == file) {
        return Ok(index);
    }
    let module = profile.modules.len();
    ensure!(
        module < MAX_MODULES,
        "it names more than {MAX_MODULES} PTX files"
    );
    profile.modules.push(Module {
        name: file.into(),
        text: None,
        source_lines: Vec::new(),
    });
    profile.measurements.push(Measurements {
        module,
        kernel: None,
        rows: Vec::new(),
    });
    Ok(module)
}

fn is_start_of_row(rest: &str, profile: &Profile) -> bool {
    let last = rest.rsplit('\n').next().unwrap_or_default().trim();
    !last.is_empty()
        && profile
            .modules
            .iter()
            .any(|module| module.name.starts_with(last) || last.starts_with(&module.name))
}

fn row(line: Line, values: [u64; COLUMNS.len()]) -> Row {
    let [
        executions,
        cost,
        dram_bytes,
        passes,
        shared_warps,
        transactions,
        global_warps,
        exposed_latency,
        splits,
    ] = values;
    let detail = values[2..].iter().any(|&value| value > 0).then(|| {
        Box::new(Detail {
            dram_bytes,
            shared: Accesses {
                warps: shared_warps,
                actual: passes,
                fewest: 0,
            },
            global: Accesses {
                warps: global_warps,
                actual: transactions,
                fewest: 0,
            },
            divergent_branches: splits,
            exposed_latency,
            ..Detail::default()
        })
    });
    Row {
        line,
        cost,
        executions,
        detail,
    }
}

fn note(profile: &Profile) -> Option<&'static str> {
    let mut rows = profile
        .measurements
        .iter()
        .flat_map(|measurements| &measurements.rows)
        .peekable();
    if profile.modules.is_empty() {
        Some(
            "It has a header and no rows, as Accel-Sim writes when it replays SASS traces. Simulate the PTX to get lines.",
        )
    } else if rows.peek().is_none() {
        Some(
            "Every count is 0, as in functional simulation. Run with -gpgpu_ptx_sim_mode 0 to get timings.",
        )
    } else if rows.all(|row| {
        row.detail
            .as_ref()
            .is_none_or(|detail| detail.dram_bytes == 0)
    }) {
        Some(
            "No DRAM traffic was charged to a line. By default a memcpy preloads L2; -gpgpu_perf_sim_memcpy 0 stops that.",
        )
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOUR: &str = include_str!("../../../../examples/tour/before/gpgpu_inst_stats.txt");

    fn made_up(rows: &str) -> Result<Profile> {
        read(&format!("{}\n{rows}", TOUR.lines().next().unwrap()))
    }

    #[test]
    fn a_saved_or_pasted_copy_reads_as_the_clean_one() {
        let clean = read(TOUR).unwrap();
        assert_eq!(clean.measurements[0].rows.len(), TOUR.lines().count() - 1);
        let copies = [
            TOUR.replace('\n', "\r\n"),
            TOUR.replace('\n', " "),
            TOUR.replace('\n', "\n\n"),
            TOUR.replace(' ', "\t"),
            TOUR.trim_end().into(),
            format!("$ cat stats: 1\n{TOUR}done at 12:30\n"),
        ];
        for copy in copies {
            assert_eq!(read(&copy).unwrap(), clean);
        }
    }

    #[test]
    fn rows_go_to_the_file_that_they_name() {
        let profile = made_up(
            "a b.ptx 9 : 1 2 0 0 0 0 0 0 0\nc.ptx 3 : 1 18446744073709551615 0 0 0 0 0 0 0\n",
        )
        .unwrap();
        assert_eq!(
            profile
                .modules
                .iter()
                .map(|module| &module.name)
                .collect::<Vec<_>>(),
            ["a b.ptx", "c.ptx"]
        );
        assert_eq!(profile.measurements[1].rows[0].cost, u64::MAX);
    }

    #[test]
    fn a_damaged_file_is_an_error() {
        let error = |rows| made_up(rows).unwrap_err().to_string();
        assert_eq!(
            error("k.ptx 9 : 1 2 0"),
            "it is cut short in the row for line 9"
        );
        assert_eq!(
            error("k.ptx 9 : 1 2 0 0 0 0 0 0 0 \nk.p"),
            "it is cut short in its last row"
        );
        assert_eq!(
            error("k.ptx 9 : 1 2,000 0 0 0 0 0 0 0"),
            "the row for line 9 has 1 of 9 whole numbers"
        );
        assert_eq!(
            error("k.ptx 9 : 1 2 0 0 0 0 0 0 0\n".repeat(2).leak()),
            "it has a line twice; keep one run to a file"
        );
    }

    #[test]
    fn a_run_without_line_data_says_why() {
        assert!(made_up("").unwrap().notes[0].contains("Accel-Sim"));
        assert!(made_up("k.ptx 9 : 0 0 0 0 0 0 0 0 0").unwrap().notes[0].contains("functional"));
    }
}
