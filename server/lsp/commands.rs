//! `workspace/executeCommand`. Each command takes one object, whose lines count from 1.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use ide::system::files;
use ide::types::{Choice, ChosenLaunch, Line, Metric};
use serde::Deserialize;
use tower_lsp_server::jsonrpc::Result;
use tower_lsp_server::ls_types::{ExecuteCommandParams, Uri};

use super::guard::{failure, guarded};
use super::session::Session;
use super::snapshot::Snapshot;
use super::{baselines, choices, jumps, machine_code, opcodes, requests};

type Handler = fn(&Arc<Session>, Call) -> anyhow::Result<()>;

const COMMANDS: [(&str, Handler); 17] = [
    ("gotoHottest", |_, call| {
        jumps::hottest(
            call.open()?,
            call.by(),
            call.kernel.as_deref(),
            call.rank.unwrap_or(1),
        )
    }),
    ("gotoNextHot", |_, call| {
        jumps::step(call.open()?, call.by(), call.line, true)
    }),
    ("gotoPreviousHot", |_, call| {
        jumps::step(call.open()?, call.by(), call.line, false)
    }),
    ("gotoLine", go_to_line),
    ("gotoPtx", |_, call| {
        jumps::to_counterpart(call.source()?, call.line()?, call.instance)
    }),
    ("gotoSource", go_to_source),
    ("loadProfile", |session, call| {
        load_profile(session, call.path()?)
    }),
    ("clearProfiles", clear_profiles),
    ("selectLaunch", |_, call| {
        choices::select_launch(call.open()?, call.launch)
    }),
    ("setBaseline", |_, call| {
        baselines::set_baseline(call.open()?, call.path.as_deref())
    }),
    ("setReportBaseline", |session, call| {
        let baseline = call.baseline.as_ref();
        let baseline = baseline.map(|path| absolute(session, Path::new(path)));
        baselines::set_for_report(session, call.path()?, baseline.as_deref())
    }),
    ("pairKernel", |_, call| {
        baselines::pair_kernel(call.open()?, call.kernel()?, call.baseline.as_deref())
    }),
    ("setBlockSize", |_, call| {
        choices::set_block_size(call.open()?, call.kernel()?, call.size.as_deref())
    }),
    ("openReport", |session, call| {
        jumps::to_report(session, call.path()?, call.kernel.as_deref(), call.launch)
    }),
    ("showMachineCode", show_machine_code),
    ("allowOpcode", |session, call| {
        opcodes::allow(
            session,
            call.opcode
                .as_deref()
                .context("the command needs an opcode")?,
        )
    }),
    ("openTour", open_tour),
];

#[derive(Default, Deserialize)]
struct Call {
    uri: Option<Uri>,
    path: Option<PathBuf>,
    line: Option<Line>,
    rank: Option<usize>,
    kernel: Option<String>,
    by: Option<Metric>,
    launch: Option<usize>,
    instance: Option<usize>,
    offset: Option<u32>,
    /// A kernel of the baseline, or the path of a report's baseline.
    baseline: Option<String>,
    size: Option<String>,
    opcode: Option<String>,
    #[serde(skip)]
    open: Option<Snapshot>,
}

pub fn names() -> Vec<String> {
    COMMANDS
        .iter()
        .map(|(name, _)| format!("ptx-lsp.{name}"))
        .collect()
}

pub async fn execute(session: Arc<Session>, params: ExecuteCommandParams) -> Result<()> {
    let name = params.command;
    let known = COMMANDS
        .iter()
        .find(|(own, _)| name.strip_prefix("ptx-lsp.") == Some(own));
    let (_, handler) = *known
        .with_context(|| format!("there is no command {name}"))
        .map_err(failure)?;
    // Lua writes an empty object as an empty list.
    let argument = params
        .arguments
        .into_iter()
        .find(|it| !it.is_null() && it.as_array().is_none_or(|it| !it.is_empty()));
    let call: Option<Call> = argument
        .map(serde_json::from_value)
        .transpose()
        .context(name)
        .map_err(failure)?;
    let mut call = call.unwrap_or_default();
    let _lock = session.command_lock.lock().await;
    if let Some(uri) = &call.uri {
        call.open = Some(
            requests::named(&session, uri)?
                .with_profiles(requests::PROFILE_TIMEOUT)
                .await,
        );
    }
    call.path = call.path.map(|path| absolute(&session, &path));
    let session = session.clone();
    guarded(call.uri.clone().as_ref(), move || handler(&session, call)).await
}

