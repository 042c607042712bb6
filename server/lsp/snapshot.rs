//! An open file as it was when a request came. Requests work on these, and never on the state.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ide::View;
use ide::facade::Analysis;
use ide::launches::{self, LaunchItem};
use ide::listing_view::{ListingLines, ListingView};
use ide::source::SourceView;
use ide::source::lines::SourceLines;
use ide::status::Status;
use ide::types::{Candidate, Document, Function};
use ropey::Rope;
use tower_lsp_server::ls_types::{self, Location, Position, Uri};

use super::open_file::{Content, OpenFile};
use super::session::Session;

pub enum Snapshot {
    Ptx(PtxSnapshot),
    Source(SourceSnapshot),
    Listing(ListingSnapshot),
}

pub struct ListingSnapshot {
    pub session: Arc<Session>,
    pub uri: Uri,
    pub text: Rope,
    pub view: Arc<ListingView>,
}

#[derive(Clone)]
pub struct PtxSnapshot {
    pub session: Arc<Session>,
    pub uri: Uri,
    pub path: Option<PathBuf>,
    pub view: Arc<View>,
}

pub struct SourceSnapshot {
    pub session: Arc<Session>,
    pub uri: Uri,
    pub text: Rope,
    pub view: Option<Arc<SourceView>>,
}

impl Snapshot {
    /// Take it before the handler's first `await`: after that, later edits may have been applied.
    pub fn take(session: &Arc<Session>, uri: &Uri) -> Option<Self> {
        let file = session.state.lock().files.get(uri)?.clone();
        let session = session.clone();
        let uri = uri.clone();
        Some(match file.content {
            Content::Ptx(view) => Self::Ptx(PtxSnapshot {
                session,
                uri,
                path: file.path,
                view,
            }),
            Content::Source { text, view } => Self::Source(SourceSnapshot {
                session,
                uri,
                text,
                view,
            }),
            Content::Listing { text, view, .. } => Self::Listing(ListingSnapshot {
                session,
                uri,
                text,
                view,
            }),
        })
    }

    /// The same text, with the effects of the commands sent before and with its profiles, if they
    /// come in time.
    pub async fn after_commands(self, timeout: Duration) -> Self {
        let _ = tokio::time::timeout(timeout, self.session().command_lock.lock()).await;
        self.with_profiles(timeout).await
    }

    /// For a command, which holds the command lock already.
    pub async fn with_profiles(self, timeout: Duration) -> Self {
        let is_ready = |file: &OpenFile| {
            let lacks_lines = file.is_estimating && file.is_unmeasured();
            !file.has_pending_update() && !lacks_lines
        };
        self.once(is_ready, timeout).await
    }

    /// Advice rests on them even where all is measured.
    pub async fn with_estimates(self, timeout: Duration) -> Self {
        self.once(|file| !file.is_estimating, timeout).await
    }

    async fn once(self, is_ready: impl Fn(&OpenFile) -> bool, timeout: Duration) -> Self {
        let session = self.session();
        let uri = self.uri();
        let mut updates = session.updates.subscribe();
        let is_up_to_date = |_: &()| session.state.lock().files.get(uri).is_none_or(&is_ready);
        let _ = tokio::time::timeout(timeout, updates.wait_for(is_up_to_date)).await;
        match (Self::take(session, uri), self) {
            (Some(Self::Ptx(latest)), Self::Ptx(own))
                if Arc::ptr_eq(latest.document(), own.document()) =>
            {
                Self::Ptx(latest)
            }
            (Some(Self::Ptx(latest)), Self::Ptx(own)) => Self::Ptx(PtxSnapshot {
                view: Arc::new(latest.view.with_document(own.document().clone())),
                ..own
            }),
            (Some(Self::Source(latest)), Self::Source(own)) => Self::Source(SourceSnapshot {
                text: own.text,
                ..latest
            }),
            (Some(Self::Listing(latest)), Self::Listing(own)) => Self::Listing(ListingSnapshot {
                text: own.text,
                ..latest
            }),
            (_, own) => own,
        }
    }

    pub fn analysis(&self) -> Analysis {
        match self {
            Self::Ptx(snapshot) => Analysis::of_view(snapshot.view.clone()),
            Self::Source(it) => {
                Analysis::of_source(it.view.clone(), it.text.clone(), it.session.settings())
            }
            Self::Listing(it) => Analysis::of_listing(it.view.clone(), it.text.clone()),
        }
    }

