//! Maps the statements of one function to those of another version of it.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use imara_diff::{Algorithm, Diff, InternedInput};
use ptx::{Document, Function, Mnemonic, Statement, StatementKind};
use rustc_hash::{FxHashMap, FxHasher};

/// From this size on, chunks that two snapshots share are taken as equal unread.
const LARGE_FUNCTION: usize = 20_000;

/// Some statements of a document.
#[derive(Clone)]
pub struct Side<'a> {
    pub document: &'a Document,
    pub statements: Range<usize>,
}

#[derive(Debug, Default)]
pub struct Alignment {
    /// Ascending on both sides.
    matches: Vec<Match>,
    /// The statements of both sides together.
    total: usize,
    pub ignores_registers: bool,
}

#[derive(Debug, Clone, Copy)]
struct Match {
    reference: usize,
    buffer: usize,
    length: usize,
}

impl Alignment {
    /// Exact where the two differ as by a few edits, so that a rewritten statement matches nothing.
    /// Where they differ as two builds do, equal register numbers are a coincidence, and all are
    /// ignored.
    pub fn new(reference: &Side, buffer: &Side) -> Self {
        if std::ptr::eq(reference.document, buffer.document)
            && reference.statements == buffer.statements
        {
            let start = buffer.statements.start;
            let length = buffer.statements.len();
            let matches = vec![Match {
                reference: start,
                buffer: start,
                length,
            }];
            return Self {
                matches,
                total: 2 * length,
                ignores_registers: false,
            };
        }
        let exact = Self::exact(reference, buffer);
        let unmatched = reference.statements.len().min(buffer.statements.len()) - exact.matched();
        if unmatched <= 3.max(reference.statements.len() / 5) {
            return exact;
        }
        let blind = Self::ignoring_registers(reference, buffer);
        if 1.0 - blind.similarity() < (1.0 - exact.similarity()) / 2.0 || exact.similarity() < 0.5 {
            blind
        } else {
            exact
        }
    }

    /// Labels are left out: a build with debug information has one for nearly every instruction.
    pub fn ignoring_registers(reference: &Side, buffer: &Side) -> Self {
        let unlabelled = |side: &Side| -> (Vec<_>, Vec<_>) {
            let kept = side
                .document
                .statements(side.statements.clone())
                .filter(|it| it.kind() != StatementKind::Label);
            kept.map(|statement| (statement.index, hash_without_names(statement)))
                .unzip()
        };
        let (old, old_hashes) = unlabelled(reference);
        let (new, new_hashes) = unlabelled(buffer);
        let mut alignment = Self {
            matches: Vec::new(),
            total: old.len() + new.len(),
            ignores_registers: true,
        };
        equal_runs(&old_hashes, &new_hashes, |old_at, new_at, length| {
            for (&reference, &buffer) in old[old_at..].iter().zip(&new[new_at..]).take(length) {
                alignment.push(Match {
                    reference,
                    buffer,
                    length: 1,
                });
            }
        });
        alignment
    }

    pub fn to_buffer(&self, reference: usize) -> Option<usize> {
        let found =
            self.matches[..self.matches.partition_point(|m| m.reference <= reference)].last()?;
        (reference < found.reference + found.length)
            .then(|| found.buffer + reference - found.reference)
    }

    /// The reference statements from the first to the last that match any of these.
    pub fn to_reference(&self, buffer: Range<usize>) -> Range<usize> {
        let from_first = &self.matches[self
            .matches
            .partition_point(|m| m.buffer + m.length <= buffer.start)..];
        let inside = &from_first[..from_first.partition_point(|m| m.buffer < buffer.end)];
        inside
            .first()
            .zip(inside.last())
            .map_or(0..0, |(first, last)| {
                first.reference + buffer.start.saturating_sub(first.buffer)
                    ..last.reference + last.length.min(buffer.end - last.buffer)
            })
    }

