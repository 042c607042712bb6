//! A kernel's facts: from its profiles, a local build, and what the user assumes of its launch.

use analysis::kernel::{Assumptions, Kernel, source_name};
use analysis::local_build::LocalBuild;
use analysis::selection::local;
use base::Arch;
use ptx::Function;

use crate::launch_choice;
use crate::view::View;

const PTXAS_IS_OFF: &str = "ptxas is turned off, as it also is in an untrusted folder. Turn it on, \
                            or save the output of nvcc -Xptxas -v beside this file.";
const NO_PTXAS: &str = "Put ptxas on PATH, or save the output of nvcc -Xptxas -v beside this file.";

impl View {
    pub fn kernel(&self, entry: &Function) -> Kernel {
        Kernel {
            parameter_names: launch_choice::source_names(self, entry).to_vec(),
            estimate: self.estimates.of(&self.document, entry).cloned(),
            ..self.kernel_assuming(entry, &launch_choice::assumptions(self, entry))
        }
    }

    pub fn kernel_assuming(&self, entry: &Function, assumed: &Assumptions) -> Kernel {
        let saved = self.evidence.records(&entry.name);
        let build = self
            .builds
            .of(&self.document, entry)
            .map(|(build, _)| build);
        let merged = build
            .and_then(|build| build.attribution(&entry.name))
            .map(|local| local::merged(saved, local));
        let records = merged.as_deref().unwrap_or(saved);
        let gpu = self.evidence.simulated_gpu.as_ref();
        let mut kernel = Kernel::new(
            entry.name.clone(),
            Some((&self.document, entry)),
            records,
            assumed,
            gpu,
        );
        if merged.is_none() {
            kernel.unbuilt = build
                .and_then(|build| build.failure.clone())
                .or_else(|| self.why_unbuilt());
        }
        kernel.unbuilt = kernel
            .unbuilt
            .take()
            .or_else(|| dropped_target(build?, &kernel, self.target()));
        kernel.passed_over = self
            .evidence
            .kernels
            .get(&entry.name)
            .map(|it| it.passed_over.clone())
            .unwrap_or_default();
        if let Some(join) = self.join_of(entry) {
            kernel.credit(
                source_name(&join.run.path, join.run.profile.format),
                "lines",
            );
        }
        if let Some(cost) = self.kernel_cost(entry).filter(|cost| {
            cost.dram_bytes > 0
                && kernel.facts.counters.dram_bytes.is_none()
                && !kernel.is_time_stale
        }) {
            kernel.facts.counters.dram_bytes = Some(cost.dram_bytes);
            kernel.credit("the sum of its lines".into(), "DRAM traffic");
        }
        kernel
    }

    fn target(&self) -> Option<Arch> {
        self.document.modules().first()?.target
    }

    fn why_unbuilt(&self) -> Option<String> {
        if self.builds.is_too_large {
            return Some(format!(
                "That is too much for the local ptxas. Choose a kernel with {}, or save a log beside \
 this file.",
                base::Control::Kernel
            ));
        }
        if self.builds.is_running {
            return Some("ptxas is building it.".into());
        }
        if !self.settings.ptxas.enabled {
            return Some(PTXAS_IS_OFF.into());
        }
        if self.builds.unavailable.is_none() {
            return Some("The local ptxas has not built it as it is now.".into());
        }
        if self.settings.ptxas.path.is_none() {
            return Some(NO_PTXAS.into());
        }
        let reason = self.builds.unavailable.as_ref()?;
        Some(format!("Mend ptxas.path: {reason}."))
    }
}

/// A ptxas builds for its oldest target in place of one that it has dropped.
fn dropped_target(build: &LocalBuild, kernel: &Kernel, target: Option<Arch>) -> Option<String> {
    let wanted = kernel.arch.as_ref()?;
    let built = build.profile.kernels.first()?.arch.as_ref()?;
    if kernel.facts.resources.registers.is_some() || wanted == built {
        return None;
    }
    if let Some(target) = target.filter(|target| target > wanted) {
        return Some(format!(
            "This PTX is for {target}, so it cannot be built for {wanted}. Compile it for \
             {wanted}, or choose {target} with {}.",
            base::Control::Arch
        ));
    }
    let remedy = format!(
        "Name an older one in ptxas.path, or choose {built} with {}.",
        base::Control::Arch
    );
    Some(format!(
        "The local ptxas no longer builds for {wanted}. {remedy}"
    ))
}
