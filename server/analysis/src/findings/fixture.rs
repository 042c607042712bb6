//! Cases for the rules' tests. Every figure in them is made up.

use std::sync::Arc;

use model::predict::{Cache, KnownLaunch};
use profiles::{Accesses, CostUnit, StallReason, Utilisation};
use ptx::Document;

use super::case::Case;
use super::finding::Finding;
use super::grade::{Fault, Grade};
use super::ptx_sites::PtxKernel;
use super::site::Site;
use crate::estimate::{GivenLaunch, KernelModel};
use crate::kernel::{Assumptions, Kernel};
use model::code::ptx::Modules;
use model::gpu::Gpu;

/// A kernel with this body, from line 2 on, and no profile.
pub fn bare(body: &str) -> Case {
    with_header("", body)
}

pub fn with_header(directives: &str, body: &str) -> Case {
    let text = format!(
        ".version 8.3 .target sm_90a .entry k() {directives} {{\n{body}\n}}\n.file 1 \"k.cu\""
    );
    of_text(&text)
}

/// On an RTX 3080.
pub fn launched(body: &str, blocks: u32, block: [u32; 3]) -> Case {
    launched_on("rtx-3080", body, blocks, block)
}

/// With a model of its PTX. The body starts on line 2. It has the pointers `%in` and `%out`, the
/// thread's index in its block `%t` and in the grid `%i`, the addresses of its own floats `%from`
/// and `%to`, and that of its own word of shared memory `%own`.
pub fn launched_on(gpu: &str, body: &str, blocks: u32, block: [u32; 3]) -> Case {
    let shared = if body.contains("%own") {
        ".shared .align 4 .b8 s[2048]; mov.u32 %own, s; mad.lo.u32 %own, %t, 4, %own;"
    } else {
        ""
    };
    let body = body.replace("%ctaid.x", "%b").replace("%tid.x", "%t");
    let text = format!(
        ".version 8.3 .target sm_80 .address_size 64 .const .align 4 .b8 table[1024]; \
         .entry k(.param .u64 out, .param .u64 in) {{ .reg .pred %p<2>; .reg .f32 %f<4>; \
         .reg .b32 %r<3>, %t, %b, %n, %i, %own; .reg .b64 %rd<4>, %in, %out, %from, %to; \
         ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; \
         mov.u32 %b, %ctaid.x; mov.u32 %n, %ntid.x; mad.lo.u32 %i, %b, %n, %t; \
         mad.wide.u32 %from, %i, 4, %in; mad.wide.u32 %to, %i, 4, %out; {shared}\n{body}\nret; }}"
    );
    let document = Document::new(&text);
    let code = model::code::ptx::lower(&Modules::new(&document), &document.functions()[0]).unwrap();
    let gpu = Gpu::named(gpu).unwrap();
    let given = GivenLaunch {
        grid: Some([blocks, 1, 1]),
        block: Some(block),
        ..Default::default()
    };
    let mut case = of_text(&text);
    case.add_model(KernelModel::by_dry_run(code, &given, gpu).unwrap());
    case
}

/// Its first kernel.
pub fn of_text(text: &str) -> Case {
    let document = Arc::new(Document::new(text));
    let entry = &document.functions()[0];
    let kernel = Kernel::new(
        entry.name.clone(),
        Some((&document, entry)),
        &[],
        &Assumptions::default(),
        None,
    );
    let predictions = Cache::default().get_or_predict(&document, entry, &KnownLaunch::default());
    let code = PtxKernel {
        document: &document,
        entry,
        declared: None,
        measured: Vec::new(),
        source_of: &|_| Vec::new(),
        cost: None,
        launch_cycles: None,
        predicted: predictions
            .in_function(entry)
            .map(|(statement, it)| (statement, it.clone()))
            .collect(),
        all_predictions: &|| predictions.clone(),
    };
    Case::of_ptx(kernel, code)
}

impl Case {
    /// With these metrics of throughput.
    pub fn busy(mut self, metrics: &[(&str, f64)]) -> Self {
        self.kernel.facts.counters.utilisation = Utilisation::from_metrics(metrics.iter().copied());
        self
    }

    /// With 1,000 samples, no unit near its peak, and each instruction run by 100 full warps.
    pub fn sampled(mut self) -> Self {
        self.cost_unit = Some(CostUnit::Samples);
        self.cost = 1000;
        for site in &mut self.sites {
            (
                site.executions,
                site.counts.warp_instructions,
                site.counts.thread_instructions,
            ) = (3200, 100, 3200);
            site.grades.clear();
        }
        self.busy(&[("sm__issue_active.", 18.0), ("dram", 9.0)])
    }
}

impl Site {
    pub fn stall(&mut self, reason: StallReason, samples: u64) {
        self.cost += samples;
        self.counts.add_stall(&reason, samples);
    }

    pub fn waste(&mut self, fault: Fault, fewest: u64, factor: u64) {
        let accesses = Accesses {
            warps: 100,
            actual: fewest * factor,
            fewest,
        };
        *(if fault == Fault::BankConflict {
            &mut self.counts.shared
        } else {
            &mut self.counts.global
        }) = accesses;
        self.grades = vec![Grade::of_measurement(fault, factor as f64)];
    }
}

pub fn shown(findings: impl IntoIterator<Item = Finding>) -> String {
    let text = |Finding {
                    line,
                    basis,
                    saving,
                    evidence,
                    remedy,
                    ..
                }| {
        let saving = saving.map_or("no saving".into(), |saving| {
            format!("saves {:.0}%", 100.0 * saving)
        });
        format!(
            "line {}, {basis:?}, {saving}\n{evidence:?}\n{remedy:?}\n",
            line.unwrap()
        )
    };
    let all: String = findings.into_iter().map(text).collect();
    let long_fraction = regex::Regex::new(r"(\.\d\d)\d+").unwrap();
    long_fraction.replace_all(&all, "$1").into()
}
