//! The refresh loop's work for one open file: selecting, telling the client, and starting ptxas and
//! the diagnostics.

use std::sync::{Arc, Weak};
use std::time::Instant;

use ide::View;
use ide::estimates::Estimator;
use ide::facade::select_logged;
use ide::listing_view::ListingView;
use ide::program::Program;
use ide::source::SourceView;
use ide::system::{Interest, Options, PendingAssembly, sources};
use ide::types::cancellation::Guard;
use ide::types::{
    Catalog, Choice, Document, Metric, Problem, Selection, SourceCode, Stamp, Subject, is_same_text,
};
use ide::{Settings, provenance};
use tower_lsp_server::ls_types::{MessageType, Uri};

use super::open_file::{Content, OpenFile};
use super::session::Session;
use super::snapshot::{PtxSnapshot, Snapshot};
use super::uris::name_of;
use super::{background, to_proto};

/// What the client has of one file, and what that was made from.
pub struct PublishedFile {
    pub uri: Uri,
    id: u64,
    selected_from: Option<Inputs>,
    pub has_near_run: bool,
    /// The runs of ptxas that a source file's PTX still needs.
    pub unassembled: Vec<PendingAssembly>,
    /// A PTX file with lines need not wait for the search of the workspace.
    has_lines: bool,
    status_is_due: bool,
    /// The patterns that the user has been told match nothing.
    warned: Vec<Problem>,
    /// With the count of edits that it holds for.
    has_gpu_code: Option<(u64, bool)>,
    /// What ptxas was last started with, and after how many saves.
    built_with: Option<(Options, u64)>,
    /// The count of edits then.
    built_edits: u64,
    /// The file on disk when the buffer was last seen to match it.
    matched_stamp: Option<Stamp>,
    /// The edits and settings that diagnostics were last started for.
    checked: Option<(u64, Arc<Settings>)>,
    checking: Guard,
    bugs: Arc<ide::bugs::Cache>,
    estimator: Estimator,
    /// The view of a PTX file that its estimates were last brought up to date for.
    estimated: Weak<View>,
}

#[derive(PartialEq)]
struct Inputs {
    revision: u64,
    code: Option<SourceCode>,
    edits: u64,
    requested_updates: u64,
    choice: Choice,
    settings: Arc<Settings>,
}

impl PublishedFile {
    pub fn new(uri: Uri, id: u64) -> Self {
        Self {
            uri,
            id,
            selected_from: None,
            has_near_run: false,
            unassembled: Vec::new(),
            has_lines: false,
            status_is_due: false,
            warned: Vec::new(),
            has_gpu_code: None,
            built_with: None,
            built_edits: 0,
            matched_stamp: None,
            checked: None,
            checking: Guard::default(),
            bugs: Arc::default(),
            estimator: Estimator::default(),
            estimated: Weak::new(),
        }
    }

    pub fn may_have_gpu_code(&mut self, file: &OpenFile) -> bool {
        let Content::Source { text, .. } = &file.content else {
            return true;
        };
        let Some(path) = &file.path else { return true };
        if let Some((edits, has_gpu_code)) = self.has_gpu_code
            && edits == file.edits
        {
            return has_gpu_code;
        }
        let has_gpu_code = sources::may_have_gpu_code(path, text);
        self.has_gpu_code = Some((file.edits, has_gpu_code));
        has_gpu_code
    }

    /// Does nothing if no input has changed.
    pub fn select(
        &mut self,
        session: &Arc<Session>,
        file: &OpenFile,
        interest: &Interest,
        catalog: &Catalog,
    ) {
        let settings = session.settings();
        let inputs = Inputs {
            revision: catalog.shared_revision,
            code: file
                .path
                .as_ref()
                .and_then(|it| catalog.code.get(it))
                .cloned(),
            edits: file.edits,
            requested_updates: file.requested_updates,
            choice: interest.choice.clone(),
            settings: settings.clone(),
        };
        let is_ptx = matches!(interest.subject, Subject::Ptx { .. });
        let has_new_estimates = !is_ptx && self.estimator.take_news();
        if self.selected_from.as_ref() == Some(&inputs) && !has_new_estimates {
            return;
        }
        self.selected_from = Some(inputs);
        let started = Instant::now();
        let selection = select_logged(catalog, interest, &name_of(&self.uri));
        self.has_near_run = selection.has_near_run();
        self.status_is_due = true;
        self.warn_of_empty_patterns(session, &selection);

        let has_changed = match &interest.subject {
            Subject::Source { .. } => {
                let baseline = session.state.lock().baselines.get(&self.uri).cloned();
                let mut program = Program::new(selection, &settings);
                self.estimator.update(&mut program, catalog, &session.jobs);
                self.show_source(session, SourceView::new(program, baseline))
            }
            Subject::Profile(_) => self.show_listing(session, selection, settings, catalog),
            Subject::Ptx { .. } => self.show_ptx(session, selection, settings),
        };
        tracing::info!(
            "{}: selected from catalog {} in {:.1?}",
            name_of(&self.uri),
            catalog.revision,
            started.elapsed()
        );
        if has_changed {
            session.client.refresh();
        }
    }

