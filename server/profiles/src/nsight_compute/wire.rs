//! The protobuf messages of a report, with only the fields in use.
//!
//! Text is declared as bytes: a path in a Windows code page is no reason to refuse a report.

use prost::Message;
use prost::bytes::Bytes;

#[derive(Message)]
pub struct FileHeader {
    #[prost(uint32, tag = "1")]
    pub version: u32,
}

#[derive(Message)]
pub struct BlockHeader {
    #[prost(uint32, tag = "1")]
    pub sources: u32,
    #[prost(uint32, tag = "2")]
    pub launches: u32,
    #[prost(message, optional, tag = "4")]
    pub names: Option<Names>,
    #[prost(uint64, tag = "5")]
    pub payload_bytes: u64,
    #[prost(message, optional, tag = "6")]
    pub process: Option<Process>,
    #[prost(uint32, tag = "7")]
    pub ranges: u32,
    #[prost(uint32, tag = "8")]
    pub command_lists: u32,
    #[prost(uint32, tag = "9")]
    pub graphs: u32,
}

#[derive(Message)]
pub struct Names {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub items: Vec<Bytes>,
}

#[derive(Message)]
pub struct Process {
    #[prost(uint64, tag = "1")]
    pub id: u64,
}

#[derive(Message)]
pub struct Source {
    #[prost(uint64, tag = "1")]
    pub reference: u64,
    #[prost(bytes = "bytes", tag = "4")]
    pub cubin: Bytes,
    /// The major version in the upper half and the minor in the lower.
    #[prost(uint32, tag = "6")]
    pub sm_version: u32,
    #[prost(message, optional, tag = "8")]
    pub files: Option<ImportedFiles>,
    #[prost(message, optional, tag = "9")]
    pub loaded: Option<LoadedFunctions>,
}

#[derive(Message)]
pub struct ImportedFiles {
    #[prost(message, repeated, tag = "1")]
    pub items: Vec<ImportedFile>,
}

#[derive(Message)]
pub struct ImportedFile {
    #[prost(bytes = "bytes", tag = "1")]
    pub path: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub text: Bytes,
}

#[derive(Message)]
pub struct LoadedFunctions {
    #[prost(message, repeated, tag = "1")]
    pub items: Vec<LoadedFunction>,
}

#[derive(Message)]
pub struct LoadedFunction {
    #[prost(bytes = "vec", tag = "1")]
    pub name: Vec<u8>,
    #[prost(uint64, tag = "2")]
    pub address: u64,
    #[prost(uint64, tag = "3")]
    pub symbol: u64,
}

#[derive(Message)]
pub struct Launch {
    #[prost(bytes = "bytes", tag = "5")]
    pub symbol: Bytes,
    #[prost(bytes = "bytes", tag = "6")]
    pub short_name: Bytes,
    #[prost(message, optional, tag = "10")]
    pub grid: Option<Shape>,
    #[prost(message, optional, tag = "11")]
    pub block: Option<Shape>,
    /// Left encoded, since most are never looked at.
    #[prost(bytes = "bytes", repeated, tag = "13")]
    pub metrics: Vec<Bytes>,
    #[prost(message, optional, tag = "15")]
    pub source: Option<Source>,
    #[prost(message, repeated, tag = "19")]
    pub rules: Vec<Rule>,
}

#[derive(Message)]
pub struct Shape {
    #[prost(uint64, tag = "1")]
    pub x: u64,
    #[prost(uint64, tag = "2")]
    pub y: u64,
    #[prost(uint64, tag = "3")]
    pub z: u64,
}

/// The first field of a [`Metric`].
#[derive(Message)]
pub struct MetricName {
    /// Index into the [`Names`] of all blocks together.
    #[prost(uint32, tag = "1")]
    pub index: u32,
}

#[derive(Message)]
pub struct Metric {
    #[prost(message, optional, tag = "2")]
    pub total: Option<Value>,
    #[prost(message, repeated, tag = "3")]
    pub instances: Vec<Instance>,
}

#[derive(Message)]
pub struct Instance {
    #[prost(message, optional, tag = "1")]
    pub key: Option<Value>,
    #[prost(message, optional, tag = "2")]
    pub value: Option<Value>,
}

/// The type of one metric differs between versions, so every number is accepted in every type.
#[derive(Message)]
pub struct Value {
    #[prost(bytes = "vec", optional, tag = "1")]
    pub text: Option<Vec<u8>>,
    #[prost(float, optional, tag = "2")]
    pub float: Option<f32>,
    #[prost(double, optional, tag = "3")]
    pub double: Option<f64>,
    #[prost(uint32, optional, tag = "4")]
    pub narrow: Option<u32>,
    #[prost(uint64, optional, tag = "5")]
    pub wide: Option<u64>,
}

#[derive(Message)]
pub struct Rule {
    #[prost(bytes = "bytes", tag = "2")]
    pub title: Bytes,
    #[prost(message, optional, tag = "3")]
    pub body: Option<RuleBody>,
    #[prost(message, repeated, tag = "5")]
    pub markers: Vec<Marker>,
}

#[derive(Message)]
pub struct RuleBody {
    #[prost(message, repeated, tag = "1")]
    pub items: Vec<RuleItem>,
}

#[derive(Message)]
pub struct RuleItem {
    #[prost(message, optional, tag = "1")]
    pub message: Option<RuleMessage>,
    #[prost(message, optional, tag = "10")]
    pub speedup: Option<Speedup>,
}

#[derive(Message)]
pub struct RuleMessage {
    #[prost(bytes = "bytes", tag = "1")]
    pub text: Bytes,
    #[prost(uint32, tag = "2")]
    pub kind: u32,
    #[prost(bytes = "bytes", tag = "4")]
    pub name: Bytes,
}

#[derive(Message)]
pub struct Speedup {
    #[prost(uint32, tag = "1")]
    pub kind: u32,
    #[prost(double, tag = "2")]
    pub percent: f64,
}

#[derive(Message)]
pub struct Marker {
    #[prost(uint32, tag = "1")]
    pub kind: u32,
    #[prost(uint64, tag = "3")]
    pub address: u64,
}

impl Value {
    /// Not a number, as old reports have for a resource that sets no limit, is unknown.
    pub fn number(&self) -> Option<f64> {
        let whole = self
            .wide
            .or(self.narrow.map(u64::from))
            .map(|whole| whole as f64);
        whole
            .or(self.double)
            .or(self.float.map(f64::from))
            .filter(|number| number.is_finite() && *number >= 0.0)
    }

    pub fn count(&self) -> Option<u64> {
        self.wide.or_else(|| Some(self.number()?.round() as u64))
    }
}

impl RuleMessage {
    pub const WARNING: u32 = 2;
    pub const OPTIMIZATION: u32 = 4;
}

impl Speedup {
    /// Of the whole kernel, not of one hardware unit.
    pub const GLOBAL: u32 = 2;
}

impl Marker {
    pub const AT_ADDRESS: u32 = 0;
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
