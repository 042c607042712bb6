//! Why an edit is not offered, in words.

use base::Line;
use model::checks::Code;
use model::dry_run::Stop;
use source::cuda::edits::Obstacle;

pub fn obstacle(obstacle: Obstacle) -> String {
    match obstacle {
        Obstacle::Unparsed => "not all of the function's text is understood",
        Obstacle::NotDeclared => "the kernel does not itself declare the array with a fixed size",
        Obstacle::OtherUse(line) => {
            return format!("line {line} uses it in a way that an edit cannot follow");
        }
        Obstacle::NoRows => "no index of the array multiplies by the length of a row",
        Obstacle::TemplateArgument => "a template argument decides what would have to change",
        Obstacle::DeclaresDoubles => "the code names `double`, so its doubles are taken as meant",
        Obstacle::AlsoOnHost => "the host runs the same function, and its results would change too",
        Obstacle::HiddenLaunch => {
            "it depends on the launches, and not every launch of the kernel can be read in this file"
        }
        Obstacle::NothingToChange => "no small edit is known for this form of the fault",
    }
    .into()
}

pub fn stop(stop: Stop, line: Option<Line>) -> String {
    let on_line = on_line(line);
    match stop {
        Stop::DataSteersLoop(_) => format!("loaded data decides when the loop{on_line} ends"),
        Stop::DataSteersAccess(_) => format!("loaded data decides the addresses{on_line}"),
        Stop::Unmodelled(_) => format!("the dry run cannot follow an instruction{on_line}"),
        Stop::UnknownTarget(_) | Stop::Recursion(_) => {
            format!("the dry run cannot follow a call{on_line}")
        }
        Stop::TooLong | Stop::Cancelled | Stop::UnsuitableCode => {
            "it is too long for a dry run".into()
        }
        Stop::ImpossibleLaunch => "no GPU would run its launch".into(),
    }
}

pub fn bug(code: Code) -> &'static str {
    match code {
        Code::Race => "a race",
        Code::OutOfBounds => "an access out of bounds",
        Code::Misaligned => "a misaligned access",
        Code::Barrier => "a barrier that some threads miss",
        Code::Uninitialised => "a read of memory that nothing wrote",
        Code::ShuffleMask => "a wrong mask",
    }
}

/// With a space before it.
pub fn on_line(line: Option<Line>) -> String {
    line.map(|line| format!(" on line {line}"))
        .unwrap_or_default()
}
