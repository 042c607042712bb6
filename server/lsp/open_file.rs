//! A file that is open in the editor: PTX, the CUDA or Python that it was compiled from, or the
//! machine code that it became.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use ide::View;
use ide::listing_view::ListingView;
use ide::source::SourceView;
use ide::types::{ChosenLaunch, Document, Subject};
use ropey::Rope;
use tower_lsp_server::ls_types::TextDocumentContentChangeEvent;

use super::positions::Encoding;

#[derive(Clone)]
pub struct OpenFile {
    /// Tells it from an earlier opening of the same file.
    pub id: u64,
    /// `None` for a text that is no file on this machine.
    pub path: Option<PathBuf>,
    /// The client's.
    pub version: i32,
    pub content: Content,
    pub launch: Option<ChosenLaunch>,
    pub edits: u64,
    pub saves: u64,
    /// Counts the changes whose result a request waits for, such as opening, saving and new
    /// settings.
    pub requested_updates: u64,
    /// How many of those the refresh loop has dealt with.
    pub finished_updates: u64,
    pub is_estimating: bool,
    /// When it was last opened, edited or asked for hints. Only such a file can be in view.
    pub used_at: Instant,
}

#[derive(Clone)]
pub enum Content {
    Ptx(Arc<View>),
    /// Other servers own its language; this one adds measurements.
    Source {
        text: Rope,
        view: Option<Arc<SourceView>>,
    },
    /// Machine code that this server, or an earlier one, wrote out.
    Listing {
        text: Rope,
        /// The report or cubin that it is from. Empty if that is unknown.
        origin: PathBuf,
        view: Arc<ListingView>,
    },
}

impl OpenFile {
    pub fn new(id: u64, path: Option<PathBuf>, version: i32, content: Content) -> Self {
        Self {
            id,
            path,
            version,
            content,
            launch: None,
            edits: 0,
            saves: 0,
            requested_updates: 1,
            finished_updates: 0,
            is_estimating: false,
            used_at: Instant::now(),
        }
    }

    pub fn has_pending_update(&self) -> bool {
        self.finished_updates < self.requested_updates
    }

    /// Its hot lines are then the estimated ones.
    pub fn is_unmeasured(&self) -> bool {
        match &self.content {
            Content::Ptx(view) => view.joins.is_empty(),
            Content::Source { view, .. } => view.as_ref().is_some_and(|it| it.has_compiled()),
            Content::Listing { view, .. } => view.report().is_none(),
        }
    }

    pub fn subject(&self) -> Subject {
        match &self.content {
            Content::Ptx(view) => Subject::Ptx {
                path: self.path.clone(),
                document: view.document.clone(),
            },
            Content::Source { text, .. } => Subject::Source {
                path: self.path.clone().unwrap_or_default(),
                text: text.clone(),
            },
            Content::Listing { origin, .. } => Subject::Profile(origin.clone()),
        }
    }

    pub fn view(&self) -> Option<&Arc<View>> {
        match &self.content {
            Content::Ptx(view) => Some(view),
            Content::Source { .. } | Content::Listing { .. } => None,
        }
    }

    /// Does nothing to a file that is not PTX.
    pub fn update_view(&mut self, change: impl FnOnce(&View) -> View) {
        if let Content::Ptx(view) = &mut self.content {
            *view = Arc::new(change(view));
        }
    }

    /// All of the changes or, with the reason, none.
    pub fn edit(
        &mut self,
        changes: &[TextDocumentContentChangeEvent],
        encoding: Encoding,
    ) -> Result<(), String> {
        match &mut self.content {
            Content::Ptx(view) => {
                *view = Arc::new(view.with_document(edited_ptx(&view.document, changes, encoding)?))
            }
            Content::Listing { text, .. } => *text = edited_text(text.clone(), changes, encoding)?,
            Content::Source { text, view } => {
                *text = edited_text(text.clone(), changes, encoding)?;
                // An undo may bring back a text that was measured.
                if view
                    .as_ref()
                    .is_some_and(|view| view.program.source.is_some())
                {
                    self.requested_updates += 1;
                }
            }
        }
        self.edits += 1;
        self.used_at = Instant::now();
        Ok(())
    }
}

fn edited_ptx(
    document: &Arc<Document>,
    changes: &[TextDocumentContentChangeEvent],
    encoding: Encoding,
) -> Result<Arc<Document>, String> {
    let mut document = document.clone();
    for change in changes {
        document = Arc::new(match change.range {
            None => Document::new(&change.text),
            range => document.edit(encoding.edited(document.rope(), range)?, &change.text),
        });
    }
    Ok(document)
}

fn edited_text(
    mut text: Rope,
    changes: &[TextDocumentContentChangeEvent],
    encoding: Encoding,
) -> Result<Rope, String> {
    for change in changes {
        let bytes = encoding.edited(&text, change.range)?;
        let start = text.byte_to_char(bytes.start);
        text.remove(start..text.byte_to_char(bytes.end));
        text.insert(start, &change.text);
    }
    Ok(text)
}
