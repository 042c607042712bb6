//! Predicts one kernel: reads its code, prepares it, and runs it for each block shape.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use base::names;
use ptx::Function;

use super::calls::Calls;
use super::known_launch::KnownLaunch;
use super::prediction::Prediction;
use super::predictions::Predictions;
use super::program::Program;
use super::reader::Reader;
use super::shapes::{self, Limits};
use super::tally::Tally;
use super::warp::{self, Budget};
use super::{dialects, leaders, merging, parameters, signs, variables};
use crate::body::Body;
use crate::code::ptx::{Modules, lower_body};

/// For one kernel, over all warps of all shapes.
const BUDGET: Budget = Budget {
    for_rounds: 60_000,
    in_all: 1_200_000,
};

/// There are none for a device function by itself, or for a kernel that has a syntax error, a loop
/// with two entries, or more work than the budget allows.
pub fn predict(kernel: &Function, modules: &Modules, launch: &KnownLaunch) -> Predictions {
    if !kernel.is_entry {
        return Predictions::default();
    }
    let body = Body::new(modules.document, kernel.statements.clone());
    let Some(body) = body.filter(|body| !body.has_syntax_error()) else {
        return Predictions::default();
    };
    let mut predictions = Predictions::default();
    for follows_calls in [true, false] {
        let mut calls = Calls::new(kernel, follows_calls);
        predictions = run(&body, &kernel.name, modules, &mut calls, launch);
        let can_do_with_less = calls.any_is_followed();
        predictions.callees = calls.callees;
        if !predictions.shapes.is_empty() || !can_do_with_less {
            break;
        }
    }
    predictions.name_strides(modules.document, kernel);
    if names::is_warps(&kernel.name) {
        dialects::forget_warps_strides(&mut predictions, &launch.fields);
    }
    predictions
}

/// Without shapes if the kernel cannot be followed.
fn run(
    kernel: &Body,
    symbol: &str,
    modules: &Modules,
    calls: &mut Calls,
    launch: &KnownLaunch,
) -> Predictions {
    let (code, outside) = lower_body(modules, kernel, &mut |name, function| {
        calls.read(modules.document, name, function)
    });
    let mut predictions = Predictions {
        outside,
        ..Predictions::default()
    };
    let numbers = calls.numbers(&code);
    let Reader { blocks, steps, .. } = Reader::read(&code, &numbers);
    let Some(mut program) = Program::new(blocks, steps.register_count, variables::of(&code)) else {
        return predictions;
    };
    parameters::name_parameters(&mut program, &launch.fields);
    if names::is_cutes(symbol) {
        dialects::add_parts_of_addresses(&mut program);
    }
    merging::merge_neighbours(&mut program, launch);
    signs::mark_sign_tests(&mut program);
    let leaders = leaders::branches(&program);
    program.trim();

    let limits = Limits::new(kernel);
    let known = limits.settle(launch.block);
    let shapes = match known {
        Some(shape) => vec![shape],
        None => limits.usual_shapes(steps.last_dimension, program.steps().count()),
    };
    let Some(mut all) = run_shapes(&program, calls.statement_count, &shapes, launch) else {
        return predictions;
    };
    for (statement, prediction) in &mut all {
        prediction.is_leaders_store = leaders.contains(statement);
        prediction.is_cheap_split |= prediction.is_leaders_store && prediction.count.least > 0.0;
    }
    predictions.in_callees = all.split_off(&(kernel.statements.len() as u32));
    predictions.by_statement = all;
    predictions.shapes = shapes;
    predictions.is_shape_known = known.is_some();
    predictions
}

fn run_shapes(
    program: &Program,
    statement_count: u32,
    shapes: &[[u32; 3]],
    launch: &KnownLaunch,
) -> Option<BTreeMap<u32, Prediction>> {
    if !shapes.iter().copied().all(shapes::can_launch) {
        return None;
    }
    let warp_count: u32 = shapes.iter().copied().map(shapes::warps).sum();
    let mut budget = Budget {
        for_rounds: BUDGET.for_rounds / warp_count as usize,
        ..BUDGET
    };
    let mut tally = Tally::new(statement_count as usize);
    let mut all = BTreeMap::new();
    for &shape in shapes {
        tally.start(shape);
        for warp in 0..shapes::warps(shape) {
            budget.in_all -= warp::run(program, launch, shape, warp, budget, &mut tally)?;
        }
        for (statement, prediction) in tally.finish() {
            match all.entry(statement) {
                Entry::Vacant(entry) => _ = entry.insert(prediction),
                Entry::Occupied(mut entry) => entry.get_mut().add_shape(prediction),
            }
        }
    }
    Some(all)
}
