//! `--format github`: workflow commands, which GitHub Actions shows as annotations on a pull
//! request.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ide::types::Line;

use super::output::{self, Output};

#[derive(Clone, Copy)]
pub enum Level {
    Error,
    Warning,
    Notice,
}

pub struct Annotation<'a> {
    pub level: Level,
    /// Without one it stands on the run's summary.
    pub place: Option<(&'a Path, Line)>,
    pub title: &'a str,
    pub message: &'a str,
}

/// The root of the repository, in a run of GitHub Actions.
pub fn workspace() -> Option<PathBuf> {
    dunce::canonicalize(std::env::var_os("GITHUB_WORKSPACE")?).ok()
}

impl Annotation<'_> {
    pub fn print(&self, output: &mut Output) -> Result<()> {
        Ok(writeln!(
            output,
            "{}",
            self.command(workspace().as_deref())
        )?)
    }

    /// GitHub finds a file by its path from the root of the repository, which need not be the
    /// current folder.
    fn command(&self, workspace: Option<&Path>) -> String {
        let level = match self.level {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Notice => "notice",
        };
        let place = self.place.map(|(file, line)| {
            let file = dunce::canonicalize(file).unwrap_or_else(|_| file.into());
            let file = workspace
                .and_then(|root| file.strip_prefix(root).ok())
                .unwrap_or(output::relative(&file));
            format!(
                "file={},line={line},",
                property(
                    &file
                        .to_string_lossy()
                        .replace(std::path::MAIN_SEPARATOR, "/")
                )
            )
        });
        format!(
            "::{level} {}title={}::{}",
            place.unwrap_or_default(),
            property(self.title),
            data(self.message)
        )
    }
}

/// A line break would let a file's text start a command of its own.
fn data(text: &str) -> String {
    output::plain(
        &text
            .replace('%', "%25")
            .replace('\r', "%0D")
            .replace('\n', "%0A"),
    )
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_and_paths_start_at_the_repository() {
        let place = Some((Path::new("/repository/a,b/k.cu"), Line::FIRST));
        let annotation = Annotation {
            level: Level::Error,
            place,
            title: "ns::k",
            message: "5%\n::add-mask::x",
        };
        assert_eq!(
            annotation.command(Some(Path::new("/repository"))),
            "::error file=a%2Cb/k.cu,line=1,title=ns%3A%3Ak::5%25%0A::add-mask::x"
        );
    }
}
