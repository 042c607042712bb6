//! Repairs what real clients send and the protocol's types refuse, which would lose a document or
//! end the session.

use std::borrow::Cow;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use regex::{Captures, Regex};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use tower_lsp_server::ls_types::Uri;

const URI_FIELDS: [&str; 5] = ["uri", "rootUri", "other", "baseline", "data"];

/// The URIs that had to be escaped, as JSON strings, each with the client's own spelling.
#[derive(Clone, Default)]
pub struct Spellings(Arc<Mutex<FxHashMap<String, String>>>);

impl Spellings {
    /// A client knows its documents only by its own spelling.
    pub fn restore(&self, body: String) -> String {
        self.0
            .lock()
            .iter()
            .fold(body, |body, (escaped, own)| body.replace(escaped, own))
    }

    pub fn escape_uris(&self, value: &mut Value) {
        match value {
            Value::Array(items) => {
                for item in items {
                    self.escape_uris(item);
                }
            }
            Value::Object(fields) => {
                for (name, field) in fields {
                    if URI_FIELDS.contains(&name.as_str())
                        && let Some(escaped) = field.as_str().and_then(escaped_uri)
                    {
                        let own = std::mem::replace(field, escaped.into());
                        self.0.lock().insert(field.to_string(), own.to_string());
                    } else {
                        self.escape_uris(field);
                    }
                }
            }
            _ => {}
        }
    }
}

/// The message in the form that the library's types take. `None` if it is no object.
pub fn strict(mut message: Value) -> Option<Value> {
    let fields = message.as_object_mut()?;
    fields.retain(|_, field| !field.is_null());
    fields.insert("jsonrpc".into(), "2.0".into());
    match fields.get("method").and_then(Value::as_str) {
        // Some clients give it empty parameters.
        Some("shutdown") => _ = fields.remove("params"),
        // The library would refuse the session over one capability of a later protocol. So all the
        // parameters travel in the one field that it does not check, and `ClientCapabilities` reads
        // what it needs from there.
        Some("initialize") => {
            let params = fields.remove("params");
            fields.insert(
                "params".into(),
                json!({"capabilities": {}, "initializationOptions": params}),
            );
        }
        // A response needs an id, and a result unless it has an error.
        None => {
            fields.entry("id").or_insert(Value::Null);
            if !fields.contains_key("error") {
                fields.entry("result").or_insert(Value::Null);
            }
        }
        Some(_) => {}
    }
    Some(message)
}

/// Neovim sends the bytes of a buffer as they are, whether they are UTF-8 or not.
pub fn parse(json: &[u8]) -> serde_json::Result<Value> {
    let json = encoding_rs::UTF_8.decode_without_bom_handling(json).0;
    serde_json::from_str(&json).or_else(|_| serde_json::from_str(&without_lone_surrogates(&json)))
}

/// JavaScript's strings can hold half of a pair. The replacement is as long in UTF-16, so positions
/// still hold.
fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})")
            .unwrap()
    });
    ESCAPE.replace_all(json, |escape: &Captures| {
        escape.get(1).map_or(&escape[0], |_| r"\ufffd").to_owned()
    })
}

/// `None` for a URI that is valid as it is, and for a text that is none.
fn escaped_uri(uri: &str) -> Option<String> {
    let is_allowed =
        |byte: u8| byte.is_ascii_alphanumeric() || b"-._~:/?#@!$&'()*+,;=%".contains(&byte);
    let escape = |byte: u8| {
        if is_allowed(byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    if Uri::from_str(uri).is_ok() {
        return None;
    }
    let escaped: String = uri.bytes().map(escape).collect();
    let is_uri = escaped.contains(":/") && Uri::from_str(&escaped).is_ok();
    is_uri.then_some(escaped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_half_a_pair_is_replaced() {
        assert_eq!(
            without_lone_surrogates(r"\ud83d\ude00 \uD83D a \\ud83d \ude00"),
            r"\ud83d\ude00 \ufffd a \\ud83d \ufffd"
        );
    }

    #[test]
    fn the_client_gets_its_own_spelling_back() {
        let spellings = Spellings::default();
        let mut params = json!({"textDocument": {"uri": "file:///a [1]/é.ptx", "text": "[ ]"}});
        let own = params.to_string();
        spellings.escape_uris(&mut params);
        assert_eq!(
            params["textDocument"]["uri"],
            "file:///a%20%5B1%5D/%C3%A9.ptx"
        );
        assert_eq!(spellings.restore(params.to_string()), own);
    }
}
