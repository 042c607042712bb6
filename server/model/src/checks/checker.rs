//! The observer that hands each event of a run to the checks, as far as it is certain.

use super::addresses::{Addresses, touch_of};
use super::barriers::Barriers;
use super::doubts::{Branches, Doubts};
use super::found::Found;
use super::masks::Masks;
use super::order::{Order, Stamp};
use super::races::{Data, Races, Visit};
use super::undefined::{Mark, Marks, Origin, Undefined};
use super::updates::Updates;
use super::{Fault, Touch, Unchecked};
use crate::code::{
    AccessForm, Class, Effect, Exchange, InstructionId, KernelCode, Space, Synchronization,
    Transfer,
};
use crate::dry_run::{
    AccessEvent, LANES, Observer, Release, Step, Value, Values, lanes_of, shuffle_source, teams,
};

const WORD_BYTES: u32 = 4;
/// The barrier that stands for a cluster's.
const CLUSTER_BARRIER: u32 = 16;

pub struct Checker<'a> {
    pub found: Found,
    code: &'a KernelCode,
    warps: usize,
    has_data: bool,
    /// Shared memory is watched in cells as wide as its narrowest element.
    cell_bytes: u32,
    has_copies: bool,
    doubts_by_instruction: Vec<Doubts>,
    branches: Branches,
    addresses: Addresses<'a>,
    barriers: Barriers<'a>,
    updates: Updates,
    races: Races,
    block: Block,
}

/// What starts anew in each block.
#[derive(Default)]
struct Block {
    doubts: Doubts,
    /// It may have waited for another block.
    has_waited: bool,
    /// A thread that loaded data brought there waits at a barrier.
    has_guessed_arrival: bool,
    /// It has trapped or hung, so what follows never happens.
    is_over: bool,
    order: Order,
    masks: Masks,
    undefined: Undefined,
}

impl<'a> Checker<'a> {
    pub fn new(
        code: &'a KernelCode,
        warps: usize,
        dynamic_shared_bytes: Option<u64>,
        values: Values,
    ) -> Self {
        let accesses = || code.instructions().iter().flat_map(|it| it.accesses());
        let shared = accesses().filter(|it| matches!(it.space, Space::Shared | Space::Generic));
        let widths = shared.map(|access| access.element.bits().div_ceil(8));
        Self {
            found: Found::default(),
            code,
            warps,
            has_data: values == Values::All,
            cell_bytes: widths.fold(WORD_BYTES, u32::min),
            has_copies: accesses().any(|it| it.transfer == Transfer::AsyncStore),
            doubts_by_instruction: Doubts::of_instructions(code),
            branches: Branches::default(),
            addresses: Addresses::new(code, dynamic_shared_bytes),
            barriers: Barriers::new(code),
            updates: Updates::new(code),
            races: Races::default(),
            block: Block::default(),
        }
    }

    fn doubt(&mut self, doubts: Doubts, reason: Unchecked) {
        if doubts != Doubts::NONE {
            self.block.doubts.add(doubts);
            self.block.has_waited |= doubts.order;
            self.found.leave_out(reason);
        }
    }

    fn doubt_as_if_guessed(&mut self, id: InstructionId) {
        let doubts = Doubts::if_guessed(self.code.instruction(id));
        self.doubt(doubts, Unchecked::Data(id));
    }

    fn check_masks(&mut self, step: &Step, masks: &Value) {
        for (mask, lanes) in teams(step.lanes, Some(masks)) {
            match mask {
                None => self.doubt_as_if_guessed(step.id),
                Some(_) if self.block.doubts.lanes || self.block.is_over => {}
                Some(mask) => self.block.masks.meet(step, mask, lanes, &mut self.found),
            }
        }
    }

    /// The cells of an element of one lane's access.
    fn cells(&self, event: &AccessEvent, lane: usize, element: usize) -> std::ops::Range<usize> {
        let bytes = event.access.element.bits().div_ceil(8) as usize;
        let start = event.addresses.bits[lane] as usize + element * bytes;
        let shift = self.cell_bytes.trailing_zeros();
        start >> shift..(start + bytes) >> shift
    }

