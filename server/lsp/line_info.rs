//! Has ptxas build open PTX for the reports that lack lines, once for each text and report.

use std::sync::Arc;

use analysis::catalog::Catalog;
use base::cancellation;
use profiles::listing::is_listing;
use ptx::Document;
use workspace::cuda::Options;
use workspace::cuda::lending::{self, Need};

use super::open_file::Content;
use super::session::{Session, Wake};

#[derive(Default)]
pub struct LineInfoBuilder {
    tried: Vec<Build>,
    running: Option<std::thread::JoinHandle<()>>,
}

#[derive(Clone)]
struct Build {
    need: Need,
    document: Arc<Document>,
    options: Options,
}

impl Build {
    fn is_same(&self, other: &Self) -> bool {
        self.need == other.need && Arc::ptr_eq(&self.document, &other.document)
    }

    fn run(&self, session: &Session) {
        let result = cancellation::surviving("building for a report", || {
            self.need.build(&self.document, &self.options)
        });
        for loan in result.iter().flatten() {
            session
                .borrow_keeper()
                .lend(&loan.report, &loan.build, &loan.label);
        }
        session.signal.send(Wake::Requested);
    }
}

impl LineInfoBuilder {
    /// Starts one build, unless one is running. Its end wakes the refresh loop, which calls this
    /// again.
    pub fn start_next(&mut self, session: &Arc<Session>, catalog: &Catalog) {
        if !session.settings().ptxas.enabled
            || self.running.as_ref().is_some_and(|run| !run.is_finished())
        {
            return;
        }
        let mut wanted = Vec::new();
        for (document, options) in texts(session, catalog) {
            for need in lending::needs(catalog, &document) {
                wanted.push(Build {
                    need,
                    document: document.clone(),
                    options: options.clone(),
                });
            }
        }
        self.tried
            .retain(|tried| wanted.iter().any(|build| build.is_same(tried)));
        let untried = wanted
            .into_iter()
            .find(|build| !self.tried.iter().any(|tried| build.is_same(tried)));
        let Some(build) = untried else { return };
        self.tried.push(build.clone());
        let session = session.clone();
        self.running = Some(std::thread::spawn(move || build.run(&session)));
    }
}

/// The open PTX files as they were saved, and what open source files were compiled to.
fn texts(session: &Session, catalog: &Catalog) -> Vec<(Arc<Document>, Options)> {
    let options = session.settings().ptxas_options();
    let saved = catalog
        .texts
        .values()
        .filter(|saved| !is_listing(&saved.document));
    let mut texts: Vec<_> = saved
        .map(|saved| (saved.document.clone(), options.clone()))
        .collect();
    for file in session.state.lock().files.values() {
        if let Content::Source {
            view: Some(view), ..
        } = &file.content
        {
            let compiled = view
                .program
                .texts
                .iter()
                .filter(|text| text.compiled.is_some());
            texts.extend(compiled.map(|text| (text.view.document.clone(), text.ptxas_options())));
        }
    }
    texts
}
