//! Holds the build of an edit against the build before it.

use std::collections::BTreeSet;
use std::sync::Arc;

use analysis::findings::Kind;
use base::{Control, Line};
use model::checks::{self, Code, USUAL_WORK};
use model::code::{InstructionId, KernelCode, Space};
use model::counts::count;
use model::equivalence::{self, Outcome, Precision, Side, Version};
use model::launch::{Assumption, Launch};

use super::build::{Build, Instance};
use super::candidate::Candidate;
use super::launches::{self, is_cancelled};
use super::{faults, reasons};
use crate::words;

/// Of the fault. With more left, the edit has not mended it.
const MOST_LEFT: f64 = 0.9;
/// Of the time, for an instance that the edit only touches. The model cannot tell less.
const MOST_LOST: f64 = 0.005;
/// Low occupancy is no waste in itself, so its cure must clearly pay.
const MIN_OCCUPANCY_SAVING: f64 = 0.05;

/// What an edit does for the instance that gains most.
pub struct Gain {
    pub kernel: Arc<str>,
    pub saving: f64,
    /// The share of the fault that is still there.
    pub left: f64,
}

pub struct Proof<'a> {
    pub kind: Kind,
    pub candidate: &'a Candidate,
    pub before: &'a Build,
    pub after: &'a Build,
}

impl Proof<'_> {
    /// `edited` are the instances of the kernel with the fault. The error says what failed.
    pub fn run(&self, edited: &[&Instance]) -> Result<Gain, String> {
        if self.after.warnings.len() > self.before.warnings.len() {
            let is_new = |it: &&String| !self.before.warnings.contains(it);
            let warning = self.after.warnings.iter().rfind(is_new).map_or("", |it| it);
            return Err(format!(
                "it brings a new warning: {}",
                words::printable(warning)
            ));
        }
        let mut best: Option<Gain> = None;
        for old in &self.before.instances {
            let is_edited = edited.iter().any(|it| it.key == old.key);
            let name = || words::code(&words::kernel_name(old.symbol(), 60));
            let new = self
                .after
                .instance(&old.key)
                .ok_or_else(|| format!("{} is no longer built", name()))?;
            if !is_edited && old.has_same_code(new) {
                continue;
            }
            let gain = self
                .check_instance(old, new)
                .map_err(|reason| match edited {
                    [_] if is_edited => reason,
                    _ => format!("in {}, {reason}", name()),
                })?;
            if is_edited
                && gain.left <= MOST_LEFT
                && best.as_ref().is_none_or(|it| gain.saving > it.saving)
            {
                best = Some(gain);
            }
        }
        let gain = best.ok_or("the fault stays")?;
        let least = if self.kind == Kind::Occupancy {
            MIN_OCCUPANCY_SAVING
        } else {
            0.0
        };
        if gain.saving <= least {
            return Err("the model finds the kernel no faster".into());
        }
        Ok(gain)
    }

    fn check_instance(&self, old: &Instance, new: &Instance) -> Result<Gain, String> {
        if new.spilled_bytes() > old.spilled_bytes() {
            return Err(format!("it spills {}", words::bytes(new.spilled_bytes())));
        }
        let is_block = |it: &Assumption| matches!(it, Assumption::Block(_));
        let is_block_assumed = old.model()?.assumed.iter().any(is_block);
        self.check_results(old, new).map_err(|reason| {
            if !is_block_assumed {
                return reason;
            }
            format!(
                "{reason}, with an assumed block. Give the real one with {}",
                Control::BlockSize
            )
        })?;
        let launch = launches::of_model(old.model()?);
        let (old_time, old_size) = self.measure(old, &launch)?;
        let (new_time, new_size) = self.measure(new, &self.launch_after(&launch))?;
        let saving = 1.0 - new_time / old_time;
        if saving < -MOST_LOST {
            return Err(format!(
                "the model finds the kernel {} slower",
                words::share(-saving)
            ));
        }
        Ok(Gain {
            kernel: old.symbol().clone(),
            saving,
            left: if old_size > 0.0 {
                new_size / old_size
            } else {
                1.0
            },
        })
    }

    fn launch_after(&self, launch: &Launch) -> Launch {
        if self.candidate.turns_block {
            launches::turned(launch)
        } else {
            launch.clone()
        }
    }

    /// The time, and the size of the fault.
    fn measure(&self, instance: &Instance, launch: &Launch) -> Result<(f64, f64), String> {
        let model = instance.model()?;
        let counted = count(&model.code, launch, &is_cancelled);
        let counts = counted.map_err(|stop| reasons::stop(stop, None))?.counts;
        let timing = launches::time_on_full_gpu(model, &counts, launch);
        let timing = timing.ok_or("its block no longer fits on an SM")?;
        Ok((
            timing.time_ns,
            faults::size(self.kind, instance, model, &counts),
        ))
    }

    fn check_results(&self, old: &Instance, new: &Instance) -> Result<(), String> {
        let precision = if self.kind == Kind::Fp64 {
            Precision::Rounded
        } else {
            Precision::Exact
        };
        let mut reached = BTreeSet::new();
        for launch in launches::for_tests(old)? {
            let launch_after = self.launch_after(&launch);
            let before = Version {
                code: old.ptx()?,
                launch: &launch,
            };
            let after = Version {
                code: new.ptx()?,
                launch: &launch_after,
            };
            check_bugs(before, after)?;
            match equivalence::compare(before, after, precision, &is_cancelled) {
                Outcome::Same(ran) => reached.extend(ran),
                Outcome::NothingWritten => {}
                Outcome::Differs(witness) => {
                    let writer = witness.before.and_then(|id| line_of(old, before.code, id));
                    let [x, y, z] = witness.block;
                    return Err(format!(
                        "it changes what block ({x}, {y}, {z}) writes{}",
                        reasons::on_line(writer)
                    ));
                }
                Outcome::Stopped(side, stop) => {
                    let id = stop.instruction().filter(|_| side == Side::Before);
                    let cause =
                        reasons::stop(stop, id.and_then(|id| line_of(old, before.code, id)));
                    return Err(format!("its results cannot be compared: {cause}"));
                }
            }
        }
        if reached.is_empty() {
            return Err(
                "its results cannot be compared: the blocks that were run write nothing".into(),
            );
        }
        match unreached_line(old, old.ptx()?, &reached) {
            Some(line) if !self.candidate.is_right_by_form => Err(format!(
                "its results cannot be compared: no test reaches line {line}"
            )),
            _ => Ok(()),
        }
    }
}

