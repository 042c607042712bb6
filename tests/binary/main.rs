//! The real binary, over standard input and output and from the command line.

mod advice;
#[cfg(unix)]
mod agent;
#[cfg(unix)]
mod agents;
mod agreement;
mod bugs;
#[cfg(unix)]
mod building;
mod client;
mod command_line;
mod comparing;
#[cfg(unix)]
mod compile_commands;
mod discovery;
mod editor_requests;
mod effort;
mod estimates;
mod fixing;
mod folder;
mod freshness;
#[cfg(unix)]
mod gating;
mod language;
mod limits;
mod machine_code;
mod measured;
mod odd_inputs;
mod own_ptx;
mod platforms;
mod predicted;
mod ptxas;
mod python;
mod reports;
mod sarif;
mod soak;
mod sources;
mod traces;
mod triton;

/// They come after the first hints, so only a test that waits for them turns them on.
const WITH_ESTIMATES: bool = false;
