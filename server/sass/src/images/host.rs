//! Where the host's own file formats keep fatbins.

use std::io::{Read, Seek};
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use object::elf::{EM_CUDA, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, ReadCache};

use super::{Compression, DAMAGED, Found, Image, ImageKind, fatbin, inside, number, read_up_to};

pub const ELF_MAGIC: &[u8] = b"\x7fELF";
pub const ARCHIVE_MAGIC: &[u8] = b"!<arch>\n";
pub const THIN_ARCHIVE_MAGIC: &[u8] = b"!<thin>\n";

/// The second holds code that is still to be linked, and counts only where the first is missing.
const ELF_SECTIONS: [&str; 2] = [".nv_fatbin", "__nv_relfatbin"];
/// The same, cut to the eight bytes that Windows has for a name.
const WINDOWS_SECTIONS: [&[u8]; 2] = [b".nv_fatb", b"__nv_rel"];
const MAX_SECTIONS: usize = 1 << 21;
/// Holds the headers and section table of any Windows program.
const WINDOWS_HEADER_BYTES: u64 = 8192;

pub fn is_windows_program(start: &[u8]) -> bool {
    windows_header(start).is_some()
}

/// A part of no known kind, such as an archive's index, holds nothing.
pub(super) fn find_in_file(
    file: &mut (impl Read + Seek),
    part: Range<u64>,
    found: &mut Found,
) -> Result<()> {
    let start = read_up_to(file, &part, WINDOWS_HEADER_BYTES)?;
    let sections = if start.starts_with(fatbin::MAGIC) {
        vec![part]
    } else if start.starts_with(ELF_MAGIC) && number(&start, 18, 2)? == u64::from(EM_CUDA) {
        let kind = ImageKind::Cubin;
        let bytes = part.end - part.start;
        let unit = found.units;
        found.units += 1;
        return found.add(Image {
            kind,
            arch: None,
            unit,
            bytes,
            stored: part,
            compression: Compression::None,
        });
    } else if start.starts_with(ELF_MAGIC) {
        elf_sections(file, &part).context("it is damaged, cut short or not a 64-bit program")?
    } else if let Some(header) = windows_header(&start) {
        windows_sections(header, &part)?
    } else {
        Vec::new()
    };
    sections
        .into_iter()
        .try_for_each(|section| fatbin::find(file, section, found))
}

pub(super) fn find_in_archive(
    file: &mut (impl Read + Seek),
    mut rest: Range<u64>,
    found: &mut Found,
) -> Result<()> {
    const MEMBER_HEADER_BYTES: u64 = 60;
    const SIZE_FIELD: Range<usize> = 48..58;

    rest.start += ARCHIVE_MAGIC.len() as u64;
    while rest.start < rest.end {
        let header = read_up_to(file, &rest, MEMBER_HEADER_BYTES)?;
        let size = header
            .get(SIZE_FIELD)
            .and_then(|size| str::from_utf8(size).ok()?.trim().parse().ok());
        let size =
            size.with_context(|| format!("{DAMAGED}: no member starts at byte {}", rest.start))?;
        let member = inside(&rest, MEMBER_HEADER_BYTES, size)?;
        rest.start = member.end.next_multiple_of(2);
        find_in_file(file, member, found)?;
    }
    Ok(())
}

fn elf_sections(file: &mut (impl Read + Seek), part: &Range<u64>) -> Result<Vec<Range<u64>>> {
    let cache = ReadCache::new(file);
    let data = cache.range(part.start, part.end - part.start);
    let header = FileHeader64::<Endianness>::parse(data)?;
    let endian = header.endian()?;
    ensure!(
        header.shnum(endian, data)? <= MAX_SECTIONS,
        "it has more than the limit of {MAX_SECTIONS} sections"
    );
    let table = header.sections(endian, data)?;
    for name in ELF_SECTIONS {
        let named = table
            .iter()
            .filter(|section| table.section_name(endian, section) == Ok(name.as_bytes()));
        let ranges: Vec<_> = named
            .filter_map(|section| section.file_range(endian))
            .collect();
        if !ranges.is_empty() {
            return disjoint(part, ranges);
        }
    }
    Ok(Vec::new())
}

/// From the signature of a `.dll` or `.exe` on.
fn windows_header(start: &[u8]) -> Option<&[u8]> {
    let header = start.get(number(start, 0x3C, 4).ok()? as usize..)?;
    (start.starts_with(b"MZ") && header.starts_with(b"PE\0\0")).then_some(header)
}

fn windows_sections(header: &[u8], part: &Range<u64>) -> Result<Vec<Range<u64>>> {
    let count = number(header, 6, 2)? as usize;
    let table_start = 24 + number(header, 20, 2)? as usize;
    let table = header
        .get(table_start..)
        .unwrap_or_default()
        .as_chunks::<40>()
        .0;
    for name in WINDOWS_SECTIONS {
        if let Some(section) = table
            .iter()
            .take(count)
            .find(|section| section.starts_with(name))
        {
            let used = number(section, 8, 4)?;
            let stored = number(section, 16, 4)?;
            return disjoint(part, vec![(number(section, 20, 4)?, used.min(stored))]);
        }
    }
    Ok(Vec::new())
}

/// From offsets and lengths. Sections that overlap would have the same bytes read many times.
fn disjoint(part: &Range<u64>, mut sections: Vec<(u64, u64)>) -> Result<Vec<Range<u64>>> {
    sections.sort_unstable();
    let ranges = sections
        .into_iter()
        .map(|(offset, length)| inside(part, offset, length));
    let ranges = ranges.collect::<Result<Vec<_>>>()?;
    ensure!(
        ranges.windows(2).all(|pair| pair[0].end <= pair[1].start),
        "{DAMAGED}: its sections overlap"
    );
    Ok(ranges)
}
