//! What the server tells the client. No caller waits for an answer: the client may itself be
//! waiting for one.

use std::sync::OnceLock;
use std::time::Duration;

use futures_util::FutureExt;
use ide::items::without_unknowns;
use ide::words;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tower_lsp_server::ls_types::notification::Notification;
use tower_lsp_server::ls_types::{Diagnostic, MessageType, ProgressToken, ShowDocumentParams, Uri};

use super::announced::Announced;
use super::capabilities::ClientCapabilities;

const PROGRESS_DELAY: Duration = Duration::from_millis(500);

/// The library's client, for use from any thread and without `await`.
pub struct Client {
    inner: tower_lsp_server::Client,
    capabilities: OnceLock<ClientCapabilities>,
    announced: OnceLock<Announced>,
    shown_once: Mutex<Vec<String>>,
    pub runtime: Handle,
}

/// The progress ends when this is dropped.
pub struct Progress {
    _working: oneshot::Sender<()>,
}

enum StatusNotification {}

impl Notification for StatusNotification {
    type Params = Value;
    const METHOD: &'static str = "ptx-lsp/status";
}

impl Client {
    pub fn new(inner: tower_lsp_server::Client) -> Self {
        Self {
            inner,
            capabilities: OnceLock::new(),
            announced: OnceLock::new(),
            shown_once: Mutex::default(),
            runtime: Handle::current(),
        }
    }

    /// From the parameters of `initialize`.
    pub fn set_capabilities(&self, params: &Value) {
        self.capabilities
            .get_or_init(|| ClientCapabilities::new(params));
        self.announced.get_or_init(|| Announced::new(params));
    }

    pub fn announced(&self) -> &Announced {
        self.announced.get_or_init(Announced::default)
    }

    /// None at all until the client has told them.
    pub fn capabilities(&self) -> ClientCapabilities {
        self.capabilities.get().copied().unwrap_or_default()
    }

    pub fn show(&self, kind: MessageType, message: String) {
        self.send(|client| async move { client.show_message(kind, without_links(&message)).await });
    }

    pub fn show_once(&self, kind: MessageType, message: String) {
        let mut shown = self.shown_once.lock();
        if !shown.contains(&message) {
            shown.push(message.clone());
            self.show(kind, message);
        }
    }

    pub fn log(&self, message: String) {
        self.send(|client| async move { client.log_message(MessageType::INFO, message).await });
    }

    pub fn show_document(&self, params: ShowDocumentParams) {
        self.send(|client| async move { client.show_document(params).await });
    }

    pub fn publish_diagnostics(
        &self,
        uri: &Uri,
        diagnostics: Vec<Diagnostic>,
        version: Option<i32>,
    ) {
        let uri = uri.clone();
        self.send(
            |client| async move { client.publish_diagnostics(uri, diagnostics, version).await },
        );
    }

    /// Has the client ask for hints and lenses again.
    pub fn refresh(&self) {
        if self.capabilities().refreshes_hints {
            self.send(|client| async move { client.inlay_hint_refresh().await });
        }
        if self.capabilities().refreshes_lenses {
            self.send(|client| async move { client.code_lens_refresh().await });
        }
    }

    pub fn status(&self, uri: &Uri, status: Value) {
        let mut params = without_unknowns(status);
        params["uri"] = json!(uri);
        self.send(
            |client| async move { client.send_notification::<StatusNotification>(params).await },
        );
    }

    /// It shows only once the work has taken a moment.
    pub fn progress(&self, title: &'static str, message: String) -> Progress {
        let (working, ended) = oneshot::channel();
        if self.capabilities().shows_progress {
            self.runtime
                .spawn(show_progress(self.inner.clone(), title, message, ended));
        }
        Progress { _working: working }
    }

    /// The first poll queues the message. It is made here, so that messages leave in the order of
    /// the calls.
    fn send<F: Future<Output: Send> + Send + 'static>(
        &self,
        message: impl FnOnce(tower_lsp_server::Client) -> F,
    ) {
        let mut sending = message(self.inner.clone()).boxed();
        if sending.as_mut().now_or_never().is_none() {
            self.runtime.spawn(sending);
        }
    }
}

async fn show_progress(
    client: tower_lsp_server::Client,
    title: &'static str,
    message: String,
    mut ended: oneshot::Receiver<()>,
) {
    if tokio::time::timeout(PROGRESS_DELAY, &mut ended)
        .await
        .is_ok()
    {
        return;
    }
    let token = ProgressToken::String(format!("ptx-lsp/{}", client.next_request_id()));
    if client
        .create_work_done_progress(token.clone())
        .await
        .is_ok()
    {
        let progress = client
            .progress(token, title)
            .with_message(message)
            .begin()
            .await;
        let _ = ended.await;
        progress.finish().await;
    }
}

/// Editors make links of Markdown in a message, and a link can run a command.
pub fn without_links(message: &str) -> String {
    words::printable(message).replace("](", "] (")
}