    fn check_races(&mut self, step: &Step, event: &AccessEvent, lanes: u32, element: usize) {
        let touch = touch_of(event.access);
        let is_store = self.has_data && event.access.transfer == Transfer::Store;
        let is_store = is_store && event.access.form != AccessForm::Fragment;
        let value = event.values.get(element).filter(|_| is_store);
        let marks = self.stored_marks(step, event, element);
        for lane in lanes_of(lanes) {
            for (part, cell) in (0..).zip(self.cells(event, lane, element)) {
                let bits = 8 * self.cell_bytes;
                let data = match value {
                    Some(value) => Some(Data {
                        bits: (value.bits[lane] >> (part * bits)) as u32 & u32::MAX >> (32 - bits),
                        is_modelled: marks[lane] == Mark::Sound,
                    }),
                    // Without the data, each thread is taken to write its own.
                    None if !self.has_data && touch == Touch::Write => Some(Data {
                        bits: (step.clock as u32) << 10 | (step.warp * LANES + lane) as u32,
                        is_modelled: true,
                    }),
                    None => None,
                };
                let stamp = Stamp {
                    id: step.id,
                    warp: step.warp,
                    lanes: 1 << lane,
                    time: self.block.order.now,
                };
                let visit = Visit { stamp, touch, data };
                if let Some(rival) = self.races.visit(cell, &visit, &self.block.order) {
                    let address = cell as u64 * u64::from(self.cell_bytes);
                    self.report_race(step, event, address, [(stamp, touch), rival]);
                }
            }
        }
    }

    fn report_race(
        &mut self,
        step: &Step,
        event: &AccessEvent,
        address: u64,
        mut sides: [(Stamp, Touch); 2],
    ) {
        if !self.has_data {
            self.found.needs_data = true;
            return;
        }
        // A copy that is only starting is a write like another.
        if sides[0].1 == Touch::Copy {
            sides[0].1 = Touch::Write;
        }
        if sides[1].1 == Touch::Read {
            sides.reverse();
        }
        let [at, other] = sides.map(|(stamp, _)| {
            let lane = stamp.lanes.trailing_zeros() as usize;
            self.found.actor(stamp.id, stamp.warp, lane)
        });
        let fault = Fault::Race {
            place: self.addresses.place(step, event, address),
            touch: sides[0].1,
            other,
            other_touch: sides[1].1,
        };
        self.found.add(at, fault);
    }

    fn stored_marks(&self, step: &Step, event: &AccessEvent, element: usize) -> Marks {
        match event.access.values.get(element) {
            Some(&value) if event.access.transfer == Transfer::Store => {
                self.block.undefined.marks(step.warp, value)
            }
            _ => [Mark::Unmodelled; LANES],
        }
    }

    /// Notes what is written, and gives the marks of what is read.
    fn follow_shared(
        &mut self,
        step: &Step,
        event: &AccessEvent,
        lanes: u32,
        element: usize,
    ) -> Marks {
        let access = event.access;
        let stored = self.stored_marks(step, event, element);
        let mut loaded = [Mark::Unmodelled; LANES];
        for lane in lanes_of(lanes) {
            let cells = self.cells(event, lane, element);
            let mut mark = stored[lane];
            if access.transfer.reads() && !access.is_swap {
                let marks = cells.clone().map(|cell| self.block.undefined.cell(cell));
                // An element of which a part is sound may be a structure with padding.
                mark = match marks.flatten().min() {
                    Some(mark) => mark,
                    None if self.has_data => {
                        let address = cells.start as u64 * u64::from(self.cell_bytes);
                        let place = self.addresses.place(step, event, address);
                        let at = self.found.actor(step.id, step.warp, lane);
                        self.block.undefined.originate(at, Origin::Unwritten(place))
                    }
                    None => {
                        self.found.needs_data = true;
                        Mark::Unmodelled
                    }
                };
                if access.transfer == Transfer::Load && access.form != AccessForm::Fragment {
                    loaded[lane] = mark;
                } else {
                    mark = mark.max(Mark::Unmodelled);
                }
            }
            if access.transfer.writes() {
                for cell in cells {
                    self.block.undefined.set_cell(cell, mark);
                }
            }
        }
        loaded
    }

