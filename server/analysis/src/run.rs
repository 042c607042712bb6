//! The line data of one profile, by kernel and function. It knows nothing of the buffer.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use base::Line;
use model::body::Jump;
use profiles::{CostUnit, Profile, Row, SimulatedGpu, Unattributed};
use ptx::{Document, Function, Mnemonic};
use rustc_hash::FxHashMap;

use super::blame::Blame;
use super::kernel_code::KernelCode;
use super::measurement::{Context, Measurement, Metric};
use super::reference::Reference;
use super::waits::{self, Awaited};

pub struct Run {
    pub path: Arc<Path>,
    pub profile: Arc<Profile>,
    pub gpu: Option<SimulatedGpu>,
    pub references: Vec<Arc<Reference>>,
    pub kernels: Vec<KernelCost>,
    pub parts: Vec<Part>,
    parts_by_function: FxHashMap<Arc<str>, Vec<usize>>,
    rankings: [OnceLock<Vec<RowId>>; 5],
}

#[derive(Debug, Default)]
pub struct KernelCost {
    /// `None` stands for the device functions that several simulated kernels call: the stats do not split them.
    pub name: Option<Arc<str>>,
    pub module: Option<usize>,
    pub cost: u64,
    pub unattributed: Vec<(Unattributed, u64)>,
    pub dram_bytes: u64,
    pub parts: Vec<usize>,
    /// From a report.
    pub code: Option<Arc<KernelCode>>,
    weight: f64,
}

/// The rows of one kernel in one function.
pub struct Part {
    pub reference: Arc<Reference>,
    pub function: Function,
    pub rows: Range<usize>,
    pub kernel: usize,
    pub cost: u64,
    code: Option<Arc<KernelCode>>,
    blame: OnceLock<Blame>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RowId {
    pub part: u32,
    pub row: u32,
}

impl Run {
    pub fn of_simulation(
        path: Arc<Path>,
        profile: Arc<Profile>,
        references: Vec<Arc<Reference>>,
        gpu: Option<SimulatedGpu>,
    ) -> Self {
        let mut run = Self {
            gpu,
            ..Self::new(path, profile)
        };
        let mut shared_functions = None;
        for reference in references {
            let measured: Vec<_> = functions_with_rows(&reference).collect();
            let callers = sole_callers(&reference, &measured);
            let mut kernels = FxHashMap::default();
            for (index, (function, rows)) in measured.iter().enumerate() {
                let entry = if function.is_entry {
                    Some(index)
                } else {
                    callers.get(&index).copied().flatten()
                };
                let mut add = |name| {
                    run.add_kernel(KernelCost {
                        name,
                        module: Some(reference.module),
                        weight: 1.0,
                        ..KernelCost::default()
                    })
                };
                let kernel = match entry {
                    Some(entry) => *kernels
                        .entry(entry)
                        .or_insert_with(|| add(Some(measured[entry].0.name.clone()))),
                    None => *shared_functions.get_or_insert_with(|| add(None)),
                };
                run.add_part(&reference, function.clone(), rows.clone(), kernel);
            }
            run.references.push(reference);
        }
        for part in &run.parts {
            run.kernels[part.kernel].cost = run.kernels[part.kernel].cost.saturating_add(part.cost);
        }
        if let Some(kernel) = shared_functions {
            run.kernels[kernel].cost = total(run.parts.iter().map(|part| part.cost));
        }
        run
    }

