//! Every request computes in here: on another thread, until it is cancelled, and with a panic as an
//! error.

use ide::types::cancellation::{Guard, Stopped};
use tower_lsp_server::jsonrpc::{Error, ErrorCode, Result};
use tower_lsp_server::ls_types::Uri;

use super::client::without_links;
use super::uris::name_of;

const REQUEST_FAILED: ErrorCode = ErrorCode::ServerError(-32803);

/// `$/cancelRequest` drops this future, and with it the guard.
pub async fn guarded<T: Send + 'static>(
    uri: Option<&Uri>,
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T> {
    let guard = Guard::default();
    let token = guard.token();
    match tokio::task::spawn_blocking(move || token.run(work))
        .await
        .unwrap_or(Err(Stopped::Cancelled))
    {
        Ok(result) => result.map_err(failure),
        Err(Stopped::Cancelled) => Err(Error::request_cancelled()),
        Err(Stopped::Panicked(message)) => {
            let message = format!(
                "ptx-lsp failed on {}: {message}",
                uri.map_or("a request".into(), name_of)
            );
            tracing::error!("{message}");
            Err(failure(anyhow::anyhow!(message)))
        }
    }
}

pub fn failure(error: anyhow::Error) -> Error {
    Error {
        code: REQUEST_FAILED,
        message: without_links(&format!("{error:#}")).into(),
        data: None,
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn a_panic_is_an_error_that_names_the_file() {
        let uri = "untitled:k.ptx".parse().unwrap();
        let error = guarded::<()>(Some(&uri), || panic!("out of range"))
            .await
            .unwrap_err();
        assert!(
            error.message.contains("untitled:k.ptx") && error.message.contains("out of range"),
            "{error:?}"
        );
    }

    #[tokio::test]
    async fn a_request_that_is_dropped_stops_its_work() {
        let (started, has_started) = oneshot::channel();
        let (dropped, is_dropped) = oneshot::channel::<()>();
        let (went_on, has_gone_on) = oneshot::channel();
        let request = guarded(None, move || {
            started.send(()).unwrap();
            let _ = is_dropped.blocking_recv();
            ide::types::Document::new("ret;").statement(0);
            Ok(went_on.send(()))
        });
        tokio::select! {
            _ = request => panic!("it cannot end before it is dropped"),
            _ = has_started => {}
        }
        drop(dropped);
        assert!(has_gone_on.await.is_err());
    }
}
