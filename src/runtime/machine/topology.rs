//! How the allowed CPUs share cores, caches and memory.

use std::path::Path;

use super::read;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cpu {
    pub id: usize,
    /// The physical core, named by its first CPU.
    pub core: usize,
    /// The NUMA node and then the last-level cache, the latter named by its first CPU.
    pub domain: (usize, usize),
    /// An efficiency core, on a machine that also has faster ones.
    pub slow: bool,
}

/// The allowed CPUs, with neighbours next to each other.
#[derive(Clone, Debug)]
pub(crate) struct Topology {
    pub cpus: Vec<Cpu>,
}

impl Topology {
    pub(crate) fn current(mask: &[usize]) -> Self {
        Self::read(Path::new("/sys/devices"), mask)
    }

    /// Where `devices` has no information, this assumes identical cores with one hardware thread each.
    fn read(devices: &Path, mask: &[usize]) -> Self {
        let list = |path: &str| cpu_list(&read(devices.join(path)).unwrap_or_default());
        let of_cpu = |id: usize, file: &str| format!("system/cpu/cpu{id}/{file}");
        let nodes = list("system/node/online").into_iter().map(|node| list(&format!("system/node/node{node}/cpulist")));
        let nodes: Vec<Vec<usize>> = nodes.collect();
        let atoms = list("cpu_atom/cpus");
        let capacity = |id: usize| read(devices.join(of_cpu(id, "cpu_capacity")))?.parse::<u32>().ok();
        let mut cpus: Vec<Cpu> = mask
            .iter()
            .map(|&id| Cpu {
                id,
                core: list(&of_cpu(id, "topology/thread_siblings_list")).first().copied().unwrap_or(id),
                domain: (
                    nodes.iter().position(|node| node.contains(&id)).unwrap_or(0),
                    list(&of_cpu(id, "cache/index3/shared_cpu_list")).first().copied().unwrap_or(0),
                ),
                // Capacities are scaled so that the fastest core has 1024.
                slow: atoms.contains(&id) || capacity(id).is_some_and(|capacity| capacity < 768),
            })
            .collect();
        cpus.sort_by_key(|cpu| (cpu.slow, cpu.domain, cpu.core, cpu.id));
        Self { cpus }
    }

    /// The number of physical cores that have a CPU of the given sort.
    pub(crate) fn cores(&self, sort: impl Fn(&Cpu) -> bool) -> usize {
        self.cpus.chunk_by(|a, b| a.core == b.core).filter(|core| core.iter().any(&sort)).count()
    }

    /// The thread counts worth trying, up to `most`: powers of two, and each count that just fills a part of the machine.
    pub(crate) fn thread_counts(&self, most: usize) -> Vec<usize> {
        let mut counts: Vec<usize> = (0..=most.ilog2()).map(|power| 1 << power).chain([most]).collect();
        if let Some(first) = self.cpus.first() {
            let parts: [&dyn Fn(&Cpu) -> bool; 4] =
                [&|_| true, &|cpu| !cpu.slow, &|cpu| cpu.domain.0 == first.domain.0, &|cpu| cpu.domain == first.domain];
            counts.extend(
                parts.iter().flat_map(|part| [self.cores(part), self.cpus.iter().filter(|cpu| part(cpu)).count()]),
            );
        }
        counts.retain(|count| (1..=most).contains(count));
        counts.sort_unstable();
        counts.dedup();
        counts
    }
}

/// Reads the kernel's form "0-3,8".
fn cpu_list(text: &str) -> Vec<usize> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    text.split(',').filter_map(range).flatten().collect()
}

/// Machines read from sysfs trees laid out as Linux lays out theirs.
#[cfg(test)]
impl Topology {
    fn from_files(mask: &[usize], files: Vec<(String, String)>) -> Self {
        Self::read(super::fake_tree(files).path(), mask)
    }

    /// Two NUMA nodes of three cores; CPU `n + 6` is the SMT sibling of CPU `n`.
    pub(crate) fn two_sockets(mask: &[usize]) -> Self {
        let nodes = ["0-2,6-8", "3-5,9-11"];
        let mut files = vec![("system/node/online".into(), "0-1\n".into())];
        files.extend((0..2).map(|node| (format!("system/node/node{node}/cpulist"), nodes[node].into())));
        for id in 0..12 {
            let core = id % 6;
            files.push((format!("system/cpu/cpu{id}/topology/thread_siblings_list"), format!("{core},{}", core + 6)));
            files.push((format!("system/cpu/cpu{id}/cache/index3/shared_cpu_list"), nodes[core / 3].into()));
        }
        Self::from_files(mask, files)
    }

    /// Three performance cores with SMT (CPUs 0 to 5) and four efficiency cores.
    pub(crate) fn hybrid() -> Self {
        let siblings = |id: usize| if id < 6 { format!("{}-{}", id & !1, id | 1) } else { id.to_string() };
        let cpus = (0..10).map(|id| (format!("system/cpu/cpu{id}/topology/thread_siblings_list"), siblings(id)));
        Self::from_files(&(0..10).collect::<Vec<_>>(), cpus.chain([("cpu_atom/cpus".into(), "6-9".into())]).collect())
    }

    /// Four little cores and then three big ones, as Arm numbers them.
    pub(crate) fn big_little() -> Self {
        let capacities = [446, 446, 446, 446, 871, 871, 1024].into_iter().enumerate();
        let files = capacities.map(|(id, capacity)| (format!("system/cpu/cpu{id}/cpu_capacity"), capacity.to_string()));
        Self::from_files(&(0..7).collect::<Vec<_>>(), files.collect())
    }
}

#[cfg(all(test, feature = "tuner"))]
mod tests {
    use super::*;

    #[test]
    fn thread_counts_fill_nodes_cores_and_fast_cores() {
        assert_eq!(Topology::two_sockets(&(0..12).collect::<Vec<_>>()).thread_counts(12), [1, 2, 3, 4, 6, 8, 12]);
        assert_eq!(Topology::hybrid().thread_counts(10), [1, 2, 3, 4, 6, 7, 8, 10]);
        assert_eq!(Topology::big_little().thread_counts(7), [1, 2, 3, 4, 7]);
    }

    #[test]
    fn a_quota_bounds_the_counts() {
        assert_eq!(Topology::hybrid().thread_counts(5), [1, 2, 3, 4, 5]);
    }
}
