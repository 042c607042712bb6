//! The handlers: each takes a snapshot, and hands it to one function of another file.

use std::sync::Arc;
use std::time::Duration;

use ide::types::cancellation;
use tower_lsp_server::jsonrpc::Result;
use tower_lsp_server::ls_types::request::{GotoDeclarationParams, GotoDeclarationResponse};
use tower_lsp_server::ls_types::*;
use tower_lsp_server::{Client, LanguageServer};

use super::announced::Announced;
use super::guard::guarded;
use super::session::Session;
use super::snapshot::{PtxSnapshot, Snapshot};
use super::uris::name_of;
use super::{announced, fixes};
use super::{
    capabilities, commands, editing, measured, navigation, notifications, opcodes, refresh,
};

/// How long hints wait for a file's profiles. After that the client is told to ask again.
const HINT_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Server {
    pub session: Arc<Session>,
}

impl Server {
    pub fn new(client: Client, no_ptxas: bool) -> Self {
        let (session, wakes) = Session::new(client, no_ptxas);
        refresh::start(session.clone(), wakes);
        Self { session }
    }

    fn announced(&self) -> &Announced {
        self.session.client.announced()
    }

    /// For what needs only the text of a PTX file. Any other file gets no answer.
    async fn on_text<T: Send + 'static>(
        &self,
        uri: &Uri,
        work: impl FnOnce(&PtxSnapshot) -> anyhow::Result<Option<T>> + Send + 'static,
    ) -> Result<Option<T>> {
        let Some(snapshot) = Snapshot::take(&self.session, uri).and_then(Snapshot::ptx) else {
            return Ok(None);
        };
        guarded(Some(uri), move || {
            if snapshot.document().is_ptx() {
                work(&snapshot)
            } else {
                Ok(None)
            }
        })
        .await
    }

    async fn at_position<T: Send + 'static>(
        &self,
        place: TextDocumentPositionParams,
        work: impl FnOnce(&PtxSnapshot, usize) -> Option<T> + Send + 'static,
    ) -> Result<Option<T>> {
        self.on_text(&place.text_document.uri, move |it| {
            Ok(work(it, it.offset(place.position)))
        })
        .await
    }

    /// For what needs profiles, on a PTX or a source file.
    async fn on_profiled<T: Send + 'static>(
        &self,
        uri: &Uri,
        work: impl FnOnce(Snapshot) -> Option<T> + Send + 'static,
    ) -> Result<Option<T>> {
        let Some(open) = Snapshot::take(&self.session, uri) else {
            return Ok(None);
        };
        let open = open.after_commands(HINT_TIMEOUT).await;
        guarded(Some(uri), move || Ok(work(open))).await
    }

    /// Notifications are applied at once and in order, so they run here and not on another thread.
    fn apply(&self, uri: &Uri, change: impl FnOnce(&Arc<Session>)) {
        if cancellation::surviving("a notification", || change(&self.session)).is_err() {
            self.session.client.show(
                MessageType::ERROR,
                format!("ptx-lsp failed on {}. Reopen the file.", name_of(uri)),
            );
        }
    }
}

