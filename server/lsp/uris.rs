//! Between URIs and paths. The protocol's types get Windows' network paths wrong in both
//! directions.

use std::path::{Path, PathBuf};

use ide::system::files;
use tower_lsp_server::ls_types::Uri;

/// With its links unresolved.
pub fn spelled_path(uri: &Uri) -> Option<PathBuf> {
    if !uri.scheme().as_str().eq_ignore_ascii_case("file") {
        return None;
    }
    if cfg!(windows)
        && let Some(path) = network_path(uri)
    {
        return Some(path.into());
    }
    uri.to_file_path().map(PathBuf::from)
}

pub fn path_of(uri: &Uri) -> Option<PathBuf> {
    spelled_path(uri).map(|path| files::normal(&path))
}

pub fn of_path(path: &Path) -> Option<Uri> {
    with_host(Uri::from_file_path(path)?.as_str()).parse().ok()
}

/// For messages.
pub fn name_of(uri: &Uri) -> String {
    path_of(uri).map_or_else(|| uri.as_str().into(), |path| path.display().to_string())
}

/// `file://server/share/k.cu` is `\\server\share\k.cu`.
fn network_path(uri: &Uri) -> Option<String> {
    let host = uri
        .authority()
        .map(|authority| authority.host())
        .filter(|host| !host.is_empty())?;
    Some(format!(
        r"\\{host}{}",
        uri.path().decode().to_string_lossy().replace('/', r"\")
    ))
}

/// Moves a server's name out of the path, also from the long form `\\?\UNC\server`.
fn with_host(uri: &str) -> String {
    match uri.strip_prefix("file://///") {
        Some(rest) => format!("file://{}", rest.strip_prefix("%3F/UNC/").unwrap_or(rest)),
        None => uri.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn uri(text: &str) -> Uri {
        text.parse().unwrap()
    }

    #[test]
    fn a_network_path_has_its_server_as_the_host() {
        assert_eq!(
            network_path(&uri("file://nas/gpu%20work/k.cu")).unwrap(),
            r"\\nas\gpu work\k.cu"
        );
        assert_eq!(network_path(&uri("file:///c%3A/k.cu")), None);
        assert_eq!(with_host("file://///nas/work/k.cu"), "file://nas/work/k.cu");
        assert_eq!(
            with_host("file://///%3F/UNC/nas/work/k.cu"),
            "file://nas/work/k.cu"
        );
        assert_eq!(with_host("file:///C%3A/k.cu"), "file:///C%3A/k.cu");
    }

    #[test]
    #[cfg(windows)]
    fn drive_letters_and_servers_go_there_and_back() {
        for spelling in ["file:///c%3A/work/k.cu", "file:///C:/work/k.cu"] {
            assert_eq!(
                spelled_path(&uri(spelling)).unwrap(),
                Path::new(r"C:\work\k.cu")
            );
        }
        for path in [r"\\nas\work\k.cu", r"\\?\UNC\nas\work\k.cu"] {
            assert_eq!(
                spelled_path(&of_path(Path::new(path)).unwrap()).unwrap(),
                Path::new(r"\\nas\work\k.cu")
            );
        }
    }
}
