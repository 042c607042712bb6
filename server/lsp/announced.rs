//! Fits each answer to what the client announced that it understands.

use serde_json::Value;
use tower_lsp_server::ls_types::*;

use super::plain_text;

/// The handlers answer as if the client could do everything.
#[derive(Clone, Default)]
pub struct Announced(Value);

impl Announced {
    /// From the parameters of `initialize`.
    pub fn new(params: &Value) -> Self {
        Self(params["capabilities"]["textDocument"].clone())
    }

    pub fn prepares_renames(&self) -> bool {
        self.0["rename"]["prepareSupport"] == true
    }

    pub fn hover(&self, mut hover: Hover) -> Hover {
        if let HoverContents::Markup(content) = &mut hover.contents {
            fit_markup(content, &self.0["hover"]["contentFormat"]);
        }
        hover
    }

    pub fn completion(&self, mut response: CompletionResponse) -> CompletionResponse {
        let known = &self.0["completion"];
        let formats = &known["completionItem"]["documentationFormat"];
        // A client that lists its kinds copes with any other.
        let takes_any_kind = known["completionItemKind"]["valueSet"].is_array();
        let (CompletionResponse::Array(items)
        | CompletionResponse::List(CompletionList { items, .. })) = &mut response;
        for item in items {
            fit_documentation(&mut item.documentation, formats);
            let is_late_kind = matches!(
                item.kind,
                Some(CompletionItemKind::CONSTANT | CompletionItemKind::TYPE_PARAMETER)
            );
            if is_late_kind && !takes_any_kind {
                item.kind = Some(CompletionItemKind::VALUE);
            }
        }
        response
    }

    pub fn signature_help(&self, mut help: SignatureHelp) -> SignatureHelp {
        let known = &self.0["signatureHelp"]["signatureInformation"];
        let formats = &known["documentationFormat"];
        let takes_offsets = known["parameterInformation"]["labelOffsetSupport"] == true;
        for signature in &mut help.signatures {
            fit_documentation(&mut signature.documentation, formats);
            if known["activeParameterSupport"] != true {
                signature.active_parameter = None;
            }
            let units: Vec<_> = signature.label.encode_utf16().collect();
            for parameter in signature.parameters.iter_mut().flatten() {
                fit_documentation(&mut parameter.documentation, formats);
                if !takes_offsets
                    && let ParameterLabel::LabelOffsets([start, end]) = &parameter.label
                {
                    parameter.label = ParameterLabel::Simple(String::from_utf16_lossy(
                        &units[*start as usize..*end as usize],
                    ));
                }
            }
        }
        help
    }

    /// Those of the kinds asked for. A client that takes no action literals gets their commands.
    pub fn actions(
        &self,
        actions: Vec<CodeAction>,
        only: Option<&[CodeActionKind]>,
    ) -> CodeActionResponse {
        let takes_literals = self.0["codeAction"]["codeActionLiteralSupport"].is_object();
        let fit = |action: CodeAction| {
            if takes_literals {
                Some(action.into())
            } else {
                action.command.map(Into::into)
            }
        };
        actions
            .into_iter()
            .filter(|action| is_among(action.kind.as_ref(), only))
            .filter_map(fit)
            .collect()
    }

    pub fn folds(&self, mut folds: Vec<FoldingRange>) -> Vec<FoldingRange> {
        if let Some(limit) = self.0["foldingRange"]["rangeLimit"].as_u64() {
            folds.truncate(limit as usize);
        }
        folds
    }

    /// A label is a `Key`, which the first version of the protocol lacks.
    pub fn symbol_kind(&self, kind: SymbolKind) -> SymbolKind {
        let takes_any = self.0["documentSymbol"]["symbolKind"]["valueSet"].is_array();
        if kind == SymbolKind::KEY && !takes_any {
            SymbolKind::CONSTANT
        } else {
            kind
        }
    }
}

pub fn lists(list: &Value, wanted: &str) -> bool {
    list.as_array()
        .is_some_and(|items| items.iter().any(|item| item == wanted))
}

/// `quickfix` stands for `quickfix.opcode` too.
pub fn is_among(kind: Option<&CodeActionKind>, wanted: Option<&[CodeActionKind]>) -> bool {
    let Some(wanted) = wanted else {
        return true;
    };
    let kind = kind.map_or("", CodeActionKind::as_str);
    let covers = |wanted: &str| {
        wanted.is_empty()
            || kind
                .strip_prefix(wanted)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    wanted.iter().any(|wanted| covers(wanted.as_str()))
}

fn fit_markup(content: &mut MarkupContent, formats: &Value) {
    if !lists(formats, "markdown") {
        *content = MarkupContent {
            kind: MarkupKind::PlainText,
            value: plain_text::of_markdown(&content.value),
        };
    }
}

fn fit_documentation(documentation: &mut Option<Documentation>, formats: &Value) {
    if let Some(Documentation::MarkupContent(content)) = documentation {
        fit_markup(content, formats);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn actions_keep_to_the_kinds_asked_for_and_to_the_form_announced() {
        let action = |kind| CodeAction {
            kind,
            command: Some(Command::new("t".into(), "c".into(), None)),
            ..Default::default()
        };
        let all = || vec![action(None), action(Some(CodeActionKind::QUICKFIX))];
        let literals = json!({"codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": []}}}});
        let modern = Announced(literals);
        assert_eq!(
            json!(modern.actions(all(), Some(&[CodeActionKind::QUICKFIX]))),
            json!([all()[1]])
        );
        assert!(
            modern
                .actions(all(), Some(&[CodeActionKind::SOURCE]))
                .is_empty()
        );
        assert_eq!(
            json!(Announced::default().actions(all(), None))[0],
            json!({"title": "t", "command": "c"})
        );
    }

    #[test]
    fn an_old_client_gets_plain_text_and_parameters_by_name() {
        let parameter =
            json!({"label": [4, 5], "documentation": {"kind": "markdown", "value": "v"}});
        let help = serde_json::from_value(
            json!({"signatures": [{"label": "neg d, a", "parameters": [parameter]}]}),
        )
        .unwrap();
        assert_eq!(
            json!(Announced::default().signature_help(help))["signatures"][0]["parameters"][0],
            json!({"label": "d", "documentation": {"kind": "plaintext", "value": "v"}})
        );
    }
}
