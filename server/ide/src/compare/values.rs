//! Whether two versions of a kernel compute the same values, in words.

use analysis::estimate::{KernelModel, hash_of};
use base::{Control, own_frame};
use model::code::{BUFFER_BITS, InstructionId, KernelCode, Parameter, Space, parameter_buffer};
use model::equivalence::rewritten::{self, Agreement, Difference, Obstacle, Verdict};
use model::equivalence::{self, Side};
use model::launch::{Assumption, Launch};
use schemars::JsonSchema;
use serde::Serialize;

use crate::fix::{code_with_tables, launches, reasons};
use crate::view::Version;
use crate::{estimate_words, words};

const SMALL_LAUNCH: &str = "Give both a small launch, which is run whole";

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Values {
    pub verdict: Sameness,
    /// What was compared, or where they differ, or why that cannot be told.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sameness {
    Same,
    SameButForRounding,
    Different,
    Unknown,
}

struct Runnable<'a> {
    version: &'a Version,
    model: &'a KernelModel,
    code: KernelCode,
    launch: Launch,
}

impl Sameness {
    pub fn text(self) -> &'static str {
        match self {
            Self::Same => "the same",
            Self::SameButForRounding => "the same but for rounding",
            Self::Different => "DIFFERENT",
            Self::Unknown => "not compared",
        }
    }
}

pub fn compare(before: &Version, after: &Version) -> Values {
    let (verdict, detail) = try_compare(before, after).unwrap_or_else(|it| (Sameness::Unknown, it));
    Values { verdict, detail }
}

fn try_compare(before: &Version, after: &Version) -> Result<(Sameness, String), String> {
    let mut old = Runnable::new(before, Side::Before)?;
    let mut new = Runnable::new(after, Side::After)?;
    if !old.has_interface_of(&new) {
        return Err("The versions have different parameters or global variables.".into());
    }
    share_arguments(&mut old, &mut new)?;
    // Most kernels of a file are not the one that was changed, and running one takes seconds.
    if old.is_copy_of(&new) {
        let detail = "Both versions have the same instructions and the same launch.";
        return Ok((Sameness::Same, detail.into()));
    }
    let verdict = rewritten::compare(old.runnable(), new.runnable(), &launches::is_cancelled);
    let is_shape_assumed = old.is_shape_assumed() || new.is_shape_assumed();
    let remedy = estimate_words::how_to_give_a_launch();
    match verdict {
        Verdict::Same(agreement) => Ok(agreed(agreement, is_shape_assumed)),
        // On a launch that a kernel was not written for, even a sound one has other results.
        Verdict::Differs(_) | Verdict::Unknown(Obstacle::Unmatched(..) | Obstacle::Unordered)
            if is_shape_assumed =>
        {
            Err(format!(
                "They do not agree on an assumed launch, which may be wrong. {remedy}"
            ))
        }
        Verdict::Differs(difference) => Ok((Sameness::Different, differs(difference, &new))),
        Verdict::Unknown(obstacle) => Err(hindered(obstacle, &old, &new)),
    }
}

/// What is given for one version holds for the other too.
fn share_arguments(old: &mut Runnable, new: &mut Runnable) -> Result<(), String> {
    let mut arguments = old.launch.arguments.clone();
    for (&index, &value) in &new.launch.arguments {
        let known = arguments.entry(index).or_insert(value);
        if old.assumes(index) {
            *known = value;
        } else if *known != value && !new.assumes(index) {
            let name = new.parameter_name(index);
            return Err(format!(
                "The launches give {name} different values. Give both the same with {}.",
                Control::Launch
            ));
        }
    }
    old.launch.arguments = arguments.clone();
    new.launch.arguments = arguments;
    Ok(())
}

fn agreed(agreement: Agreement, is_shape_assumed: bool) -> (Sameness, String) {
    let blocks = if agreement.is_whole { "all" } else { "sampled" };
    let launch = if is_shape_assumed {
        " of an assumed launch"
    } else {
        ""
    };
    let basis = format!(
        "Tested on made-up data: {} that {blocks} blocks{launch} write.",
        words::counted(agreement.words as u64, "word")
    );
    match agreement.error {
        None => (Sameness::Same, basis),
        Some(error) => (
            Sameness::SameButForRounding,
            format!(
                "{basis} The operations differ, and the largest relative error is {error:.0e}."
            ),
        ),
    }
}

fn differs(difference: Difference, new: &Runnable) -> String {
    let target = new.target(difference.address);
    match (difference.writers, difference.values) {
        ([_, Some(writer)], Some([was, is])) => format!(
            "On made-up data, {target} gets {}{}, where it got {}.",
            is as f32,
            new.place(writer),
            was as f32
        ),
        ([Some(_), Some(writer)], None) => {
            format!(
                "On made-up data, {target} gets another value{}.",
                new.place(writer)
            )
        }
        ([None, Some(writer)], _) => {
            format!("Only the new version writes {target}{}.", new.place(writer))
        }
        ([_, None], _) => format!("The new version does not write {target}."),
    }
}

