//! The words for what is wrong.

use analysis::findings::{Direction, Evidence, SlowMath, Waste};
use analysis::kernel::{Kernel, Refusal};
use profiles::HelperJob;

use crate::words::{self, bytes, share, short};

pub fn message(evidence: &Evidence, kernel: &Kernel) -> String {
    match *evidence {
        Evidence::Refused(ref refusal) => refused(refusal, kernel),
        Evidence::DebugBuild => "This is a debug build (-G). It is not optimised, so its figures \
            are not those of real code."
            .into(),
        Evidence::BankConflict(waste, _) => bank_conflict(waste),
        Evidence::Uncoalesced(waste) => uncoalesced(waste),
        Evidence::Divergence(None) => "The lanes of a warp split at this branch.".into(),
        Evidence::Divergence(Some(rate)) => {
            format!(
                "The lanes of a warp split at this branch {} of the time.",
                share(rate)
            )
        }
        Evidence::LowOccupancy(ref occupancy) => format!(
            "Occupancy is {}, limited by {}, so few warps hide each other's waiting.",
            words::percent(occupancy.percent),
            words::limiters(&occupancy.limiters)
        ),
        Evidence::SmallGrid { blocks, sms } => {
            format!(
                "The grid has {} for {sms} SMs.",
                words::counted(blocks, "block")
            )
        }
        Evidence::Tail {
            waves,
            blocks_per_wave,
        } => format!(
            "The grid is {waves:.1} waves of {blocks_per_wave} blocks, and part of the GPU is \
             idle during the last."
        ),
        Evidence::SpillTraffic { bytes: traffic } => {
            format!(
                "Registers spill here, with {} of traffic in all.",
                bytes(traffic)
            )
        }
        Evidence::SpilledRegisters { bytes: spilled } => {
            format!("It spills {} of registers to local memory.", bytes(spilled))
        }
        Evidence::LocalArray {
            traffic_bytes,
            stack_bytes,
        } => {
            let size = match (traffic_bytes, stack_bytes) {
                (1.., _) => format!(", with {} of traffic", bytes(traffic_bytes)),
                (0, Some(stack)) => format!(", in a stack of {} for each thread", bytes(stack)),
                (0, None) => String::new(),
            };
            format!("This array is in local memory{size}.")
        }
        Evidence::Doubles {
            is_accidental,
            pipe_percent,
        } => {
            let cause = if is_accidental {
                "on data that is not double"
            } else {
                "on a GPU that is slow at it"
            };
            let effect = pipe_percent
                .map(|it| format!(", which keeps the fp64 pipe at {it:.0}% of its peak"));
            format!(
                "It computes in double precision {cause}{}.",
                effect.unwrap_or_default()
            )
        }
        Evidence::SlowMath {
            kind,
            share: samples,
        } => {
            let name = match kind {
                SlowMath::IntegerDivision => "Integer division by a run-time value",
                SlowMath::Exact(HelperJob::SquareRoot) => "The exact square root",
                SlowMath::Exact(HelperJob::Reciprocal) => "The exact reciprocal",
                SlowMath::Exact(_) => "Exact division",
            };
            format!(
                "{name} takes {} of the kernel's samples, and most here.",
                share(samples)
            )
        }
        Evidence::ContendedAtomic {
            lanes,
            share: samples,
        } => format!(
            "{} lanes meet on the same addresses in this atomic, and warps wait for it in {} of \
             the samples.",
            words::count(lanes),
            share(samples)
        ),
        Evidence::LoadWait { share: samples } => {
            format!(
                "Warps wait for this load in {} of the samples.",
                share(samples)
            )
        }
        Evidence::BarrierWait { share: samples } => format!(
            "Warps wait at barriers in {} of the samples, and longest at this one.",
            share(samples)
        ),
        Evidence::Warning(ref warning) => {
            format!("ptxas warns: {}.", warning.text.trim_end_matches('.'))
        }
    }
}

pub fn refused(refusal: &Refusal, kernel: &Kernel) -> String {
    let cause = match *refusal {
        Refusal::NoCode(None) => "it does not assemble".into(),
        Refusal::NoCode(Some(ref error)) => {
            format!("it does not assemble. {}", error.trim_end_matches('.'))
        }
        Refusal::TooManyThreads(threads) => format!(
            "its block has {} threads, and no GPU takes more than 1,024",
            words::grouped(threads.into())
        ),
        Refusal::TooDeep(depth) => {
            format!("its block is {depth} threads deep, and no GPU takes more than 64 in z")
        }
        Refusal::OverBound { threads, most } => {
            format!("its block has {threads} threads, and its launch bound allows {most}")
        }
        Refusal::NotAsRequired { threads, required } => {
            format!("its block has {threads} threads, and it requires exactly {required}")
        }
        Refusal::SharedMemory { bytes: asked, most } => format!(
            "a block asks for {} of shared memory, and {} gives at most {}",
            bytes(asked),
            kernel
                .arch
                .as_ref()
                .map_or("this GPU".into(), ToString::to_string),
            bytes(most)
        ),
        Refusal::Registers { threads, registers } => {
            format!("{threads} threads with {registers} registers each do not fit an SM")
        }
    };
    format!("It cannot be launched: {cause}.")
}

fn bank_conflict(waste: Waste) -> String {
    let detail = if waste.grade.is_upper_bound {
        " at worst, if a stride that is known only at run time is large".into()
    } else if waste.grade.is_predicted {
        String::new()
    } else {
        format!(
            ", which is {} of the kernel's shared memory passes",
            share(waste.share)
        )
    };
    let ways = words::with_article(&short(waste.grade.size));
    format!("{} has {ways}-way bank conflict{detail}.", subject(waste))
}

fn uncoalesced(waste: Waste) -> String {
    let subject = subject(waste);
    let excess = format!("{}× the sectors that it uses", short(waste.grade.size));
    if waste.grade.is_upper_bound {
        format!("{subject} asks for up to {excess}, unless its run-time stride is 1.")
    } else if waste.grade.is_predicted {
        format!("{subject} asks for {excess}.")
    } else {
        format!(
            "{subject} asks for {excess}, and so wastes {} of the kernel's requests.",
            share(waste.share)
        )
    }
}

fn subject(waste: Waste) -> String {
    match (waste.other_lines, waste.access) {
        (0, Some(Direction::Load)) => "This load".into(),
        (0, Some(Direction::Store)) => "This store".into(),
        (0, Some(Direction::Copy)) => "This copy".into(),
        (0, None) => "This line".into(),
        (count, _) => format!("This line, like {},", words::counted(count as u64, "other")),
    }
}
