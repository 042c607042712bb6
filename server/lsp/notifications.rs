//! What the client tells the server. Each changes the state at once, and wakes the refresh loop.

use std::path::Path;
use std::sync::Arc;

use ide::View;
use ide::status::Status;
use ide::system::files;
use ide::types::listing;
use serde_json::Value;
use tower_lsp_server::ls_types::*;

use super::open_file::{Content, OpenFile};
use super::session::{Session, Wake};
use super::state::Root;
use super::uris::{name_of, path_of, spelled_path};

pub fn configure(session: &Session, value: &Value) {
    let mistakes = session.change(|state| {
        let (mut settings, mistakes) = state
            .settings
            .updated(value.get("ptx-lsp").unwrap_or(value));
        settings.ptxas.enabled &= !session.no_ptxas;
        settings.ptxas.path = settings
            .ptxas
            .path
            .map(|path| state.absolute(Path::new(&path), None).display().to_string());
        if settings != *state.settings {
            state.settings = Arc::new(settings);
            state.request_update_of_all();
        }
        mistakes
    });
    for mistake in mistakes {
        session.client.show(
            MessageType::ERROR,
            format!("A ptx-lsp setting is not applied. {mistake}"),
        );
    }
}

pub fn change_roots(session: &Session, added: &[Uri], removed: &[Uri]) {
    let removed: Vec<_> = removed.iter().filter_map(spelled_path).collect();
    session.change(|state| {
        state.roots.retain(|root| !removed.contains(&root.spelled));
        for root in added.iter().filter_map(Root::new) {
            if state.roots.iter().all(|known| known.real != root.real) {
                state.roots.push(root);
            }
        }
    });
}

pub fn open(
    session: &Session,
    TextDocumentItem {
        uri,
        language_id,
        version,
        text,
    }: TextDocumentItem,
) {
    close(session, &uri);
    let path = path_of(&uri);
    session.state.lock().respell_baseline(&uri);
    let is_ptx = language_id == "ptx" || path.as_deref().is_some_and(files::has_ptx_name);
    let content = if is_ptx && text.starts_with(listing::HEADING) {
        super::machine_code::content(session, path.as_deref(), &text)
    } else if is_ptx {
        // Profiles are read on one core while the text is scanned on the other.
        if let Some(path) = &path {
            session.signal.send(Wake::Opening(path.clone()));
        }
        session
            .client
            .status(&uri, serde_json::json!(Status::loading()));
        let baseline = session.state.lock().baselines.get(&uri).cloned();
        Content::Ptx(Arc::new(
            View::of_text(&text, session.settings()).with_baseline(baseline),
        ))
    } else if path.is_some() {
        Content::Source {
            text: text.as_str().into(),
            view: None,
        }
    } else {
        return;
    };
    session.change(|state| {
        state.openings += 1;
        let launch = path
            .as_ref()
            .and_then(|path| state.launches_to_open.remove(path));
        state.files.insert(
            uri,
            OpenFile {
                launch,
                ..OpenFile::new(state.openings, path, version, content)
            },
        );
    });
}

/// Has a PTX file's profiles read while its text is still coming.
pub fn expect(session: &Session, uri: &Uri) {
    let is_open = session.state.lock().files.contains_key(uri);
    if !is_open
        && let Some(path) = path_of(uri)
        && files::has_ptx_name(&path)
    {
        session.signal.send(Wake::Opening(path));
    }
}

pub fn edit(
    session: &Session,
    DidChangeTextDocumentParams {
        text_document,
        content_changes,
    }: DidChangeTextDocumentParams,
) {
    let mut state = session.state.lock();
    let Some(file) = state.files.get_mut(&text_document.uri) else {
        return;
    };
    let result = file.edit(&content_changes, session.encoding());
    if result.is_ok() {
        file.version = text_document.version;
    }
    drop(state);
    session.signal.send(Wake::Edited);
    if let Err(cause) = result {
        let name = name_of(&text_document.uri);
        session.client.show(
            MessageType::WARNING,
            format!("An edit of {name} was ignored: {cause}. Reopen the file."),
        );
    }
}

pub fn save(session: &Session, uri: &Uri) {
    if let Some(path) = path_of(uri) {
        session.signal.send(Wake::Saved(path));
    }
    session.change(|state| {
        if let Some(file) = state.files.get_mut(uri) {
            file.saves += 1;
            file.requested_updates += 1;
        }
    });
}

pub fn close(session: &Session, uri: &Uri) {
    if session.state.lock().files.remove(uri).is_some() {
        session.assembler.forget(uri);
        session.updates.send_replace(());
        session.signal.send(Wake::Requested);
    }
}