    /// Releases the requests that wait for this file, and sends its status. A file with no measured
    /// lines first waits for the search of the workspace.
    pub fn finish_update(
        &mut self,
        session: &Arc<Session>,
        requested_updates: u64,
        is_searched: bool,
    ) {
        if !self.status_is_due || !(is_searched || self.has_lines) {
            return;
        }
        self.status_is_due = false;
        self.update(session, |file| file.finished_updates = requested_updates);
        session.updates.send_replace(());
        let Some(snapshot) = Snapshot::take(session, &self.uri) else {
            return;
        };
        // Also when it is the same as before: clients take it as the sign to fetch hot lines again.
        session
            .client
            .status(&self.uri, to_proto::status(&snapshot));
        // The ranking is cached, so the first jump need not wait for it.
        if let Some(snapshot) = snapshot.ptx() {
            for run in snapshot.view.evidence.runs() {
                run.ranking(Metric::Cost);
            }
        }
    }

    /// ptxas runs on open, on save and on new settings. Diagnostics follow edits, settings and
    /// builds.
    pub fn build_and_check(&mut self, session: &Arc<Session>, catalog: &Catalog) {
        let Some(file) = self.update(session, |file| file.clone()) else {
            return;
        };
        let Some(view) = file.view() else { return };
        let mut has_new_builds = session.assembler.take_news(&self.uri);
        let wanted = view
            .settings
            .ptxas
            .enabled
            .then(|| (view.settings.ptxas_options(), file.saves));
        if self.was_reloaded(&file, &view.document, catalog) || self.built_with != wanted {
            match &wanted {
                Some((options, _)) => {
                    session
                        .assembler
                        .build_file(&self.uri, &view.document, options)
                }
                None => session.assembler.forget(&self.uri),
            }
            has_new_builds |= wanted.is_none();
            self.built_with = wanted;
            self.built_edits = file.edits;
        }
        if has_new_builds {
            self.show_builds(session, !view.builds.builds.is_empty());
        }

        let wanted = Some((file.edits, view.settings.clone()));
        if self.checked != wanted {
            let snapshot = Snapshot::take(session, &self.uri).and_then(Snapshot::ptx);
            let Some(snapshot) =
                snapshot.filter(|it: &PtxSnapshot| Arc::ptr_eq(it.document(), &view.document))
            else {
                return;
            };
            self.checked = wanted;
            self.checking =
                background::check(Snapshot::Ptx(snapshot), file.version, self.bugs.clone());
        }
    }

    /// Also releases the requests that wait for estimates.
    pub fn estimate(&mut self, session: &Session, catalog: &Catalog) {
        self.estimate_ptx(session, catalog);
        let is_busy = self.estimator.is_busy();
        let was_busy = self.update(session, |file| {
            std::mem::replace(&mut file.is_estimating, is_busy)
        });
        if was_busy == Some(true) && !is_busy {
            session.updates.send_replace(());
        }
    }

    /// Shows those that are ready, and starts those that are missing. Other files get theirs as they
    /// are selected.
    fn estimate_ptx(&mut self, session: &Session, catalog: &Catalog) {
        let Some(view) = self.update(session, |file| file.view().cloned()).flatten() else {
            return;
        };
        if !self.estimator.take_news() && self.estimated.ptr_eq(&Arc::downgrade(&view)) {
            return;
        }
        self.estimated = Arc::downgrade(&view);
        let estimates = self
            .estimator
            .update_view(view.clone(), catalog, &session.jobs);
        if !estimates.is_same(&view.estimates) {
            self.update(session, |file| {
                file.update_view(|view| view.with_estimates(estimates))
            });
            self.status_is_due = true;
            session.client.refresh();
        }
    }

    /// When a compiler rewrites an open file, editors load the new text and tell of no save.
    fn was_reloaded(&mut self, file: &OpenFile, document: &Document, catalog: &Catalog) -> bool {
        let Some(saved) = file
            .path
            .as_deref()
            .and_then(|path| catalog.texts.get(path))
        else {
            return false;
        };
        if self.matched_stamp == Some(saved.stamp) {
            return false;
        }
        let is_edited = file.edits != self.built_edits;
        let is_as_saved = saved.document.statement_count() == document.statement_count()
            && (!is_edited || is_same_text(saved.document.rope(), document.rope()));
        if is_as_saved && (is_edited || self.matched_stamp.is_none()) {
            self.matched_stamp = Some(saved.stamp);
        }
        is_as_saved && is_edited
    }

