//! The words for what is wrong.

use analysis::findings::{BlockFault, Direction, Evidence, SlowMath, Waste};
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
                "{name} takes {} of the kernel's time, and most here.",
                share(samples)
            )
        }
        Evidence::ContendedAtomic {
            lanes,
            share: samples,
        } => format!(
            "{} lanes meet on the same addresses in this atomic, and warps wait for it in {} of \
             the time.",
            words::count(lanes),
            share(samples)
        ),
        Evidence::LoadWait { share: samples } => {
            format!(
                "Warps wait for this load in {} of the time.",
                share(samples)
            )
        }
        Evidence::BarrierWait { share: samples } => format!(
            "Warps wait at barriers in {} of the time, and longest at this one.",
            share(samples)
        ),
        Evidence::Reloaded {
            times,
            words_per_operation,
        } => format!(
            "It loads the same data about {} times, at {} words for each multiplication.",
            words::count(round_to_two_digits(times)),
            short(words_per_operation)
        ),
        Evidence::Tree { barriers } => {
            format!("This reduction takes {barriers} barriers, while ever fewer threads have work.")
        }
        Evidence::LittleWork { instructions } => format!(
            "Each thread runs only {instructions} instructions, so much of the time goes to \
             starting threads and to waiting for their one load."
        ),
        Evidence::BadBlock { block, fault } => {
            let effect = match fault {
                BlockFault::PartlyEmptyWarps => "leave lanes of their warps empty",
                BlockFault::ShortRows => "have rows that are shorter than a warp",
                BlockFault::TooSmall => "are too small to fill an SM",
                BlockFault::FillsSm => "each fill an SM, which is idle between one and the next",
            };
            format!(
                "Blocks of {} threads {effect}.",
                words::shape(block.map(u64::from))
            )
        }
        Evidence::NarrowAccesses { bytes: width } => format!(
            "Each lane moves only {} at a time, where it could move 16.",
            words::counted(width.into(), "byte")
        ),
        Evidence::TileWait { share: part } => format!(
            "In each round the whole block waits for this tile, which takes {} of the time.",
            share(part)
        ),
        Evidence::PlainProduct { speed_up } => format!(
            "This matrix product does not use the tensor cores, which have {}× the rate.",
            short(speed_up)
        ),
        Evidence::SumInMemory { stores } => format!(
            "Each thread stores to this one address {} times, since the loop's other pointers \
             might lead there too.",
            words::count(stores as u64)
        ),
        Evidence::ScatteredConstants { addresses } => format!(
            "The lanes of a warp read {} places of constant memory, which serves one at a time.",
            short(addresses)
        ),
        Evidence::CopiedParameter { bytes: size } => format!(
            "Each thread copies a parameter of {} to its stack, since its address is taken.",
            bytes(size.into())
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
        Refusal::Grid(grid) => format!(
            "its grid is {}, and no GPU takes more than 65,535 blocks in y or z, or 2³¹ − 1 in x",
            words::shape(grid.map(u64::from))
        ),
        Refusal::Empty => "a side of its grid or its block is 0".into(),
        Refusal::NotOptedIn { bytes: asked } => format!(
            "a block asks for {} of shared memory, and gets at most 48 KiB unless the host opts in",
            bytes(asked)
        ),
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

fn round_to_two_digits(number: f64) -> u64 {
    let unit = 10_f64.powf((number.log10().floor() - 1.0).max(0.0));
    ((number / unit).round() * unit) as u64
}
