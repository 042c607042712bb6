//! Definitions, references, symbols, calls and folds in the protocol's types.

use ide::language::outline::{self, Item};
use ide::language::references::{self, Access};
use ide::language::{calls, definition, folding};
use ide::system::sources;
use ide::types::folder_of;
use tower_lsp_server::ls_types::*;

use super::positions::line_start;
use super::snapshot::PtxSnapshot;

pub fn definition(snapshot: &PtxSnapshot, offset: usize) -> Option<GotoDefinitionResponse> {
    let Some((_, chain)) = definition::source_lines(snapshot.document(), offset) else {
        let mut found = definition::definition(snapshot.document(), offset);
        // This is how an editor follows a hint's link to a load.
        let statement = snapshot.document().statement_at(offset);
        if found.is_empty()
            && statement.is_some_and(|it| it.is_instruction() && it.range().start == offset)
        {
            found.push(offset..offset);
        }
        return Some(
            found
                .into_iter()
                .map(|range| snapshot.location(range))
                .collect::<Vec<_>>()
                .into(),
        );
    };
    let session = &snapshot.session;
    let near = folder_of(snapshot.path.as_ref()?);
    let catalog = session.state.lock().catalog.clone();
    let location = |(file, line): &(std::sync::Arc<ide::types::SourceFile>, ide::types::Line)| {
        let path = sources::find(&file.path, near, &catalog)?;
        let start = line_start(*line);
        Some(Location::new(
            session.state.lock().uri_of(&path).ok()?,
            Range::new(start, start),
        ))
    };
    let found: Vec<_> = chain.iter().filter_map(location).collect();
    if found.is_empty()
        && let Some((file, _)) = chain.first()
    {
        // Editors ask for definitions as the mouse moves, so this is no pop-up.
        let message = format!(
            "{} is neither beside the PTX nor in the workspace",
            file.path
        );
        session.client.log(message);
    }
    Some(found.into())
}

pub fn declaration(snapshot: &PtxSnapshot, offset: usize) -> Option<GotoDefinitionResponse> {
    definition::declaration(snapshot.document(), offset)
        .map(|range| snapshot.location(range).into())
}

pub fn references(snapshot: &PtxSnapshot, offset: usize, with_declaration: bool) -> Vec<Location> {
    let found = references::references(snapshot.document(), offset, with_declaration);
    found
        .into_iter()
        .map(|reference| snapshot.location(reference.range))
        .collect()
}

pub fn highlights(snapshot: &PtxSnapshot, offset: usize) -> Vec<DocumentHighlight> {
    let highlight = |reference: references::Reference| {
        let kind = match reference.access {
            Access::Declaration => DocumentHighlightKind::TEXT,
            Access::Read => DocumentHighlightKind::READ,
            Access::Write => DocumentHighlightKind::WRITE,
        };
        DocumentHighlight {
            range: snapshot.range(reference.range),
            kind: Some(kind),
        }
    };
    references::highlights(snapshot.document(), offset)
        .into_iter()
        .map(highlight)
        .collect()
}

pub fn outline(snapshot: &PtxSnapshot) -> DocumentSymbolResponse {
    let items = outline::outline(snapshot.document()).into_iter();
    if snapshot.session.client.capabilities().nests_symbols {
        DocumentSymbolResponse::Nested(items.map(|item| nested(snapshot, item)).collect())
    } else {
        DocumentSymbolResponse::Flat(items.map(|item| flat(snapshot, item)).collect())
    }
}

pub fn search(snapshots: &[PtxSnapshot], query: &str) -> WorkspaceSymbolResponse {
    let of_file = |it| {
        outline::search(PtxSnapshot::document(it), query)
            .into_iter()
            .map(move |item| flat(it, item))
    };
    WorkspaceSymbolResponse::Flat(snapshots.iter().flat_map(of_file).collect())
}

pub fn function_at(snapshot: &PtxSnapshot, offset: usize) -> Option<Vec<CallHierarchyItem>> {
    calls::function_at(snapshot.document(), offset).map(|item| vec![callable(snapshot, item)])
}

pub fn incoming(snapshot: &PtxSnapshot, offset: usize) -> Vec<CallHierarchyIncomingCall> {
    let found = calls::incoming(snapshot.document(), offset)
        .into_iter()
        .map(|calls| with_sites(snapshot, calls));
    found
        .map(|(from, from_ranges)| CallHierarchyIncomingCall { from, from_ranges })
        .collect()
}

pub fn outgoing(snapshot: &PtxSnapshot, offset: usize) -> Vec<CallHierarchyOutgoingCall> {
    let found = calls::outgoing(snapshot.document(), offset)
        .into_iter()
        .map(|calls| with_sites(snapshot, calls));
    found
        .map(|(to, from_ranges)| CallHierarchyOutgoingCall { to, from_ranges })
        .collect()
}

pub fn folds(snapshot: &PtxSnapshot) -> Vec<FoldingRange> {
    let range = |fold: folding::Fold| FoldingRange {
        start_line: fold.first_line.index() as u32,
        end_line: fold.last_line.index() as u32,
        kind: fold.is_comment.then_some(FoldingRangeKind::Comment),
        ..Default::default()
    };
    folding::folds(snapshot.document())
        .into_iter()
        .map(range)
        .collect()
}

#[expect(deprecated, reason = "the field must be given")]
fn nested(snapshot: &PtxSnapshot, item: Item) -> DocumentSymbol {
    DocumentSymbol {
        name: item.name,
        detail: Some(item.detail),
        kind: snapshot
            .session
            .client
            .announced()
            .symbol_kind(kind(item.kind)),
        tags: None,
        deprecated: None,
        range: snapshot.range(item.range),
        selection_range: snapshot.range(item.name_range),
        children: Some(
            item.members
                .into_iter()
                .map(|member| nested(snapshot, member))
                .collect(),
        ),
    }
}

#[expect(deprecated, reason = "the field must be given")]
fn flat(snapshot: &PtxSnapshot, item: Item) -> SymbolInformation {
    let kind = snapshot
        .session
        .client
        .announced()
        .symbol_kind(kind(item.kind));
    let location = snapshot.location(item.name_range);
    SymbolInformation {
        name: item.name,
        kind,
        tags: None,
        deprecated: None,
        location,
        container_name: None,
    }
}

fn callable(snapshot: &PtxSnapshot, item: Item) -> CallHierarchyItem {
    CallHierarchyItem {
        name: item.name,
        kind: snapshot
            .session
            .client
            .announced()
            .symbol_kind(kind(item.kind)),
        tags: None,
        detail: Some(item.detail),
        uri: snapshot.uri.clone(),
        range: snapshot.range(item.range),
        selection_range: snapshot.range(item.name_range),
        data: None,
    }
}

fn with_sites(snapshot: &PtxSnapshot, calls: calls::Calls) -> (CallHierarchyItem, Vec<Range>) {
    (
        callable(snapshot, calls.function),
        calls
            .sites
            .into_iter()
            .map(|site| snapshot.range(site))
            .collect(),
    )
}

fn kind(kind: ide::types::SymbolKind) -> SymbolKind {
    match kind {
        ide::types::SymbolKind::Register | ide::types::SymbolKind::Variable => SymbolKind::VARIABLE,
        ide::types::SymbolKind::Parameter => SymbolKind::FIELD,
        ide::types::SymbolKind::Label => SymbolKind::KEY,
        ide::types::SymbolKind::Function => SymbolKind::FUNCTION,
    }
}
