//! The predictions for one kernel and the functions that it calls.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use ptx::{Document, Function};

use super::calls::Callee;
use super::prediction::Prediction;
use crate::code::ptx::Outside;

/// Statements are numbered from the kernel's header, so these last while its text does.
#[derive(Debug, Clone, Default)]
pub struct Predictions {
    /// The launch's own block shape, or the usual ones that they hold for.
    pub shapes: Vec<[u32; 3]>,
    pub is_shape_known: bool,
    /// Those of the kernel's own statements.
    pub by_statement: BTreeMap<u32, Prediction>,
    pub(super) in_callees: BTreeMap<u32, Prediction>,
    pub(super) callees: Vec<Callee>,
    pub(super) outside: Outside,
}

impl Predictions {
    /// Those in the kernel itself or in a function that it calls, each with its statement in the
    /// document.
    pub fn in_function<'a>(
        &'a self,
        function: &Function,
    ) -> impl Iterator<Item = (usize, &'a Prediction)> + use<'a> {
        let (all, numbers) = self.part_of(function);
        let header = function.statements.start;
        let first = numbers.start;
        all.range(numbers)
            .map(move |(number, prediction)| (header + (number - first) as usize, prediction))
    }

    pub fn at(&self, function: &Function, statement: usize) -> Option<&Prediction> {
        let (all, mut numbers) = self.part_of(function);
        all.get(&numbers.nth(statement.checked_sub(function.statements.start)?)?)
    }

    /// Those in the kernel and in all that it calls.
    pub fn all<'a>(
        &'a self,
        document: &'a Document,
        kernel: &'a Function,
    ) -> impl Iterator<Item = (usize, &'a Prediction)> {
        std::iter::once(kernel)
            .chain(self.callees(document, kernel))
            .flat_map(|function| self.in_function(function))
    }

    /// The device functions that the kernel was followed into.
    pub fn callees<'a>(
        &self,
        document: &'a Document,
        kernel: &Function,
    ) -> impl Iterator<Item = &'a Function> {
        let followed = self
            .callees
            .iter()
            .filter(|callee| !callee.numbers.is_empty());
        followed.filter_map(move |callee| callee.find(document, kernel))
    }

    /// The statement of the document that a [`Doubt`] names.
    pub fn statement(&self, document: &Document, kernel: &Function, number: u32) -> usize {
        let callee = self
            .callees
            .iter()
            .find(|callee| callee.numbers.contains(&number));
        let found = callee.and_then(|callee| {
            Some((
                callee.find(document, kernel)?,
                number - callee.numbers.start,
            ))
        });
        let (function, offset) = found.unwrap_or((kernel, number));
        function.statements.start + offset as usize
    }

    fn part_of(&self, function: &Function) -> (&BTreeMap<u32, Prediction>, Range<u32>) {
        match self
            .callees
            .iter()
            .find(|callee| callee.name == function.name)
        {
            _ if function.is_entry => (&self.by_statement, 0..u32::MAX),
            callee => (
                &self.in_callees,
                callee.map_or(0..0, |callee| callee.numbers.clone()),
            ),
        }
    }

    pub(super) fn name_strides(&mut self, document: &Document, kernel: &Function) {
        let mut own = std::mem::take(&mut self.by_statement);
        let mut called = std::mem::take(&mut self.in_callees);
        for prediction in own.values_mut().chain(called.values_mut()) {
            let origin = prediction
                .deciding_stride()
                .map(|number| self.statement(document, kernel, number));
            prediction.stride =
                origin.map(|origin| value_name(&document.statement(origin).text(), kernel));
        }
        self.by_statement = own;
        self.in_callees = called;
    }
}

/// Compilers put the kernel's symbol before a parameter's name, as in `transpose_param_2`.
pub fn short_parameter_name<'a>(name: &'a str, kernel: &Function) -> &'a str {
    name.strip_prefix(&*kernel.name)
        .and_then(|rest| rest.strip_prefix('_'))
        .unwrap_or(name)
}

/// What the statement reads, as in `n` or `param_2`.
fn value_name(statement: &str, kernel: &Function) -> Arc<str> {
    let operand = statement.rsplit(',').next().unwrap_or_default();
    short_parameter_name(
        operand.trim_matches(|c: char| c.is_whitespace() || "[];".contains(c)),
        kernel,
    )
    .into()
}