    fn shared_access(&mut self, step: &Step, event: &AccessEvent, lanes: u32) {
        let access = event.access;
        // The lanes of a matrix access act as one.
        let is_collective = access.form == AccessForm::Fragment
            || matches!(
                access.transfer,
                Transfer::MatrixLoad | Transfer::MatrixStore
            );
        if is_collective {
            self.block.order.meet(step.warp, step.lanes, step.live);
        }
        for element in 0..(access.bytes / access.element.bits().div_ceil(8)) as usize {
            if !self.block.doubts.order {
                self.check_races(step, event, lanes, element);
            }
            if !self.block.doubts.shared {
                let marks = self.follow_shared(step, event, lanes, element);
                if let Some(&Some(to)) = access.results.get(element).filter(|_| self.has_data) {
                    self.block.undefined.set(step.warp, to, lanes, &marks);
                }
            }
        }
        if is_collective {
            self.block.order.meet(step.warp, step.lanes, step.live);
        }
    }

    fn global_access(&mut self, step: &Step, event: &AccessEvent, lanes: u32) {
        let block = &mut self.block;
        if block.has_waited {
            self.updates.forget();
        } else {
            let place_of = |address| self.addresses.place(step, event, address);
            let access = (step, event, lanes);
            self.updates
                .access(access, &block.order, place_of, &mut self.found);
        }
        if !self.has_data {
            return;
        }
        for &value in &event.access.values {
            let bug = block.undefined.store(step, value, lanes, &self.found);
            match bug {
                Some((_, Fault::ReadsAbsentLane { .. })) if block.doubts.lanes => {}
                Some((at, fault @ Fault::ReadsAbsentLane { .. })) => {
                    block.masks.suspect(at, fault);
                }
                Some((at, fault)) => self.found.add(at, fault),
                None => {}
            }
        }
    }
}

