//! A bug's witness in words.

use base::Line;
use model::checks::{Actor, Bug, Code, Fault, Touch};
use model::launch::Launch;

use super::places::Namer;

pub struct Witness<'a> {
    pub bug: &'a Bug,
    pub launch: &'a Launch,
    pub namer: &'a Namer<'a>,
    /// Of the other thread, if that is not the bug's own.
    pub other_line: Option<Line>,
}

pub fn code_name(code: Code) -> &'static str {
    match code {
        Code::Race => "race",
        Code::OutOfBounds => "out-of-bounds",
        Code::Misaligned => "misaligned",
        Code::Barrier => "barrier",
        Code::Uninitialised => "uninitialised",
        Code::ShuffleMask => "shuffle-mask",
    }
}

impl Witness<'_> {
    pub fn message(&self) -> String {
        let at = self.bug.at;
        format!("In {}, {} {}", self.block(at), self.thread(at), self.deed())
    }

    /// For the other place.
    pub fn related(&self) -> Option<String> {
        let other = self.bug.other()?;
        let deed = match self.bug.fault {
            Fault::Race { other_touch, .. } => format!("{} it", verb(other_touch)),
            Fault::LostUpdate { .. } => "adds to it".into(),
            Fault::Barrier { .. } | Fault::AbsentFromMask { .. } => "waits".into(),
            Fault::SkippedBarrier { .. } => "goes on".into(),
            _ => "stores the result".into(),
        };
        Some(format!("{} {deed} here", self.other(other)))
    }

    fn deed(&self) -> String {
        let element = self.bug.place().map(|place| self.namer.element(place));
        let element = element.unwrap_or_default();
        let other = self.bug.other().map(|it| self.other(it));
        let other = other.unwrap_or_default();
        let there = match self.other_line {
            Some(line) => format!("on line {line}"),
            None => "on this line".into(),
        };
        match self.bug.fault {
            Fault::Race {
                touch,
                other_touch: Touch::Copy,
                ..
            } => format!(
                "{} {element} here before {other} has waited for its `cp.async` to it {there}. \
                 Wait for the copy's group first, and then meet at a barrier.",
                verb(touch)
            ),
            Fault::Race {
                touch, other_touch, ..
            } => {
                let gap = if self.bug.relies_on_lockstep() {
                    "`__syncwarp` between. That relies on the warp's lockstep, which GPUs from \
                     Volta on do not promise"
                } else {
                    "barrier between"
                };
                let object = if touch == other_touch {
                    "another value to it"
                } else {
                    "it"
                };
                let own = verb(touch);
                let others = verb(other_touch);
                format!(
                    "{own} {element} here while {other} {others} {object} {there}, with no {gap}."
                )
            }
            Fault::LostUpdate { .. } => format!(
                "adds to {element} here while {other} does so {there}, so one sum can be lost. \
                 Use an atomic."
            ),
            Fault::OutOfBounds {
                place,
                touch,
                limit,
            } => {
                let limit = self.namer.limit(place, limit);
                format!("{} {element}, but {limit}.", verb(touch))
            }
            Fault::Misaligned { touch, bytes, .. } => format!(
                "{} {bytes} bytes at {element}, an address that is no multiple of {bytes}.",
                verb(touch)
            ),
            Fault::Barrier { .. } => format!(
                "waits at this barrier, which {other} does not reach: it waits at the one {there}."
            ),
            Fault::SkippedBarrier { .. } => {
                format!("waits at this barrier, which {other} does not reach: it goes on {there}.")
            }
            Fault::Uninitialised { .. } => format!(
                "reads {element}, which no thread has written. The value reaches what {other} \
                 stores {there}."
            ),
            Fault::NotInMask { mask } => format!(
                "takes part here as lane {}, which its mask {mask:#010x} leaves out.",
                self.bug.at.thread % 32
            ),
            Fault::AbsentFromMask { mask, .. } => format!(
                "names {other} in its mask {mask:#010x}, but that thread does not come here: it \
                 waits {there}."
            ),
            Fault::ReadsAbsentLane { lane, .. } => format!(
                "reads lane {lane}, which takes no part in this shuffle. The value reaches what \
                 {other} stores {there}."
            ),
        }
    }

    fn other(&self, other: Actor) -> String {
        if other.block == self.bug.at.block {
            self.thread(other)
        } else {
            format!("{} of {}", self.thread(other), self.block(other))
        }
    }

    fn thread(&self, actor: Actor) -> String {
        let [x, y, _] = self.launch.block;
        let index = [actor.thread % x, actor.thread / x % y, actor.thread / x / y];
        format!("thread {}", coordinates(index, self.launch.block))
    }

    fn block(&self, actor: Actor) -> String {
        format!("block {}", coordinates(actor.block, self.launch.grid))
    }
}

fn coordinates([x, y, z]: [u32; 3], sides: [u32; 3]) -> String {
    match sides {
        [_, 1, 1] => x.to_string(),
        [_, _, 1] => format!("({x}, {y})"),
        _ => format!("({x}, {y}, {z})"),
    }
}

fn verb(touch: Touch) -> &'static str {
    match touch {
        Touch::Read => "reads",
        Touch::Write => "writes",
        Touch::Atomic => "atomically updates",
        Touch::Copy => "copies to",
    }
}
