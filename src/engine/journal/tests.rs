use std::path::Path;

use super::*;
use crate::base::config::Config;

fn header() -> Header {
    Header { problems: vec![ProblemInfo { title: "é".into(), ..ProblemInfo::default() }], ..Header::example() }
}

fn screened(trial: TrialId, ms: f64) -> Event {
    Event::Screened {
        trial,
        config: Config::from([("µ", trial)]),
        pairs: vec![[ms, 1.5e-7].map(Into::into)],
        steady: false,
        failure: None,
    }
}

/// A folder whose journal has three trials, and its text.
fn written() -> (tempfile::TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let mut journal = Journal::open(folder.path(), header()).unwrap();
    (0..3).for_each(|trial| journal.append(0.5, Some(0), screened(trial, 1.0)).unwrap());
    let text = std::fs::read_to_string(folder.path().join(FILE_NAME)).unwrap();
    (folder, text)
}

fn trials(history: &History) -> usize {
    history.problems[0].trials.len()
}

/// The number of trials after `bytes` were continued with one more.
fn continued(folder: &Path, bytes: &[u8]) -> Result<usize, String> {
    std::fs::write(folder.join(FILE_NAME), bytes).unwrap();
    // A child that another test is just starting may hold the last lock for a moment.
    let mut attempts = std::iter::repeat_with(|| Journal::open(folder, header()).map_err(|error| error.to_string()));
    let mut journal = attempts.find(|opened| !opened.as_ref().is_err_and(|why| why.contains("is writing"))).unwrap()?;
    journal.append(1.0, Some(0), screened(trials(journal.history()), 1.0)).unwrap();
    Ok(trials(&read(folder).unwrap()))
}

#[test]
fn a_journal_cut_at_any_byte_keeps_its_whole_lines_and_goes_on() {
    let (folder, text) = written();
    for length in 0..=text.len() {
        // A line that lacks only its ending is whole.
        let lines = text.bytes().take(length + 1).filter(|&byte| byte == b'\n').count();
        assert_eq!(continued(folder.path(), &text.as_bytes()[..length]), Ok(lines.max(1)), "{length}");
    }
}

#[test]
fn a_journal_that_windows_saved_again_is_read() {
    let (folder, text) = written();
    let saved = format!("\u{feff}{text}{{\"at_s\":1,\"ev\n\n").replace('\n', "\r\n");
    assert_eq!(continued(folder.path(), saved.as_bytes()), Ok(4));
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        let wide: Vec<_> = saved.encode_utf16().flat_map(unit).collect();
        assert!(continued(folder.path(), &wide).unwrap_err().contains("as UTF-16; save it as UTF-8"));
        assert_eq!(trials(&read(folder.path()).unwrap()), 3);
    }
}

#[test]
fn what_cannot_be_read_is_refused_with_the_cause_and_left_as_it_is() {
    let (folder, text) = written();
    let without_a_trial: String = text.split_inclusive('\n').filter(|line| !line.contains("\"trial\":1")).collect();
    for (bytes, cause) in [
        (text.chars().map(|letter| letter as u8).collect(), "is not UTF-8 text, from line 1 on"),
        (text.replace('\n', "\r").into_bytes(), "is not a journal"),
        (text.replace("\"version\":1", "\"version\":4").into(), "is from a newer release"),
        (text.replacen("screened", "guessed", 1).into(), "line 2 is damaged"),
        (without_a_trial.into(), "line 3 is damaged: its trial is not the next"),
    ] {
        let message = continued(folder.path(), &bytes).unwrap_err();
        assert!(message.contains(cause), "{message}");
        assert_eq!(std::fs::read(folder.path().join(FILE_NAME)).unwrap(), bytes);
    }
}

#[test]
fn a_running_journal_can_be_read_but_not_written_and_never_holds_a_refused_line() {
    let folder = tempfile::tempdir().unwrap();
    let mut journal = Journal::open(folder.path(), header()).unwrap();
    assert!(journal.append(0.0, Some(0), screened(0, f64::NAN)).is_err());
    journal.append(0.0, Some(0), screened(0, 1.0)).unwrap();
    assert_eq!(trials(&read(folder.path()).unwrap()), 1);
    assert!(Journal::open(folder.path(), header()).is_err_and(|error| error.to_string().contains("is writing")));
}
