//! CPU time in milliseconds, which a busy machine changes less than the clock. Only Linux tells it,
//! and elsewhere it is not a number.

use std::process::Command;

use crate::client::Client;
use crate::quietly;

const MILLISECONDS_PER_TICK: f64 = 10.0;
/// A quick command is repeated until so much time has been counted.
const ENOUGH_MILLISECONDS: f64 = 300.0;

/// Of one run, with the tools that it starts.
pub fn of_command(command: &mut Command) -> f64 {
    let of_children = || counted("self", 13);
    let start = of_children();
    let mut runs = 0.0;
    loop {
        quietly(command);
        runs += 1.0;
        let time = of_children() - start;
        if time >= ENOUGH_MILLISECONDS || time.is_nan() {
            return time / runs;
        }
    }
}

/// So far, without its tools.
pub fn of_server(client: &Client) -> f64 {
    counted(&client.process.id().to_string(), 11)
}

/// The user's and the system's time stand side by side, this many fields after the name.
fn counted(process: &str, field: usize) -> f64 {
    let Ok(status) = std::fs::read_to_string(format!("/proc/{process}/stat")) else {
        return f64::NAN;
    };
    let fields = status.rsplit(')').next().unwrap().split_whitespace();
    let ticks = fields
        .skip(field)
        .take(2)
        .map(|it| it.parse::<f64>().unwrap());
    ticks.sum::<f64>() * MILLISECONDS_PER_TICK
}
