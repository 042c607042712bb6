//! Accesses that are outside their array, or not aligned.

use super::arrays::{Arrays, arrays};
use super::found::Found;
use super::{Fault, Place, Touch};
use crate::code::{Access, BUFFER_BITS, KernelCode, Space, Transfer, Variable, parameter_buffer};
use crate::dry_run::{AccessEvent, Step, lanes_of};

/// No block has more.
const MOST_SHARED_BYTES: u64 = 256 << 10;

pub struct Addresses<'a> {
    code: &'a KernelCode,
    arrays: Arrays,
    dynamic_shared_bytes: Option<u64>,
    /// ptxas puts the shared arrays where the front end did.
    is_layout_certain: bool,
}

pub fn touch_of(access: &Access) -> Touch {
    match access.transfer {
        Transfer::AsyncStore => Touch::Copy,
        transfer if transfer.is_atomic() || access.has_memory_order => Touch::Atomic,
        transfer if transfer.writes() => Touch::Write,
        _ => Touch::Read,
    }
}

impl<'a> Addresses<'a> {
    pub fn new(code: &'a KernelCode, dynamic_shared_bytes: Option<u64>) -> Self {
        let is_static = |it: &&Variable| it.space == Space::Shared && it.bytes.is_some();
        let mut statics = code.variables.iter().filter(is_static);
        Self {
            code,
            arrays: arrays(code),
            dynamic_shared_bytes,
            is_layout_certain: statics.all(|it| it.is_in_kernel),
        }
    }

    /// Gives those of `lanes` whose access is sound.
    pub fn check(&self, step: &Step, event: &AccessEvent, lanes: u32, found: &mut Found) -> u32 {
        let bytes = event.access.bytes;
        let touch = touch_of(event.access);
        let array = self.array(step, event).map(|it| &self.code.variables[it]);
        let start = array.map_or(0, |array| array.address);
        let limit = self.limit(event.space, array);
        // A compiler may widen a load over the padding after an array.
        let reach = if touch == Touch::Read { 1 } else { bytes };
        let mut outside = 0;
        let mut misaligned = 0;
        let mut untracked = 0;
        for lane in lanes_of(lanes) {
            let address = event.addresses.bits[lane];
            let end = address.wrapping_sub(start).saturating_add(reach.into());
            outside |= u32::from(limit.is_some_and(|limit| end > limit)) << lane;
            misaligned |= u32::from(address & u64::from(bytes - 1) != 0) << lane;
            untracked |=
                u32::from(event.space == Space::Shared && address >= MOST_SHARED_BYTES) << lane;
        }
        let place = |lanes: u32| {
            let address = event.addresses.bits[lanes.trailing_zeros() as usize];
            self.place(step, event, address)
        };
        if let Some(limit) = limit.filter(|_| outside != 0) {
            let fault = Fault::OutOfBounds {
                place: place(outside),
                touch,
                limit,
            };
            found.add(found.first_of(step, outside), fault);
        }
        if misaligned != 0 {
            // Where the array's start is in doubt, only its declared alignment counts.
            let is_start_known = event.space == Space::Global
                || event.space == Space::Shared && self.is_layout_certain;
            let offset = place(misaligned).offset as u64;
            let is_certain = is_start_known
                || misaligned != lanes
                || array.is_some_and(|it| !offset.is_multiple_of(it.alignment.min(bytes.into())));
            if is_certain {
                let fault = Fault::Misaligned {
                    place: place(misaligned),
                    touch,
                    bytes,
                };
                found.add(found.first_of(step, misaligned), fault);
            }
        }
        lanes & !(outside | misaligned | untracked)
    }

    pub fn place(&self, step: &Step, event: &AccessEvent, address: u64) -> Place {
        let variables = &self.code.variables;
        let start_of = |index: usize| match variables[index].space {
            Space::Parameter => parameter_buffer(variables[index].address as u32),
            _ => variables[index].address,
        };
        let holds = |&index: &usize| match (event.space, &variables[index]) {
            (Space::Global, it) => {
                it.bytes >= Some(8) && start_of(index) >> BUFFER_BITS == address >> BUFFER_BITS
            }
            (space, it) => {
                let offset = address.checked_sub(it.address);
                it.space == space && offset.is_some_and(|at| it.bytes.is_none_or(|end| at < end))
            }
        };
        let variable = self.array(step, event);
        let variable = variable.or_else(|| (0..variables.len()).find(holds));
        let offset = address.wrapping_sub(variable.map_or(0, start_of));
        Place {
            space: event.space,
            variable,
            offset: match event.space {
                Space::Global => offset as i64,
                _ => (offset as i32).into(),
            },
            element_bytes: event.access.element.bits().div_ceil(8),
        }
    }

    fn array(&self, step: &Step, event: &AccessEvent) -> Option<usize> {
        let index = *self.arrays.get(&(step.id, event.access.address))?;
        (self.code.variables[index].space == event.space).then_some(index)
    }

    /// In bytes from the array's start, or else from the start of the space.
    fn limit(&self, space: Space, array: Option<&Variable>) -> Option<u64> {
        match (space, array) {
            (Space::Shared, Some(array)) => array.bytes.or(self.dynamic_shared_bytes),
            (Space::Local, Some(array)) => array.bytes,
            (Space::Shared, None) => {
                let variables = self.code.variables.iter();
                let dynamic = variables.filter(|it| it.space == space && it.bytes.is_none());
                let start = dynamic.map(|it| it.address).max();
                let start = start.unwrap_or(self.code.resources.static_shared_bytes);
                // Machine code names no array, and may start after memory that is reserved.
                let has_names = !self.code.variables.is_empty();
                has_names.then_some(start.saturating_add(self.dynamic_shared_bytes?))
            }
            _ => None,
        }
    }
}
