//! A cubin as an ELF file: its sections, its symbols and their relocations.

use std::ops::Range;

use anyhow::{Result, ensure};
use base::{Arch, ArchSuffix};
use object::elf::{ET_REL, FileHeader64, SHT_SYMTAB, STT_FUNC};
use object::read::elf::{FileHeader, Rel, Rela, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex};
use rustc_hash::FxHashMap;

use super::info::{self, Attribute};
use super::line_program::LineTable;
use super::{CodeAddress, Function, text};

pub const PTX_TEXT: &str = ".nv_debug_ptx_txt";

const FIRST_ABI_WITH_SHIFTED_FLAGS: u8 = 8;
const OLD_A_TARGET_FLAG: u32 = 0x800;
const KERNEL_FLAG: u8 = 0x10;

pub struct Elf<'a> {
    bytes: &'a [u8],
    header: &'a FileHeader64<LE>,
    sections: SectionTable<'a, FileHeader64<LE>>,
    symbols: SymbolTable<'a, FileHeader64<LE>>,
    /// A library's cubin has thousands of sections, and each kernel looks up several.
    by_name: FxHashMap<&'a [u8], SectionIndex>,
    /// The address of each section that was relocated.
    section_starts: FxHashMap<usize, u64>,
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let header = FileHeader64::<LE>::parse(bytes)?;
        let sections = header.sections(LE, bytes)?;
        let symbols = sections.symbols(LE, bytes, SHT_SYMTAB)?;
        let mut by_name = FxHashMap::default();
        let mut name_bytes = 0;
        for (index, section) in sections.enumerate() {
            let name = sections.section_name(LE, section)?;
            name_bytes += name.len();
            ensure!(name_bytes <= bytes.len(), "its names overlap");
            by_name.entry(name).or_insert(index);
        }
        let mut section_starts = FxHashMap::default();
        for (index, symbol) in symbols
            .enumerate()
            .filter(|(_, symbol)| symbol.st_type() == STT_FUNC)
        {
            if let Some(section) = symbols.symbol_section(LE, symbol, index)?
                && symbol.st_value(LE) > sections.section(section)?.sh_size(LE)
            {
                let start = section_starts.entry(section.0).or_insert(u64::MAX);
                *start = symbol.st_value(LE).min(*start);
            }
        }
        Ok(Self {
            bytes,
            header,
            sections,
            symbols,
            by_name,
            section_starts,
        })
    }

    /// As in 90.
    pub fn sm(&self) -> u32 {
        let shift = if self.has_new_flags() { 8 } else { 0 };
        self.header.e_flags(LE) >> shift & 0xFF
    }

    pub fn arch(&self) -> Arch {
        let is_a_target = match self.has_new_flags() {
            true => info::values(self.data(".nv.compat"), Attribute::IS_A_TARGET)
                .any(|it| it.first() == Some(&1)),
            false => self.sm() >= 90 && self.header.e_flags(LE) & OLD_A_TARGET_FLAG != 0,
        };
        Arch {
            number: self.sm(),
            suffix: is_a_target.then_some(ArchSuffix::Specific),
        }
    }

    pub fn is_relocatable(&self) -> bool {
        self.header.e_type(LE) == ET_REL
    }

    /// Also of a section that has no bytes in the file. 0 for one that is missing.
    pub fn size(&self, name: &str) -> u64 {
        self.section(name).map_or(0, |section| section.sh_size(LE))
    }

    /// Of the section of a place.
    pub fn flags_and_info(&self, place: CodeAddress) -> (u64, u32) {
        let section = self
            .sections
            .section(SectionIndex(place.section() as usize));
        section.map_or((0, 0), |section| {
            (section.sh_flags(LE), section.sh_info(LE))
        })
    }

    pub fn section(
        &self,
        name: &str,
    ) -> Option<&'a <FileHeader64<LE> as FileHeader>::SectionHeader> {
        self.sections
            .section(*self.by_name.get(name.as_bytes())?)
            .ok()
    }

    /// Empty for a section that is missing or lies outside the file.
    pub fn data(&self, name: &str) -> &'a [u8] {
        self.section(name)
            .and_then(|section| section.data(LE, self.bytes).ok())
            .unwrap_or_default()
    }

    /// Sorted by place, a function before those that it contains.
    pub fn functions(&self) -> Result<Vec<Function>> {
        let mut functions = Vec::new();
        let mut name_bytes = 0;
        for (index, symbol) in self
            .symbols
            .enumerate()
            .filter(|(_, symbol)| symbol.st_type() == STT_FUNC)
        {
            let Some((place, value)) = self.place(index) else {
                continue;
            };
            let name = self.symbols.symbol_name(LE, symbol)?;
            name_bytes += name.len();
            ensure!(name_bytes <= self.bytes.len(), "its names overlap");
            functions.push(Function {
                name: text(name).into(),
                symbol: index.0 as u32,
                is_kernel: symbol.st_other() & KERNEL_FLAG != 0,
                place,
                size: symbol.st_size(LE),
                address: Some(value).filter(|&value| value != u64::from(place.offset())),
            });
        }
        functions.sort_by_key(|function| (function.place, std::cmp::Reverse(function.size)));
        Ok(functions)
    }

    /// Where in the file the section of a place lies.
    pub fn file_range(&self, place: CodeAddress) -> Option<Range<usize>> {
        let (start, length) = self
            .sections
            .section(SectionIndex(place.section() as usize))
            .ok()?
            .file_range(LE)?;
        let range =
            usize::try_from(start).ok()?..usize::try_from(start.checked_add(length)?).ok()?;
        (range.end <= self.bytes.len()).then_some(range)
    }

    /// The spill stores and reloads that ptxas listed for a function.
    pub fn spills(&self, function: &Function) -> impl Iterator<Item = CodeAddress> + use<'a> {
        let section = function.place.section();
        info::spills(self.data(&format!(".nv.info.{}", function.name)))
            .map(move |offset| CodeAddress::new(section, offset))
    }

    /// A linked binary has one for each unit, named with a number. The `.nv.merc` twins are left
    /// out.
    pub fn ptx_sections(&self) -> Result<Vec<(String, &'a [u8])>> {
        let mut found = Vec::new();
        let mut total = 0;
        for section in self.sections.iter() {
            let name = self.sections.section_name(LE, section)?;
            if name.starts_with(PTX_TEXT.as_bytes()) {
                let strings = section.data(LE, self.bytes)?;
                total += strings.len();
                ensure!(total <= self.bytes.len(), "its sections overlap");
                found.push((text(name), strings));
            }
        }
        Ok(found)
    }

    pub fn line_table(&self, name: &str) -> Result<LineTable> {
        let Some(program) = self.section(name) else {
            return Ok(LineTable::default());
        };
        LineTable::read(program.data(LE, self.bytes)?, &self.relocations(name)?)
    }

    fn relocations(&self, name: &str) -> Result<Relocations> {
        let section = |prefix| self.section(&format!("{prefix}{name}"));
        let mut entries = Vec::new();
        for section in [section(".rel"), section(".rela")].into_iter().flatten() {
            let plain = section
                .rel(LE, self.bytes)?
                .map_or(&[][..], |(entries, _)| entries);
            entries.extend(
                plain
                    .iter()
                    .map(|entry| (entry.r_offset(LE), entry.r_sym(LE), 0)),
            );
            let added = section
                .rela(LE, self.bytes)?
                .map_or(&[][..], |(entries, _)| entries);
            entries.extend(added.iter().map(|entry| {
                (
                    entry.r_offset(LE),
                    entry.r_sym(LE, false),
                    entry.r_addend(LE),
                )
            }));
        }
        let targets = entries.into_iter().filter_map(|(offset, symbol, addend)| {
            let (place, value) = self.place(SymbolIndex(symbol as usize))?;
            Some((
                offset,
                Target {
                    place: place.0,
                    value,
                    addend,
                },
            ))
        });
        Ok(Relocations(targets.collect()))
    }

    fn has_new_flags(&self) -> bool {
        self.header.e_ident.abi_version >= FIRST_ABI_WITH_SHIFTED_FLAGS
    }

    /// The place of a symbol that is defined here, and its value as relocated.
    fn place(&self, index: SymbolIndex) -> Option<(CodeAddress, u64)> {
        let symbol = self.symbols.symbol(index).ok()?;
        let section = self.symbols.symbol_section(LE, symbol, index).ok()??.0;
        let start = self.section_starts.get(&section).copied().unwrap_or(0);
        // Versions up to 2020 relocate a kernel's symbol, and not those of its section and callees.
        let offset = symbol
            .st_value(LE)
            .checked_sub(start)
            .unwrap_or(symbol.st_value(LE));
        Some((
            CodeAddress::new(section.try_into().ok()?, offset.try_into().ok()?),
            start.checked_add(offset)?,
        ))
    }
}

/// Turns the addresses of a line program into places. Keyed by the offset of the operand.
#[derive(Debug)]
struct Relocations(FxHashMap<u64, Target>);

#[derive(Debug)]
struct Target {
    place: u64,
    value: u64,
    addend: i64,
}

impl gimli::Relocate for &Relocations {
    fn relocate_address(&self, offset: usize, operand: u64) -> gimli::Result<u64> {
        // nvlink leaves the sequences of removed functions without a relocation. No code is in
        // section 0.
        let Some(target) = self.0.get(&(offset as u64)) else {
            return Ok(0);
        };
        Ok(match operand.checked_sub(target.value) {
            Some(already_applied) if operand > 0 => target.place.wrapping_add(already_applied),
            _ => target
                .place
                .wrapping_add(operand)
                .wrapping_add_signed(target.addend),
        })
    }

    fn relocate_offset(&self, _: usize, value: usize) -> gimli::Result<usize> {
        Ok(value)
    }
}