    pub fn ptx(self) -> Option<PtxSnapshot> {
        match self {
            Self::Ptx(snapshot) => Some(snapshot),
            Self::Source(_) | Self::Listing(_) => None,
        }
    }

    pub fn session(&self) -> &Arc<Session> {
        match self {
            Self::Ptx(snapshot) => &snapshot.session,
            Self::Source(snapshot) => &snapshot.session,
            Self::Listing(snapshot) => &snapshot.session,
        }
    }

    pub fn uri(&self) -> &Uri {
        match self {
            Self::Ptx(snapshot) => &snapshot.uri,
            Self::Source(snapshot) => &snapshot.uri,
            Self::Listing(snapshot) => &snapshot.uri,
        }
    }

    pub fn rope(&self) -> &Rope {
        match self {
            Self::Ptx(snapshot) => snapshot.document().rope(),
            Self::Source(snapshot) => &snapshot.text,
            Self::Listing(snapshot) => &snapshot.text,
        }
    }

    /// Its own, or those of the PTX that a source file became.
    pub fn views(&self) -> Vec<&View> {
        match self {
            Self::Ptx(snapshot) => vec![&snapshot.view],
            Self::Source(snapshot) => snapshot
                .view
                .iter()
                .flat_map(|view| view.program.views())
                .collect(),
            Self::Listing(_) => Vec::new(),
        }
    }

    pub fn entries(&self) -> Vec<(&View, &Function)> {
        match self {
            Self::Ptx(snapshot) => snapshot
                .view
                .entries()
                .map(|entry| (&*snapshot.view, entry))
                .collect(),
            Self::Source(snapshot) => snapshot
                .view
                .iter()
                .flat_map(|view| view.entries())
                .collect(),
            Self::Listing(_) => Vec::new(),
        }
    }

    /// The report that its launches are chosen in.
    pub fn report(&self) -> Option<&Candidate> {
        match self {
            Self::Ptx(snapshot) => launches::report(&snapshot.view),
            Self::Source(snapshot) => launches::report_of_source(&snapshot.view.as_ref()?.program),
            Self::Listing(snapshot) => snapshot.view.report(),
        }
    }

    pub fn launches(&self) -> Vec<LaunchItem> {
        match self {
            Self::Ptx(snapshot) => launches::of_text(&snapshot.view),
            Self::Source(snapshot) => {
                let views = snapshot.view.iter();
                views
                    .flat_map(|it| launches::of_source(&it.program))
                    .collect()
            }
            Self::Listing(snapshot) => snapshot.view.launches(),
        }
    }

    pub fn status(&self) -> Status {
        match self {
            Self::Ptx(snapshot) => Status::new(&snapshot.view.evidence),
            Self::Source(snapshot) => {
                let of_view = |view: &Arc<SourceView>| {
                    Status::of_source(&view.program, snapshot.lines().change)
                };
                snapshot.view.as_ref().map_or_else(Status::loading, of_view)
            }
            Self::Listing(snapshot) => snapshot.view.status(),
        }
    }
}

impl PtxSnapshot {
    /// Those of all open PTX files, in the order of their names.
    pub fn take_all(session: &Arc<Session>) -> Vec<Self> {
        let uris: Vec<_> = session.state.lock().files.keys().cloned().collect();
        uris.iter()
            .filter_map(|uri| Snapshot::take(session, uri)?.ptx())
            .collect()
    }

    /// Whether the text was edited or closed since.
    pub fn is_outdated(&self) -> bool {
        let state = self.session.state.lock();
        let latest = state.files.get(&self.uri).and_then(|file| file.view());
        latest.is_none_or(|latest| !Arc::ptr_eq(&latest.document, self.document()))
    }

    pub fn document(&self) -> &Arc<Document> {
        &self.view.document
    }

    pub fn offset(&self, position: Position) -> usize {
        self.session
            .encoding()
            .offset(self.document().rope(), position)
    }

    pub fn range(&self, bytes: Range<usize>) -> ls_types::Range {
        self.session.encoding().range(self.document().rope(), bytes)
    }

    pub fn location(&self, bytes: Range<usize>) -> Location {
        Location::new(self.uri.clone(), self.range(bytes))
    }
}

impl SourceSnapshot {
    pub fn lines(&self) -> Arc<SourceLines> {
        let lines = self.view.as_ref().map(|view| view.lines(&self.text));
        lines.unwrap_or_default()
    }
}

impl ListingSnapshot {
    pub fn lines(&self) -> ListingLines<'_> {
        self.view.on(&self.text)
    }
}
