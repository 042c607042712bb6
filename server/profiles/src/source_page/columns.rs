//! What the columns of the source page mean, under the titles of each generation.

use csv::StringRecord;

use crate::timing::Quantity;
use crate::{Counter, StallReason};

pub struct Columns {
    line: Option<usize>,
    address: Option<usize>,
    /// The first of these has the line's text, and the last the instruction's.
    texts: Vec<usize>,
    pub counters: Vec<(usize, Counter)>,
}

impl Columns {
    pub fn new(header: &StringRecord) -> Self {
        let place = |wanted| header.iter().position(|title| title == wanted);
        let mut texts = Vec::new();
        let mut counters = Vec::<(usize, Counter)>::new();
        for (place, title) in header.iter().enumerate() {
            if title == "Source" {
                texts.push(place);
            } else if let Some(counter) = counter(title)
                && counters.iter().all(|(_, known)| *known != counter)
            {
                counters.push((place, counter));
            }
        }
        Self {
            line: place("Line No"),
            address: place("Address"),
            texts,
            counters,
        }
    }

    pub fn line<'a>(&self, row: &'a StringRecord) -> Option<(u32, &'a str)> {
        let number = row.get(self.line?)?.parse().ok()?;
        Some((number, row.get(*self.texts.first()?)?))
    }

    pub fn instruction<'a>(&self, row: &'a StringRecord) -> Option<(u64, &'a str)> {
        let digits = row.get(self.address?)?.trim_start_matches("0x");
        let address = u64::from_str_radix(&digits.replace(' ', ""), 16).ok()?;
        Some((address, row.get(*self.texts.last()?)?))
    }

    /// In the order of `counters`. An empty cell, a dash and "not a number" count nothing.
    pub fn counts(&self, row: &StringRecord) -> Vec<u64> {
        let count = |place| Quantity::new(row.get(place)?, "")?.count();
        let counts = self
            .counters
            .iter()
            .map(|(place, _)| count(*place).unwrap_or(0));
        counts.collect()
    }
}

fn counter(title: &str) -> Option<Counter> {
    Some(match title {
        "# Samples"
        | "Warp Stall Sampling (All Samples)"
        | "Warp Stall Sampling (All Cycles)"
        | "Sampling Data (All)" => Counter::Samples,
        "Instructions Executed" => Counter::WarpInstructions,
        "Thread Instructions Executed" => Counter::ThreadInstructions,
        "Predicated-On Thread Instructions Executed" => Counter::TrueThreadInstructions,
        "L1 Wavefronts Shared" | "Memory L1 Transactions Shared" => Counter::SharedPasses,
        "L1 Wavefronts Shared Ideal" | "Memory Ideal L1 Transactions Shared" => {
            Counter::FewestSharedPasses
        }
        "L2 Theoretical Sectors Global" | "Memory L2 Transactions Global" => Counter::GlobalSectors,
        "L2 Theoretical Sectors Global Ideal" | "Memory Ideal L2 Transactions Global" => {
            Counter::FewestGlobalSectors
        }
        "L2 Theoretical Sectors Local" | "Memory L2 Transactions Local" => Counter::LocalSectors,
        "Divergent Branches" => Counter::DivergentBranches,
        // These count a subset of the same samples again.
        _ if title.ends_with("(Not Issued)") => return None,
        _ => match title.strip_prefix("stall_") {
            Some(reason) => Counter::Stall(stall_reason(reason)),
            // With `--metrics`, the titles are the metrics' names.
            None => return crate::nsight_compute::counter(title),
        },
    })
}

fn stall_reason(abbreviation: &str) -> StallReason {
    match abbreviation {
        "dispatch" => StallReason::Dispatch,
        "imc" => StallReason::ConstantMiss,
        "lg" => StallReason::GlobalQueue,
        "long_sb" => StallReason::LongScoreboard,
        "math" => StallReason::MathPipe,
        "mio" => StallReason::SharedQueue,
        "no_inst" => StallReason::NoInstructions,
        "short_sb" => StallReason::ShortScoreboard,
        "sleep" => StallReason::Sleeping,
        "tex" => StallReason::TextureQueue,
        whole => StallReason::named(whole),
    }
}