impl LanguageServer for Server {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        // `mending::strict` has put the client's own parameters here.
        let params = params.initialization_options.unwrap_or_default();
        self.session.client.set_capabilities(&params);
        // Some clients send only `rootUri`.
        let folders = params["workspaceFolders"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|folder| &folder["uri"]);
        let roots = folders
            .chain([&params["rootUri"]])
            .filter_map(|uri| uri.as_str()?.parse().ok());
        notifications::change_roots(&self.session, &roots.collect::<Vec<_>>(), &[]);
        notifications::configure(&self.session, &params["initializationOptions"]);
        Ok(InitializeResult {
            capabilities: capabilities::of_server(
                self.session.encoding(),
                self.announced(),
                commands::names(),
                editing::legend(),
            ),
            server_info: Some(ServerInfo {
                name: "ptx-lsp".into(),
                version: Some(env!("CARGO_PKG_VERSION").into()),
            }),
            ..Default::default()
        })
    }

    async fn shutdown(&self) -> Result<()> {
        self.session.state.lock().has_shut_down = true;
        Ok(())
    }

    async fn did_change_configuration(&self, params: DidChangeConfigurationParams) {
        // Clients also send the settings of other servers, or none at all.
        if params.settings.get("ptx-lsp").is_some() {
            notifications::configure(&self.session, &params.settings);
        }
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        let uris = |folders: Vec<WorkspaceFolder>| {
            folders
                .into_iter()
                .map(|folder| folder.uri)
                .collect::<Vec<_>>()
        };
        notifications::change_roots(
            &self.session,
            &uris(params.event.added),
            &uris(params.event.removed),
        );
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        self.apply(&params.text_document.uri.clone(), |session| {
            notifications::open(session, params.text_document)
        });
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        self.apply(&params.text_document.uri.clone(), |session| {
            notifications::edit(session, params)
        });
    }

    async fn did_save(&self, params: DidSaveTextDocumentParams) {
        self.apply(&params.text_document.uri, |session| {
            notifications::save(session, &params.text_document.uri)
        });
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        notifications::close(&self.session, &params.text_document.uri);
    }

    async fn inlay_hint(&self, params: InlayHintParams) -> Result<Option<Vec<InlayHint>>> {
        self.session
            .state
            .lock()
            .note_in_view(&params.text_document.uri);
        self.on_profiled(&params.text_document.uri, move |open| {
            Some(measured::hints(&open, params.range))
        })
        .await
    }

    async fn inlay_hint_resolve(&self, mut hint: InlayHint) -> Result<InlayHint> {
        if let Some(uri) = hint
            .data
            .clone()
            .and_then(|data| serde_json::from_value::<Uri>(data).ok())
        {
            hint.tooltip = self
                .on_profiled(&uri, move |open| measured::tooltip(&open, hint.position))
                .await?;
        }
        Ok(hint)
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        let place = params.text_document_position_params;
        let hover = self
            .on_profiled(&place.text_document.uri, move |open| {
                measured::hover(&open, place.position)
            })
            .await?;
        Ok(hover.map(|hover| self.announced().hover(hover)))
    }

    async fn code_lens(&self, params: CodeLensParams) -> Result<Option<Vec<CodeLens>>> {
        self.on_profiled(&params.text_document.uri, |open| measured::lenses(&open))
            .await
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        let CodeActionContext {
            diagnostics, only, ..
        } = params.context;
        let position = params.range.start;
        let wants_fixes = announced::is_among(Some(&CodeActionKind::QUICKFIX), only.as_deref());
        let actions = move |open| {
            let mut actions = opcodes::fixes(&open, diagnostics);
            if wants_fixes {
                actions.extend(fixes::actions(&open, position));
            }
            actions.extend(measured::actions(&open, position));
            Some(actions)
        };
        let actions = self.on_profiled(&params.text_document.uri, actions).await?;
        Ok(actions.map(|actions| self.announced().actions(actions, only.as_deref())))
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<LSPAny>> {
        commands::execute(self.session.clone(), params).await?;
        Ok(None)
    }

    async fn goto_definition(
        &self,
        params: GotoDefinitionParams,
    ) -> Result<Option<GotoDefinitionResponse>> {
        self.at_position(params.text_document_position_params, navigation::definition)
            .await
    }

    async fn goto_declaration(
        &self,
        params: GotoDeclarationParams,
    ) -> Result<Option<GotoDeclarationResponse>> {
        self.at_position(
            params.text_document_position_params,
            navigation::declaration,
        )
        .await
    }

    async fn references(&self, params: ReferenceParams) -> Result<Option<Vec<Location>>> {
        let work = move |it: &PtxSnapshot, at| {
            Some(navigation::references(
                it,
                at,
                params.context.include_declaration,
            ))
        };
        self.at_position(params.text_document_position, work).await
    }

    async fn document_highlight(
        &self,
        params: DocumentHighlightParams,
    ) -> Result<Option<Vec<DocumentHighlight>>> {
        self.at_position(params.text_document_position_params, |it, at| {
            Some(navigation::highlights(it, at))
        })
        .await
    }

    async fn document_symbol(
        &self,
        params: DocumentSymbolParams,
    ) -> Result<Option<DocumentSymbolResponse>> {
        self.on_text(&params.text_document.uri, |it| {
            Ok(Some(navigation::outline(it)))
        })
        .await
    }

    async fn symbol(
        &self,
        params: WorkspaceSymbolParams,
    ) -> Result<Option<WorkspaceSymbolResponse>> {
        let snapshots = PtxSnapshot::take_all(&self.session);
        guarded(None, move || {
            Ok(Some(navigation::search(&snapshots, &params.query)))
        })
        .await
    }

    async fn prepare_call_hierarchy(
        &self,
        params: CallHierarchyPrepareParams,
    ) -> Result<Option<Vec<CallHierarchyItem>>> {
        self.at_position(
            params.text_document_position_params,
            navigation::function_at,
        )
        .await
    }

    async fn incoming_calls(
        &self,
        params: CallHierarchyIncomingCallsParams,
    ) -> Result<Option<Vec<CallHierarchyIncomingCall>>> {
        let name = params.item.selection_range.start;
        self.on_text(&params.item.uri, move |it| {
            Ok(Some(navigation::incoming(it, it.offset(name))))
        })
        .await
    }

    async fn outgoing_calls(
        &self,
        params: CallHierarchyOutgoingCallsParams,
    ) -> Result<Option<Vec<CallHierarchyOutgoingCall>>> {
        let name = params.item.selection_range.start;
        self.on_text(&params.item.uri, move |it| {
            Ok(Some(navigation::outgoing(it, it.offset(name))))
        })
        .await
    }

    async fn folding_range(&self, params: FoldingRangeParams) -> Result<Option<Vec<FoldingRange>>> {
        self.on_text(&params.text_document.uri, |it| {
            Ok(Some(
                it.session.client.announced().folds(navigation::folds(it)),
            ))
        })
        .await
    }

    async fn prepare_rename(
        &self,
        params: TextDocumentPositionParams,
    ) -> Result<Option<PrepareRenameResponse>> {
        self.on_text(&params.text_document.uri, move |it| {
            editing::prepare_rename(it, params.position).map(Some)
        })
        .await
    }

    async fn rename(&self, params: RenameParams) -> Result<Option<WorkspaceEdit>> {
        let place = params.text_document_position;
        self.on_text(&place.text_document.uri, move |it| {
            editing::rename(it, place.position, &params.new_name).map(Some)
        })
        .await
    }

    async fn completion(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        let found = self
            .at_position(params.text_document_position, editing::complete)
            .await?;
        Ok(found.map(|found| self.announced().completion(found)))
    }

    async fn signature_help(&self, params: SignatureHelpParams) -> Result<Option<SignatureHelp>> {
        let help = self
            .at_position(
                params.text_document_position_params,
                editing::signature_help,
            )
            .await?;
        Ok(help.map(|help| self.announced().signature_help(help)))
    }

    async fn semantic_tokens_full(
        &self,
        params: SemanticTokensParams,
    ) -> Result<Option<SemanticTokensResult>> {
        self.on_text(&params.text_document.uri, |it| {
            Ok(editing::tokens(it, None).map(Into::into))
        })
        .await
    }

    async fn semantic_tokens_range(
        &self,
        params: SemanticTokensRangeParams,
    ) -> Result<Option<SemanticTokensRangeResult>> {
        self.on_text(&params.text_document.uri, move |it| {
            Ok(editing::tokens(it, Some(params.range)).map(Into::into))
        })
        .await
    }
}