    /// The runs of statements that match nothing: those of the reference, and those of the buffer
    /// in their place.
    pub fn gaps(&self, reference: &Side, buffer: &Side) -> impl Iterator<Item = [Range<usize>; 2]> {
        let mut from = (reference.statements.start, buffer.statements.start);
        let end = Match {
            reference: reference.statements.end,
            buffer: buffer.statements.end,
            length: 0,
        };
        self.matches.iter().copied().chain([end]).map(move |found| {
            let gap = [from.0..found.reference, from.1..found.buffer];
            from = (found.reference + found.length, found.buffer + found.length);
            gap
        })
    }

    /// From 0 to 1.
    pub fn similarity(&self) -> f64 {
        2.0 * self.matched() as f64 / self.total.max(1) as f64
    }

    pub fn is_exact(&self) -> bool {
        !self.ignores_registers && 2 * self.matched() == self.total
    }

    fn exact(reference: &Side, buffer: &Side) -> Self {
        let mut alignment = Self {
            total: reference.statements.len() + buffer.statements.len(),
            ..Self::default()
        };
        let mut reference_at = reference.statements.start;
        let mut buffer_at = buffer.statements.start;
        let end = Match {
            reference: reference.statements.end,
            buffer: buffer.statements.end,
            length: 0,
        };
        for shared in shared_chunks(reference, buffer).into_iter().chain([end]) {
            let gaps = (
                reference.hashes(reference_at..shared.reference),
                buffer.hashes(buffer_at..shared.buffer),
            );
            equal_runs(&gaps.0, &gaps.1, |old_at, new_at, length| {
                alignment.push(Match {
                    reference: reference_at + old_at,
                    buffer: buffer_at + new_at,
                    length,
                });
            });
            alignment.push(shared);
            reference_at = shared.reference + shared.length;
            buffer_at = shared.buffer + shared.length;
        }
        alignment
    }

    fn push(&mut self, found: Match) {
        match self.matches.last_mut() {
            _ if found.length == 0 => {}
            Some(last)
                if (last.reference + last.length, last.buffer + last.length)
                    == (found.reference, found.buffer) =>
            {
                last.length += found.length;
            }
            _ => self.matches.push(found),
        }
    }

    pub fn matched(&self) -> usize {
        self.matches.iter().map(|found| found.length).sum()
    }
}

impl<'a> Side<'a> {
    pub fn of(document: &'a Document, function: &Function) -> Self {
        Self {
            document,
            statements: function.statements.clone(),
        }
    }

    fn hashes(&self, statements: Range<usize>) -> Vec<u64> {
        self.document
            .statements(statements)
            .map(|statement| statement.hash())
            .collect()
    }
}

