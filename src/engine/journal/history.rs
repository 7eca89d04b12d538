//! The state of a run, rebuilt from its journal's lines. The tuner and the report both read this, and nothing else.

use super::line::Line;
use super::{Caller, Ending, Event, Header, KernelKind, ProblemInfo, Progress, RunInfo, SizeRole};
use crate::base::config::Config;

#[derive(Debug)]
pub(crate) struct History {
    /// Its problems include those that were added later.
    pub header: Header,
    added: usize,
    pub budget_s: f64,
    pub spent_s: f64,
    pub notes: Vec<String>,
    pub problems: Vec<Progress>,
    /// None while the run goes on, or if it was killed.
    pub ending: Option<Ending>,
    /// The configuration that was being tried when a full disk stopped the last session.
    pub disk_full_at: Option<Config>,
    /// A budget that should be enough to finish the run, if its last budget was too small.
    pub needed_budget_s: Option<f64>,
}

impl History {
    pub(super) fn new(mut header: Header) -> Self {
        // Release 0.1 did not record the caller.
        if let Some(info) =
            header.problems.first().filter(|info| info.kind() == KernelKind::Linked && header.run == RunInfo::default())
        {
            header.run.caller = if info.language.is_some() { Caller::Python } else { Caller::Rust };
        }
        let problems = header.problems.iter().map(|info| Progress::new(info.objective.clone())).collect();
        Self {
            budget_s: header.budget_s,
            header,
            added: 0,
            spent_s: 0.0,
            notes: Vec::new(),
            problems,
            ending: None,
            disk_full_at: None,
            needed_budget_s: None,
        }
    }

    /// The header as the journal's first line has it.
    pub(super) fn opening_header(&self) -> Header {
        Header { problems: self.header.problems[..self.problems.len() - self.added].into(), ..self.header.clone() }
    }

    /// The problems that the run set out to tune, rather than to test a table on. Those of a range are put in order.
    pub(crate) fn tuned(&self) -> Vec<(&ProblemInfo, &Progress)> {
        let mut tuned: Vec<_> = self.problems().filter(|(info, _)| info.role == SizeRole::Tuned).collect();
        let (range, problems) = (&self.header.range, &self.header.problems);
        let table =
            |info: &ProblemInfo| problems.iter().position(|first| range.fixed(&first.key) == range.fixed(&info.key));
        if !range.is_empty() {
            tuned.sort_by(|(a, _), (b, _)| table(a).cmp(&table(b)).then(a.key.volume().total_cmp(&b.key.volume())));
        }
        tuned
    }

    pub(crate) fn problems(&self) -> impl Iterator<Item = (&ProblemInfo, &Progress)> {
        self.header.problems.iter().zip(&self.problems)
    }

    /// Refuses a line that does not fit the earlier ones, so that readers can trust every number and index.
    pub(super) fn apply(&mut self, line: Line) -> Result<(), &'static str> {
        self.spent_s = seconds(line.at_s)?;
        // Problems share builds, so only the first to be probed may see what a build writes.
        if let Event::Probed { written, touched, .. } = &line.event {
            for provenance in self.header.problems.iter_mut().flat_map(|info| &mut info.provenance) {
                provenance.mark_written(written);
                provenance.touched.extend_from_slice(touched);
            }
        }
        match (line.problem, line.event) {
            (Some(index), event) => self.problems.get_mut(index).ok_or("it names an unknown problem")?.apply(event)?,
            (None, Event::Resumed { budget_s, run }) => {
                if let Some(run) = run {
                    self.header.run = *run;
                }
                // With more time, a shard has more to do.
                self.problems.iter_mut().for_each(|problem| problem.is_searched &= budget_s <= self.budget_s);
                (self.budget_s, self.ending, self.disk_full_at) = (seconds(budget_s)?, None, None);
                self.needed_budget_s = None;
                // The new session repeats any note that still applies.
                self.notes.clear();
                self.problems.iter_mut().for_each(|problem| problem.left_out = None);
            }
            (None, Event::Added { mut info }) => {
                let range = &self.header.range;
                let first = self.header.problems.iter().find(|first| range.fixed(&first.key) == range.fixed(&info.key));
                let first = first.ok_or("it adds a problem that belongs to no table")?;
                (info.provenance, info.objective) = (first.provenance.clone(), first.objective.clone());
                self.problems.push(Progress::new(info.objective.clone()));
                self.header.problems.push(*info);
                self.added += 1;
            }
            (None, Event::Noted { note }) => self.notes.push(note),
            (None, Event::Ended { ending, disk_full_at, needed_budget_s }) => {
                self.needed_budget_s = needed_budget_s.map(seconds).transpose()?;
                (self.ending, self.disk_full_at) = (Some(ending), disk_full_at)
            }
            (None, _) => return Err("it names no problem"),
        }
        Ok(())
    }
}

pub(super) fn seconds(value: f64) -> Result<f64, &'static str> {
    Some(value).filter(|value| (0.0..1e12).contains(value)).ok_or("a time in it is out of range")
}
