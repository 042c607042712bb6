//! A kernel's code for the model: its machine code where that has a text, and else its PTX.

use std::path::Path;
use std::sync::Arc;

use analysis::estimate::{code_hash, declare_parameters};
use analysis::local_build::LocalBuild;
use base::{Arch, Line};
use model::code::ptx::Modules;
use model::code::{InstructionId, KernelCode};
use profiles::listing::Disassembly;
use profiles::{KernelRecord, MachineCode};
use ptx::{Document, Function};
use rustc_hash::FxHashMap;
use sass::cubin::{self, CodeAddress, Cubin};
use workspace::cleanup::TempFolder;
use workspace::cuda::disassembly::Detail;
use workspace::cuda::{TIME_LIMIT, bare_code, find_nvdisasm};
use workspace::process::TimeLimit;

use super::request::{Owner, Request};
use crate::program::Text;
use crate::{Settings, listings};

pub struct Machine {
    code: Arc<MachineCode>,
    statements: Statements,
}

/// How an instruction's PTX line leads to a statement of the text that is shown.
enum Statements {
    Unknown,
    /// The text is the cubin's own.
    Same,
    /// As the join carried the measured lines.
    Joined(FxHashMap<Line, usize>),
    /// With the kernel in the text that was built.
    Built(Arc<LocalBuild>, Function),
}

/// What nvdisasm and the cubin itself say, by the cubin's address.
pub type Texts = FxHashMap<*const Cubin, (Disassembly, Vec<cubin::Resources>)>;

impl Machine {
    /// The code that was counted or shipped comes first, if its lines can be placed or are not
    /// needed. Then comes a local build's.
    pub fn new(
        record: Option<&KernelRecord>,
        is_counted: bool,
        place: Option<(&Text, &Function)>,
    ) -> Option<Self> {
        let recorded = |statements| {
            let code = record?.code.clone()?;
            Some(Self { code, statements })
        };
        let Some((text, entry)) = place else {
            return recorded(Statements::Unknown);
        };
        let code = record.and_then(|record| record.code.as_ref());
        let module = code.and_then(|it| Some(it.ptx_line(it.function().place)?.0));
        let compilation = text.compiled.as_ref().map(|it| &it.compilation);
        let is_tritons = compilation.is_some_and(|it| it.configuration().is_some());
        if module.is_some() && (module == text.module || is_tritons) {
            return recorded(Statements::Same);
        }
        if is_counted {
            let lines = text.view.measured_in_kernel(entry).into_iter();
            let current = lines.filter(|it| !it.measurement.stale);
            let statements = current.map(|it| (it.measurement.raw.line, it.statement));
            return recorded(Statements::Joined(statements.collect()));
        }
        let shipped = || recorded(Statements::Unknown).filter(|_| text.module.is_some());
        Self::built(text, entry).or_else(shipped)
    }

    fn built(text: &Text, entry: &Function) -> Option<Self> {
        let builds = &text.view.builds;
        let (build, built) = builds.of(&text.view.document, entry)?;
        let build = builds
            .builds
            .iter()
            .find(|it| std::ptr::eq(&***it, build))?;
        let records = &build.machine_code.as_ref()?.binary.kernels;
        let record = records.iter().find(|it| it.name == *entry.name)?;
        Some(Self {
            code: record.code.clone()?,
            statements: Statements::Built(build.clone(), built),
        })
    }

    pub fn arch(&self) -> Option<Arch> {
        let sm = u64::from(self.code.cubin.sm);
        Arch::from_capability(sm / 10, sm % 10)
    }

    pub fn hash(&self) -> u64 {
        code_hash(&self.code)
    }

    /// That which came with a local build.
    fn disassembly(&self) -> Option<&Disassembly> {
        let Statements::Built(build, _) = &self.statements else {
            return None;
        };
        Some(&build.machine_code.as_ref()?.disassembly).filter(|it| !it.is_empty())
    }

    fn lower(&self, texts: &Texts, ptx: Option<(&Document, &Function)>) -> Option<KernelCode> {
        let cubin = &self.code.cubin;
        let function = self.code.function();
        let (disassembly, resources) = texts.get(&Arc::as_ptr(cubin))?;
        let disassembly = self.disassembly().unwrap_or(disassembly);
        let resources = resources.iter().find(|it| it.name == *function.name)?;
        let text_of = |place| Some(disassembly.get(&place)?.text.as_str());
        let mut code = model::code::sass::from_cubin(cubin, function, resources, text_of)?;
        let Some((document, entry)) = ptx else {
            return Some(code);
        };
        for (index, (place, _)) in cubin.body(function).into_iter().enumerate() {
            let Some(statement) = self.statement_at(place, document, entry) else {
                continue;
            };
            let own = code.place_mut(InstructionId(index));
            own.statement = Some(statement);
            let source = document.statement(statement).source();
            if !source.is_empty() {
                own.source = source;
            }
        }
        Some(code)
    }

