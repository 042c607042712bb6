//! Connects the library's service to standard input and output, through `framing`.

use std::future::poll_fn;
use std::io::{self, BufReader};
use std::task::Poll;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, SinkExt, StreamExt, poll};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::mpsc;
use tower_lsp_server::jsonrpc::{Error, Id, Request, Response};
use tower_lsp_server::ls_types::{MessageType, Uri};
use tower_lsp_server::{ClientSocket, LspService};
use tower_service::Service;

use super::mending::{self, Spellings};
use super::server::Server;
use super::{framing, notifications};

/// How long the last answers may take once the client has hung up.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);

enum Incoming {
    /// Or a notification.
    Request(Request),
    Response(Response),
    /// With the cause.
    Unreadable(String),
    /// The text of this document is still on its way.
    Coming(Uri),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Outgoing {
    Request(Request),
    Response(Response),
}

/// Returns on `exit`, or at the end of the input.
pub async fn serve(mut service: LspService<Server>, mut socket: ClientSocket) {
    let spellings = Spellings::default();
    let mut input = start_reading(spellings.clone());
    let (output, outgoing) = mpsc::unbounded_channel();
    let writing = tokio::task::spawn_blocking(move || write_all(outgoing, &spellings));
    let session = service.inner().session.clone();

    let mut running = FuturesUnordered::new();
    loop {
        let response = tokio::select! {
            biased;
            Some(request) = socket.next() => {
                let _ = output.send(Outgoing::Request(request));
                None
            }
            Some(response) = running.next() => response,
            message = input.recv() => match message {
                None => break,
                Some(Incoming::Request(request)) if request.method() == "exit" => {
                    running.clear();
                    break;
                }
                Some(Incoming::Request(request)) => {
                    // Up to its first `await` a handler runs before the next message is looked at.
                    let mut handler = call(&mut service, request).await.boxed();
                    match poll!(&mut handler) {
                        Poll::Ready(response) => response,
                        Poll::Pending => {
                            running.push(handler);
                            None
                        }
                    }
                }
                Some(Incoming::Response(response)) => {
                    let _ = socket.send(response).await;
                    None
                }
                Some(Incoming::Unreadable(cause)) => {
                    session.client.show(MessageType::ERROR, format!("A message was ignored: {cause}."));
                    Some(Response::from_error(Id::Null, Error::parse_error()))
                }
                Some(Incoming::Coming(uri)) => {
                    notifications::expect(&session, &uri);
                    None
                }
            },
        };
        respond(response, &mut socket, &output);
    }

    let finish = async move {
        while let Some(response) = running.next().await {
            respond(response, &mut socket, &output);
        }
        drop(output);
        writing.await
    };
    let _ = tokio::time::timeout(EXIT_TIMEOUT, finish).await;
}

/// Gives the handler, which has not started yet.
async fn call(
    service: &mut LspService<Server>,
    request: Request,
) -> impl Future<Output = Option<Response>> + use<> {
    let id = request.id().cloned();
    // It fails only after `exit`, and then so does the call.
    let _ = poll_fn(|context| service.poll_ready(context)).await;
    service.call(request).map(|result| match result {
        Ok(Some(response)) => Some(response),
        // The library leaves an unknown `$/` request without an answer.
        _ => id.map(|id| Response::from_error(id, Error::method_not_found())),
    })
}

/// What a handler has told the client goes out before its response.
fn respond(
    response: Option<Response>,
    socket: &mut ClientSocket,
    output: &mpsc::UnboundedSender<Outgoing>,
) {
    while let Some(Some(request)) = socket.next().now_or_never() {
        let _ = output.send(Outgoing::Request(request));
    }
    if let Some(response) = response {
        let _ = output.send(Outgoing::Response(response));
    }
}

fn start_reading(spellings: Spellings) -> mpsc::Receiver<Incoming> {
    let (sender, receiver) = mpsc::channel(16);
    std::thread::spawn(move || {
        // A large file passes slowly through a pipe of the usual 64 KiB.
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(io::stdin(), 1 << 20);
        let mut input = BufReader::new(io::stdin().lock());
        while let Ok(message) = framing::read(&mut input, |uri| {
            _ = sender.blocking_send(Incoming::Coming(uri))
        }) {
            let message = message.and_then(|message| decode(message, &spellings));
            if sender
                .blocking_send(message.unwrap_or_else(Incoming::Unreadable))
                .is_err()
            {
                break;
            }
        }
    });
    receiver
}

fn decode(mut message: Value, spellings: &Spellings) -> Result<Incoming, String> {
    spellings.escape_uris(&mut message);
    let message = mending::strict(message).ok_or("it is no JSON object")?;
    let decoded = match message.get("method") {
        Some(_) => serde_json::from_value(message).map(Incoming::Request),
        None => serde_json::from_value(message).map(Incoming::Response),
    };
    decoded.map_err(|error| error.to_string())
}

fn write_all(
    mut messages: mpsc::UnboundedReceiver<Outgoing>,
    spellings: &Spellings,
) -> io::Result<()> {
    let mut output = io::stdout().lock();
    while let Some(message) = messages.blocking_recv() {
        framing::write(
            &mut output,
            &spellings.restore(serde_json::to_string(&message)?),
        )?;
    }
    Ok(())
}
