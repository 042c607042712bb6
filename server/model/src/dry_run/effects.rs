//! Carries out the effects of one instruction in one warp.

use super::data::{self, Data};
use super::evaluate::{self, extender};
use super::memory::{Location, Memory};
use super::parameters::ParameterBytes;
use super::program::{Action, PreparedAccess, Slot};
use super::value::Written;
use super::value::{LANES, Value, lanes_of, mix, stand_in, teams};
use super::warp::Turn;
use super::{AccessEvent, Arrival, Observer, Step};
use crate::code::{Register, Space, Synchronization, Transfer, Type};

/// An access that spans more touches many sectors, each of which is work for an observer.
const SCATTERED_BYTES: u64 = 256;
const SCATTERED_WORK: u64 = 600;

impl<O: Observer> Turn<'_, '_, O> {
    /// Gives its arrival at a barrier, if it is one.
    pub fn act(&mut self, action: &Action, step: &Step, written: Written) -> Option<Arrival> {
        let values = &self.warp.values;
        match *action {
            Action::Compute {
                effect,
                to,
                operation,
                ty,
                sources,
            } => {
                let mut result = Value::UNKNOWN;
                let sources = sources.map(|slot| &values[slot]);
                evaluate::compute(operation, ty, sources, &mut result);
                if self.memory.data == Data::Hashed {
                    data::hash_unknown(operation, ty, sources, &mut result);
                }
                self.observer.result(step, effect, sources, &result);
                self.write(to, written, &result);
            }
            Action::Measure {
                to,
                ty,
                is_equality,
                sources: [a, b],
            } => {
                let extend = extender(ty);
                let wrap = extender(if is_equality {
                    Type::Signed(ty.bits() as u8)
                } else {
                    Type::S64
                });
                let distance = |lane: usize| {
                    wrap(extend(values[a].bits[lane]).wrapping_sub(extend(values[b].bits[lane])))
                };
                self.warp.values[to].bits = std::array::from_fn(distance);
            }
            Action::Exchange {
                effect,
                to,
                exchange,
                sources,
                members,
            } => {
                let sources = sources.map(|slot| &values[slot]);
                let members = members.map(|slot| &values[slot]);
                self.observer.exchange(step, exchange, sources, members);
                let mut result = Value::UNKNOWN;
                for (_, lanes) in teams(step.lanes, members) {
                    let own = evaluate::exchange(exchange, sources, lanes);
                    if lanes == step.lanes {
                        result = own;
                    } else {
                        result.set_lanes(lanes, &own);
                    }
                }
                if written.unknown != 0 {
                    result.known = 0;
                }
                self.observer.result(step, effect, sources, &result);
                self.write(to, written, &result);
            }
            Action::Access(ref access) => self.access(access, step, written),
            Action::Synchronize { kind, sources } => {
                let sources = sources.map(|slot| &values[slot]);
                self.observer.synchronize(step, kind, sources);
                if matches!(
                    kind,
                    Synchronization::Barrier | Synchronization::BarrierArrive
                ) {
                    let [barrier, threads] =
                        sources.map(|source| source.first_known(step.lanes).unwrap_or(0) as u32);
                    let waits = kind == Synchronization::Barrier;
                    return Some(Arrival {
                        id: step.id,
                        warp: step.warp,
                        lanes: step.lanes,
                        barrier,
                        threads,
                        waits,
                    });
                }
            }
        }
        None
    }

    fn write(&mut self, to: Slot, written: Written, value: &Value) {
        let is_whole = written.lanes == self.warp.live || to < Register::FIRST_LASTING as Slot;
        let register = &mut self.warp.values[to];
        if is_whole {
            register.clone_from(value);
        } else {
            register.set_lanes(written.lanes, value);
        }
        register.known &= !written.unknown;
    }

    /// Where unknown data turned an instruction off, its results may have changed or not.
    pub fn forget(&mut self, action: &Action, lanes: u32) {
        let results = match action {
            Action::Compute { to, .. } | Action::Exchange { to, .. } => &[Some(*to)],
            Action::Access(access) => &access.results[..],
            _ => &[],
        };
        for &slot in results.iter().flatten() {
            self.warp.values[slot].known &= !lanes;
        }
    }