    pub fn close(&self, session: &Session, is_gone: bool) {
        if is_gone && self.checked.is_some() {
            session.assembler.forget(&self.uri);
            session
                .client
                .publish_diagnostics(&self.uri, Vec::new(), None);
        }
    }

    /// Says whether any figure may have changed.
    fn show_ptx(
        &mut self,
        session: &Session,
        mut selection: Selection,
        settings: Arc<Settings>,
    ) -> bool {
        let text = selection.texts.remove(0);
        self.has_lines = !text.evidence.joins.is_empty();
        let earlier = self.update(session, |file| {
            let earlier = file.view().cloned();
            file.update_view(|view| {
                view.with_evidence(text.evidence.clone(), &text.document, settings.clone())
            });
            earlier
        });
        let Some(earlier) = earlier.flatten() else {
            return false;
        };
        let has_other_evidence = !text.evidence.is_same(&earlier.evidence);
        // Notes on a built kernel use its profiles too, and bugs their launch.
        let is_used = !earlier.builds.builds.is_empty()
            || !text.evidence.kernels.is_empty()
            || !earlier.evidence.kernels.is_empty();
        if has_other_evidence && is_used {
            self.checked = None;
        }
        has_other_evidence || earlier.settings != settings
    }

    fn show_listing(
        &mut self,
        session: &Arc<Session>,
        selection: Selection,
        settings: Arc<Settings>,
        catalog: &Catalog,
    ) -> bool {
        let Some(Snapshot::Listing(earlier)) = Snapshot::take(session, &self.uri) else {
            return false;
        };
        let estimator = &mut self.estimator;
        let estimate = |kernel| estimator.update_kernel(kernel, &settings, catalog, &session.jobs);
        let layout = earlier.view.layout.clone();
        let selected = ListingView::new(layout, selection, settings.clone(), estimate);
        self.update(session, |file| {
            if let Content::Listing { view, .. } = &mut file.content {
                *view = Arc::new(selected);
            }
        });
        true
    }

    fn show_source(&mut self, session: &Arc<Session>, selected: SourceView) -> bool {
        let selected = Arc::new(selected);
        self.unassembled = selected.program.pending_assemblies();
        self.has_lines = selected.has_compiled();
        let earlier = self.update(session, |file| match &mut file.content {
            Content::Source { view, .. } => view.replace(selected.clone()),
            Content::Ptx(_) | Content::Listing { .. } => None,
        });
        let earlier = earlier.flatten();
        if let Some(missing) = selected.program.code.build.missing_compiler() {
            session.client.show_once(
                MessageType::WARNING,
                format!("Nothing can be built: {missing}."),
            );
        }
        let views = || earlier.iter().chain([&selected]);
        if views().any(|view| view.has_compiled() || view.program.code.build.is_on) {
            self.check_source(session);
        }
        views().any(|view| !view.program.texts.is_empty() || view.program.source.is_some())
    }

    fn check_source(&mut self, session: &Arc<Session>) {
        let file = self.update(session, |file| (file.edits, file.version));
        if let Some((edits, version)) = file
            && let Some(snapshot) = Snapshot::take(session, &self.uri)
        {
            self.checked = Some((edits, session.settings()));
            self.checking = background::check(snapshot, version, self.bugs.clone());
        }
    }

    fn show_builds(&mut self, session: &Session, had_builds: bool) {
        let builds = session.assembler.builds(&self.uri);
        let has_builds = !builds.builds.is_empty();
        self.update(session, |file| {
            file.update_view(|view| view.with_builds(builds))
        });
        if had_builds || has_builds {
            self.checked = None;
            self.status_is_due = true;
            session.client.refresh();
        }
    }

    fn warn_of_empty_patterns(&mut self, session: &Session, selection: &Selection) {
        let problems = selection.problems.iter().chain(
            selection
                .texts
                .iter()
                .flat_map(|text| &text.evidence.problems),
        );
        for problem in problems.filter(|problem| matches!(problem, Problem::NoMatch(_))) {
            if !self.warned.contains(problem) {
                self.warned.push(problem.clone());
                session
                    .client
                    .show(MessageType::WARNING, provenance::problem(problem));
            }
        }
    }

    /// `None` if the file has been closed since.
    fn update<T>(&self, session: &Session, change: impl FnOnce(&mut OpenFile) -> T) -> Option<T> {
        session
            .state
            .lock()
            .files
            .get_mut(&self.uri)
            .filter(|file| file.id == self.id)
            .map(change)
    }
}
