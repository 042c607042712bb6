//! One launch: its counters are kept for each instruction, and summed into rows for PTX lines.

use std::sync::Arc;

use anyhow::Result;
use sass::cubin::{CodeAddress, Function};

use super::binary::{Binary, Load};
use super::metrics::{Metrics, Names};
use super::{findings, wire};
use crate::{
    CodeGap, CountGap, Counters, Gaps, KernelRecord, MachineCode, Profile, RuleResult, Unattributed,
};

/// What is kept of a launch until the report's last block, which may still bring names and load
/// addresses.
pub struct KernelResult {
    symbol: String,
    grid: Option<[u64; 3]>,
    block: Option<[u32; 3]>,
    pub metrics: Metrics,
    rule_results: Vec<RuleResult>,
    markers: Vec<(u64, Arc<str>)>,
}

impl KernelResult {
    pub fn new(record: wire::Launch, names: &Names) -> Result<Self> {
        let shape = |shape: Option<wire::Shape>| {
            shape
                .map(|s| [s.x, s.y, s.z])
                .filter(|shape| !shape.contains(&0))
        };
        let narrow = |[x, y, z]: [u64; 3]| {
            Some([x.try_into().ok()?, y.try_into().ok()?, z.try_into().ok()?])
        };
        let mut metrics = Metrics::default();
        metrics.add(record.metrics, names)?;
        Ok(Self {
            symbol: wire::text(if record.symbol.is_empty() {
                &record.short_name
            } else {
                &record.symbol
            }),
            grid: shape(record.grid),
            block: shape(record.block).and_then(narrow),
            metrics,
            rule_results: findings::results(&record.rules),
            markers: findings::markers(&record.rules),
        })
    }

    /// Adds the launch to the profile.
    pub fn resolve(mut self, binary: &Binary, profile: &mut Profile) {
        let cubin = binary.readable();
        let kernel = cubin.and_then(|cubin| Some((cubin, cubin.index_of(&self.symbol, None)?)));
        let counters = self.take_counters(
            binary,
            kernel.map(|(cubin, index)| &cubin.functions()[index]),
        );
        let samples = counters.samples();
        let counts = match samples {
            _ if self.metrics.has_failed() => Some(CountGap::LaunchFailed),
            _ if counters.series.is_empty() => Some(CountGap::NoCounters),
            None => Some(CountGap::NotSampled),
            Some(samples) => (samples == 0).then_some(CountGap::TooShort),
        };
        let code = kernel.map(|(cubin, index)| {
            MachineCode::new(cubin.clone(), index, binary.modules.clone(), counters)
        });
        let gaps = Gaps {
            code: code_gap(binary, code.as_ref()),
            counts,
        };

        let mut facts = self.metrics.facts(self.grid, self.block);
        facts.resources.is_debug_build = cubin.is_some_and(|cubin| cubin.is_debug_build);
        facts.counters.rule_results = self.rule_results;
        let mut record = KernelRecord {
            arch: self.metrics.arch().or(binary.arch),
            launch: Some(profile.kernels.len()),
            facts,
            notes: gaps.note(&self.symbol).into_iter().collect(),
            gaps,
            name: self.symbol,
            ..KernelRecord::default()
        };
        match code {
            Some(code) => profile.add_launch(&record, code),
            None => {
                let lost = samples
                    .filter(|&samples| samples > 0)
                    .map(|samples| (Unattributed::NotInReport, samples));
                record.unattributed.extend(lost);
                profile.kernels.push(record);
            }
        }
    }

    /// The counters, with places in the cubin for their addresses on the GPU.
    fn take_counters(&mut self, binary: &Binary, kernel: Option<&Function>) -> Counters {
        // With callees in the list, nothing says which address is the kernel's.
        let own_load = match self.metrics.function_addresses[..] {
            [address] => kernel.map(|kernel| Load::new(kernel, address)),
            _ => None,
        };
        let place = |address| {
            let own = own_load.and_then(|load| load.place_of(address));
            own.or_else(|| binary.place_of(address))
                .unwrap_or(CodeAddress::UNKNOWN)
        };
        let series = self.metrics.series.drain(..).map(|(counter, values)| {
            (
                counter,
                values
                    .into_iter()
                    .map(|(address, value)| (place(address), value))
                    .collect(),
            )
        });
        let markers = self
            .markers
            .drain(..)
            .map(|(address, title)| (place(address), title));
        Counters {
            series: series.collect(),
            markers: markers.collect(),
        }
    }
}

fn code_gap(binary: &Binary, code: Option<&MachineCode>) -> Option<CodeGap> {
    let Some(code) = code else {
        let cause = binary.cubin.as_ref().and_then(|cubin| cubin.as_ref().err());
        return Some(cause.map_or(CodeGap::NoBinary, |cause| {
            CodeGap::UnreadableBinary(cause.clone())
        }));
    };
    let has_counts = code.counters.places().next().is_some();
    if has_counts
        && code
            .counters
            .places()
            .all(|place| place == CodeAddress::UNKNOWN)
    {
        return Some(CodeGap::NoLoadAddress);
    }
    (!code.has_ptx_lines() && !code.has_source_lines()).then_some(CodeGap::NoLineInformation)
}
