//! Fatbins: for each compilation unit a container, and in it an entry for each architecture.

use std::io::{Read, Seek};
use std::ops::Range;

use anyhow::{Result, ensure};
use base::{Arch, ArchSuffix};

use super::{Compression, DAMAGED, Found, Image, ImageKind, inside, number, read_up_to};

pub const MAGIC: &[u8] = &[0x50, 0xED, 0x55, 0xBA];

const CONTAINER_HEADER_BYTES: u64 = 16;
/// An entry's header can be longer, but these hold all that is read.
const ENTRY_HEADER_BYTES: u64 = 64;
const PADDING_STEP_BYTES: u64 = 4096;

const PTX: u64 = 1;
const CUBIN: u64 = 2;
const INTERMEDIATE_CODE: u64 = 8;

const LZ4_FLAG: u64 = 0x2000;
const ZSTD_FLAG: u64 = 0x8000;
const A_TARGET_FLAG: u64 = 0x10_0000;
const F_TARGET_FLAG: u64 = 0x20_0000;

/// `rest` holds containers end to end, with zeros between them where a linker aligned them.
pub(super) fn find(
    file: &mut (impl Read + Seek),
    mut rest: Range<u64>,
    found: &mut Found,
) -> Result<()> {
    while !rest.is_empty() {
        let header = read_up_to(file, &rest, PADDING_STEP_BYTES)?;
        let padding = header.iter().take_while(|&&byte| byte == 0).count();
        if padding > 0 {
            rest.start += padding as u64;
            continue;
        }
        let header_bytes = number(&header, 6, 2)?;
        let is_container = header.starts_with(MAGIC) && header_bytes >= CONTAINER_HEADER_BYTES;
        ensure!(
            is_container,
            "{DAMAGED}: no fatbin starts at byte {}",
            rest.start
        );
        let mut entries = inside(&rest, header_bytes, number(&header, 8, 8)?)?;
        rest.start = entries.end;
        while !entries.is_empty() {
            entries.start = read_entry(file, &entries, found)?;
        }
        found.units += 1;
    }
    Ok(())
}

/// Gives the start of the next entry.
fn read_entry(
    file: &mut (impl Read + Seek),
    entries: &Range<u64>,
    found: &mut Found,
) -> Result<u64> {
    let header = read_up_to(file, entries, ENTRY_HEADER_BYTES)?;
    let header_bytes = number(&header, 4, 4)?;
    ensure!(
        header_bytes >= ENTRY_HEADER_BYTES,
        "{DAMAGED}: no fatbin entry starts at byte {}",
        entries.start
    );
    let padded = inside(entries, header_bytes, number(&header, 8, 8)?)?;
    let kind = match number(&header, 0, 2)? {
        PTX => ImageKind::Ptx,
        CUBIN => ImageKind::Cubin,
        other => {
            found.has_intermediate_code |= other == INTERMEDIATE_CODE;
            return Ok(padded.end);
        }
    };

    let flags = number(&header, 40, 8)?;
    let has = |flag| flags & flag != 0;
    let compression = match (has(LZ4_FLAG), has(ZSTD_FLAG)) {
        (true, _) => Compression::Lz4,
        (_, true) => Compression::Zstd,
        _ => Compression::None,
    };
    let (stored, bytes) = match compression {
        Compression::None => (padded.clone(), padded.end - padded.start),
        _ => (
            inside(&padded, 0, number(&header, 16, 4)?)?,
            number(&header, 56, 8)?,
        ),
    };
    let suffix = match (has(A_TARGET_FLAG), has(F_TARGET_FLAG)) {
        (true, _) => Some(ArchSuffix::Specific),
        (_, true) => Some(ArchSuffix::Family),
        _ => None,
    };
    let arch = Some(Arch {
        number: number(&header, 28, 4)? as u32,
        suffix,
    });
    found.add(Image {
        kind,
        arch,
        unit: found.units,
        bytes,
        stored,
        compression,
    })?;
    Ok(padded.end)
}
