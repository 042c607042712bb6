//! Reads one file that may be a profile, with no more effort than it takes to tell.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::SystemTime;

use analysis::saved::Stamp;
use anyhow::{Result, ensure};
use base::text::has_byte_order_mark;
use profiles::{Excerpt, Profile};

use super::{binaries, files};

/// Enough for a report's magic number and for the header of stats.
const GLANCE_BYTES: u64 = 64;
/// Tells text from other data, and a log that grew from one that was written anew.
const HEAD_BYTES: u64 = 1024;
/// A longer text is read in pieces of this size.
pub const PIECE_BYTES: u64 = 128 << 10;
const END_BYTES: u64 = 64 << 10;
/// A log of which more is kept is read again when it grows.
const MAX_EXCERPT_BYTES: usize = 64 << 20;

/// How far a long log has been read.
pub struct LongLog {
    head: Vec<u8>,
    created: Option<SystemTime>,
    bytes: u64,
    excerpt: Excerpt,
}

/// The first bytes of a file.
pub fn glance(path: &Path) -> Vec<u8> {
    head(path, GLANCE_BYTES).unwrap_or_default()
}

fn head(path: &Path, bytes: u64) -> Result<Vec<u8>> {
    Ok(sample(&files::open(path)?, 0, bytes)?)
}

/// Whether it is a report or a simulator's stats, which have line data and may be large.
pub fn is_run(glance: &[u8]) -> bool {
    profiles::is_report(glance) || profiles::is_stats(glance)
}

pub fn is_text(path: &Path) -> bool {
    head(path, HEAD_BYTES).is_ok_and(|head| !head.contains(&0) || has_byte_order_mark(&head))
}

/// Profilers print their tables at the end of a program's output, so both ends count.
pub fn has_telling_end(path: &Path, stamp: Stamp) -> bool {
    let Ok(file) = files::open(path) else {
        return false;
    };
    let has_signs = |start| {
        sample(&file, start, END_BYTES).is_ok_and(|sample| profiles::looks_like_profile(&sample))
    };
    has_signs(0) || stamp.bytes > END_BYTES && has_signs(stamp.bytes - END_BYTES)
}

/// Empty for a file of no known format. `log` is where an earlier read ended, and becomes where
/// this one does.
pub fn read(path: &Path, log: &mut Option<LongLog>) -> Result<Vec<Profile>> {
    if binaries::is_binary(path) {
        return Ok(vec![binaries::read(path)?]);
    }
    let mut file = files::open(path)?;
    let earlier = log.take();
    let bytes = file.metadata()?.len();
    let head = if bytes > PIECE_BYTES {
        sample(&file, 0, HEAD_BYTES)?
    } else {
        Vec::new()
    };
    ensure!(
        bytes <= profiles::MAX_TEXT_BYTES || profiles::is_report(&head),
        "it is larger than the limit of 1 GiB"
    );
    if bytes <= PIECE_BYTES
        || profiles::is_report(&head)
        || profiles::is_stats(&head)
        || has_byte_order_mark(&head)
    {
        file.rewind()?;
        return profiles::read_from(BufReader::with_capacity(1 << 16, file), bytes);
    }

    let fresh = LongLog {
        head,
        created: file.metadata()?.created().ok(),
        bytes: 0,
        excerpt: Excerpt::default(),
    };
    let mut progress = earlier
        .filter(|earlier| earlier.goes_on_in(&file, &fresh, bytes))
        .unwrap_or(fresh);
    while progress.bytes < bytes {
        let piece = sample(&file, progress.bytes, PIECE_BYTES)?;
        ensure!(!piece.is_empty(), "it was cut short while it was read");
        progress.excerpt.feed(&piece);
        progress.bytes += piece.len() as u64;
    }
    let profiles = progress.excerpt.read();
    *log = (progress.excerpt.kept_bytes() <= MAX_EXCERPT_BYTES).then_some(progress);
    profiles
}

impl LongLog {
    /// Whether the file is the one that was read, with more at its end.
    fn goes_on_in(&self, file: &File, now: &Self, bytes: u64) -> bool {
        let end = self.excerpt.end();
        let has_same_end = || {
            sample(file, self.bytes - end.len() as u64, end.len() as u64)
                .is_ok_and(|own| own == end)
        };
        bytes > self.bytes
            && (&self.head, self.created) == (&now.head, now.created)
            && has_same_end()
    }
}

pub fn sample(mut file: &File, start: u64, bytes: u64) -> std::io::Result<Vec<u8>> {
    let mut sample = Vec::with_capacity(bytes as usize);
    file.seek(SeekFrom::Start(start))?;
    file.take(bytes).read_to_end(&mut sample)?;
    Ok(sample)
}
