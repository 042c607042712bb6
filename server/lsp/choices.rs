//! The choices of a file's launch and of a kernel's block size, which change its figures.

use std::sync::Arc;

use anyhow::{Context, Error, Result, ensure};
use ide::types::{BlockShape, ChosenLaunch, Function};
use ide::{View, modes};
use serde::Deserialize;
use tower_lsp_server::ls_types::Uri;

use super::snapshot::Snapshot;

#[derive(Deserialize)]
pub struct BlockSizeParams {
    pub size: String,
    /// With `kernel`, whose own limits then count too.
    pub uri: Option<Uri>,
    pub kernel: Option<String>,
}

pub fn select_launch(open: &Snapshot, number: Option<usize>) -> Result<()> {
    let report = open
        .report()
        .map(|report| (report.recording.path.clone(), report.recording.stamp));
    if let Some(number) = number {
        let known = open.launches();
        ensure!(
            !known.is_empty(),
            "this file has no launches: they come from an Nsight Compute report"
        );
        ensure!(
            known.iter().any(|known| known.launch == number),
            "launch {number} is of none of this file's kernels"
        );
    }
    open.session().change(|state| {
        if let Some(file) = state.files.get_mut(open.uri()) {
            file.launch = number.map(|number| ChosenLaunch { number, report });
            file.requested_updates += 1;
        }
    });
    Ok(())
}

/// It holds for the kernel's symbol, so that its source and its PTX agree.
pub fn set_block_size(open: &Snapshot, kernel: &str, size: Option<&str>) -> Result<()> {
    let name = find_entry(open, kernel)?.1.name.clone();
    let block = size
        .map(|size| checked_block(size, Some((open, kernel))))
        .transpose()?;
    open.session().change(|state| {
        let blocks = &mut Arc::make_mut(&mut state.settings).kernel_blocks;
        match block {
            Some(block) => blocks.insert(name, block),
            None => blocks.remove(&name),
        };
        state.request_update_of_all();
    });
    Ok(())
}

pub fn checked_block(size: &str, kernel: Option<(&Snapshot, &str)>) -> Result<BlockShape> {
    let block = size
        .parse()
        .map_err(|cause| Error::msg(format!("{size} is no block size: {cause}")))?;
    let Some((open, kernel)) = kernel else {
        return Ok(block);
    };
    let (view, entry) = find_entry(open, kernel)?;
    match modes::block_problem(view, entry, block) {
        Some(problem) => Err(Error::msg(problem)),
        None => Ok(block),
    }
}

pub fn find_entry<'a>(open: &'a Snapshot, wanted: &str) -> Result<(&'a View, &'a Function)> {
    let entries = open.entries();
    let name = ide::types::find_kernel(entries.iter().map(|(_, entry)| &*entry.name), wanted)
        .map_err(Error::msg)?;
    entries
        .into_iter()
        .find(|(_, entry)| &*entry.name == name)
        .context("there is no such kernel")
}