impl Observer for Checker<'_> {
    fn start_block(&mut self, block: [u32; 3]) {
        self.found.block = block;
        self.barriers.start_block(self.warps);
        self.updates.start_block();
        self.races.start_block(self.warps);
        self.block = Block {
            order: Order::new(self.warps),
            masks: Masks::new(self.warps),
            ..Block::default()
        };
    }

    fn instruction(&mut self, step: &Step) {
        let instruction = self.code.instruction(step.id);
        if step.guessed != 0 {
            self.doubt_as_if_guessed(step.id);
            for register in instruction.writes().filter(|_| self.has_data) {
                self.block.undefined.lose(step.warp, register, step.guessed);
            }
        }
        if step.lanes != 0 {
            let doubts = self.doubts_by_instruction[step.id.0];
            self.doubt(doubts, Unchecked::Unmodelled(step.id));
            self.block.is_over |= instruction.class == Class::Trap && step.guessed == 0;
        }
    }

    fn access(&mut self, step: &Step, event: &AccessEvent) {
        let access = event.access;
        let is_watched = matches!(event.space, Space::Global | Space::Shared | Space::Local);
        let is_exact = access.form != AccessForm::Approximate && access.bytes > 0;
        if self.has_data {
            // Made-up data is equal only where the address is.
            let is_data = access.transfer == Transfer::Load
                && is_exact
                && !matches!(event.space, Space::Shared | Space::Local);
            let sound = if is_data { event.addresses.known } else { 0 };
            for &to in access.results.iter().flatten() {
                let undefined = &mut self.block.undefined;
                undefined.lose(step.warp, to, event.lanes & !sound);
                undefined.set(step.warp, to, event.lanes & sound, &Marks::default());
            }
        }
        if !is_watched || !is_exact || self.block.is_over {
            return;
        }
        let certain = event.lanes & event.addresses.known & !step.guessed;
        if certain != event.lanes {
            self.found.leave_out(Unchecked::Data(step.id));
            if access.transfer.writes() {
                self.block.doubts.add(Doubts::of_store(access.space));
            }
        }
        let lanes = self.addresses.check(step, event, certain, &mut self.found);
        if event.space == Space::Shared || event.space == Space::Global && access.transfer.writes()
        {
            self.barriers.access(step, certain);
        }
        match event.space {
            Space::Shared => self.shared_access(step, event, lanes),
            Space::Global => self.global_access(step, event, lanes),
            _ => {}
        }
        if lanes != certain && access.transfer.writes() {
            // A stray store may have hit anything.
            self.block.doubts.add(Doubts::of_store(event.space));
        }
    }

    fn branch(&mut self, step: &Step, _: u32, unknown: u32) {
        if unknown == 0 {
            return;
        }
        let (doubts, written) = self.branches.under(self.code, step.id);
        for &register in written.iter().filter(|_| self.has_data) {
            self.block.undefined.lose(step.warp, register, unknown);
        }
        let doubts = *doubts;
        self.doubt(doubts, Unchecked::Data(step.id));
    }

    fn exchange(
        &mut self,
        step: &Step,
        exchange: Exchange,
        [_, distance, clamp]: [&Value; 3],
        members: Option<&Value>,
    ) {
        if let Some(masks) = members {
            self.check_masks(step, masks);
        }
        if let Exchange::Shuffle(mode) = exchange
            && step.lanes != u32::MAX
        {
            let source = |lane| shuffle_source(mode, lane, distance.bits[lane], clamp.bits[lane]);
            let mut sources = lanes_of(step.lanes).filter_map(source);
            self.found.needs_data |= sources.any(|source| step.lanes >> source & 1 == 0);
        }
    }

    fn result(&mut self, step: &Step, effect: &Effect, sources: [&Value; 3], result: &Value) {
        if self.has_data {
            let is_move = self.code.instruction(step.id).class == Class::Free;
            let undefined = &mut self.block.undefined;
            undefined.follow(step, effect, (sources, result), is_move, &self.found);
        }
    }

    fn trusts(&self, space: Space) -> bool {
        match space {
            Space::Shared => !self.block.doubts.shared,
            Space::Local => !self.block.doubts.local,
            _ => true,
        }
    }

    fn synchronize(&mut self, step: &Step, kind: Synchronization, sources: [&Value; 2]) {
        let [Some(first), Some(_)] = sources.map(|it| it.first_known(step.lanes)) else {
            self.block.has_guessed_arrival = true;
            return self.doubt_as_if_guessed(step.id);
        };
        let Step { warp, lanes, .. } = *step;
        match kind {
            Synchronization::Barrier => {
                self.block.has_guessed_arrival |= step.guessed != 0;
                self.barriers.wait(step.id, warp, lanes);
                if !self.block.doubts.lanes && !self.block.is_over {
                    self.block.masks.wait_at_barrier(step, &mut self.found);
                }
                if first == CLUSTER_BARRIER.into() {
                    self.block.has_waited = true;
                    let doubts = Doubts::of_store(Space::Shared);
                    self.doubt(doubts, Unchecked::Unmodelled(step.id));
                }
            }
            Synchronization::BarrierArrive => self.block.order.arrive(warp, first as u32),
            Synchronization::Warp => {
                self.check_masks(step, sources[0]);
                for (mask, team) in teams(lanes, Some(sources[0])) {
                    self.block.order.meet(warp, team, step.live);
                    // The missing lanes may join in from another branch.
                    if mask.is_some_and(|mask| mask & step.live & !team != 0) {
                        self.block.order.doubt_warp(warp);
                        self.block.doubts.shared = true;
                    }
                }
            }
            Synchronization::CommitCopies => {
                self.races.commit_copies(warp, lanes, &mut self.block.order);
            }
            Synchronization::WaitForCopies => {
                let order = &self.block.order;
                self.races
                    .wait_for_copies(warp, lanes, first as usize, order);
            }
            _ => {}
        }
    }

    fn release(&mut self, release: &Release) {
        let block = &mut self.block;
        let bug = self.barriers.release(release, &self.found);
        if let Some((at, fault)) = bug.filter(|_| !block.doubts.order && !block.is_over) {
            self.found.add(at, fault);
            block.is_over = true;
        }
        let has_met = block.order.release(release);
        let arrivals = release.arrivals;
        let is_one_place = arrivals.iter().all(|it| it.id == arrivals[0].id);
        // Whatever ordered the accesses so far, they are all done now. Copies may not be.
        if has_met && is_one_place && !block.has_guessed_arrival && !self.has_copies {
            block.doubts.order = false;
        }
        block.has_guessed_arrival &= !has_met;
    }

    fn end_block(&mut self) {
        self.block.masks.end_block(&mut self.found);
    }
}
