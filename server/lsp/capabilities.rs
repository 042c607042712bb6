//! What the client and the server tell each other that they can do.

use serde_json::Value;
use tower_lsp_server::ls_types::*;

use super::announced::{Announced, lists};
use super::positions::Encoding;

/// Commands of the client, which it lists under `experimental.commands`.
pub const ASK_BLOCK_SIZE: &str = "ptx.setKernelBlockSize";
pub const ASK_BUILD: &str = "ptx.pickBuild";
pub const ASK_RECORD: &str = "ptx.record";
pub const ASK_PAIR: &str = "ptx.pairKernel";
pub const SAVE_OPCODE: &str = "ptx.allowOpcode";

#[derive(Clone, Copy, Default)]
pub struct ClientCapabilities {
    pub encoding: Encoding,
    pub refreshes_hints: bool,
    pub refreshes_lenses: bool,
    pub shows_documents: bool,
    pub shows_progress: bool,
    pub nests_symbols: bool,
    /// It has the commands of the lenses that ask the user something.
    pub prompts: bool,
    pub picks_builds: bool,
    /// It can run `ptx-lsp profile` in a terminal.
    pub records: bool,
    pub saves_opcodes: bool,
    pub process: Option<u32>,
}

impl ClientCapabilities {
    /// From the parameters of `initialize`. Only what is used is read, so a value of a later
    /// protocol costs nothing.
    pub fn new(params: &Value) -> Self {
        let all = &params["capabilities"];
        let has_command = |name| lists(&all["experimental"]["commands"], name);
        let process = params["processId"]
            .as_u64()
            .and_then(|process| process.try_into().ok());
        Self {
            encoding: if lists(&all["general"]["positionEncodings"], "utf-8") {
                Encoding::Utf8
            } else {
                Encoding::Utf16
            },
            refreshes_hints: all["workspace"]["inlayHint"]["refreshSupport"] == true,
            refreshes_lenses: all["workspace"]["codeLens"]["refreshSupport"] == true,
            // Helix does so without saying it.
            shows_documents: all["window"]["showDocument"]["support"] == true
                || params["clientInfo"]["name"] == "helix",
            shows_progress: all["window"]["workDoneProgress"] == true,
            nests_symbols: all["textDocument"]["documentSymbol"]["hierarchicalDocumentSymbolSupport"]
                == true,
            prompts: has_command(ASK_BLOCK_SIZE) && has_command(ASK_PAIR),
            picks_builds: has_command(ASK_BUILD),
            records: has_command(ASK_RECORD),
            saves_opcodes: has_command(SAVE_OPCODE),
            // A client in another container gives a number that means nothing here.
            process: process.filter(|&process| ide::system::is_running(process)),
        }
    }
}

pub fn of_server(
    encoding: Encoding,
    announced: &Announced,
    commands: Vec<String>,
    legend: SemanticTokensLegend,
) -> ServerCapabilities {
    let characters = |all: &str| Some(all.chars().map(String::from).collect());
    let rename = RenameOptions {
        prepare_provider: Some(true),
        work_done_progress_options: Default::default(),
    };
    ServerCapabilities {
        position_encoding: Some(match encoding {
            Encoding::Utf8 => PositionEncodingKind::UTF8,
            Encoding::Utf16 => PositionEncodingKind::UTF16,
        }),
        text_document_sync: Some(TextDocumentSyncCapability::Options(
            TextDocumentSyncOptions {
                open_close: Some(true),
                change: Some(TextDocumentSyncKind::INCREMENTAL),
                save: Some(TextDocumentSyncSaveOptions::Supported(true)),
                ..Default::default()
            },
        )),
        workspace: Some(WorkspaceServerCapabilities {
            workspace_folders: Some(WorkspaceFoldersServerCapabilities {
                supported: Some(true),
                change_notifications: Some(OneOf::Left(true)),
            }),
            ..Default::default()
        }),
        hover_provider: Some(true.into()),
        inlay_hint_provider: Some(OneOf::Right(InlayHintServerCapabilities::Options(
            InlayHintOptions {
                resolve_provider: Some(true),
                ..Default::default()
            },
        ))),
        code_lens_provider: Some(CodeLensOptions {
            resolve_provider: None,
        }),
        code_action_provider: Some(true.into()),
        definition_provider: Some(OneOf::Left(true)),
        declaration_provider: Some(DeclarationCapability::Simple(true)),
        references_provider: Some(OneOf::Left(true)),
        document_highlight_provider: Some(OneOf::Left(true)),
        document_symbol_provider: Some(OneOf::Left(true)),
        workspace_symbol_provider: Some(OneOf::Left(true)),
        call_hierarchy_provider: Some(true.into()),
        folding_range_provider: Some(true.into()),
        rename_provider: Some(if announced.prepares_renames() {
            OneOf::Right(rename)
        } else {
            OneOf::Left(true)
        }),
        completion_provider: Some(CompletionOptions {
            trigger_characters: characters(".%@$"),
            ..Default::default()
        }),
        signature_help_provider: Some(SignatureHelpOptions {
            trigger_characters: characters(" ,("),
            ..Default::default()
        }),
        semantic_tokens_provider: Some(
            SemanticTokensOptions {
                legend,
                range: Some(true),
                full: Some(SemanticTokensFullOptions::Bool(true)),
                ..Default::default()
            }
            .into(),
        ),
        execute_command_provider: Some(ExecuteCommandOptions {
            commands,
            ..Default::default()
        }),
        ..Default::default()
    }
}