    /// Sums launches per kernel and module, or takes one. `texts` has an item for each of the
    /// profile's modules.
    pub fn of_report(
        path: Arc<Path>,
        profile: Arc<Profile>,
        texts: &[Arc<Document>],
        launch: Option<usize>,
    ) -> Self {
        let mut run = Self::new(path, profile.clone());
        let mut groups = FxHashMap::default();
        let mut kernel_of_record = FxHashMap::default();
        let mut durations = Vec::new();
        let mut codes = FxHashMap::<_, Vec<_>>::default();
        for (index, record) in profile
            .kernels
            .iter()
            .enumerate()
            .filter(|(_, r)| launch.is_none() || r.launch == launch)
        {
            let kernel = *groups
                .entry((&record.name, record.module))
                .or_insert_with(|| {
                    durations.push(Some(0.0));
                    run.add_kernel(KernelCost {
                        name: Some(record.name.as_str().into()),
                        module: record.module,
                        ..KernelCost::default()
                    })
                });
            kernel_of_record.insert(index, kernel);
            codes.entry(kernel).or_default().push(record.code.clone());
            durations[kernel] = durations[kernel]
                .zip(record.facts.timing.total_time_ns)
                .map(|(sum, time)| sum + time as f64);
            for (bucket, samples) in &record.unattributed {
                run.kernels[kernel].add_unattributed(bucket, *samples);
            }
        }

        codes.into_iter().for_each(|(kernel, codes)| {
            run.kernels[kernel].code = KernelCode::new(codes).map(Arc::new)
        });

        let mut summed = BTreeMap::<_, BTreeMap<Line, Row>>::new();
        for measurements in &profile.measurements {
            let Some(&kernel) = measurements
                .kernel
                .and_then(|record| kernel_of_record.get(&record))
            else {
                continue;
            };
            let rows = summed.entry((kernel, measurements.module)).or_default();
            for row in &measurements.rows {
                rows.entry(row.line)
                    .or_insert_with(|| Row {
                        line: row.line,
                        ..Row::default()
                    })
                    .add(row);
            }
        }
        for ((kernel, module), mut rows) in summed {
            waits::settle_splits(&mut rows, &texts[module]);
            let cost = total(rows.values().map(|row| row.cost));
            let reference = Arc::new(Reference::of_samples(
                &profile,
                module,
                rows.into_values().collect(),
                texts[module].clone(),
            ));
            let first_part = run.parts.len();
            for (function, rows) in functions_with_rows(&reference) {
                run.add_part(&reference, function, rows, kernel);
            }
            let placed = total(run.parts[first_part..].iter().map(|part| part.cost));
            run.kernels[kernel].cost = run.kernels[kernel].cost.saturating_add(placed);
            run.kernels[kernel].add_unattributed(&Unattributed::OutsideFunctions, cost - placed);
            run.references.push(reference);
        }

        // Kernels are sampled at different rates, so their lines compare by share of time.
        let all_timed = durations.iter().all(Option::is_some);
        for (kernel, duration) in run.kernels.iter_mut().zip(durations) {
            kernel.weight = match duration {
                Some(time) if all_timed => time / kernel.cost.max(1) as f64,
                _ => 1.0,
            };
        }
        run
    }

    /// Whether a file that it measured was written again before it was read.
    pub fn is_stale(&self) -> bool {
        self.references
            .iter()
            .any(|reference| reference.rewritten_file().is_some())
    }

    pub fn parts_in(&self, function: &str) -> &[usize] {
        self.parts_by_function
            .get(function)
            .map_or(&[], Vec::as_slice)
    }

    pub fn measure(&self, id: RowId) -> Measurement {
        let part = &self.parts[id.part as usize];
        let kernel = &self.kernels[part.kernel];
        let row = &part.reference.rows()[id.row as usize];
        let statements = part.reference.statements_of(id.row as usize);
        let needs_text = self.profile.cost_unit == CostUnit::Cycles && row.detail.is_some();
        let texts: Vec<_> = if needs_text {
            statements.map(|statement| statement.text()).collect()
        } else {
            Vec::new()
        };
        let mnemonics: Vec<_> = texts.iter().map(|text| Mnemonic::of(text)).collect();
        let context = Context {
            cost_unit: self.profile.cost_unit,
            path: self.path.clone(),
            kernel_cost: kernel.cost,
            weight: kernel.weight,
        };
        let has_stalls = row
            .detail
            .as_ref()
            .is_some_and(|detail| !detail.stalls.is_empty());
        let awaited = has_stalls
            .then(|| Awaited::of(part.reference.statement(id.row as usize)))
            .flatten();
        Measurement {
            awaited,
            ..Measurement::new(row, &mnemonics, self.gpu.as_ref(), context)
        }
    }

    /// The rows that have any of the metric, worst first.
    pub fn ranking(&self, metric: Metric) -> &[RowId] {
        self.rankings[metric as usize].get_or_init(|| self.rank(0..self.parts.len(), metric))
    }

    pub fn rank(&self, parts: impl Iterator<Item = usize>, metric: Metric) -> Vec<RowId> {
        let mut valued = Vec::new();
        for (index, part) in parts.map(|index| (index, &self.parts[index])) {
            for (id, row) in part
                .row_ids(index)
                .zip(&part.reference.rows()[part.rows.clone()])
            {
                let value = match metric {
                    Metric::Cost => row.cost as f64 * self.kernels[part.kernel].weight,
                    _ if row.detail.is_some() => self.measure(id).value(metric),
                    _ => 0.0,
                };
                // The bits of positive floats sort as the floats do.
                if value > 0.0 {
                    valued.push((!value.to_bits(), id.part, id.row));
                }
            }
        }
        valued.sort_unstable();
        valued
            .iter()
            .map(|&(_, part, row)| RowId { part, row })
            .collect()
    }

