//! The CPUs this process may use: its mask, its quota, and what the environment says.

use std::path::Path;

use once_cell::race::OnceBox;

use super::{Topology, affinity, cgroup};
use crate::base::expression::Variables;

/// More threads than any one machine can use.
pub(crate) const MAX_THREADS: usize = 4096;
/// With one of these, an OpenMP runtime binds the main thread as it is loaded.
pub(crate) const OPEN_MP_BINDINGS: [&str; 3] = ["OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"];

#[derive(Clone, Debug)]
pub(crate) struct Allowance {
    /// The CPUs that helper threads may run on.
    pub mask: Vec<usize>,
    /// The number of usable CPUs, which is part of a cache entry's key.
    pub cpus: usize,
    /// The user's cap on threads.
    pub cap: Option<usize>,
    /// Why threads must not be pinned, if they must not.
    pub unpinned_because: Option<&'static str>,
    /// Anything surprising about these numbers, with its remedy.
    pub notes: Vec<String>,
}

impl Allowance {
    /// The allowance as it is now, with at most `max_threads` threads.
    pub(crate) fn current(max_threads: Option<usize>) -> Self {
        static QUOTA: OnceBox<Option<usize>> = OnceBox::new();
        let quota = *QUOTA.get_or_init(|| Box::new(cgroup::cpu_quota(Path::new("/"))));
        Self::new(affinity::process_mask(), quota, max_threads, &|name| std::env::var(name).ok())
    }

    /// What the expressions of a user's kernel may know of the machine. The thread counts take a while to find.
    pub(crate) fn variables(&self, with_thread_counts: bool) -> Variables {
        let counts = with_thread_counts.then(|| Topology::current(&self.mask).thread_counts(self.threads()));
        Variables::default().with("cpus", self.cpus).with_list("thread_counts", counts.unwrap_or_default())
    }

    pub(crate) fn new(
        mut mask: Vec<usize>,
        quota: Option<usize>,
        max_threads: Option<usize>,
        environment: &dyn Fn(&str) -> Option<String>,
    ) -> Self {
        let variable = |name: &str| tidied(environment(name));
        let mut notes = Vec::new();
        let mut count = |name: &str| {
            let text = variable(name)?;
            let count = text.parse().ok().filter(|count| (1..=MAX_THREADS).contains(count));
            if count.is_none() {
                notes.push(format!("{name}={text} is ignored: it is not a whole number from 1 to {MAX_THREADS}"));
            }
            count
        };
        let stated_cpus = count("AUTOTUNE_CPUS");
        let cap = count("AUTOTUNE_THREADS").into_iter().chain(max_threads).min();
        let granted = quota.map_or(mask.len(), |quota| quota.min(mask.len())).max(1);
        let cpus = stated_cpus.unwrap_or(granted);

        let binding = OPEN_MP_BINDINGS.into_iter().find(|name| variable(name).is_some_and(|text| is_on(&text)));
        // OpenMP binds the main thread to one place, which is usually a core with its siblings.
        let bound = binding.filter(|_| mask.len() <= 2 || cpus > mask.len());
        let widened = bound.is_some() && cpus > mask.len();
        if widened {
            // The system narrows this to what the process was really given.
            mask = (0..MAX_THREADS).collect();
        } else if let (Some(name), None) = (bound, stated_cpus) {
            notes.push(format!(
                "{name} is set, so OpenMP may have narrowed this process to {} of the machine's CPUs; \
                 set AUTOTUNE_CPUS to the number it may really use",
                mask.len()
            ));
        }

        let unpinned_because = if variable("AUTOTUNE_PIN").is_some_and(|text| !is_on(&text)) {
            Some("AUTOTUNE_PIN turns it off")
        } else if widened {
            Some("OpenMP hides which CPUs the process was given")
        } else if [quota, cap, stated_cpus].into_iter().flatten().any(|limit| limit < mask.len()) {
            Some("a quota or cap is below the affinity mask, so the CPUs are likely shared")
        } else {
            None
        };
        Self { mask, cpus, cap, unpinned_because, notes }
    }

    /// The most threads that a stored or heuristic configuration gets.
    pub(crate) fn threads(&self) -> usize {
        self.cap.map_or(self.cpus, |cap| cap.min(self.cpus))
    }
}

/// Whether the environment has `name`, with any value but a way of saying no.
pub(crate) fn is_switched_on(name: &str) -> bool {
    tidied(std::env::var(name).ok()).is_some_and(|text| is_on(&text))
}

fn tidied(variable: Option<String>) -> Option<String> {
    variable.map(|text| text.trim().to_lowercase()).filter(|text| !text.is_empty())
}

fn is_on(text: &str) -> bool {
    !["0", "false", "off", "no"].contains(&text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowance(mask: usize, quota: Option<usize>, variables: &[(&str, &str)]) -> Allowance {
        let environment = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, text)| text.to_string());
        Allowance::new((0..mask).collect(), quota, None, &environment)
    }

    #[test]
    fn usable_cpus_are_the_smaller_of_mask_and_quota_unless_stated() {
        assert_eq!(allowance(8, Some(3), &[]).cpus, 3);
        assert_eq!(allowance(2, Some(3), &[]).cpus, 2);
        assert_eq!(allowance(2, Some(3), &[("AUTOTUNE_CPUS", " 6 ")]).cpus, 6);
    }

    #[test]
    fn a_cap_limits_threads_but_not_the_key() {
        let capped = allowance(8, None, &[("AUTOTUNE_THREADS", "2")]);
        assert_eq!((capped.cpus, capped.threads()), (8, 2));
    }

    #[test]
    fn nothing_is_pinned_on_cpus_that_are_likely_shared() {
        assert!(allowance(8, Some(8), &[]).unpinned_because.is_none());
        assert!(allowance(8, Some(4), &[]).unpinned_because.is_some());
        assert!(allowance(8, None, &[("AUTOTUNE_THREADS", "4")]).unpinned_because.is_some());
        assert!(allowance(8, None, &[("AUTOTUNE_PIN", "0")]).unpinned_because.is_some());
    }

    #[test]
    fn openmp_binding_is_named_and_can_be_overridden() {
        assert!(allowance(1, None, &[("OMP_PROC_BIND", "true")]).notes[0].starts_with("OMP_PROC_BIND is set"));
        assert!(allowance(1, None, &[("OMP_PROC_BIND", "FALSE")]).notes.is_empty());
        let freed = allowance(1, None, &[("OMP_PROC_BIND", "true"), ("AUTOTUNE_CPUS", "8")]);
        assert!(freed.threads() == 8 && freed.mask.len() >= 8 && freed.notes.is_empty());
    }

    #[test]
    fn a_bad_variable_is_ignored_with_a_note() {
        let allowance = allowance(4, None, &[("AUTOTUNE_THREADS", "0")]);
        assert_eq!(allowance.threads(), 4);
        assert!(allowance.notes[0].starts_with("AUTOTUNE_THREADS=0 is ignored"));
    }
}
