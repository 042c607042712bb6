//! The architectures that a command builds for.

use base::{Arch, ArchSuffix};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Target {
    /// What the PTX is made for, which sets `__CUDA_ARCH__`.
    pub ptx: Arch,
    /// What ptxas makes of that.
    pub machine: Arch,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Targets {
    /// In the project's order.
    pub named: Vec<Target>,
    /// `native`, `all` or `all-major`. Only the compiler knows what it stands for.
    pub group: Option<String>,
}

impl Target {
    pub fn plain(architecture: Arch) -> Self {
        Self {
            ptx: architecture,
            machine: architecture,
        }
    }
}

impl Targets {
    /// From the values of `-arch` and `-code`, or the two parts of `-gencode`. `code` may be empty.
    pub fn add(&mut self, arch: &str, code: &str) {
        if matches!(arch, "native" | "all" | "all-major") {
            self.group = Some(arch.into());
        }
        for ptx in names(arch) {
            let mut machines = names(code);
            if machines.is_empty() {
                machines.push(ptx);
            }
            for mut machine in machines {
                // PTX for a family needs a target that has the family's features.
                if ptx.suffix == Some(ArchSuffix::Family) && machine.suffix.is_none() {
                    machine.suffix = ptx.suffix;
                }
                // The driver runs machine code where there is some, so that counts over PTX for the
                // same GPU.
                let is_machine_code = code.contains(&machine.to_string());
                let target = Target { ptx, machine };
                match self
                    .named
                    .iter_mut()
                    .find(|known| known.machine == target.machine)
                {
                    Some(known) if is_machine_code => *known = target,
                    Some(_) => {}
                    None => self.named.push(target),
                }
            }
        }
    }

    /// From a list of names, or `all`.
    pub fn remove(&mut self, list: &str) {
        let removed = names(list);
        self.named
            .retain(|target| list != "all" && !removed.contains(&target.machine));
    }

    /// From `arch=compute_80,code=[sm_80,sm_86]`, in either order.
    pub fn add_pair(&mut self, pair: &str) {
        let part = |key: &str, other: &str| {
            let rest = pair.split_once(key).map_or("", |(_, rest)| rest);
            rest.split(other).next().unwrap_or(rest)
        };
        self.add(part("arch=", "code="), part("code=", "arch="));
    }

    /// The user's choice, else the newest that is named.
    pub fn choose(&self, chosen: Option<Arch>) -> Option<Target> {
        let rank = |target: &&Target| target.machine;
        let Some(chosen) = chosen else {
            return self.named.iter().max_by_key(rank).cloned();
        };
        // People say `sm_90` for the GPU that runs `sm_90a`, whose code may not compile without the
        // letter.
        let is_meant = |own: &&Target| {
            own.machine == chosen || (chosen.suffix.is_none() && own.machine.is_same_gpu(chosen))
        };
        Some(
            self.named
                .iter()
                .filter(is_meant)
                .max_by_key(rank)
                .cloned()
                .unwrap_or_else(|| Target::plain(chosen)),
        )
    }
}

fn names(list: &str) -> Vec<Arch> {
    let words =
        list.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    words.filter_map(Arch::from_name).collect()
}
