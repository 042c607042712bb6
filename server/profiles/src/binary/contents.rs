//! A binary as a profile: the resources of all its kernels, and the code of those that are asked
//! for.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Cursor, Read, Seek};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use base::{Arch, parallel};
use regex::bytes::Regex;
use sass::cubin::{self, Cubin};

use super::{FORMAT, Image, ImageKind, images, ptx_text};
use crate::{Counters, KernelRecord, MachineCode, Module, Profile};
use sass::images::DAMAGED;

/// The cubins and PTX that are held in memory at once.
pub const MAX_LOADED_BYTES: u64 = 64 << 20;

pub struct Binary {
    /// Starts the names of its PTX texts.
    stem: String,
    images: Vec<Image>,
    /// With the index of the image that each is in.
    kernels: Vec<(usize, KernelRecord)>,
    /// The kernels of which only the resources are read. They come after the others.
    without_code: Vec<KernelRecord>,
    note: Option<String>,
}

/// A binary that is in memory.
pub fn read(bytes: &[u8], stem: &str) -> Result<Profile> {
    Binary::list(|| Ok(Cursor::new(bytes)), stem)?.into_profile(&mut Cursor::new(bytes))
}

impl Binary {
    /// Reads every cubin once, and keeps none. Each of two cores opens the file for itself.
    pub fn list<File: Read + Seek>(
        open: impl Fn() -> Result<File> + Sync,
        stem: &str,
    ) -> Result<Self> {
        let images = images(&mut open()?)?;
        let units_with_cubins: BTreeSet<_> = of_kind(&images, ImageKind::Cubin)
            .map(|(_, image)| image.unit)
            .collect();
        let tells = |image: &Image| {
            image.kind == ImageKind::Cubin || !units_with_cubins.contains(&image.unit)
        };
        let telling: Vec<_> = images
            .iter()
            .enumerate()
            .filter(|(_, image)| tells(image))
            .collect();
        let (early, late) = telling.split_at(middle_by_size(&telling));
        let (early, late) =
            parallel::both(|| kernels_in(early, open()?), || kernels_in(late, open()?));
        let mut kernels = early?;
        kernels.append(&mut late?);
        Ok(Self {
            stem: stem.into(),
            images,
            kernels,
            without_code: Vec::new(),
            note: None,
        })
    }

    pub fn kernels(&self) -> impl Iterator<Item = &KernelRecord> {
        self.kernels.iter().map(|(_, kernel)| kernel)
    }

    pub fn retain(&mut self, is_wanted: impl Fn(&KernelRecord) -> bool) {
        self.kernels.retain(|(_, kernel)| is_wanted(kernel));
    }

    /// Of the cubins and the PTX of its kernels.
    pub fn code_bytes(&self) -> u64 {
        let own = self.kernels.iter().map(|&(image, _)| image);
        let needed: BTreeSet<_> = own.chain(self.sources().into_values()).collect();
        needed.iter().map(|&at| self.images[at].bytes).sum()
    }

    /// Has code read for one architecture, or for none.
    pub fn survey(&mut self, arch: Option<Arch>) {
        let others = self
            .kernels
            .extract_if(.., |(_, it)| arch.is_none() || it.arch != arch);
        self.without_code = others.map(|(_, kernel)| kernel).collect();
        self.note = Some(match arch {
            Some(arch) => format!(
                "It is large, so only its code for {arch} is judged, and no time is estimated. \
                 For the rest, choose a kernel with --kernel or an architecture with --arch."
            ),
            None => "It is large, so only the resources of its kernels are read.".into(),
        });
    }

    /// The PTX image that goes with each image of a kernel.
    fn sources(&self) -> BTreeMap<usize, usize> {
        let mut texts_by_unit = BTreeMap::<_, Vec<_>>::new();
        of_kind(&self.images, ImageKind::Ptx)
            .for_each(|(at, it)| texts_by_unit.entry(it.unit).or_default().push(at));
        let ptx_for = |image: &Image| {
            let of_unit = texts_by_unit.get(&image.unit)?.iter().copied();
            // A cubin is made from the newest PTX that is no newer than itself.
            of_unit
                .filter(|&at| self.images[at].arch <= image.arch)
                .max_by_key(|&at| self.images[at].arch)
        };
        let own: BTreeSet<_> = self.kernels.iter().map(|&(image, _)| image).collect();
        own.iter()
            .filter_map(|&at| Some((at, ptx_for(&self.images[at])?)))
            .collect()
    }

    /// With the kernels' machine code and PTX, unless that is too much.
    pub fn into_profile(mut self, file: &mut (impl Read + Seek)) -> Result<Profile> {
        let mut profile = Profile::new(FORMAT);
        profile.notes.extend(self.note.take());
        if self.code_bytes() > MAX_LOADED_BYTES {
            let note = "Its kernels have more than 64 MiB of code, so only their resources are read. Choose one with \
                        --kernel, and with --arch if need be, to see its code.";
            profile.notes.push(note.into());
        } else {
            self.load_code(file, &self.sources(), &mut profile)?;
        }
        profile.kernels = self.kernels.into_iter().map(|(_, kernel)| kernel).collect();
        profile.kernels.append(&mut self.without_code);
        Ok(profile)
    }

