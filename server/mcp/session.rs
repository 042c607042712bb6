//! From a call's arguments to an analysis, within what the server was started to allow.

use std::cell::RefCell;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ide::facade::{Analysis, Effort, Host, Request};
use ide::system::drafts::{self, Drafts};
use ide::system::jobs::Queue;
use ide::system::{confinement, files};
use ide::types::{Control, folder_of};
use serde_json::Value;

use super::arguments::{Launch, Profiles, Subject};
use super::build_flags;
use crate::cli::arguments::Options;
use crate::cli::loading;

pub struct Session {
    /// The current folder first.
    pub roots: Vec<PathBuf>,
    pub builds: bool,
    pub ptxas: Effort,
    pub drafts: Drafts,
}

pub struct Call {
    session: Arc<Session>,
    pub host: Host,
    /// The temporary folders of its texts.
    draft_folders: RefCell<Vec<PathBuf>>,
}

/// What a call is about.
pub enum Code<'a> {
    File(&'a Path),
    /// A text that stands alone, in a temporary file.
    Draft(PathBuf),
    /// CUDA in place of a file.
    Variant(&'a Path, &'a str),
}

impl Code<'_> {
    pub fn path(&self) -> &Path {
        match self {
            Self::File(path) | Self::Variant(path, _) => path,
            Self::Draft(path) => path,
        }
    }
}

impl Call {
    pub fn new(session: Arc<Session>, jobs: Queue) -> Self {
        let host = Host {
            roots: session.roots.clone(),
            jobs,
            ..Host::default()
        };
        Self {
            session,
            host,
            draft_folders: RefCell::default(),
        }
    }

    pub fn options(&self, launch: &Launch, profiles: Option<&Profiles>) -> Result<Options> {
        let mut options = launch.options()?;
        options.assumed.build = launch.build.unwrap_or(self.session.builds);
        let wants_compiler = options.assumed.build || !options.assumed.build_flags.is_empty();
        ensure!(
            self.session.builds || !wants_compiler,
            "CUDA is compiled only with {}. Leave out build and build_flag",
            Control::Build
        );
        if let Some(profiles) = profiles {
            profiles.add_to(&mut options)?;
        }
        Ok(options)
    }

    pub fn code<'a>(&self, subject: &'a Subject, options: &Options) -> Result<Code<'a>> {
        let code = self.code_named("kernel", subject.file.as_deref(), &subject.text, options)?;
        code.context("send a path as file, or CUDA or PTX code as text")
    }

    /// A text that stands alone is shown as a file with this stem. `None` if neither is given.
    pub fn code_named<'a>(
        &self,
        stem: &str,
        file: Option<&'a Path>,
        text: &'a Option<String>,
        options: &Options,
    ) -> Result<Option<Code<'a>>> {
        let builds = options.assumed.build;
        if let Some(file) = file {
            confinement::check(file)?;
            if builds && files::has_source_name(file) {
                build_flags::check_path(&files::normal(file))?;
            }
        }
        let Some(text) = text else {
            return Ok(file.map(Code::File));
        };
        if is_ptx(text) {
            return self.draft(&format!("{stem}.ptx"), text).map(Some);
        }
        ensure!(
            !is_python(text),
            "a Python kernel has code only once it has run. Write it to a file, run that, and send \
             its path"
        );
        ensure!(
            !text.trim().is_empty(),
            "the text is empty. Send CUDA or PTX code"
        );
        ensure!(
            builds,
            "CUDA is compiled only with {}. Send PTX as text, or a file that has PTX or a profile \
             beside it",
            Control::Build
        );
        let file = file.filter(|it| files::has_source_name(it));
        drafts::check_includes(text, file.map(files::normal).as_deref().map(folder_of))?;
        match file {
            Some(file) => Ok(Some(Code::Variant(file, text))),
            None => self.draft(&format!("{stem}.cu"), text).map(Some),
        }
    }

    pub fn request(&self, code: &Code, options: &Options) -> Result<Request> {
        let mut request = loading::request(options, self.session.ptxas)?;
        if !matches!(code, Code::File(_)) {
            // The project's profiles are of other code, whatever its kernels are named.
            request.choice.discovers = false;
            request.choice.code.searches = false;
        }
        Ok(request)
    }

    pub fn load(&self, code: &Code, request: &Request) -> Result<Analysis> {
        let analysis = match code {
            Code::Variant(..) if !request.choice.named.is_empty() => {
                bail!("no profile can speak for a text. Leave out profile")
            }
            Code::Variant(file, text) => Analysis::of_variant(&self.host, file, text, request)?,
            _ => Analysis::load(&self.host, code.path(), request)?,
        };
        analysis
            .check_arguments()
            .map_err(|problem| anyhow!("{}: argument: {problem}", code.path().display()))?;
        Ok(analysis)
    }

    pub fn analyse(
        &self,
        subject: &Subject,
        launch: &Launch,
        profiles: &Profiles,
    ) -> Result<Analysis> {
        let options = self.options(launch, Some(profiles))?;
        let code = self.code(subject, &options)?;
        self.load(&code, &self.request(&code, &options)?)
    }

    /// Without the temporary folders of texts, which tell the caller nothing.
    pub fn tidy(&self, text: &str) -> String {
        let mut text = text.to_string();
        for folder in self.draft_folders.borrow().iter() {
            text = text.replace(&format!("{}{MAIN_SEPARATOR}", folder.display()), "");
        }
        text
    }

    pub fn tidy_all(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.tidy(text),
            Value::Array(items) => items.iter_mut().for_each(|it| self.tidy_all(it)),
            Value::Object(fields) => fields.values_mut().for_each(|it| self.tidy_all(it)),
            _ => {}
        }
    }

    fn draft(&self, name: &str, text: &str) -> Result<Code<'static>> {
        let path = self.session.drafts.save(name, text)?;
        self.draft_folders
            .borrow_mut()
            .push(folder_of(&path).into());
        Ok(Code::Draft(path))
    }
}

fn first_words(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .filter_map(|line| line.split_whitespace().next())
}

fn is_ptx(text: &str) -> bool {
    let mut words = first_words(text);
    !text.contains("__global__") && words.any(|it| [".version", ".entry", ".visible"].contains(&it))
}

fn is_python(text: &str) -> bool {
    first_words(text).any(|word| word == "def")
}
