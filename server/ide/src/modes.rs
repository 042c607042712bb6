//! The user's choices that change a file's figures. An editor shows them, so that none is
//! forgotten.

use std::sync::Arc;

use analysis::kernel::BlockShape;
use ptx::Function;
use ptx::syntax::Syntax;

use super::compare::Baseline;
use super::{Settings, View, words};

pub struct Mode {
    pub label: String,
    pub kind: Kind,
}

pub enum Kind {
    Launch,
    Baseline,
    /// With the kernel's symbol.
    Pair(Arc<str>),
    KernelBlock(Arc<str>),
    /// With the setting's key.
    Setting(&'static str),
}

/// `views` are those of one file: its own, or those of the PTX that a source file became.
pub fn modes(
    views: &[&View],
    launch: Option<usize>,
    baseline: Option<&Baseline>,
    settings: &Settings,
) -> Vec<Mode> {
    let mut modes = Vec::new();
    let mut add = |kind, label: String| {
        modes.push(Mode {
            label: words::printable(&label),
            kind,
        })
    };
    let has_kernel = |name: &str| views.iter().any(|view| view.document.has_function(name));
    let name = |symbol: &str| words::kernel_name(symbol, 30);

    if let Some(launch) = launch {
        add(Kind::Launch, format!("launch {launch}"));
    }
    if let Some(baseline) = baseline {
        add(Kind::Baseline, format!("baseline {}", baseline.name));
        for (kernel, &version) in &baseline.picked {
            let earlier = &baseline.versions[version].item.name;
            add(
                Kind::Pair(kernel.clone()),
                format!("{} against {}", name(kernel), name(earlier)),
            );
        }
    }
    for (kernel, &block) in settings
        .kernel_blocks
        .iter()
        .filter(|(kernel, _)| has_kernel(kernel))
    {
        add(
            Kind::KernelBlock(kernel.clone()),
            format!("block {} for {}", sides(block), name(kernel)),
        );
    }
    if let Some(block) = settings.block_size {
        add(
            Kind::Setting("blockSize"),
            format!("block {}", sides(block)),
        );
    }
    if let Some(bytes) = settings.dynamic_shared {
        add(
            Kind::Setting("dynamicShared"),
            format!("dynamic shared {}", words::bytes(bytes)),
        );
    }
    if let Some(arch) = &settings.arch {
        add(Kind::Setting("arch"), format!("as {arch}"));
    }
    modes
}

/// Why the kernel's own directives forbid a launch with this block.
pub fn block_problem(view: &View, entry: &Function, block: BlockShape) -> Option<String> {
    let header = view
        .document
        .statement(entry.statements.start)
        .syntax_alone();
    let Syntax::Function(signature) = &*header else {
        return None;
    };
    signature.tunings.iter().find_map(|tuning| {
        let own = BlockShape::new(&tuning.values)?;
        match &*tuning.name {
            ".reqntid" if block != own => {
                Some(format!("this kernel's .reqntid allows only {}", sides(own)))
            }
            ".maxntid" if block.threads() > own.threads() => Some(format!(
                "this kernel's .maxntid allows at most {} threads",
                own.threads()
            )),
            _ => None,
        }
    })
}

pub fn sides(block: BlockShape) -> String {
    words::shape(block.0.map(u64::from))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_must_keep_to_the_kernels_directives() {
        let problem = |directive: &str, block: &str| {
            let view = View::of_text(
                &format!(".entry k() {directive} {{ ret; }}"),
                Arc::default(),
            );
            block_problem(&view, &view.document.functions()[0], block.parse().unwrap())
        };
        assert_eq!(
            [
                problem(".maxntid 256, 1, 1", "16x16"),
                problem(".reqntid 32, 4", "32x4")
            ],
            [None, None]
        );
        assert_eq!(
            problem(".maxntid 256", "512").unwrap(),
            "this kernel's .maxntid allows at most 256 threads"
        );
        assert_eq!(
            problem(".reqntid 32, 4", "128").unwrap(),
            "this kernel's .reqntid allows only 32×4"
        );
    }
}
