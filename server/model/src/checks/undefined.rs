//! Follows values that nothing defined, to see whether they reach global memory.
//!
//! Reading such a value is ordinary where a guard drops it later. Where bits are packed, masked or
//! pass through something that is not modelled, the trail ends.

use rustc_hash::FxHashMap;

use super::found::Found;
use super::{Actor, Fault, Place};
use crate::code::{Effect, Exchange, Operation, Register, Source};
use crate::dry_run::{LANES, Step, Value, lanes_of, shuffle_source};

const MOST_ORIGINS: usize = 1 << 16;

/// Where a value comes from. Of two, the greater one is passed on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    #[default]
    Sound,
    Unmodelled,
    /// An index into the origins.
    Undefined(u16),
}

pub type Marks = [Mark; LANES];

#[derive(Clone, Copy)]
pub enum Origin {
    Unwritten(Place),
    AbsentLane(u32),
}

#[derive(Default)]
pub struct Undefined {
    /// By the warp and the register. Those that are sound in all lanes are left out.
    registers: FxHashMap<(usize, Register), Marks>,
    /// Of shared memory. `None` where nothing was written.
    cells: Vec<Option<Mark>>,
    origins: Vec<(Actor, Origin)>,
}

impl Undefined {
    pub fn originate(&mut self, at: Actor, origin: Origin) -> Mark {
        if self.origins.len() == MOST_ORIGINS {
            return Mark::Unmodelled;
        }
        self.origins.push((at, origin));
        Mark::Undefined((self.origins.len() - 1) as u16)
    }

    pub fn cell(&self, index: usize) -> Option<Mark> {
        *self.cells.get(index)?
    }

    pub fn set_cell(&mut self, index: usize, mark: Mark) {
        if index >= self.cells.len() {
            self.cells.resize(index + 1, None);
        }
        self.cells[index] = Some(mark);
    }

    pub fn marks(&self, warp: usize, source: Source) -> Marks {
        let register = source.register();
        let marks = register.and_then(|register| self.registers.get(&(warp, register)));
        marks.copied().unwrap_or_default()
    }

    pub fn set(&mut self, warp: usize, to: Register, lanes: u32, new: &Marks) {
        let mut marks = self.marks(warp, Source::Register(to));
        for lane in lanes_of(lanes) {
            marks[lane] = new[lane];
        }
        if marks == Marks::default() {
            self.registers.remove(&(warp, to));
        } else {
            self.registers.insert((warp, to), marks);
        }
    }

    /// For a register that loaded data may have had overwritten.
    pub fn lose(&mut self, warp: usize, register: Register, lanes: u32) {
        self.set(warp, register, lanes, &[Mark::Unmodelled; LANES]);
    }

    /// `is_move` says that the instruction only rearranges bits.
    pub fn follow(
        &mut self,
        step: &Step,
        effect: &Effect,
        (values, result): ([&Value; 3], &Value),
        is_move: bool,
        found: &Found,
    ) {
        let (Effect::Compute { to, sources, .. } | Effect::Exchange { to, sources, .. }) = *effect
        else {
            return;
        };
        let inputs = sources.map(|source| self.marks(step.warp, source));
        let mut marks = Marks::default();
        let is_plain = matches!(effect, Effect::Compute { operation, .. } if !matches!(operation, Operation::Opaque(_)));
        if is_plain && inputs == [marks; 3] {
            return self.set(step.warp, to, step.lanes, &marks);
        }
        for lane in lanes_of(step.lanes & !result.known) {
            let known = |it: &Value| (it.known >> lane & 1 == 1).then(|| it.bits[lane]);
            marks[lane] = match *effect {
                _ if step.guessed >> lane & 1 == 1 => Mark::Unmodelled,
                Effect::Compute { operation, .. } => {
                    let own = [inputs[0][lane], inputs[1][lane], inputs[2][lane]];
                    mark_after(operation, own, values.map(known), is_move)
                }
                Effect::Exchange {
                    exchange: Exchange::Shuffle(mode),
                    ..
                } => match known(values[1]).zip(known(values[2])) {
                    Some((distance, clamp)) => {
                        let source = shuffle_source(mode, lane, distance, clamp).unwrap_or(lane);
                        if step.lanes >> source & 1 == 1 {
                            inputs[0][source]
                        } else {
                            let at = found.actor(step.id, step.warp, lane);
                            self.originate(at, Origin::AbsentLane(source as u32))
                        }
                    }
                    None => Mark::Unmodelled,
                },
                Effect::Exchange {
                    exchange: Exchange::Reduce(..),
                    members,
                    ..
                } if members.is_none_or(|it| it.immediate().is_some()) => {
                    let all = lanes_of(step.lanes).map(|lane| inputs[0][lane]);
                    all.max().unwrap_or_default()
                }
                _ => Mark::Unmodelled,
            };
        }
        self.set(step.warp, to, step.lanes, &marks);
    }

    /// The bugs of a store to global memory.
    pub fn store(
        &self,
        step: &Step,
        value: Source,
        lanes: u32,
        found: &Found,
    ) -> Option<(Actor, Fault)> {
        let marks = self.marks(step.warp, value);
        lanes_of(lanes).find_map(|lane| {
            let Mark::Undefined(index) = marks[lane] else {
                return None;
            };
            let result = found.actor(step.id, step.warp, lane);
            let (at, origin) = self.origins[usize::from(index)];
            let fault = match origin {
                Origin::Unwritten(place) => Fault::Uninitialised { place, result },
                Origin::AbsentLane(lane) => Fault::ReadsAbsentLane { lane, result },
            };
            Some((at, fault))
        })
    }
}

fn mark_after(
    operation: Operation,
    marks: [Mark; 3],
    known: [Option<u64>; 3],
    is_move: bool,
) -> Mark {
    let [a, b, c] = marks;
    let all = a.max(b).max(c);
    let has_zero = known[..2].contains(&Some(0));
    match operation {
        Operation::Opaque(_) => Mark::Unmodelled,
        Operation::Select => match known[2] {
            Some(0) => b,
            Some(_) => a,
            None => c.max(a.min(b)).max(all.min(Mark::Unmodelled)),
        },
        Operation::MultiplyAdd | Operation::MultiplyWide if has_zero => c,
        Operation::XOR | Operation::NOT => all,
        Operation::Logic(_) | Operation::Pack | Operation::Permute => all.min(Mark::Unmodelled),
        Operation::Add if is_move => all.min(Mark::Unmodelled),
        _ => all,
    }
}