    fn access(&mut self, prepared: &PreparedAccess, step: &Step, written: Written) {
        let condition = &self.warp.values[prepared.condition];
        let step = Step {
            guessed: step.guessed | step.lanes & !condition.known,
            ..*step
        };
        let mut lanes = step.lanes & condition.truth();
        let stored: Vec<_> = prepared
            .values
            .iter()
            .map(|&slot| self.warp.values[slot].clone())
            .collect();
        let mut loaded = vec![Value::UNKNOWN; prepared.results.len()];
        while let Some(first) = lanes_of(lanes).next() {
            let mut event = AccessEvent {
                access: prepared.access,
                space: prepared.access.space,
                lanes,
                addresses: &self.warp.values[prepared.address],
                values: &stored,
            };
            let resolved;
            if event.space == Space::Generic {
                let generic = event.addresses;
                let space = Space::of_generic(generic.bits[first]);
                let others =
                    lanes_of(lanes).filter(|&lane| Space::of_generic(generic.bits[lane]) != space);
                resolved = Value {
                    bits: generic.bits.map(|bits| bits.wrapping_sub(space.window())),
                    ..*generic
                };
                event.lanes = others.fold(lanes, |lanes, lane| lanes & !(1 << lane));
                event.space = space;
                event.addresses = &resolved;
            }
            self.observer.access(&step, &event);
            let last = LANES - 1 - event.lanes.leading_zeros() as usize;
            if event.addresses.bits[first].abs_diff(event.addresses.bits[last]) > SCATTERED_BYTES {
                self.meter.work += SCATTERED_WORK;
            }
            lanes &= !event.lanes;
            if prepared.moves_data {
                let mut mover = Mover {
                    memory: self.memory,
                    parameters: self.setup.parameters,
                    constants: &self.setup.code.constants,
                    step: &step,
                    event: &event,
                };
                mover.load(&mut loaded);
                mover.store();
                if !self.observer.trusts(event.space) {
                    for value in &mut loaded {
                        value.known &= !event.lanes;
                    }
                }
            }
        }
        for (result, value) in prepared.results.iter().zip(&loaded) {
            if let Some(slot) = *result {
                self.write(slot, written, value);
            }
        }
    }
}

/// Moves the data of one access.
struct Mover<'a> {
    memory: &'a mut Memory,
    parameters: &'a ParameterBytes,
    constants: &'a [u8],
    step: &'a Step,
    event: &'a AccessEvent<'a>,
}

impl Mover<'_> {
    fn element_bytes(&self) -> u32 {
        self.event.access.element.bits().div_ceil(8)
    }

    fn location(&self, lane: usize, element: usize) -> Location {
        Location {
            space: self.event.space,
            address: self.event.addresses.bits[lane]
                .wrapping_add(element as u64 * u64::from(self.element_bytes())),
            thread: (self.step.warp * LANES + lane) as u32,
        }
    }

    fn constant(&self, location: Location) -> (u64, bool) {
        let rest = self
            .constants
            .get(location.address as usize..)
            .unwrap_or_default();
        match rest.get(..self.element_bytes() as usize) {
            Some(bytes) => (
                bytes
                    .iter()
                    .rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
                true,
            ),
            None => self.memory.load(location, self.element_bytes()),
        }
    }

    fn load(&self, results: &mut [Value]) {
        let access = self.event.access;
        let extend = extender(access.element);
        for (element, result) in results.iter_mut().enumerate() {
            result.is_uniform = false;
            for lane in lanes_of(self.event.lanes) {
                let location = self.location(lane, element);
                let (bits, is_known) = match location.space {
                    Space::Parameter => {
                        self.parameters.read(location.address, self.element_bytes())
                    }
                    Space::Constant => self.constant(location),
                    _ => self.memory.load(location, self.element_bytes()),
                };
                result.bits[lane] = extend(bits);
                result.known |= u32::from(is_known && access.transfer == Transfer::Load) << lane;
            }
            result.known &= self.event.addresses.known;
        }
    }

    fn store(&mut self) {
        let access = self.event.access;
        if !access.transfer.writes() {
            return;
        }
        let is_plain = access.transfer == Transfer::Store;
        let certain = if is_plain {
            self.event.addresses.known & !self.step.guessed
        } else {
            0
        };
        for element in 0..(access.bytes / self.element_bytes()) as usize {
            let value = self.event.values.get(element);
            for lane in lanes_of(self.event.lanes) {
                let location = self.location(lane, element);
                let (bits, known) = match value {
                    Some(value) if is_plain => (value.bits[lane], value.known & certain),
                    // Each atomic leaves its trace, whatever their order and their address.
                    Some(value) if self.memory.data != Data::Usual => {
                        let (old, _) = self.memory.load(location, self.element_bytes());
                        (old.wrapping_add(mix(value.bits[lane])), 0)
                    }
                    Some(value) => (stand_in(mix(location.address) ^ value.bits[lane]), 0),
                    None => (stand_in(location.address), 0),
                };
                self.memory
                    .store(location, self.element_bytes(), bits, known >> lane & 1 == 1);
            }
        }
    }
}
