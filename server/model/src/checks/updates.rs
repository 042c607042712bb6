//! A plain `+=` of several threads on one global address.

use rustc_hash::{FxHashMap, FxHashSet};

use super::found::Found;
use super::order::{Order, Stamp};
use super::{Actor, Fault, Place};
use crate::code::{
    Access, Effect, InstructionId, KernelCode, Operation, Register, Source, Space, Transfer,
};
use crate::dry_run::{AccessEvent, LANES, Step, lanes_of};

/// The addresses that are remembered. Threads that share one do so from the start.
const MOST_ADDRESSES: usize = 1 << 14;
/// How many registers back a stored sum is followed.
const MOST_TERMS: usize = 64;

pub struct Updates {
    /// For each store, the loads that its value is a sum of.
    terms: FxHashMap<InstructionId, Vec<InstructionId>>,
    loads: FxHashSet<InstructionId>,
    /// By the warp and the load, the address that each lane read last.
    loaded: FxHashMap<(usize, InstructionId), [u64; LANES]>,
    /// By the address, its last update and the time of that.
    updated: FxHashMap<u64, (Actor, u32)>,
}

impl Updates {
    pub fn new(code: &KernelCode) -> Self {
        let mut writers = Writers::default();
        for (id, instruction) in code.iter() {
            for effect in &instruction.effects {
                for register in effect.results().filter(|it| !it.is_temporary()) {
                    writers.entry(register).or_default().push((id, effect));
                }
            }
        }
        let mut terms = FxHashMap::default();
        for (id, instruction) in code.iter() {
            for store in instruction.accesses() {
                if is_plain(store, Transfer::Store) {
                    terms.insert(id, added_loads(store, &writers));
                }
            }
        }
        Self {
            loads: terms.values().flatten().copied().collect(),
            terms,
            loaded: FxHashMap::default(),
            updated: FxHashMap::default(),
        }
    }

    pub fn start_block(&mut self) {
        self.loaded.clear();
    }

    /// `lanes` are those whose access is certain.
    pub fn access(
        &mut self,
        (step, event, lanes): (&Step, &AccessEvent, u32),
        order: &Order,
        place_of: impl Fn(u64) -> Place,
        found: &mut Found,
    ) {
        let addresses = &event.addresses.bits;
        if self.loads.contains(&step.id) {
            let loaded = self.loaded.entry((step.warp, step.id)).or_default();
            for lane in lanes_of(lanes) {
                loaded[lane] = addresses[lane];
            }
        }
        for &load in self.terms.get(&step.id).into_iter().flatten() {
            let Some(loaded) = self.loaded.get(&(step.warp, load)) else {
                continue;
            };
            for lane in lanes_of(lanes).filter(|&lane| loaded[lane] == addresses[lane]) {
                let own = found.actor(step.id, step.warp, lane);
                let earlier = self.updated.get(&addresses[lane]).copied();
                if earlier.is_some() || self.updated.len() < MOST_ADDRESSES {
                    self.updated.insert(addresses[lane], (own, order.now));
                }
                let Some((other, time)) = earlier else {
                    continue;
                };
                let stamp = Stamp {
                    id: other.id,
                    warp: other.thread as usize / LANES,
                    lanes: 1 << (other.thread as usize % LANES),
                    time,
                };
                if other.block != own.block || order.unordered(&stamp, step.warp, lane) != 0 {
                    let place = place_of(addresses[lane]);
                    found.add(own, Fault::LostUpdate { place, other });
                }
            }
        }
    }

    /// For when the block may have waited for others.
    pub fn forget(&mut self) {
        self.updated.clear();
    }
}

type Writers<'a> = FxHashMap<Register, Vec<(InstructionId, &'a Effect)>>;

fn is_plain(access: &Access, transfer: Transfer) -> bool {
    matches!(access.space, Space::Global | Space::Generic)
        && access.transfer == transfer
        && !access.has_memory_order
}

/// Other updates, such as a maximum or an `|= 1`, can give the same result in any order.
fn added_loads(store: &Access, writers: &Writers) -> Vec<InstructionId> {
    let mut loads = Vec::new();
    let mut seen = FxHashSet::default();
    let mut pending: Vec<_> = store.values.iter().map(|&value| (value, false)).collect();
    while let Some((source, is_added)) = pending.pop() {
        let Source::Register(register) = source else {
            continue;
        };
        if seen.len() == MOST_TERMS || !seen.insert((register, is_added)) {
            continue;
        }
        for &(id, effect) in writers
            .get(&register)
            .into_iter()
            .flatten()
            .take(MOST_TERMS)
        {
            match effect {
                Effect::Access(load) if is_added && is_plain(load, Transfer::Load) => {
                    loads.push(id);
                }
                Effect::Compute {
                    operation, sources, ..
                } => match operation {
                    Operation::Move | Operation::Convert(..) => {
                        pending.push((sources[0], is_added));
                    }
                    Operation::Add => pending.extend(sources.map(|term| (term, true))),
                    Operation::Subtract => pending.push((sources[0], true)),
                    Operation::MultiplyAdd => pending.push((sources[2], true)),
                    _ => {}
                },
                _ => {}
            }
        }
    }
    loads
}
