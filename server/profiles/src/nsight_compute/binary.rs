//! A cubin as it was loaded on the GPU, and the modules that its PTX texts become.

use std::sync::{Arc, LazyLock};

use base::Arch;
use base::file_name;
use regex::Regex;
use rustc_hash::FxHashMap;
use sass::cubin::{CodeAddress, Cubin, Function, Text};

use super::wire;
use crate::Module;
use crate::module_names::{ModuleNames, file_stem, safe_stem};

/// All the source records of one reference.
#[derive(Default)]
pub struct BinaryRecords {
    /// `None` if the report has no cubin, else the cubin or why it cannot be read.
    pub cubin: Option<Result<(Cubin, Vec<Text>), String>>,
    /// Tells a cubin that is stored again from another under the same reference.
    pub fingerprint: Option<u64>,
    pub arch: Option<Arch>,
    pub loaded: Vec<wire::LoadedFunction>,
}

pub struct Binary {
    pub cubin: Option<Result<Arc<Cubin>, String>>,
    pub arch: Option<Arch>,
    /// For each of the cubin's texts, its index among the profile's modules.
    pub modules: Arc<[usize]>,
    /// Sorted by address.
    loads: Vec<Load>,
}

/// Where a function's code ran.
#[derive(Clone, Copy)]
pub struct Load {
    address: u64,
    size: u64,
    place: CodeAddress,
}

/// The profile's modules. A text that was loaded several times is one module.
#[derive(Default)]
pub struct Modules {
    pub list: Vec<Module>,
    by_content: FxHashMap<(Arc<str>, Option<String>), usize>,
    names: ModuleNames,
}

impl Binary {
    pub fn new(records: BinaryRecords, modules: &mut Modules) -> Self {
        let BinaryRecords {
            cubin,
            arch,
            loaded,
            ..
        } = records;
        let mut loads = Vec::new();
        let mut indexes = Vec::new();
        let mut share = |(cubin, texts): (Cubin, Vec<Text>)| {
            indexes.extend(texts.into_iter().map(|text| modules.add(text)));
            Arc::new(cubin)
        };
        let cubin = cubin.map(|read| read.map(&mut share));
        if let Some(Ok(cubin)) = &cubin {
            let listed = loaded.iter().filter_map(|load| {
                let index = cubin.index_of(&wire::text(&load.name), Some(load.symbol))?;
                Some(Load::new(&cubin.functions()[index], load.address))
            });
            let stored = cubin
                .functions()
                .iter()
                .filter_map(|function| Some(Load::new(function, function.address?)));
            loads.extend(listed.chain(stored));
        }
        loads.sort_by_key(|load| (load.address, std::cmp::Reverse(load.size)));
        // A callee inside its kernel is found through the kernel.
        loads.dedup_by(|inner, outer| outer.place_of(inner.address).is_some());
        Self {
            cubin,
            arch,
            modules: indexes.into(),
            loads,
        }
    }

    pub fn readable(&self) -> Option<&Arc<Cubin>> {
        self.cubin.as_ref()?.as_ref().ok()
    }

    pub fn place_of(&self, address: u64) -> Option<CodeAddress> {
        let after = self.loads.partition_point(|load| load.address <= address);
        self.loads[..after].last()?.place_of(address)
    }
}

impl Load {
    pub fn new(function: &Function, address: u64) -> Self {
        Self {
            address,
            size: function.size,
            place: function.place,
        }
    }

    pub fn place_of(&self, address: u64) -> Option<CodeAddress> {
        let offset = address
            .checked_sub(self.address)
            .filter(|&offset| offset < self.size)?;
        self.place.plus(offset.try_into().ok()?)
    }
}

impl Modules {
    fn add(&mut self, text: Text) -> usize {
        // With `.loc` blanked, the same PTX can come from two source files.
        let key = (text.ptx.clone(), main_source(&text).map(String::from));
        if let Some(&index) = self.by_content.get(&key) {
            return index;
        }
        let name = self.names.unused(&stem(&text.ptx, key.1.as_deref()), "ptx");
        self.by_content.insert(key, self.list.len());
        self.list
            .push(Module::embedded(name, text.ptx, text.source_lines));
        self.list.len() - 1
    }
}

/// The file that most lines come from, a header only if there is nothing else.
fn main_source(text: &Text) -> Option<&str> {
    let mut counts = FxHashMap::<&str, usize>::default();
    for (file, _) in text
        .source_lines
        .iter()
        .filter_map(|line| line.chain.last())
    {
        *counts.entry(&file.path).or_default() += 1;
    }
    let is_header = |path: &str| {
        [".h", ".hpp", ".cuh"]
            .iter()
            .any(|ending| path.ends_with(ending))
    };
    counts
        .into_iter()
        .max_by_key(|&(path, lines)| (!is_header(path), lines, path))
        .map(|(path, _)| path)
}

/// The name of the only kernel, else of the source file.
fn stem(ptx: &str, source: Option<&str>) -> String {
    static ENTRY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)\.entry\s+([\w$]+)").unwrap());

    let entries: Vec<_> = ENTRY
        .captures_iter(ptx)
        .take(2)
        .map(|found| found.extract::<1>().1[0])
        .collect();
    let file = source.and_then(|path| file_name(path).split('.').next());
    match (&entries[..], file) {
        ([symbol], _) | ([symbol, ..], None) => file_stem(symbol),
        (_, file) => safe_stem(file.unwrap_or_default()),
    }
}
