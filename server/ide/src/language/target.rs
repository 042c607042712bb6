//! The symbol under the cursor, and the places that name it.

use std::ops::Range;

use ptx::{Document, Phrase, Resolver, Role, StatementKind, Symbol, SymbolKind, Word};

pub struct Target<'a> {
    pub document: &'a Document,
    pub name: String,
    pub word: Word,
    /// `None` where nothing in scope declares it, as in a fragment.
    pub symbol: Option<Symbol>,
}

impl<'a> Target<'a> {
    pub fn at(document: &'a Document, offset: usize) -> Option<Self> {
        let (phrase, word) = document
            .word_at(offset)
            .filter(|(_, word)| word.role.is_name())?;
        let symbol = resolve(&mut Resolver::new(document), &phrase, &word);
        let target = Self {
            document,
            name: phrase.text(&word).into(),
            word,
            symbol,
        };
        if target.symbol.is_some() || phrase.statement.is_some() {
            return Some(target);
        }
        // Debug sections name the labels and variables of functions, and their own labels.
        match target.declarations_in_module()[..] {
            [only] if document.statement_at(only).is_some() => Some(Self {
                word: target.word,
                ..Self::at(document, only)?
            }),
            _ => Some(target),
        }
    }

    /// Whether it is the `%r` of `%r<N>`, which stands for all of its registers.
    pub fn is_range(&self) -> bool {
        self.symbol
            .as_ref()
            .is_some_and(|symbol| symbol.count.is_some() && symbol.number.is_none())
    }

    pub fn is_in_statement(&self) -> bool {
        !self
            .document
            .statements_in(self.word.range.clone())
            .is_empty()
    }

    /// The bytes of its block or module. An undeclared name is looked for in its function.
    pub fn scope(&self) -> Range<usize> {
        let document = self.document;
        let statements = match &self.symbol {
            Some(symbol) if symbol.is_global => None,
            Some(symbol) => Some(symbol.scope.clone()),
            None if !self.is_in_statement() => None,
            None => document
                .statement_at(self.word.range.start)
                .and_then(|statement| {
                    let mut prototypes = document.prototypes(statement.index..statement.index + 1);
                    let is_parameter = matches!(self.word.role, Role::Declares(_));
                    let prototype = if is_parameter {
                        prototypes.next()
                    } else {
                        None
                    };
                    let function = prototype.or_else(|| document.function_at(statement.index));
                    function.map(|function| function.statements)
                }),
        };
        statements.map_or_else(
            || self.module(),
            |statements| bytes_of(document, statements),
        )
    }

    /// The bytes of its module, with the sections after the last statement.
    pub fn module(&self) -> Range<usize> {
        let document = self.document;
        let start = self.word.range.start;
        let next = document.statements_in(start..start).start;
        let statements = &document
            .module_of(next.saturating_sub(usize::from(!self.is_in_statement())))
            .statements;
        let start_of = |statement| match statement {
            _ if statement == document.statement_count() => document.rope().len_bytes(),
            _ => document.statement(statement).range().start,
        };
        (if statements.start == 0 {
            0
        } else {
            start_of(statements.start)
        })..start_of(statements.end)
    }

    /// Visits, in order, the words within the bytes and its scope that mean it.
    pub fn visit_in(&self, bytes: Range<usize>, mut visit: impl FnMut(&Phrase<'a>, &Word)) {
        let scope = self.scope();
        let is_range = self.is_range();
        let mut resolver = Resolver::new(self.document);
        let bytes = bytes.start.max(scope.start)..bytes.end.min(scope.end);
        // `%r07` is `%r7` too, but nobody writes it.
        self.document
            .find_words(&self.name, is_range, bytes, |phrase, word| {
                if !word.role.is_name() {
                    return;
                }
                let found = resolve(&mut resolver, phrase, word);
                let found = found.map(|symbol| Symbol {
                    number: if is_range { None } else { symbol.number },
                    ..symbol
                });
                if found == self.symbol {
                    visit(phrase, word);
                }
            });
    }

    /// As [`Self::visit_in`], for the whole module: debug sections name a function's labels from
    /// outside it.
    pub fn visit(&self, mut visit: impl FnMut(&Phrase<'a>, &Word)) {
        let scope = self.scope();
        let module = self.module();
        self.visit_in(scope.clone(), &mut visit);
        let is_local = |symbol: &Symbol| !symbol.is_global && symbol.kind != SymbolKind::Register;
        if self.symbol.as_ref().is_some_and(is_local) && self.declarations_in_module().len() == 1 {
            self.document
                .find_words(&self.name, false, scope.end..module.end, |phrase, word| {
                    if word.role == Role::Mention {
                        visit(phrase, word);
                    }
                });
        }
    }

    /// Where each declaration of its name starts, whatever the scope.
    pub fn declarations_in_module(&self) -> Vec<usize> {
        let mut starts = Vec::new();
        self.document
            .find_words(&self.name, false, self.module(), |_, word| {
                if matches!(word.role, Role::Declares(_)) {
                    starts.push(word.range.start);
                }
            });
        starts
    }
}

/// From the start of the first statement to the end of the last. There must be one.
pub fn bytes_of(document: &Document, statements: Range<usize>) -> Range<usize> {
    document.statement(statements.start).range().start
        ..document.statement(statements.end - 1).range().end
}

/// The declaration of a variable or a parameter on one line, without comments, initialiser and
/// other names.
pub fn declaration_text(document: &Document, name: &Range<usize>) -> Option<String> {
    let (phrase, _) = document.word_at(name.start)?;
    let words: Vec<_> = phrase.code().collect();
    let own = words.iter().position(|word| word.range == *name)?;
    let is_header = phrase.statement?.kind() == StatementKind::Header;
    let before = match is_header {
        true => words[..own]
            .rsplit(|word| matches!(word.role, Role::Mark(b'(' | b',')))
            .next()?,
        false => words[..own]
            .split(|word| matches!(word.role, Role::Declares(_)))
            .next()?,
    };
    let after = words[own..]
        .iter()
        .take_while(|word| !matches!(word.role, Role::Mark(b',' | b';' | b'=' | b')')));
    let mut text = String::new();
    for word in before {
        let is_joined =
            text.is_empty() || text.ends_with(['(', '[']) || matches!(word.role, Role::Mark(_));
        text.extend([if is_joined { "" } else { " " }, phrase.text(word)]);
    }
    Some(text + " " + &after.map(|word| phrase.text(word)).collect::<String>())
}

fn resolve(resolver: &mut Resolver, phrase: &Phrase, word: &Word) -> Option<Symbol> {
    let name = phrase.text(word);
    let offset = word.range.start;
    match word.role {
        Role::Declares(_) if phrase.count_after(word).is_some() => {
            resolver.resolve_range(name, offset)
        }
        // A prototype's parameter is in no scope, and must not pass for a global of its name.
        Role::Declares(kind) => resolver
            .resolve(name, offset)
            .filter(|symbol| symbol.kind == kind),
        _ => resolver.resolve(name, offset),
    }
}
