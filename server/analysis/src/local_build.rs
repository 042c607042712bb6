//! What a local ptxas made of a document, and which of it still holds after edits.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use profiles::Profile;
use ptx::{Document, Function};

use super::attribution::Attribution;
use super::local_code::{LocalCode, StatementCode};

#[derive(Clone, Default)]
pub struct LocalBuilds {
    /// The newest first.
    pub builds: Vec<Arc<LocalBuild>>,
    pub is_running: bool,
    /// Nothing was built, since ptxas would take minutes and gigabytes.
    pub is_too_large: bool,
    /// Why no ptxas can be run.
    pub unavailable: Option<String>,
    /// There is a ptxas, so `unavailable` tells of a fault of this machine.
    pub is_broken: bool,
}

pub struct LocalBuild {
    /// The text as it was built. Statements here are indexes into it.
    pub document: Arc<Document>,
    /// The statements that code was asked for: a module's, one function's, or none.
    pub statements: Range<usize>,
    pub is_of_module: bool,
    /// As in `ptxas 13.2 for sm_80`.
    pub label: String,
    pub profile: Arc<Profile>,
    pub messages: Vec<Message>,
    pub machine_code: Option<LocalCode>,
    /// Why there is no code, as a whole sentence.
    pub failure: Option<String>,
    pub ending: Ending,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    Built,
    /// The code is at fault.
    Rejected,
    /// This ptxas is no judge of the code: it is too old or too new for it, or the code is for
    /// OptiX.
    Unsuited,
    /// ptxas could not run, or did not run to its end.
    Broken,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Message {
    pub statement: usize,
    pub level: Level,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Level {
    Error,
    Warning,
    Info,
}

impl LocalBuilds {
    /// Why a ptxas that should have judged the code did not.
    pub fn breakdown(&self) -> Option<String> {
        match &self.unavailable {
            Some(cause) if self.is_broken => Some(format!("ptxas could not run: {cause}")),
            _ => self
                .builds
                .iter()
                .find(|build| build.ending == Ending::Broken)?
                .failure
                .clone(),
        }
    }

    /// The build that has the function as it is now, and the function in that build's text.
    pub fn of(&self, document: &Document, function: &Function) -> Option<(&LocalBuild, Function)> {
        self.builds
            .iter()
            .find_map(|build| Some((&**build, build.unchanged(document, function)?)))
    }

    /// The function's statements that have machine code, numbered from its header. `None` unless a
    /// build has the function as it is now.
    pub fn code_of<'a>(
        &'a self,
        document: &Document,
        function: &Function,
    ) -> Option<impl Iterator<Item = (usize, &'a StatementCode)> + use<'a>> {
        let (build, built) = self.of(document, function)?;
        let code = &build.machine_code.as_ref()?.by_statement;
        Some(
            built
                .statements
                .enumerate()
                .filter_map(|(number, statement)| Some((number, code.get(&statement)?))),
        )
    }

    /// The messages with their statements in `document`, in order.
    pub fn messages(&self, document: &Document) -> Vec<Message> {
        // A function is also built while it is being typed, and errors are for what was saved.
        let saved = self.builds.iter().filter(|build| build.is_of_module);
        let mut messages: Vec<_> = saved
            .flat_map(|build| build.messages_in(document))
            .collect();
        messages.sort_by_key(|message| message.statement);
        messages
    }
}

impl LocalBuild {
    pub fn attribution(&self, kernel: &str) -> Option<Attribution> {
        let record = Arc::new(
            self.profile
                .kernels
                .iter()
                .find(|record| record.name == kernel)?
                .clone(),
        );
        let path = Path::new(&self.label).into();
        let format = self.profile.format;
        Some(Attribution {
            path,
            format,
            is_simulated: false,
            record,
            entries: 1,
            doubt: None,
        })
    }

    /// The function as it was built, if it is still the same in `document`.
    fn unchanged(&self, document: &Document, function: &Function) -> Option<Function> {
        let built = (!self.statements.is_empty())
            .then(|| counterpart(document, function, &self.document))??;
        let same =
            || hashes(document, &function.statements).eq(hashes(&self.document, &built.statements));
        let is_current = std::ptr::eq(document, &*self.document) || same();
        (self.statements.contains(&built.statements.start) && is_current).then_some(built)
    }

    /// A message whose statement was edited is left out.
    fn messages_in(&self, document: &Document) -> Vec<Message> {
        let follow = |message: &Message| {
            let (old, new) = match self.document.function_at(message.statement) {
                Some(old) => (
                    old.statements.clone(),
                    counterpart(&self.document, &old, document)?.statements,
                ),
                None => (
                    0..self.document.statement_count(),
                    0..document.statement_count(),
                ),
            };
            let same = |pair: &(u64, u64)| pair.0 == pair.1;
            let before = message.statement - old.start;
            let after = old.end - message.statement;
            let pairs = || (hashes(&self.document, &old), hashes(document, &new));
            let statement = if std::ptr::eq(document, &*self.document) {
                message.statement
            } else if pairs()
                .0
                .zip(pairs().1)
                .take(before + 1)
                .take_while(same)
                .count()
                > before
            {
                new.start + before
            } else if pairs()
                .0
                .rev()
                .zip(pairs().1.rev())
                .take(after)
                .take_while(same)
                .count()
                == after
            {
                new.end - after
            } else {
                return None;
            };
            Some(Message {
                statement,
                ..message.clone()
            })
        };
        self.messages.iter().filter_map(follow).collect()
    }
}

/// The function with this name in `other`. Each module of a dump may have one.
fn counterpart(document: &Document, function: &Function, other: &Document) -> Option<Function> {
    let nth = document
        .find_functions(&function.name)
        .iter()
        .position(|own| own.statements == function.statements)?;
    other.find_functions(&function.name).into_iter().nth(nth)
}

fn hashes<'a>(
    document: &'a Document,
    range: &Range<usize>,
) -> impl DoubleEndedIterator<Item = u64> + use<'a> {
    document
        .statements(range.clone())
        .map(|statement| statement.hash())
}
