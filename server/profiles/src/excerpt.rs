//! What the readers need of a long log. It is fed piece by piece, so a log that grows is never read
//! again from its start.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::{Profile, gpgpu_sim, plain, resources, source_page, timing, traces};

/// A table is recognised by its header and first row, and may have a title. They fit in this much.
const CONTEXT_BYTES: usize = 8 << 10;

/// A line of a compiler's or the simulator's log that any reader uses has one of these words.
static TELLING_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let compilers =
        r"ptxas|nvlink|[Ff]unction|register|stack\s+(?:frame|size)|spill|REG:|arch\s+=|\.cu\b";
    let simulator = r"Simulator Version|pushing kernel|CTA/core|regs=|kernel_name|gpu_sim_cycle|gpu_occupancy|-gpgpu_";
    Regex::new(&format!("(?-u){compilers}|{simulator}")).unwrap()
});

#[derive(Default)]
pub struct Excerpt {
    kept: String,
    /// The last bytes fed, not yet sifted.
    end: Vec<u8>,
    /// A table's rows have no telling word, so from its header on every line is kept.
    keeps_all: bool,
}

impl Excerpt {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.end.extend_from_slice(bytes);
        self.keeps_all = self.keeps_all || has_table(&decode(&self.end));
        let Some(limit) = self.end.len().checked_sub(CONTEXT_BYTES) else {
            return;
        };
        let cut = memchr::memrchr2(b'\n', b'\r', &self.end[..limit])
            .map_or(limit, |line_end| line_end + 1);
        let text = decode(&self.end[..cut]);
        if self.keeps_all {
            self.kept += &text;
        } else if TELLING_LINE.is_match(&text) {
            self.kept.extend(
                text.split_inclusive('\n')
                    .filter(|line| TELLING_LINE.is_match(line)),
            );
        }
        self.end.drain(..cut);
    }

    /// The last bytes that were fed. A file that no longer has them in their place was rewritten.
    pub fn end(&self) -> &[u8] {
        &self.end
    }

    pub fn kept_bytes(&self) -> usize {
        self.kept.len()
    }

    /// Empty for a text of no known format.
    pub fn read(&self) -> Result<Vec<Profile>> {
        super::read_plain(&(self.kept.clone() + &decode(&self.end)))
    }
}

fn decode(bytes: &[u8]) -> String {
    plain(&encoding_rs::UTF_8.decode(bytes).0).into_owned()
}

fn has_table(text: &str) -> bool {
    let readers = [
        gpgpu_sim::STATS,
        resources::TRITON,
        timing::NCU,
        source_page::READER,
        timing::NSYS,
        timing::NVPROF,
    ];
    readers
        .iter()
        .chain(&[traces::PYTORCH_TABLE, traces::JULIA_TABLE])
        .any(|reader| (reader.recognises)(text))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples;

    #[test]
    fn every_format_reads_the_same_in_the_middle_of_a_long_log() {
        let noise = "[ 42%] Building CXX object lib/file.cpp.o\n".repeat(600);
        for (format, sample) in samples::ALL {
            let log = format!("{noise}\n{sample}\n{noise}");
            let mut excerpt = Excerpt::default();
            log.as_bytes()
                .chunks(7001)
                .for_each(|piece| excerpt.feed(piece));
            assert_eq!(
                excerpt.read().unwrap(),
                crate::read(sample.as_bytes()).unwrap(),
                "{format}"
            );
        }
    }

    #[test]
    fn what_no_reader_needs_is_not_kept() {
        let mut excerpt = Excerpt::default();
        excerpt.feed(samples::PTXAS.as_bytes());
        excerpt.feed("step 1, loss 0.5\n".repeat(10_000).as_bytes());
        assert_eq!(excerpt.kept_bytes(), samples::PTXAS.len());
    }
}
