//! An image in a file, and reading parts of files within bounds.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use base::Arch;

/// One cubin or PTX text, after decompression.
pub(super) const MAX_IMAGE_BYTES: u64 = 256 << 20;

/// All of them together.
pub(super) const MAX_TOTAL_BYTES: u64 = 16 << 30;

pub(super) const MAX_IMAGES: usize = 200_000;

/// No LZ4 block grows by more.
pub(super) const MAX_LZ4_RATIO: u64 = 255;

pub const DAMAGED: &str = "it is damaged";

/// A cubin or a PTX text, not yet loaded.
#[derive(Debug, Clone, PartialEq)]
pub struct Image {
    pub kind: ImageKind,
    /// As in `sm_90a`. `None` for a cubin that stands alone, whose own header tells.
    pub arch: Option<Arch>,
    /// The images of one compilation unit have the same number.
    pub unit: usize,
    /// After decompression.
    pub bytes: u64,
    /// Where it lies in its file.
    pub stored: Range<u64>,
    pub(super) compression: Compression,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ImageKind {
    Ptx,
    Cubin,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Compression {
    None,
    Lz4,
    Zstd,
}

impl Image {
    /// Replaces the contents of `buffer`, which a caller keeps from one image to the next.
    pub fn load(&self, file: &mut (impl Read + Seek), buffer: &mut Vec<u8>) -> Result<()> {
        file.seek(SeekFrom::Start(self.stored.start))?;
        let mut stored = file.take(self.stored.end - self.stored.start);
        buffer.clear();
        let cannot = || {
            format!(
                "{DAMAGED}: the code at byte {} cannot be decompressed",
                self.stored.start
            )
        };
        match self.compression {
            Compression::None => _ = stored.read_to_end(buffer)?,
            Compression::Zstd => {
                let decoder = zstd::Decoder::new(stored)?.single_frame();
                decoder
                    .take(self.bytes + 1)
                    .read_to_end(buffer)
                    .with_context(cannot)?;
            }
            Compression::Lz4 => {
                let mut block = Vec::new();
                stored.read_to_end(&mut block)?;
                ensure!(self.bytes <= block.len() as u64 * MAX_LZ4_RATIO, cannot());
                buffer.resize(self.bytes as usize, 0);
                let length =
                    lz4::block::decompress_to_buffer(&block, Some(self.bytes as i32), buffer)
                        .with_context(cannot)?;
                buffer.truncate(length);
            }
        }
        ensure!(
            buffer.len() as u64 == self.bytes,
            "{DAMAGED}: the code at byte {} has another size",
            self.stored.start
        );
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Found {
    pub(super) images: Vec<Image>,
    pub(super) units: usize,
    pub(super) bytes: u64,
    pub(super) has_intermediate_code: bool,
}

impl Found {
    pub(super) fn add(&mut self, image: Image) -> Result<()> {
        let largest = image.bytes.max(image.stored.end - image.stored.start);
        ensure!(
            largest <= MAX_IMAGE_BYTES,
            "{DAMAGED}, or one cubin in it is larger than the limit of 256 MiB"
        );
        self.bytes += image.bytes;
        ensure!(
            self.bytes <= MAX_TOTAL_BYTES,
            "its GPU code is larger than the limit of 16 GiB"
        );
        ensure!(
            self.images.len() < MAX_IMAGES,
            "it holds more than the limit of {MAX_IMAGES} cubins and PTX texts"
        );
        self.images.push(image);
        Ok(())
    }

    pub(super) fn has_only_intermediate_code(&self) -> bool {
        self.images.is_empty() && self.has_intermediate_code
    }
}

/// The first bytes of a part of the file.
pub(super) fn read_up_to(
    file: &mut (impl Read + Seek),
    part: &Range<u64>,
    most: u64,
) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(most as usize);
    file.seek(SeekFrom::Start(part.start))?;
    file.take(most.min(part.end.saturating_sub(part.start)))
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The part that starts `offset` bytes into `outer`, if it lies inside.
pub(super) fn inside(outer: &Range<u64>, offset: u64, length: u64) -> Result<Range<u64>> {
    let start = outer.start.checked_add(offset);
    let part = start.and_then(|start| Some(start..start.checked_add(length)?));
    part.filter(|part| part.end <= outer.end)
        .with_context(|| format!("{DAMAGED} or cut short"))
}

/// A little-endian number of `width` bytes.
pub(super) fn number(bytes: &[u8], at: usize, width: usize) -> Result<u64> {
    let field = bytes
        .get(at..at + width)
        .with_context(|| format!("{DAMAGED} or cut short"))?;
    Ok(field
        .iter()
        .rev()
        .fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
}
