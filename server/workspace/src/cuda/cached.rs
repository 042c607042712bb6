//! The cubin in Triton's cache, in place of a local build. It is the code that runs, so ptxas is
//! asked only for what a cubin does not tell: its warnings, and in old ones the spills.

use std::sync::Arc;

use analysis::compilation::Compilation;
use analysis::local_build::{Ending, LocalBuild};
use analysis::local_code::LocalCode;
use base::Line;
use profiles::listing::Disassembly;
use profiles::{KernelRecord, MachineCode, Profile, binary};
use sass::cubin::Operation;

use super::disassembly::{Detail, disassemble};
use super::ptxas::{Depth, FORMAT, Options};
use super::{TIME_LIMIT, find_nvdisasm};
use crate::cleanup::TempFolder;
use crate::process::TimeLimit;

/// ptxas warns where it ignores one of these.
const LIMITS: [&str; 3] = ["setmaxnreg", ".maxnreg", ".minnctapersm"];

/// `None` where ptxas has to run.
pub fn build(compilation: &Compilation, options: &Options, depth: Depth) -> Option<LocalBuild> {
    let document = &compilation.document;
    let target = compilation.architecture()?;
    let records = compilation.configuration()?.records.iter();
    let (record, code) = records
        .map(|it| &*it.record)
        .find_map(|record| Some((record, record.code.as_deref()?)))?;
    code.ptx_line(code.function().place)?;
    let has_spills = record.facts.resources.spill_store_bytes? > 0;
    let is_for_newer_gpu = options.arch.is_some_and(|it| it.number > target.number);
    if is_for_newer_gpu || may_have_warnings(&document.rope().to_string(), code) {
        return None;
    }
    let disassembly = match depth {
        Depth::MachineCode => with_live_registers(code, options).unwrap_or_default(),
        Depth::Errors | Depth::Resources => Disassembly::new(),
    };
    // The cubin's own PTX has the lines of the file.
    let last = document.statement_count().checked_sub(1)?;
    let statement_on = |line: Line| document.statements_on(line.alone()).end.saturating_sub(1);
    let statements = Line::each(Line::all_of(document.rope())).map(statement_on);
    let binary = Profile {
        kernels: vec![KernelRecord::clone(record)],
        ..Profile::new(binary::FORMAT)
    };
    let code = LocalCode::new(
        binary,
        disassembly,
        statements.collect(),
        document,
        has_spills,
    );
    Some(LocalBuild {
        document: document.clone(),
        statements: 0..last + 1,
        is_of_module: true,
        label: format!("Triton's cubin for {target}"),
        // The cache's own records tell the resources.
        profile: Arc::new(Profile::new(FORMAT)),
        messages: Vec::new(),
        machine_code: Some(code),
        failure: None,
        ending: Ending::Built,
    })
}

fn may_have_warnings(ptx: &str, code: &MachineCode) -> bool {
    let operations = code.cubin.instructions(code.function());
    let operations = operations.map(|(_, instruction)| instruction.operation());
    LIMITS.iter().any(|limit| ptx.contains(limit))
        || ptx.contains("wgmma.mma_async") && !overlaps_products(operations)
}

/// Where ptxas has serialised `wgmma`, a wait follows each product.
fn overlaps_products(operations: impl Iterator<Item = Operation>) -> bool {
    let telling = operations.filter(|it| matches!(it, Operation::Tensor | Operation::Warpgroup));
    let telling: Vec<_> = telling.collect();
    let overlapping = [Operation::Warpgroup, Operation::Tensor, Operation::Tensor];
    telling.windows(3).any(|three| three == overlapping)
}

fn with_live_registers(code: &MachineCode, options: &Options) -> Option<Disassembly> {
    let nvdisasm = find_nvdisasm(options.path.as_deref())?;
    let functions: Vec<_> = code.cubin.outermost_functions().collect();
    let folder = TempFolder::new().ok()?;
    let limit = TimeLimit::from_now(TIME_LIMIT);
    let detail = Detail::LiveRegisters;
    disassemble(
        &nvdisasm,
        &code.cubin,
        &functions,
        detail,
        folder.path(),
        &limit,
    )
    .ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use Operation::{Other, Tensor, Warpgroup};
    use analysis::attribution::Attribution;
    use analysis::compilation::{Configuration, Maker};
    use analysis::saved::Stamp;

    const PTX: &str = include_str!("../../../synthetic/fixtures/spills.ptx");

    fn cached(ptx: &str) -> Compilation {
        let path = std::path::Path::new("k.cubin");
        let kernels = binary::read(synthetic::SPILLS_CUBIN, "k").unwrap().kernels;
        let record = |it| Attribution::certain(path, binary::FORMAT, it);
        Compilation {
            path: path.into(),
            stamp: Stamp {
                modified: std::time::UNIX_EPOCH,
                bytes: 0,
            },
            document: Arc::new(ptx::Document::new(ptx)),
            maker: Maker::Triton(Configuration {
                records: kernels.into_iter().map(record).collect(),
                ..Configuration::default()
            }),
            sources: Vec::new(),
            unit: Arc::new(source::cuda::Unit::new(Vec::new(), None)),
            ptxas: None,
            ptxas_options: Vec::new(),
            builds: None,
            assembled_with: None,
            predictions: Arc::default(),
        }
    }

    #[test]
    fn the_cubin_tells_the_lines_that_spill_unless_ptxas_may_have_more_to_say() {
        let plain = cached(&PTX.replace(".maxnreg 24", ""));
        let mut options = Options::default();
        let code = build(&plain, &options, Depth::Resources)
            .unwrap()
            .machine_code;
        let code = code.unwrap().by_statement;
        let spilling: Vec<_> = code.iter().filter(|it| it.1.spilled_bytes > 0).collect();
        assert_eq!(
            spilling.iter().map(|it| it.1.spilled_bytes).sum::<u64>(),
            36
        );
        let is_instruction = |index| plain.document.statement(index).is_instruction();
        assert!(spilling.iter().all(|it| is_instruction(*it.0)));

        assert!(build(&cached(PTX), &options, Depth::Resources).is_none());
        options.arch = Some(base::Arch::new(100));
        assert!(build(&plain, &options, Depth::Resources).is_none());
    }

    #[test]
    fn only_products_with_no_wait_between_them_rule_out_a_warning() {
        let overlapping = [Warpgroup, Tensor, Other, Tensor, Warpgroup];
        let serialised = [
            Warpgroup, Tensor, Warpgroup, Other, Warpgroup, Tensor, Warpgroup,
        ];
        assert!(overlaps_products(overlapping.into_iter()));
        assert!(!overlaps_products(serialised.into_iter()));
    }
}
