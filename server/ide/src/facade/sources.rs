//! The source files that an answer quotes.

use std::path::{Path, PathBuf};

use analysis::evidence::Evidence;
use analysis::saved::folder_of;
use base::SourceFile;
use ropey::Rope;
use workspace::{files, sources};

use super::analysis::Analysis;

impl Analysis {
    /// The name to show for a source file, and its text as it was compiled.
    pub fn source(&self, recorded: &SourceFile, evidence: &Evidence) -> (PathBuf, Option<Rope>) {
        let mut loader = self.loader.borrow_mut();
        let near = folder_of(&self.path);
        let mut found = sources::compiled(recorded, near, evidence, &loader.catalog());
        if found.1.is_none() {
            loader.list_workspace(near);
            found = sources::compiled(recorded, near, evidence, &loader.catalog());
        }
        (self.relative(&found.0).into(), found.1)
    }

    /// For a page that is passed on. A `.file` can name any file on the disk, so unless `allows_any`
    /// this gives only the report's own files and those in the current folder or the given file's.
    pub fn source_to_embed(
        &self,
        recorded: &SourceFile,
        evidence: &Evidence,
        allows_any: bool,
    ) -> Option<Rope> {
        let recordings = || evidence.candidates.iter().map(|it| &it.recording);
        if let Some(imported) = recordings().find_map(|recording| recording.imported(recorded)) {
            return Some(imported);
        }
        let (path, source) = self.source(recorded, evidence);
        let is_own = |path: &Path| {
            [Path::new("."), folder_of(&self.path)]
                .iter()
                .any(|folder| files::is_really_in(path, folder))
        };
        // A run keeps the text of the file that it found, which may be another.
        let mut located =
            recordings().filter_map(|recording| recording.sources.get(&recorded.path));
        let is_allowed = allows_any || is_own(&path) && located.all(|it| is_own(&it.path));
        if is_allowed { source } else { None }
    }
}