/// A kind of bug that only the new version has. An overrun need not change what a dry run writes.
fn check_bugs(before: Version, after: Version) -> Result<(), String> {
    let bugs = |Version { code, launch }: Version| {
        let checked = checks::check(code, &launch.into(), USUAL_WORK, &is_cancelled);
        checked
            .bugs
            .iter()
            .map(checks::Bug::code)
            .collect::<BTreeSet<Code>>()
    };
    let new = bugs(after);
    if new.is_empty() {
        return Ok(());
    }
    match new.difference(&bugs(before)).next() {
        Some(&code) => Err(format!("it brings {}", reasons::bug(code))),
        None => Ok(()),
    }
}

fn line_of(instance: &Instance, code: &KernelCode, id: InstructionId) -> Option<Line> {
    instance.lines_of(code.instruction(id)).first().copied()
}

/// A line with a shared access or a global write, none of whose copies ran. A compiler's copies of
/// a loop's body need not all run.
fn unreached_line(
    instance: &Instance,
    code: &KernelCode,
    reached: &BTreeSet<InstructionId>,
) -> Option<Line> {
    let mut ran = BTreeSet::new();
    let mut all = BTreeSet::new();
    for (id, instruction) in code.iter() {
        let matters = instruction.accesses().any(|access| match access.space {
            Space::Shared | Space::Generic => true,
            space => space == Space::Global && access.transfer.writes(),
        });
        if matters && reached.contains(&id) {
            ran.insert(instance.lines_of(instruction));
        } else if matters {
            all.insert(instance.lines_of(instruction));
        }
    }
    all.difference(&ran)
        .find_map(|lines| lines.first().copied())
}
