//! Which statement of another version is the true counterpart of each. Two builds number their
//! registers differently, so neighbours look alike, and a plain alignment pairs a changed line with
//! the one next to it.

use std::hash::{BuildHasher, Hash, Hasher};

use analysis::align::{Alignment, Side, equal_runs};
use ptx::{Phrase, Role, Word};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet, FxHasher};

pub enum Counterparts {
    /// The two are the same text.
    Same(Alignment),
    Pairs(FxHashMap<usize, usize>),
}

struct Instruction {
    statement: usize,
    /// Equal for two that compute the same from the same inputs, however their registers are
    /// numbered.
    value: u64,
    /// Equal for two with the same mnemonic whose results are first used in the same way.
    role: u64,
}

#[derive(Default)]
struct Pairs {
    by_own: FxHashMap<usize, usize>,
    taken: FxHashSet<usize>,
}

impl Counterparts {
    /// `exact` matches statements with their register numbers, where the two differ by no more than a few edits.
    pub fn new(own: &Side, other: &Side, exact: Option<Alignment>) -> Self {
        let exact = match exact {
            Some(exact) if exact.is_exact() => return Self::Same(exact),
            exact => exact,
        };
        let own = instructions(own);
        let other = instructions(other);
        let mut pairs = Pairs::default();

        for (own, other) in pairs.without_rivals(&own, &other, |instruction| instruction.value) {
            pairs.add(own, other);
        }
        for instruction in &own {
            if let Some(same_text) = exact
                .as_ref()
                .and_then(|exact| exact.to_buffer(instruction.statement))
            {
                pairs.add(instruction.statement, same_text);
            }
        }
        // What is left has changed. It pairs where it has the same role and the same place.
        let by_role = pairs.without_rivals(&own, &other, |instruction| instruction.role);
        let [own_roles, other_roles] =
            [&own, &other].map(|all| all.iter().map(|it| it.role).collect::<Vec<_>>());
        equal_runs(&own_roles, &other_roles, |own_at, other_at, length| {
            for (own, other) in own[own_at..].iter().zip(&other[other_at..]).take(length) {
                if by_role.get(&own.statement) == Some(&other.statement) {
                    pairs.add(own.statement, other.statement);
                }
            }
        });
        Self::Pairs(pairs.by_own)
    }

    pub fn of(&self, statement: usize) -> Option<usize> {
        match self {
            Self::Same(alignment) => alignment.to_buffer(statement),
            Self::Pairs(pairs) => pairs.get(&statement).copied(),
        }
    }
}

impl Pairs {
    fn add(&mut self, own: usize, other: usize) {
        if !self.by_own.contains_key(&own) && self.taken.insert(other) {
            self.by_own.insert(own, other);
        }
    }

    /// The unpaired instructions that share a key, in order. Where one side has more of a key than
    /// the other, it is unknown which of them came or went, so none pairs.
    fn without_rivals(
        &self,
        own: &[Instruction],
        other: &[Instruction],
        key: fn(&Instruction) -> u64,
    ) -> FxHashMap<usize, usize> {
        let mut groups = FxHashMap::<u64, (Vec<usize>, Vec<usize>)>::default();
        for instruction in own
            .iter()
            .filter(|it| !self.by_own.contains_key(&it.statement))
        {
            groups
                .entry(key(instruction))
                .or_default()
                .0
                .push(instruction.statement);
        }
        for instruction in other
            .iter()
            .filter(|it| !self.taken.contains(&it.statement))
        {
            groups
                .entry(key(instruction))
                .or_default()
                .1
                .push(instruction.statement);
        }
        let even = groups
            .into_values()
            .filter(|(own, other)| own.len() == other.len());
        even.flat_map(|(own, other)| own.into_iter().zip(other))
            .collect()
    }
}

