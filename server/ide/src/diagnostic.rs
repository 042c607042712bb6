//! One thing that is wrong with a text.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;

/// More help nobody, and slow an editor down.
pub const MAX_DIAGNOSTICS: usize = 500;

#[derive(Debug, Clone, PartialEq)]
pub struct Diagnostic {
    pub range: Range<usize>,
    pub severity: Severity,
    pub code: &'static str,
    pub message: String,
    pub related: Option<Related>,
}

/// Another place in the same text that has a part in it.
#[derive(Debug, Clone, PartialEq)]
pub struct Related {
    pub range: Range<usize>,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Info,
}
