//! What PTX files hold on disk.

use std::path::Path;
use std::sync::Arc;

use analysis::saved::SavedText;
use anyhow::Result;
use base::parallel;
use ptx::Document;

use super::CatalogLoader;
use crate::files;

impl CatalogLoader {
    /// For a PTX file that is not open. `given` is how messages name it.
    pub fn read_ptx(&mut self, path: &Path, given: &Path) -> Result<Arc<Document>> {
        let stamp = files::stamp(path);
        if let Some(saved) = self
            .draft
            .texts
            .get(path)
            .filter(|saved| Some(saved.stamp) == stamp)
        {
            return Ok(saved.document.clone());
        }
        let document = Arc::new(Document::new(&files::read_text(given)?));
        self.set_saved_text(
            path,
            stamp.map(|stamp| SavedText {
                stamp,
                document: document.clone(),
            }),
        );
        Ok(document)
    }

    /// It is the open snapshot itself where the file holds the same text.
    pub(super) fn keep_saved_text(&mut self, path: &Path, open: &Arc<Document>) {
        let stamp = files::stamp(path);
        if self.draft.texts.get(path).map(|saved| saved.stamp) == stamp {
            return;
        }
        let read = || {
            files::read_text(path)
                .map(|text| Arc::new(Document::new(&text)))
                .unwrap_or_else(|_| open.clone())
        };
        // The list of functions is wanted next, and takes about as long as the comparison.
        let is_saved = || {
            parallel::both(
                || files::holds(path, open.rope().chunks()),
                || open.functions(),
            )
            .0
        };
        let document = || if is_saved() { open.clone() } else { read() };
        self.set_saved_text(
            path,
            stamp.map(|stamp| SavedText {
                stamp,
                document: document(),
            }),
        );
    }

    fn set_saved_text(&mut self, path: &Path, saved: Option<SavedText>) {
        match saved {
            Some(saved) => self.draft.texts.insert(path.into(), saved),
            None => self.draft.texts.remove(path),
        };
        self.has_changed = true;
    }
}