/// Gives `keep` each run's start on both sides and its length, in order.
pub fn equal_runs(old: &[u64], new: &[u64], mut keep: impl FnMut(usize, usize, usize)) {
    // Most pairs are equal but for one place, and need no interning.
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let tail = old[head..]
        .iter()
        .rev()
        .zip(new[head..].iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let old_middle = &old[head..old.len() - tail];
    let new_middle = &new[head..new.len() - tail];
    keep(0, 0, head);
    if !old_middle.is_empty() && !new_middle.is_empty() {
        let mut input = InternedInput::<u64>::default();
        input.update_before(old_middle.iter().copied());
        input.update_after(new_middle.iter().copied());
        let mut old_at = 0;
        let mut new_at = 0;
        for hunk in Diff::compute(Algorithm::Myers, &input).hunks() {
            keep(
                head + old_at,
                head + new_at,
                hunk.before.start as usize - old_at,
            );
            old_at = hunk.before.end as usize;
            new_at = hunk.after.end as usize;
        }
        keep(head + old_at, head + new_at, old_middle.len() - old_at);
    }
    keep(old.len() - tail, new.len() - tail, tail);
}

/// Where each chunk among the statements starts, by the chunk's identity.
pub fn chunk_starts(document: &Document, statements: Range<usize>) -> FxHashMap<usize, usize> {
    document
        .pieces(statements)
        .map(|(chunk, own)| (Arc::as_ptr(chunk).addr(), own.start))
        .collect()
}

fn shared_chunks(reference: &Side, buffer: &Side) -> Vec<Match> {
    if reference.statements.len() < LARGE_FUNCTION {
        return Vec::new();
    }
    let starts = chunk_starts(reference.document, reference.statements.clone());
    let shared = buffer
        .document
        .pieces(buffer.statements.clone())
        .filter_map(|(chunk, own)| {
            Some(Match {
                reference: *starts.get(&Arc::as_ptr(chunk).addr())?,
                buffer: own.start,
                length: own.len(),
            })
        });
    let holds = |side: &Side, start, length| {
        side.statements.start <= start && start + length <= side.statements.end
    };
    shared
        .filter(|m| holds(reference, m.reference, m.length) && holds(buffer, m.buffer, m.length))
        .collect()
}

/// Keeps the mnemonic, constants and kinds of register; drops register numbers, labels and symbols.
pub fn hash_without_names(statement: Statement) -> u64 {
    let mut hasher = FxHasher::default();
    (statement.kind() as u8).hash(&mut hasher);
    if statement.is_instruction() {
        let text = statement.text();
        let mnemonic = Mnemonic::of(&text).0;
        (mnemonic, text.starts_with('@'), text.starts_with("@!")).hash(&mut hasher);
        let operands = text
            .split_once(mnemonic)
            .map_or("", |(_, operands)| operands);
        let words = operands.split(|c: char| !c.is_ascii_alphanumeric() && !"%$_.-".contains(c));
        for word in words.filter(|word| !word.is_empty()) {
            match word.as_bytes()[0] {
                b'%' => word.trim_end_matches(|c: char| c.is_ascii_digit()),
                b'0'..=b'9' | b'-' => word,
                _ => "",
            }
            .hash(&mut hasher);
        }
    }
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn whole(document: &Document) -> Side<'_> {
        Side {
            document,
            statements: 0..document.statement_count(),
        }
    }

    fn mapping(reference: &str, buffer: &str) -> (Vec<Option<usize>>, bool) {
        let reference = Document::new(reference);
        let buffer = Document::new(buffer);
        let alignment = Alignment::new(&whole(&reference), &whole(&buffer));
        (
            (0..reference.statement_count())
                .map(|index| alignment.to_buffer(index))
                .collect(),
            alignment.ignores_registers,
        )
    }

    #[test]
    fn a_statement_with_another_register_is_another_statement() {
        let found = mapping(
            "a %r1; ld %r2, [%r1]; c;",
            "new; a  %r1; // x\n.loc 1 2 3\nld %r2, [%r9]; c;",
        );
        assert_eq!(found, (vec![Some(1), None, Some(3)], false));
    }

    #[test]
    fn a_renumbered_build_is_aligned_without_its_numbers() {
        let found = mapping(
            "a %r1; b %r2; L1: c %r3; bra L1; d %r4, 4;",
            "a %r5; b %r6; $L: c %r7; bra $L; d %r8, 8;",
        );
        assert_eq!(
            found,
            (vec![Some(0), Some(1), None, Some(3), Some(4), None], true)
        );
    }

    #[test]
    fn a_large_function_follows_edits_far_apart() {
        let reference = Document::new(
            &(0..30_000)
                .map(|n| format!("mov %r{n};\n"))
                .collect::<String>(),
        );
        let end = reference.rope().len_bytes();
        let buffer = reference.edit(end - 13..end - 13, "late;\n").edit(0..9, "");
        let alignment = Alignment::new(&whole(&reference), &whole(&buffer));
        assert_eq!(
            [0, 1, 29_998, 29_999].map(|index| alignment.to_buffer(index)),
            [None, Some(0), Some(29_997), Some(29_999)]
        );
        assert_eq!(alignment.to_reference(5..29_999), 6..29_999);
    }
}
