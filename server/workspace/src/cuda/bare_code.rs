//! The text of the functions of many cubins, from one run of nvdisasm.
//!
//! nvdisasm takes as long to start as to list 20,000 instructions, and it reads one cubin at a
//! time. It also takes bare code, so it is given that of all functions end to end.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use profiles::listing::{Disassembled, Disassembly};
use regex::{Captures, Regex};
use sass::cubin::{Cubin, Function};

use super::disassembly::instruction;
use crate::process::{self, TimeLimit};

/// Where nvdisasm is told that the code starts. It marks the operands that are addresses in it.
const BASE: u64 = 0x7a5a_0000_0000;

/// One for each function. They must be self-contained, and all for one architecture. `folder` is
/// for the tool's files.
pub fn disassemble(
    nvdisasm: &Path,
    functions: &[(&Cubin, &Function)],
    folder: &Path,
    limit: &TimeLimit,
) -> Result<Vec<Disassembly>> {
    let mut code = Vec::new();
    let mut parts = Vec::new();
    for (cubin, function) in functions {
        let start = BASE + code.len() as u64;
        code.extend_from_slice(cubin.code_of(function));
        parts.push((start..BASE + code.len() as u64, *function));
    }
    std::fs::write(folder.join("code.bin"), code)?;
    // These targets have all instructions of the plain ones.
    let target = match functions.first().map_or(0, |(cubin, _)| cubin.sm) {
        sm @ 90.. => format!("SM{sm}a"),
        sm => format!("SM{sm}"),
    };
    let arguments = ["-b", &target, "-base", &format!("{BASE:#x}"), "code.bin"];
    let listing = process::run(nvdisasm, &arguments, folder, limit)?;
    ensure!(listing.succeeded, "it cannot read bare code for {target}");
    Ok(read(&listing.output, &parts))
}

/// `parts` has the addresses of each function.
fn read(listing: &str, parts: &[(Range<u64>, &Function)]) -> Vec<Disassembly> {
    let mut all = vec![Disassembly::new(); parts.len()];
    for (address, text) in listing.lines().filter_map(|it| instruction(it.trim())) {
        let index = parts.partition_point(|(addresses, _)| addresses.end <= address);
        if let Some((addresses, function)) = parts.get(index)
            && let Some(offset) = address.checked_sub(addresses.start)
            && let Some(place) = function.place.plus(offset as i64)
        {
            let text = with_offsets(text, addresses);
            let disassembled = Disassembled {
                text: text.split_whitespace().collect::<Vec<_>>().join(" "),
                live_registers: None,
            };
            all[index].insert(place, disassembled);
        }
    }
    all
}

/// The addresses in a function become offsets from its start.
fn with_offsets<'a>(text: &'a str, function: &Range<u64>) -> Cow<'a, str> {
    static ADDRESS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)0x(7a5a[0-9a-f]{8})\b").unwrap());
    ADDRESS.replace_all(text, |found: &Captures| {
        match u64::from_str_radix(&found[1], 16) {
            Ok(address) if function.contains(&address) => {
                format!("{:#x}", address - function.start)
            }
            _ => found[0].into(),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cuda::disassembly::{self, Detail};
    use crate::cuda::{TIME_LIMIT, find_nvdisasm};

    #[test]
    fn addresses_count_from_the_start_of_their_function() {
        let (cubin, _) = Cubin::read(synthetic::TOUR_CUBIN).unwrap();
        let function = cubin.outermost_functions().next().unwrap();
        let listing = "/*7a5a00000000*/  BRA 0x7a5a00000000;\n\
                       /*7a5a00000010*/  MOV.64 R2, 0x7a5a00000000 ;\n\
                       /*7a5a00000020*/  @P0  BRA 0x7a5a00000010 ;";
        let parts = [BASE..BASE + 16, BASE + 16..BASE + 48].map(|it| (it, function));
        let texts = read(listing, &parts).into_iter().map(|own| {
            let own = own.into_iter();
            Vec::from_iter(own.map(|(place, it)| format!("{} {}", place.offset(), it.text)))
        });
        assert_eq!(
            texts.collect::<Vec<_>>(),
            [
                vec!["0 BRA 0x0"],
                vec!["0 MOV.64 R2, 0x7a5a00000000", "16 @P0 BRA 0x0"]
            ]
        );
    }

    #[test]
    #[ignore = "needs nvdisasm"]
    fn bare_code_reads_as_its_cubin_does() {
        let nvdisasm = find_nvdisasm(None).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let limit = TimeLimit::from_now(TIME_LIMIT);
        let (cubin, _) = Cubin::read(synthetic::TOUR_CUBIN).unwrap();
        let functions: Vec<_> = cubin.outermost_functions().collect();
        let pairs: Vec<_> = functions.iter().map(|&it| (&cubin, it)).collect();
        let bare = disassemble(&nvdisasm, &pairs, folder.path(), &limit).unwrap();
        let detail = Detail::Text;
        let whole =
            disassembly::disassemble(&nvdisasm, &cubin, &functions, detail, folder.path(), &limit);
        // Only the cubin has the names of functions.
        let plain = |all: Disassembly| {
            let texts = all.into_iter().map(|(place, it)| (place, it.text));
            let texts = texts.filter(|(_, text)| !text.contains("CALL") && !text.contains("RET"));
            texts.collect::<Vec<_>>()
        };
        let whole = plain(whole.unwrap());
        assert!(whole.len() > 100);
        assert_eq!(plain(bare.into_iter().flatten().collect()), whole);
    }
}