    fn statement_at(
        &self,
        place: CodeAddress,
        document: &Document,
        entry: &Function,
    ) -> Option<usize> {
        let cubin = &self.code.cubin;
        let at = cubin.line_at(place)?;
        let is_in_kernels_text = cubin.line_at(self.code.function().place)?.text == at.text;
        let statement = match &self.statements {
            Statements::Same if is_in_kernels_text => {
                document.statements_on(at.line.alone()).next_back()?
            }
            Statements::Joined(statements) if is_in_kernels_text => *statements.get(&at.line)?,
            Statements::Built(build, built) => {
                let statement = build.machine_code.as_ref()?.statement_on(at.line)?;
                if built.statements.contains(&statement) {
                    entry.statements.start + statement - built.statements.start
                } else {
                    in_same_function(statement, &build.document, document)?
                }
            }
            _ => return None,
        };
        // ptxas gives a kernel's first instructions the line of its header.
        let is_instruction = statement < document.statement_count()
            && document.statement(statement).is_instruction();
        is_instruction.then_some(statement)
    }
}

/// For the machine code that has no text yet. nvdisasm runs once for each architecture, and once
/// more for each cubin that it cannot read that way.
pub fn disassemble_all(requests: &[Request]) -> Texts {
    let mut texts = Texts::default();
    let mut untold = Vec::new();
    for request in requests {
        let Some(machine) = &request.machine else {
            continue;
        };
        let cubin = &machine.code.cubin;
        texts.entry(Arc::as_ptr(cubin)).or_insert_with(|| {
            let resources = cubin::kernels(cubin.bytes()).unwrap_or_default();
            (Disassembly::new(), resources)
        });
        if machine.disassembly().is_none() {
            untold.push((&**cubin, machine.code.function()));
        }
    }
    let Some(Request { settings, .. }) = requests.first() else {
        return texts;
    };
    let mut add = |cubin: &Cubin, text: Disassembly| {
        let (known, _) = texts.entry(std::ptr::from_ref(cubin)).or_default();
        known.extend(text);
    };
    let limit = TimeLimit::from_now(TIME_LIMIT);
    let (mut bare, mut whole): (Vec<_>, Vec<_>) = untold
        .into_iter()
        .partition(|(cubin, function)| cubin.is_self_contained(function));
    bare.sort_by_key(|(cubin, _)| cubin.sm);
    for functions in bare.chunk_by(|a, b| a.0.sm == b.0.sm) {
        let Some(found) = disassemble_bare(functions, settings, &limit) else {
            whole.extend(functions);
            continue;
        };
        for ((cubin, _), text) in functions.iter().zip(found) {
            add(cubin, text);
        }
    }
    whole.sort_by_key(|&(cubin, function)| (std::ptr::from_ref(cubin), function.place));
    for of_cubin in whole.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
        let cubin = of_cubin[0].0;
        let functions: Vec<_> = of_cubin.iter().map(|&(_, function)| function).collect();
        let text = listings::disassemble(cubin, &functions, Detail::Text, settings, &limit);
        add(cubin, text.unwrap_or_default());
    }
    texts
}

fn disassemble_bare(
    functions: &[(&Cubin, &cubin::Function)],
    settings: &Settings,
    limit: &TimeLimit,
) -> Option<Vec<Disassembly>> {
    let nvdisasm = find_nvdisasm(settings.ptxas.path.as_deref().map(Path::new))?;
    let folder = TempFolder::new().ok()?;
    bare_code::disassemble(&nvdisasm, functions, folder.path(), limit).ok()
}

pub fn lower(request: &Request, texts: &Texts) -> Option<KernelCode> {
    let ptx = match &request.owner {
        Owner::Text(_, document, entry) => Some((&**document, entry)),
        Owner::Loose(_) => None,
    };
    let facts = &request.kernel.facts;
    let of_ptx = || {
        let (document, entry) = ptx?;
        let mut code = model::code::ptx::lower(&Modules::new(document), entry).ok()?;
        code.resources.registers = facts.resources.registers;
        Some(code)
    };
    let machine = request.machine.as_ref();
    let mut code = machine
        .and_then(|it| it.lower(texts, ptx))
        .or_else(of_ptx)?;
    declare_parameters(&mut code, &request.kernel.name, ptx);
    // Some profilers tell a block's threads, and not its shape.
    code.resources.most_threads = facts.launch.block_size.or(code.resources.most_threads);
    Some(code)
}

/// A statement of a device function, in another text in which that function is the same.
fn in_same_function(statement: usize, from: &Document, to: &Document) -> Option<usize> {
    let old = from.function_at(statement)?;
    let is_as_long = |it: &&Function| it.statements.len() == old.statements.len();
    let new = to.functions_named(&old.name).find(is_as_long)?;
    let moved = new.statements.start + statement - old.statements.start;
    (to.statement(moved).hash() == from.statement(statement).hash()).then_some(moved)
}
