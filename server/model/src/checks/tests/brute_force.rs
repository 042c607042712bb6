//! Holds the race finder against one that compares every pair of accesses.

use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{checked, code_of, given};
use crate::checks::{Fault, Given};

const THREADS: usize = 96;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Read,
    Write,
    Atomic,
}

#[derive(Debug, Clone)]
enum Action {
    /// Each thread takes the element `(thread + shift) % 16` of this width.
    Access {
        kind: Kind,
        threads: Range<usize>,
        shift: usize,
        bytes: usize,
    },
    /// A barrier of whole warps, or a `__syncwarp` of some lanes.
    Meet(Range<usize>),
    /// The first warp arrives at a barrier at which the second waits.
    Hand(usize, usize),
}

fn actions() -> impl Strategy<Value = Vec<Action>> {
    let kind = prop_oneof![Just(Kind::Read), Just(Kind::Write), Just(Kind::Atomic)];
    let first = (0..3usize, 0..4usize).prop_map(|(warp, lane)| 32 * warp + lane);
    let access = (kind, first.clone(), 1..4usize, 0..2usize, any::<bool>()).prop_map(
        |(kind, first, count, shift, is_wide)| Action::Access {
            kind,
            threads: first..first + count,
            shift,
            bytes: if is_wide { 8 } else { 4 },
        },
    );
    let action = prop_oneof![
        5 => access,
        1 => Just(Action::Meet(0..THREADS)),
        1 => (0..2usize).prop_map(|warp| Action::Meet(32 * warp..32 * warp + 64)),
        2 => (first, 2..5usize).prop_map(|(first, count)| Action::Meet(first..first + count)),
        2 => (0..3usize, 1..3usize).prop_map(|(from, by)| Action::Hand(from, (from + by) % 3)),
    ];
    prop::collection::vec(action, 2..12)
}

fn text_of(index: usize, action: &Action) -> String {
    let only = |threads: &Range<usize>| {
        let count = threads.len();
        format!(
            "sub.u32 x, t, {}; setp.lt.u32 q, x, {count}; ",
            threads.start
        )
    };
    let warp = |warp: usize| only(&(32 * warp..32 * warp + 32));
    let barrier = index + 1;
    match *action {
        Action::Access {
            kind,
            ref threads,
            shift,
            bytes,
        } => {
            let bits = 8 * bytes;
            let access = match kind {
                Kind::Read => format!("ld.shared.u{bits} w, [a]"),
                Kind::Write => format!("st.shared.u{bits} [a], v"),
                Kind::Atomic => format!("red.shared.add.u{bits} [a], v"),
            };
            // No two writes have a word in common.
            format!(
                "{} add.u32 x, t, {shift}; and.b32 x, x, 15; mad.lo.u32 a, x, {bytes}, s;
                add.u32 x, t, {}; mov.b64 v, {{x, x}}; @q {access};",
                only(threads),
                1000 * barrier
            )
        }
        Action::Meet(ref threads) if threads.len() < 32 => {
            let mask = ((1u32 << threads.len()) - 1) << (threads.start % 32);
            format!("{} @q bar.warp.sync {mask};", only(threads))
        }
        Action::Meet(ref threads) => {
            format!(
                "{} @q bar.sync {barrier}, {};",
                only(threads),
                threads.len()
            )
        }
        Action::Hand(from, to) => format!(
            "{} @q bar.arrive {barrier}, 64; {} @q bar.sync {barrier}, 64;",
            warp(from),
            warp(to)
        ),
    }
}

/// Each racing pair, as two actions with their threads, in both orders.
fn races(actions: &[Action]) -> Vec<[(usize, usize); 2]> {
    let mut accesses = Vec::new();
    for (index, action) in actions.iter().enumerate() {
        if let Action::Access {
            kind,
            threads,
            shift,
            bytes,
        } = action
        {
            for thread in threads.clone() {
                let start = (thread + shift) % 16 * bytes;
                accesses.push((index, thread, *kind, start..start + bytes));
            }
        }
    }
    let mut races = Vec::new();
    for (position, (first, thread, kind, bytes)) in accesses.iter().enumerate() {
        for (second, other, other_kind, other_bytes) in &accesses[position + 1..] {
            let overlap = bytes.start < other_bytes.end && other_bytes.start < bytes.end;
            let conflict = kind != other_kind || *kind == Kind::Write;
            if overlap && conflict && !informed(*thread, &actions[*first..*second])[*other] {
                races.push([(*first, *thread), (*second, *other)]);
                races.push([(*second, *other), (*first, *thread)]);
            }
        }
    }
    races
}

/// The threads that have heard from this one after the actions.
fn informed(thread: usize, actions: &[Action]) -> [bool; THREADS] {
    let mut informed = [false; THREADS];
    informed[thread] = true;
    for action in actions {
        let (from, to) = match *action {
            Action::Access { .. } => continue,
            Action::Meet(ref threads) => (threads.clone(), threads.clone()),
            Action::Hand(from, to) => {
                let [from, to] = [from, to].map(|warp| 32 * warp..32 * warp + 32);
                if informed[to.clone()].contains(&true) {
                    informed[to.clone()].fill(true);
                }
                (from, to)
            }
        };
        if informed[from].contains(&true) {
            informed[to].fill(true);
        }
    }
    informed
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        ..ProptestConfig::default()
    })]

    #[test]
    fn races_are_those_of_comparing_every_pair(actions in actions()) {
        let texts = actions.iter().enumerate().map(|(index, action)| text_of(index, action));
        let body: String = texts.collect();
        let launch = Given {
            grid: Some([1; 3]),
            block: Some([THREADS as u32, 1, 1]),
            ..given()
        };
        let result = checked(&body, &launch);
        let expected = races(&actions);
        prop_assert_eq!(result.bugs.is_empty(), expected.is_empty(), "{:#?}", result);

        let code = code_of(&body);
        let accesses = code.iter().filter(|(_, it)| it.accesses().next().is_some());
        let is_access = |&index: &usize| matches!(actions[index], Action::Access { .. });
        let action_of: Vec<_> = accesses.zip((0..actions.len()).filter(is_access)).collect();
        for bug in &result.bugs {
            let Fault::Race { other, .. } = bug.fault else {
                panic!("{bug:?}");
            };
            let pair = [bug.at, other].map(|actor| {
                let (_, action) = action_of.iter().find(|((id, _), _)| *id == actor.id).unwrap();
                (*action, actor.thread as usize)
            });
            prop_assert!(expected.contains(&pair), "{:?}", bug);
        }
    }
}
