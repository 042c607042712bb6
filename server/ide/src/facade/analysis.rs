//! All that is known of one file at one moment.

use std::cell::{OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use ptx::Function;
use ropey::Rope;
use workspace::CatalogLoader;

use crate::listing_view::{ListingLines, ListingView};
use crate::program::{Program, Text};
use crate::source::SourceView;
use crate::source::lines::{MeasuredText, SourceLines};
use crate::{Settings, View};

pub struct Analysis {
    /// Empty for a file that is open in an editor.
    pub path: PathBuf,
    pub program: Program,
    pub settings: Arc<Settings>,
    /// The symbol of the one kernel that the answers are about.
    pub kernel: Option<String>,
    /// For a CUDA or Python file. The lines of all answers count in this text.
    pub(super) source_text: Option<Rope>,
    source_lines: OnceCell<Arc<SourceLines>>,
    /// For machine code that is open, with its present text.
    listing: Option<(Arc<ListingView>, Rope)>,
    /// Names are shown from this folder.
    pub(super) root: Option<PathBuf>,
    /// It finds source files when an answer quotes them.
    pub(super) loader: RefCell<CatalogLoader>,
}

impl Analysis {
    /// Of a PTX text that is open.
    pub fn of_view(view: Arc<View>) -> Self {
        let settings = view.settings.clone();
        Self::new(Program::of_view(view), settings)
    }

    /// Of a source file that is open, and may have been edited since `view` was made. Without a
    /// view nothing is known of it yet.
    pub fn of_source(view: Option<Arc<SourceView>>, text: Rope, settings: Arc<Settings>) -> Self {
        let program = match &view {
            Some(view) => view.program.clone(),
            None => Program::new(Default::default(), &settings),
        };
        Self {
            source_lines: view
                .map(|view| view.lines(&text).into())
                .unwrap_or_default(),
            source_text: Some(text),
            ..Self::new(program, settings)
        }
    }

    /// Of machine code that is open.
    pub fn of_listing(view: Arc<ListingView>, text: Rope) -> Self {
        let settings = view.settings.clone();
        let mut program = Program::new(Default::default(), &settings);
        program.loose_kernels.extend(view.kernel.clone());
        Self {
            listing: Some((view, text)),
            ..Self::new(program, settings)
        }
    }

    pub(super) fn listing(&self) -> Option<ListingLines<'_>> {
        self.listing.as_ref().map(|(view, text)| view.on(text))
    }

    pub(super) fn new(program: Program, settings: Arc<Settings>) -> Self {
        Self {
            path: PathBuf::new(),
            program,
            settings,
            kernel: None,
            source_text: None,
            source_lines: OnceCell::new(),
            listing: None,
            root: None,
            loader: RefCell::default(),
        }
    }

    /// By its exact or demangled name, else by a unique part of that. `None` is all kernels.
    pub fn for_kernel(mut self, name: Option<&str>) -> Result<Self> {
        if let Some(name) = name {
            self.kernel = Some(self.program.find_kernel(name)?);
            self.source_lines.take();
        }
        Ok(self)
    }

    pub fn wants(&self, kernel: &str) -> bool {
        self.kernel.as_ref().is_none_or(|wanted| wanted == kernel)
    }

    /// Each text with the one entry that was asked for, or with `None` for all of it.
    pub fn selection(&self) -> Vec<(&Text, Option<&Function>)> {
        let mut selection = Vec::new();
        for text in &self.program.texts {
            if self.kernel.is_none() {
                selection.push((text, None));
                continue;
            }
            let wanted = text.entries().filter(|entry| self.wants(&entry.name));
            selection.extend(wanted.map(|entry| (text, Some(entry))));
        }
        selection
    }

    /// The figures on the lines of a source file. `None` for any other file.
    pub fn source_lines(&self) -> Option<&SourceLines> {
        let text = self.source_text.as_ref()?;
        Some(self.source_lines.get_or_init(|| {
            let kernel = self.kernel.as_deref();
            let measured = MeasuredText::new(&self.program, kernel);
            Arc::new(SourceLines::new(
                &self.program,
                measured.as_ref(),
                text,
                kernel,
            ))
        }))
    }

    pub fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        let inside = self
            .root
            .as_ref()
            .and_then(|root| path.strip_prefix(root).ok());
        inside.unwrap_or(path)
    }
}
