//! Generated kernels, predicted from their PTX and run thread by thread from their expressions.

use std::collections::BTreeSet;
use std::fmt::Write;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

/// Of `%ctaid.x` and the parameter `n`.
const RUNS: [(i64, i64); 7] = [
    (0, 0),
    (1, 1),
    (2, 3),
    (5, 32),
    (8, 45),
    (31, 64),
    ROUND_RUN,
];
/// The one in which every stride is long and round.
const ROUND_RUN: (i64, i64) = (1 << 13, 1 << 15);
const MAX_ROUNDS: i64 = 64;

#[derive(Debug, Clone)]
enum Term {
    Constant(i64),
    Named(&'static str),
    Binary(&'static str, Box<Term>, Box<Term>),
    Field(Box<Term>, i64, i64),
    Shuffled(Box<Term>, i64),
    /// `a < b ? c : d`, by a `selp` or by branches.
    Choice(bool, Box<[Term; 4]>),
}

/// `for (i = 0; i < rounds; i++) if (left comparison right) access(index)`
#[derive(Debug, Clone)]
struct Kernel {
    shape: [u32; 3],
    rounds: Term,
    condition: (&'static str, Term, Term),
    is_guarded: bool,
    memory: Memory,
    bytes: i64,
    index: Term,
}

#[derive(Clone, Copy)]
struct Thread {
    shape: [u32; 3],
    number: i64,
    run: (i64, i64),
    round: i64,
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_run_lies_within_the_bounds(kernel in kernels()) {
        let text = kernel.text();
        let (document, predictions) = predictions_of(&text, &KnownLaunch { block: Some(kernel.shape), ..KnownLaunch::default() });
        let at = |marker| {
            let statement = document.statement_at(text.find(marker)?)?.index as u32;
            predictions.by_statement.get(&statement)
        };
        let (access, branch) = (at("ld.volatile"), at("bra SKIP"));
        for run in RUNS {
            let Some((counts, splits)) = kernel.run(run) else { continue };
            prop_assert!(access.is_some() || counts.is_empty(), "{text}");
            let mean = counts.iter().sum::<usize>() as f64 / counts.len() as f64;
            let ran = [(access, (!counts.is_empty()).then_some(mean)), (branch, splits.map(f64::from))];
            for (prediction, figure) in ran.into_iter().filter_map(|(prediction, figure)| prediction.zip(figure)) {
                let Bounds { least, most } = prediction.count;
                let holds = (least - 1e-9..=most + 1e-9).contains(&figure);
                let is_excused = prediction.assumes_whole_warps || prediction.assumes_round_strides && run != ROUND_RUN;
                prop_assert!(holds || is_excused, "{run:?}: {figure} for {least}..{most}\n{text}");
                let needs_a_run = text.matches("ctaid").count() + text.matches(" n").count() > 1 || text.contains("shfl");
                prop_assert!(least == most || needs_a_run || prediction.doubt == Some(Doubt::Guard), "{least}..{most}\n{text}");
            }
        }
    }
}

fn kernels() -> impl Strategy<Value = Kernel> {
    let shapes = select(
        &[
            [32, 1, 1],
            [64, 1, 1],
            [40, 1, 1],
            [16, 4, 1],
            [8, 8, 1],
            [32, 2, 1],
        ][..],
    );
    let rounds = prop_oneof![
        3 => (1..4_i64).prop_map(Term::Constant),
        1 => Just(Term::Named("n")),
        1 => terms().prop_map(|term| binary("and.b32", term, Term::Constant(3))),
    ];
    let condition = (
        select(&["lt", "ge", "le", "eq", "ne"][..]),
        terms(),
        terms(),
    );
    let access = select(
        &[
            (Memory::Shared, 4),
            (Memory::Shared, 2),
            (Memory::Global, 4),
            (Memory::Global, 8),
        ][..],
    );
    (shapes, rounds, condition, any::<bool>(), access, terms()).prop_map(
        |(shape, rounds, condition, is_guarded, (memory, bytes), index)| Kernel {
            shape,
            rounds,
            condition,
            is_guarded,
            memory,
            bytes,
            index,
        },
    )
}

fn terms() -> impl Strategy<Value = Term> {
    let constants =
        || select(&[1, 2, 3, 4, 7, 8, 16, 24, 31, 32, 33, 64, 96][..]).prop_map(Term::Constant);
    let named = |names: &'static [&'static str]| select(names).prop_map(Term::Named);
    let aligned = (
        named(&["%ctaid.x", "n", "i"]),
        constants(),
        named(&["%tid.x", "%laneid"]),
    )
        .prop_map(|(unknown, size, lane)| {
            binary("add.s32", binary("mul.lo.s32", unknown, size), lane)
        });
    let leaves = prop_oneof![
        2 => constants(),
        3 => named(&["%tid.x", "%tid.x", "%tid.y", "%ntid.x", "%laneid", "i"]),
        1 => named(&["%ctaid.x", "n"]),
        2 => aligned,
    ];
    leaves.prop_recursive(3, 12, 2, move |inner| {
        let any_two = &["add.s32", "sub.s32", "mul.lo.s32", "and.b32", "or.b32", "xor.b32", "min.s32", "max.s32"][..];
        let by_constant = &["mul.lo.s32", "and.b32", "xor.b32", "div.s32", "div.u32", "rem.s32", "rem.u32"][..];
        let shifts = &["shl.b32", "shr.s32", "shr.u32"][..];
        prop_oneof![
            4 => (select(any_two), inner.clone(), inner.clone()).prop_map(|(name, a, b)| binary(name, a, b)),
            4 => (select(by_constant), inner.clone(), constants()).prop_map(|(name, a, b)| binary(name, a, b)),
            3 => (select(shifts), inner.clone(), 0..7_i64).prop_map(|(name, a, b)| binary(name, a, Term::Constant(b))),
            1 => (inner.clone(), 0..5_i64, 1..6_i64).prop_map(|(a, from, length)| Term::Field(a.into(), from, length)),
            1 => (inner.clone(), 1..8_i64).prop_map(|(a, distance)| Term::Shuffled(a.into(), distance)),
            2 => (any::<bool>(), prop::array::uniform4(inner)).prop_map(|(how, all)| Term::Choice(how, all.into())),
        ]
    })
}

fn binary(name: &'static str, a: Term, b: Term) -> Term {
    Term::Binary(name, a.into(), b.into())
}

impl Kernel {
    fn text(&self) -> String {
        let mut text = String::from(
            ".entry k(.param .u64 array, .param .u32 size) {\n.shared .align 4 .b8 tile[4096];\n\
             ld.param.u32 n,[size];\nld.param.u64 start, [array];\nmov.u32 i, 0;\n",
        );
        let rounds = self.rounds.emit(&mut text);
        writeln!(text, "LOOP: setp.ge.s32 done, i, {rounds};\n@done bra END;").unwrap();
        let left = self.condition.1.emit(&mut text);
        let right = self.condition.2.emit(&mut text);
        let index = self.index.emit(&mut text);
        let bytes = self.bytes;
        writeln!(
            text,
            "setp.{}.s32 holds, {left}, {right};",
            self.condition.0
        )
        .unwrap();
        let (address, space) = match self.memory {
            Memory::Shared => (
                format!("mov.u32 base, tile;\nmad.lo.s32 at, {index}, {bytes}, base;"),
                "shared",
            ),
            Memory::Global => (
                format!("mad.wide.s32 at, {index}, {bytes}, start;"),
                "global",
            ),
        };
        let guard = if self.is_guarded {
            "@holds"
        } else {
            "@!holds bra SKIP;\n"
        };
        let access = format!("ld.volatile.{space}.b{} loaded, [at];", 8 * bytes);
        text + &format!(
            "{address}\n{guard} {access}\nSKIP: add.s32 i, i, 1;\nbra LOOP;\nEND: ret;\n}}"
        )
    }

    /// Each warp access's passes or sectors, and whether any warp split. `None` if the arithmetic
    /// wrapped.
    fn run(&self, run: (i64, i64)) -> Option<(Vec<usize>, Option<bool>)> {
        let mut counts = Vec::new();
        let mut splits = None;
        for warp in Vec::from_iter(0..shapes::threads(self.shape) as i64).chunks(32) {
            for round in 0.. {
                let mut addresses = Vec::new();
                let mut running = 0;
                for thread in warp.iter().map(|&number| Thread {
                    shape: self.shape,
                    number,
                    run,
                    round,
                }) {
                    if round
                        >= self
                            .rounds
                            .value(Thread { round: 0, ..thread })
                            .filter(|&rounds| rounds <= MAX_ROUNDS)?
                    {
                        continue;
                    }
                    running += 1;
                    let left = self.condition.1.value(thread)?;
                    let right = self.condition.2.value(thread)?;
                    let address = self.index.value(thread)? * self.bytes;
                    let holds = match self.condition.0 {
                        "lt" => left < right,
                        "ge" => left >= right,
                        "le" => left <= right,
                        "eq" => left == right,
                        _ => left != right,
                    };
                    if holds {
                        addresses.push(address);
                    }
                }
                if running == 0 {
                    break;
                }
                splits = splits.max(Some((1..running).contains(&addresses.len())));
                let units = |size: i64| {
                    addresses
                        .iter()
                        .map(|address| address.div_euclid(size))
                        .collect::<BTreeSet<_>>()
                };
                let in_bank = |bank| {
                    units(4)
                        .iter()
                        .filter(|word| word.rem_euclid(32) == bank)
                        .count()
                };
                let count = if self.memory == Memory::Global {
                    units(32).len()
                } else {
                    (0..32).map(in_bank).max()?
                };
                if count > 0 {
                    counts.push(count);
                }
            }
        }
        Some((counts, splits))
    }
}

impl Term {
    /// Gives the operand that holds its value.
    fn emit(&self, text: &mut String) -> String {
        let (opcode, operands) = match self {
            Self::Constant(value) => return value.to_string(),
            Self::Named(name) => ("mov.u32", name.to_string()),
            Self::Binary(name, a, b) => (*name, format!("{}, {}", a.emit(text), b.emit(text))),
            Self::Field(a, from, length) => {
                ("bfe.u32", format!("{}, {from}, {length}", a.emit(text)))
            }
            Self::Shuffled(a, distance) => (
                "shfl.sync.bfly.b32",
                format!("{}, {distance}, 31, -1", a.emit(text)),
            ),
            Self::Choice(is_branching, parts) => {
                let [a, b, c, d] = parts.each_ref().map(|part| part.emit(text));
                let id = text.len();
                writeln!(text, "setp.lt.s32 p{id}, {a}, {b};").unwrap();
                if *is_branching {
                    writeln!(
                        text,
                        "mov.u32 c{id}, {c};\n@p{id} bra L{id};\nmov.u32 c{id}, {d};\nL{id}:"
                    )
                    .unwrap();
                    return format!("c{id}");
                }
                ("selp.b32", format!("{c}, {d}, p{id}"))
            }
        };
        let result = format!("r{}", text.len());
        writeln!(text, "{opcode} {result}, {operands};").unwrap();
        result
    }

    fn value(&self, thread: Thread) -> Option<i64> {
        let width = i64::from(thread.shape[0]);
        let value = match self {
            Self::Constant(value) => *value,
            Self::Named("%tid.x") => thread.number % width,
            Self::Named("%tid.y") => thread.number / width,
            Self::Named("%ntid.x") => width,
            Self::Named("%laneid") => thread.number % 32,
            Self::Named("%ctaid.x") => thread.run.0,
            Self::Named("n") => thread.run.1,
            Self::Named(_) => thread.round,
            Self::Field(a, from, length) => a.value(thread)? >> from & ((1 << length) - 1),
            Self::Shuffled(a, distance) => a.value(Thread {
                number: thread.number ^ distance,
                ..thread
            })?,
            Self::Choice(_, parts) => {
                let [a, b, c, d] = parts.each_ref().map(|part| part.value(thread));
                if a? < b? { c? } else { d? }
            }
            Self::Binary(name, a, b) => match (&name[..3], a.value(thread)?, b.value(thread)?) {
                (_, ..0, _) if name.ends_with("u32") => return None,
                ("add", a, b) => a + b,
                ("sub", a, b) => a - b,
                ("mul", a, b) => a * b,
                ("and", a, b) => a & b,
                ("or.", a, b) => a | b,
                ("xor", a, b) => a ^ b,
                ("min", a, b) => a.min(b),
                ("max", a, b) => a.max(b),
                ("div", a, b) => a / b,
                ("rem", a, b) => a % b,
                ("shl", a, b) => a << b,
                (_, a, b) => a >> b,
            },
        };
        (value.abs() < 1 << 28).then_some(value)
    }
}