    /// `sources` has the PTX image that goes with each image of a kernel.
    fn load_code(
        &mut self,
        file: &mut (impl Read + Seek),
        sources: &BTreeMap<usize, usize>,
        profile: &mut Profile,
    ) -> Result<()> {
        let mut modules = BTreeMap::new();
        let mut bytes = Vec::new();
        for index in sources.values().copied().collect::<BTreeSet<_>>() {
            self.images[index].load(file, &mut bytes)?;
            modules.insert(index, profile.modules.len());
            let name = ptx_name(&self.stem, &self.images, &self.images[index]);
            profile
                .modules
                .push(Module::embedded(name, ptx_text(&bytes).into(), Vec::new()));
        }
        for kernels in self.kernels.chunk_by_mut(|a, b| a.0 == b.0) {
            let image = &self.images[kernels[0].0];
            let source = sources.get(&kernels[0].0).map(|source| modules[source]);
            kernels
                .iter_mut()
                .for_each(|(_, kernel)| kernel.module = source);
            if image.kind == ImageKind::Ptx {
                continue;
            }
            image.load(file, &mut bytes)?;
            let (cubin, texts) = Cubin::read(&bytes).with_context(|| unreadable(image))?;
            // The PTX in a fatbin has the line numbers of that in its cubin, and has kept its
            // `.loc` lines.
            let modules: Arc<[usize]> = match source {
                Some(source) if is_same_ptx(&texts, &profile.modules[source]) => [source].into(),
                _ => texts
                    .into_iter()
                    .map(|text| add_text(profile, &self.stem, text))
                    .collect(),
            };
            let cubin = Arc::new(cubin);
            for (_, record) in kernels {
                let Some(kernel) = cubin.index_of(&record.name, None) else {
                    continue;
                };
                let code =
                    MachineCode::new(cubin.clone(), kernel, modules.clone(), Counters::default());
                record.module = code
                    .ptx_line(code.function().place)
                    .map(|(module, _)| module)
                    .or(source);
                record.code = Some(Arc::new(code));
            }
        }
        Ok(())
    }
}

fn middle_by_size(images: &[(usize, &Image)]) -> usize {
    let all = images.iter().map(|(_, image)| image.bytes).sum::<u64>();
    let mut so_far = 0;
    let passes_half = |(_, image): &(usize, &Image)| {
        so_far += image.bytes;
        2 * so_far > all
    };
    images.iter().position(passes_half).unwrap_or(0)
}

/// Each with the index of its image.
fn kernels_in(
    images: &[(usize, &Image)],
    mut file: impl Read + Seek,
) -> Result<Vec<(usize, KernelRecord)>> {
    let mut kernels = Vec::new();
    let mut bytes = Vec::new();
    for &(index, image) in images {
        image.load(&mut file, &mut bytes)?;
        let records = match image.kind {
            ImageKind::Cubin => cubin::kernels(&bytes)
                .with_context(|| unreadable(image))?
                .into_iter()
                .map(super::record)
                .collect(),
            ImageKind::Ptx => entries(&bytes),
        };
        for record in records {
            kernels.push((
                index,
                KernelRecord {
                    arch: image.arch.or(record.arch),
                    unit: image.unit,
                    ..record
                },
            ));
        }
    }
    Ok(kernels)
}

/// A file name for one of a binary's PTX images.
pub fn ptx_name(stem: &str, all: &[Image], image: &Image) -> String {
    let has_several_units = all.first().map(|first| first.unit) != all.last().map(|last| last.unit);
    let unit = if has_several_units {
        format!("-{}", image.unit + 1)
    } else {
        String::new()
    };
    format!(
        "{stem}{unit}.{}.ptx",
        image.arch.map(|arch| arch.to_string()).unwrap_or_default()
    )
}

/// Within one unit, PTX for one target is the same PTX.
fn is_same_ptx(in_cubin: &[cubin::Text], in_fatbin: &Module) -> bool {
    fn target(ptx: &str) -> Option<&str> {
        ptx.split_once(".target")?.1.split_whitespace().next()
    }
    matches!(in_cubin, [only] if target(&only.ptx) == in_fatbin.text.as_deref().and_then(target))
}

fn add_text(profile: &mut Profile, stem: &str, text: cubin::Text) -> usize {
    let index = profile.modules.len();
    let name = if index == 0 {
        format!("{stem}.ptx")
    } else {
        format!("{stem}-{}.ptx", index + 1)
    };
    profile
        .modules
        .push(Module::embedded(name, text.ptx, text.source_lines));
    index
}

fn of_kind(images: &[Image], kind: ImageKind) -> impl Iterator<Item = (usize, &Image)> {
    images
        .iter()
        .enumerate()
        .filter(move |(_, image)| image.kind == kind)
}

fn unreadable(image: &Image) -> String {
    format!(
        "{DAMAGED}: the cubin at byte {} cannot be read",
        image.stored.start
    )
}

/// The kernels of PTX that was shipped with no cubin.
fn entries(ptx: &[u8]) -> Vec<KernelRecord> {
    static ENTRY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)\.entry\s+([\w$]+)").unwrap());
    let note = "The binary holds only PTX for it, which the driver compiles when the program starts. Write it out \
                with `ptx-lsp extract`, and give that for its registers.";
    let names = ENTRY
        .captures_iter(ptx)
        .map(|entry| String::from_utf8_lossy(&entry[1]).into_owned());
    names
        .map(|name| KernelRecord {
            name,
            notes: vec![note.into()],
            ..KernelRecord::default()
        })
        .collect()
}
