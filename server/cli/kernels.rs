//! `kernels`, `gpus` and `occupancy`.

use std::io::Write;

use anyhow::{Context, Result};
use ide::items::KernelItem;
use ide::types::{
    Architecture, Facts, GPUS, Gpu, Kernel, LaunchFacts, LaunchShape, Machine, names,
};
use ide::{kernel_words, words};
use serde_json::json;

use super::arguments::{self, Format};
use super::kernel_table::KernelTable;
use super::loading::Loaded;
use super::output::{self, BOLD, DIM, Output};

pub fn run(loaded: &Loaded, output: &mut Output) -> Result<()> {
    loaded.print_notes(false);
    let mut items = loaded.kernels();
    if output.format == Format::Json {
        return output.json_with(
            json!({"profiles": loaded.program.profile_items()}),
            "kernels",
            items,
        );
    }
    let first: Vec<_> = items.by_ref().take(2).collect();
    let table = KernelTable::new(first.iter().cloned().chain(items));
    match &first[..] {
        [] => output::note("there is no kernel in it"),
        [only] => print_kernel(only, output)?,
        _ => table
            .print(output)
            .and_then(|()| table.print_sources(output))?,
    }
    output.flush()?;
    table.print_notes();
    Ok(())
}

fn print_kernel(item: &KernelItem, output: &mut Output) -> Result<()> {
    writeln!(
        output,
        "{BOLD}{}{BOLD:#}",
        words::printable(&names::abbreviated(&item.display_name, 200))
    )?;
    let opinions = kernel_words::second_opinions(&item.kernel)
        .into_iter()
        .map(|it| format!("Nsight Compute says: {it}"));
    let sources = item
        .kernel
        .provenance
        .iter()
        .map(|(source, facts)| format!("From {source}: {}", facts.join(", ")));
    for fact in kernel_words::facts(&item.kernel)
        .into_iter()
        .chain(opinions)
        .chain(sources)
    {
        writeln!(output, "  {}", output::plain(&fact))?;
    }
    for loser in &item.passed_over {
        writeln!(
            output,
            "  {DIM}Not used: {}{DIM:#}",
            output::plain(&loser.text())
        )?;
    }
    Ok(())
}

pub fn gpus(output: &mut Output) -> Result<()> {
    if output.format == Format::Json {
        let item = |gpu: &Gpu| {
            json!({
                "name": gpu.name, "arch": gpu.arch, "sms": gpu.sms,
                "mhz": gpu.mhz, "gbps": gpu.gbps, "l2_bytes": gpu.l2_bytes,
            })
        };
        return output.json(json!({"gpus": GPUS.iter().map(item).collect::<Vec<_>>()}));
    }
    let row = |gpu: &Gpu| {
        [
            gpu.name.to_string(),
            gpu.arch.to_string(),
            gpu.sms.to_string(),
            gpu.mhz.to_string(),
            gpu.gbps.to_string(),
            words::bytes(gpu.l2_bytes),
        ]
    };
    output.table(
        &["GPU", "Arch", "SMs", "MHz", "GB/s", "L2"],
        GPUS.iter().map(row),
    )
}

pub fn occupancy(given: &arguments::Calculation, output: &mut Output) -> Result<()> {
    let unknown = || {
        format!(
            "there is no occupancy data for {}, only for {}",
            given.arch,
            words::list(Architecture::names())
        )
    };
    let machine = Machine::Hardware(Architecture::of(given.arch).with_context(unknown)?);
    let block_size = given.block_size.threads();
    let shared_bytes = given.shared.saturating_add(given.dynamic_shared);
    let launch = LaunchShape {
        block_size,
        registers: given.registers,
        shared_bytes,
        barriers: given.barriers,
    };
    let occupancy = machine.occupancy(launch);
    if output.format == Format::Json {
        return output.json(json!({"occupancy": occupancy}));
    }
    let arch = Some(given.arch);
    let facts = Facts {
        launch: LaunchFacts {
            occupancy,
            ..LaunchFacts::default()
        },
        ..Facts::default()
    };
    let kernel = Kernel {
        arch,
        facts,
        machine: Some(machine),
        launch: Some(launch),
        ..Kernel::default()
    };
    Ok(kernel_words::facts(&kernel)
        .iter()
        .try_for_each(|fact| writeln!(output, "{fact}"))?)
}