fn absolute(session: &Session, path: &Path) -> PathBuf {
    files::normal(&session.state.lock().absolute(path, None))
}

impl Call {
    fn open(&self) -> anyhow::Result<&Snapshot> {
        self.open.as_ref().context("the command needs a uri")
    }

    fn source(&self) -> anyhow::Result<&Snapshot> {
        let open = self.open()?;
        let is_source = matches!(open, Snapshot::Source(_));
        ensure!(is_source, "the command is for a source file");
        Ok(open)
    }

    fn kernel(&self) -> anyhow::Result<&str> {
        self.kernel.as_deref().context("the command needs a kernel")
    }

    fn path(&self) -> anyhow::Result<&Path> {
        self.path.as_deref().context("the command needs a path")
    }

    fn line(&self) -> anyhow::Result<Line> {
        self.line.context("the command needs a line")
    }

    fn by(&self) -> Metric {
        self.by.unwrap_or_default()
    }
}

fn go_to_line(_: &Arc<Session>, call: Call) -> anyhow::Result<()> {
    let line = call.line()?;
    jumps::to_line(call.open()?, line);
    Ok(())
}

fn go_to_source(_: &Arc<Session>, call: Call) -> anyhow::Result<()> {
    ensure!(call.source().is_err(), "the command is for a PTX file");
    jumps::to_counterpart(call.open()?, call.line()?, None)
}

fn load_profile(session: &Session, path: &Path) -> anyhow::Result<()> {
    session
        .host()
        .loader(&session.settings())
        .check_pattern(path)?;
    session.change(|state| {
        state.loaded_profiles.retain(|known| known != path);
        state.loaded_profiles.insert(0, path.into());
        state.request_update_of_all();
    });
    Ok(())
}

fn clear_profiles(session: &Arc<Session>, _: Call) -> anyhow::Result<()> {
    session.change(|state| {
        state.loaded_profiles.clear();
        state.baselines.clear();
        for file in state.files.values_mut() {
            file.launch = None;
            file.update_view(|view| view.with_baseline(None));
        }
        state.request_update_of_all();
    });
    session.client.refresh();
    Ok(())
}

fn show_machine_code(session: &Arc<Session>, call: Call) -> anyhow::Result<()> {
    let (path, line) = match &call.path {
        Some(path) => {
            let launch = call.launch.map(|number| ChosenLaunch {
                number,
                report: None,
            });
            let program = requests::program_at(
                session,
                path,
                &Choice {
                    launch,
                    ..Choice::default()
                },
            )?;
            machine_code::of_program(session, &program, call.kernel.as_deref(), call.offset)?
        }
        None => machine_code::of_open_file(call.open()?, call.kernel.as_deref(), call.line)?,
    };
    jumps::show_file(session, &path, line)
}

fn open_tour(session: &Arc<Session>, _: Call) -> anyhow::Result<()> {
    let path = session.scratch.tour(
        &crate::tour::FILES,
        &crate::tour::first_file(std::path::Path::new("")),
    )?;
    let program = requests::program_at(session, &path, &session.choice(Some(&path)))?;
    let worst = program
        .texts
        .iter()
        .flat_map(|text| text.view.hottest(Metric::BankConflicts, None, 1, |_| true))
        .next();
    jumps::show_file(
        session,
        &path,
        worst.map_or(Line::FIRST, |found| found.line),
    )
}