fn instructions(side: &Side) -> Vec<Instruction> {
    let mut all: Vec<Instruction> = Vec::new();
    let mut last_writers = FxHashMap::<u64, usize>::default();
    let mut is_used: Vec<bool> = Vec::new();
    for statement in side
        .document
        .statements(side.statements.clone())
        .filter(|it| it.is_instruction())
    {
        let phrase = statement.phrase();
        let mut value = FxHasher::default();
        let name = |word| FxBuildHasher.hash_one(phrase.text(word));
        let mnemonic = FxBuildHasher.hash_one(phrase.mnemonic());
        for word in phrase.code().filter(|word| word.role != Role::Write) {
            match last_writers.get(&name(word)) {
                Some(&writer) if word.role == Role::Read => all[writer].value.hash(&mut value),
                _ => lasting_text(&phrase, word).hash(&mut value),
            }
        }
        for (position, word) in phrase
            .code()
            .filter(|word| word.role == Role::Read)
            .enumerate()
        {
            if let Some(&writer) = last_writers
                .get(&name(word))
                .filter(|&&writer| !is_used[writer])
            {
                all[writer].role = FxBuildHasher.hash_one((all[writer].role, mnemonic, position));
                is_used[writer] = true;
            }
        }
        last_writers.extend(
            phrase
                .code()
                .filter(|word| word.role == Role::Write)
                .map(|word| (name(word), all.len())),
        );
        all.push(Instruction {
            statement: statement.index,
            value: value.finish(),
            role: mnemonic,
        });
        is_used.push(false);
    }
    all
}

/// The part of a word that another build keeps. Labels are numbered anew, and symbols hold the
/// kernel's signature.
fn lasting_text<'a>(phrase: &'a Phrase, word: &Word) -> &'a str {
    let text = phrase.text(word);
    match word.role {
        Role::Read if text.starts_with('%') => text.trim_end_matches(|c: char| c.is_ascii_digit()),
        Role::Read => text.rsplit_once("_param_").map_or("", |(_, number)| number),
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use ptx::Document;

    use super::*;

    fn counterparts(own: &str, other: &str) -> Vec<Option<usize>> {
        let documents = [own, other].map(Document::new);
        let [own, other] = [&documents[0], &documents[1]].map(|it| Side {
            document: it,
            statements: 0..it.statement_count(),
        });
        let found = Counterparts::new(&own, &other, None);
        own.statements
            .map(|statement| found.of(statement))
            .collect()
    }

    const POINTERS: &str = "ld.param.u64 %rd1, [k_param_0]; ld.param.u64 %rd2, [k_param_1];";

    #[test]
    fn a_load_follows_its_address_when_its_neighbour_goes_or_moves() {
        let both = format!("{POINTERS} ld.f32 %f1, [%rd1]; ld.f32 %f2, [%rd2];");
        assert_eq!(
            counterparts(&format!("{POINTERS} ld.f32 %f1, [%rd2];"), &both)[2..],
            [Some(3)]
        );
        let swapped = format!("{POINTERS} ld.f32 %f1, [%rd2]; ld.f32 %f2, [%rd1];");
        assert_eq!(counterparts(&swapped, &both)[2..], [Some(3), Some(2)]);
    }

    #[test]
    fn a_load_with_a_new_address_is_known_by_its_use() {
        let before =
            format!("{POINTERS} ld.f32 %f1, [%rd1+12]; ld.f32 %f2, [%rd1]; sub.f32 %f3, %f1, %f2;");
        let after =
            format!("{POINTERS} ld.f32 %f5, [%rd2]; ld.f32 %f6, [%rd2+4]; sub.f32 %f7, %f5, %f6;");
        assert_eq!(
            counterparts(&after, &before)[2..],
            [Some(2), Some(3), Some(4)]
        );
    }

    #[test]
    fn a_changed_line_with_two_candidates_has_no_counterpart() {
        let before = format!("{POINTERS} st.f32 [%rd1], 0; st.f32 [%rd1+4], 0;");
        assert_eq!(
            counterparts(&format!("{POINTERS} st.f32 [%rd2], 0;"), &before)[2..],
            [None]
        );
    }
}