    fn new(path: Arc<Path>, profile: Arc<Profile>) -> Self {
        Self {
            path,
            profile,
            gpu: None,
            references: Default::default(),
            kernels: Default::default(),
            parts: Default::default(),
            parts_by_function: Default::default(),
            rankings: Default::default(),
        }
    }

    fn add_kernel(&mut self, kernel: KernelCost) -> usize {
        self.kernels.push(kernel);
        self.kernels.len() - 1
    }

    fn add_part(
        &mut self,
        reference: &Arc<Reference>,
        function: Function,
        rows: Range<usize>,
        kernel: usize,
    ) {
        let own = &reference.rows()[rows.clone()];
        let dram_bytes = own
            .iter()
            .filter_map(|row| Some(row.detail.as_ref()?.dram_bytes));
        self.kernels[kernel].dram_bytes =
            total(dram_bytes.chain([self.kernels[kernel].dram_bytes]));
        self.kernels[kernel].parts.push(self.parts.len());
        self.parts_by_function
            .entry(function.name.clone())
            .or_default()
            .push(self.parts.len());
        let cost = total(own.iter().map(|row| row.cost));
        let reference = reference.clone();
        let code = self.kernels[kernel].code.clone();
        self.parts.push(Part {
            reference,
            function,
            rows,
            kernel,
            cost,
            code,
            blame: OnceLock::new(),
        });
    }
}

impl KernelCost {
    fn add_unattributed(&mut self, bucket: &Unattributed, samples: u64) {
        self.cost = self.cost.saturating_add(samples);
        match self
            .unattributed
            .iter_mut()
            .find(|(name, _)| name == bucket)
        {
            Some((_, sum)) => *sum = sum.saturating_add(samples),
            None => self
                .unattributed
                .extend((samples > 0).then(|| (bucket.clone(), samples))),
        }
    }
}

impl Part {
    /// `index` is the part's own.
    pub fn row_ids(&self, index: usize) -> impl Iterator<Item = RowId> + use<> {
        self.rows.clone().map(move |row| RowId {
            part: index as u32,
            row: row as u32,
        })
    }

    /// Worked out on the reference text, where edits cannot disturb it.
    pub fn blame(&self) -> &Blame {
        self.blame.get_or_init(|| match &self.code {
            Some(code) => Blame::by_scoreboards(&self.reference, self.rows.clone(), code),
            None => Blame::by_data_flow(&self.reference, self.rows.clone(), &self.function),
        })
    }
}

pub fn total(values: impl Iterator<Item = u64>) -> u64 {
    values.fold(0, u64::saturating_add)
}

fn functions_with_rows(reference: &Reference) -> impl Iterator<Item = (Function, Range<usize>)> {
    let functions = reference.text.functions().iter();
    functions
        .map(|function| {
            (
                function.clone(),
                reference.rows_of(function.statements.clone()),
            )
        })
        .filter(|(_, rows)| !rows.is_empty())
}

/// For each device function, the entry whose executed calls lead to it; `None` if several do.
fn sole_callers(
    reference: &Reference,
    measured: &[(Function, Range<usize>)],
) -> FxHashMap<usize, Option<usize>> {
    let indexed = || measured.iter().enumerate();
    let device: FxHashMap<_, _> = indexed()
        .filter(|(_, (f, _))| !f.is_entry)
        .map(|(index, (f, _))| (&*f.name, index))
        .collect();
    let mut callers = FxHashMap::default();
    let mut pending: Vec<_> = indexed()
        .filter(|(_, (f, _))| f.is_entry && !device.is_empty())
        .map(|(i, _)| (i, Some(i)))
        .collect();
    while let Some((function, entry)) = pending.pop() {
        let texts = measured[function]
            .1
            .clone()
            .map(|row| reference.statement(row).text());
        for call in texts.filter(|text| Jump::of(Mnemonic::of(text)) == Some(Jump::Call)) {
            for &callee in call
                .split([',', ';', '(', ' ', '\t', '\n', '\r'])
                .filter_map(|word| device.get(word))
            {
                let caller = match callers.get(&callee) {
                    Some(known) if *known != entry => None,
                    _ => entry,
                };
                if callers.insert(callee, caller) != Some(caller) {
                    pending.push((callee, caller));
                }
            }
        }
    }
    callers
}