fn hindered(obstacle: Obstacle, old: &Runnable, new: &Runnable) -> String {
    match obstacle {
        Obstacle::Stopped(side, stop) => {
            let own = if side == Side::Before { old } else { new };
            let place = stop.instruction().map(|id| own.place(id));
            let cause = reasons::stop(stop, None);
            format!(
                "In the {} version {cause}{}.",
                age(side),
                place.unwrap_or_default()
            )
        }
        Obstacle::NothingWritten => "The blocks that were run write nothing.".into(),
        Obstacle::Unmatched(side, address) => format!(
            "Only the {} version was seen to write {}, so they may well differ. {SMALL_LAUNCH}.",
            age(side),
            new.target(address)
        ),
        Obstacle::PartialSums => format!("Atomics add up the work of many blocks. {SMALL_LAUNCH}."),
        Obstacle::Unordered => {
            "A result depends on the order of blocks, or on atomics that cannot be compared.".into()
        }
    }
}

fn age(side: Side) -> &'static str {
    match side {
        Side::Before => "old",
        Side::After => "new",
    }
}

impl<'a> Runnable<'a> {
    fn new(version: &'a Version, side: Side) -> Result<Self, String> {
        let age = age(side);
        let code = version.code.as_ref();
        let code = code
            .and_then(|(view, entry)| code_with_tables(&view.document, entry))
            .ok_or_else(|| format!("The PTX of the {age} version is not at hand."))?;
        let kernel = &version.item.kernel;
        let model = kernel.model().ok_or_else(|| match &kernel.estimate {
            Some(Err(cause)) => format!(
                "The {age} version cannot be run: {}.",
                estimate_words::why_none(cause)
            ),
            _ => format!("The launch of the {age} version is not known."),
        })?;
        Ok(Self {
            version,
            model,
            code,
            launch: launches::of_model(model),
        })
    }

    fn runnable(&self) -> equivalence::Version<'_> {
        equivalence::Version {
            code: &self.code,
            launch: &self.launch,
        }
    }

    /// Whether an address means the same in both.
    fn has_interface_of(&self, other: &Self) -> bool {
        let place = |it: &Parameter| (it.offset, it.bytes);
        let globals = |code: &KernelCode| {
            let own = code.variables.iter().filter(|it| it.space == Space::Global);
            own.map(|it| (it.name.clone(), it.address))
                .collect::<Vec<_>>()
        };
        let parameters = self.code.parameters.iter().map(place);
        parameters.eq(other.code.parameters.iter().map(place))
            && globals(&self.code) == globals(&other.code)
    }

    fn is_copy_of(&self, other: &Self) -> bool {
        let (own, others) = (&self.code, &other.code);
        self.launch == other.launch
            && (&own.variables, &own.tables, &own.constants)
                == (&others.variables, &others.tables, &others.constants)
            && self.text_hashes() == other.text_hashes()
    }

    /// Of the kernel and all that it may call.
    fn text_hashes(&self) -> Option<Vec<u64>> {
        let (view, entry) = self.version.code.as_ref()?;
        let document = &view.document;
        let callees = document.functions().iter().filter(|it| !it.is_entry);
        let functions = callees.chain([entry]);
        Some(
            functions
                .map(|it| hash_of(document, it.statements.clone()))
                .collect(),
        )
    }

    fn assumes(&self, wanted: usize) -> bool {
        let mut assumed = self.model.assumed.iter();
        assumed.any(|it| matches!(it, Assumption::Argument { index, .. } if *index == wanted))
    }

    fn is_shape_assumed(&self) -> bool {
        let mut assumed = self.model.assumed.iter();
        assumed.any(|it| matches!(it, Assumption::Block(_) | Assumption::Grid(_)))
    }

    fn parameter_name(&self, index: usize) -> String {
        match self.version.item.kernel.parameter_names.get(index) {
            Some(name) if !name.is_empty() => words::code(name),
            _ => format!("parameter {index}"),
        }
    }

    /// As in "byte 128 of `out`".
    fn target(&self, address: u64) -> String {
        let start = address >> BUFFER_BITS << BUFFER_BITS;
        let mut parameters = self.code.parameters.iter();
        match parameters.position(|it| parameter_buffer(it.offset) == start) {
            Some(index) => format!("byte {} of {}", address - start, self.parameter_name(index)),
            None => "a word of global memory".into(),
        }
    }

    /// With a space before it. Empty without line information.
    fn place(&self, id: InstructionId) -> String {
        match own_frame(&self.code.instruction(id).place.source) {
            Some((file, line)) => format!(" at {}", words::source_line(&file.path, *line)),
            None => String::new(),
        }
    }
}
