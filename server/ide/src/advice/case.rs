//! Gathers what the rules need to know of a kernel.

use analysis::findings::{Case, PtxKernel};
use analysis::kernel::{Kernel, Refusal};
use ptx::Function;

use crate::compare::assembly;
use crate::{View, predictions};

pub type Code<'a> = Option<(&'a View, &'a Function)>;

pub fn case_of(kernel: Kernel, code: Code) -> Case {
    let model = kernel.model().cloned();
    let mut case = without_model(kernel, code);
    if let Some(model) = model {
        case.add_model(model);
    }
    case
}

fn without_model(mut kernel: Kernel, code: Code) -> Case {
    if let Some(cause) = assembly::failure(&kernel, code) {
        kernel.refuse(Refusal::NoCode(Some(cause)));
    }
    let Some((view, entry)) = code else {
        return Case::without_ptx(kernel);
    };
    let predicted = predictions::shown(view, entry);
    let by_dry_run =
        |it: &predictions::PredictedLine| Some((Some(it.line), it.prediction.by_dry_run?));
    let dry_run_lines = predicted.iter().filter_map(by_dry_run).collect();
    let gpu = view.evidence.simulated_gpu.as_ref();
    let code = PtxKernel {
        document: &view.document,
        entry,
        declared: view
            .evidence
            .kernels
            .get(&entry.name)
            .map(|it| &it.declared),
        measured: view.measured_in_kernel(entry),
        source_of: &|found| view.source_of(found),
        cost: view.kernel_cost(entry),
        launch_cycles: gpu.and_then(|gpu| gpu.launch_cycles),
        predicted: predicted
            .into_iter()
            .map(|line| (line.statement, line.prediction))
            .collect(),
        all_predictions: &|| predictions::of_kernel(view, entry),
    };
    Case {
        dry_run_lines,
        ..Case::of_ptx(kernel, code)
    }
}
