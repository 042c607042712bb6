//! Commands for Kokkos's `nvcc_wrapper`, which mix nvcc's options with a C++ compiler's.
//!
//! The script would give `-ptx` to the host's compiler, so nvcc is run without it. The script is
//! only asked what it adds: which nvcc, which host compiler, and a site's own options.

use std::iter::Peekable;

use super::PtxCommand;

const HOST_COMPILER: [&str; 2] = ["-ccbin", "--compiler-bindir"];

impl PtxCommand {
    /// `host` is the compiler that the command names.
    pub(super) fn pose_as_host_compiler(&mut self, host: Option<&str>) {
        self.program = "nvcc".into();
        if let Some(host) = host.filter(|_| !self.names_host_compiler()) {
            self.options.push(format!("-ccbin={host}"));
        }
        self.options
            .insert(0, "-forward-unknown-to-host-compiler".into());
    }

    /// False for an option that nvcc understands as it is.
    pub(super) fn take_wrapper_option<'a>(
        &mut self,
        argument: &'a str,
        rest: &mut Peekable<impl Iterator<Item = &'a str>>,
    ) -> bool {
        let standard = argument.trim_start_matches('-').strip_prefix("std=");
        if let Some(standard) = standard {
            // nvcc takes one, and none of GNU's or of the drafts.
            let standard = standard.replace("gnu", "c");
            let standard = standard.replace("1z", "17").replace("2a", "20");
            self.options.retain(|option| !option.starts_with("-std="));
            self.options.push(format!("-std={standard}"));
            return true;
        }
        if argument == "-Werror" {
            // To nvcc it is followed by kinds of warning.
            rest.next_if(|kinds| !kinds.starts_with('-') && !kinds.contains('.'));
        }
        // None of these changes device code, and nvcc takes several for its own.
        let is_of_host = ["-W", "-O", "-pedantic", "-ansi"]
            .iter()
            .any(|it| argument.starts_with(it));
        let is_debug_level = argument.starts_with("-g") && !argument.starts_with("-gencode");
        is_of_host && !argument.starts_with("-Ofc") || is_debug_level
    }

    /// With what the script adds, which has `shown` its command for a file with no options.
    pub fn with_wrappers_options(&self, shown: &str) -> Self {
        let mut command = self.clone();
        command.wrapper = None;
        let parse = |line: &str| {
            // The script splits its command at spaces too.
            let words: Vec<_> = line.split_whitespace().map(String::from).collect();
            let is_nvcc = base::file_name(words.first()?).trim_end_matches(".exe") == "nvcc";
            Self::new(&words, |word| word.ends_with(".cu"))
                .ok()
                .filter(|_| is_nvcc)
        };
        let Some(mut added) = shown.lines().rev().find_map(parse) else {
            return command;
        };
        if command.names_host_compiler()
            && let Some(at) = added
                .options
                .iter()
                .position(|it| HOST_COMPILER.contains(&&**it))
        {
            added.options.drain(at..added.options.len().min(at + 2));
        }
        if command.targets == Default::default() {
            command.targets = added.targets;
        }
        command.program = added.program;
        command.options.splice(0..0, added.options);
        command.inputs.0.splice(0..0, added.inputs.0);
        command.ptxas_options.splice(0..0, added.ptxas_options);
        command
    }

    fn names_host_compiler(&self) -> bool {
        let names_it = |option: &String| HOST_COMPILER.iter().any(|it| option.starts_with(it));
        self.options.iter().any(names_it)
    }
}
