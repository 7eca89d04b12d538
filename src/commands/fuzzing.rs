//! The parsers, for the targets in `fuzz/`. Each function takes any bytes, and may refuse them but must not panic.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use tempfile::TempDir;

use super::recording;
use crate::base::config::Config;
use crate::base::document::Source;
use crate::base::expression::{self, Variables};
use crate::base::{npy, typed};
use crate::engine::space::{Space, SpaceFile};
use crate::engine::{journal, report};
use crate::kernels::registry::BUILT_INS;
use crate::kernels::user::KernelFile;
use crate::runtime::cache::{Cache, Lookup, read_export};
use crate::runtime::device::DeviceKind;
use crate::runtime::machine::{Allowance, Identity};

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

fn saved(name: &str, bytes: &[u8]) -> PathBuf {
    let path = FOLDER.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    path
}

/// An expression, and a typed value.
pub fn expression(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    expression::fuzzing::evaluate_both_ways(&text);
    let _ = (typed::duration(&text), typed::whole(&text), typed::real(&text), text.parse::<Config>());
}

/// A space file or a kernel file. Nothing that it names is opened or run.
pub fn space(bytes: &[u8]) {
    let Ok(source) = Source::read(&saved("space.toml", bytes)) else { return };
    let variables =
        ["cpus", "x", "y", "z", "radius", "length"].iter().fold(Variables::default(), |all, name| all.with(name, 4));
    let variables =
        ["thread_counts", "isas", "pinnings"].iter().fold(variables, |all, name| all.with_list(name, [1, 2]));
    let space = match SpaceFile::parse(&source.origin, &source.text) {
        Ok(file) => file.resolve(&variables),
        Err(_) => KernelFile::new(source, PathBuf::new())
            .and_then(|file| Ok(file.space(&file.problem, &Allowance::current(None))?.0)),
    };
    space.iter().for_each(check_sample);
}

fn check_sample(space: &Space) {
    if let Some(point) = space.sample(&mut Xoshiro256PlusPlus::seed_from_u64(0)) {
        assert!(space.contains(&point) && space.point(&space.config(&point)) == Some(point));
    }
}

/// An export, and this machine's file as production code reads it.
pub fn cache(bytes: &[u8]) {
    let mut bytes = bytes.to_vec();
    // Only this machine's entries reach a plan.
    if let Ok(serde_json::Value::Object(mut file)) = serde_json::from_slice(&bytes) {
        file.insert("machine".into(), serde_json::json!(Identity::current()));
        bytes = serde_json::to_vec(&file).unwrap();
    }
    let folder = FOLDER.path();
    let _ = read_export(&saved(&format!("{}.json", Identity::current().key()), &bytes));
    Cache::locate(Some(folder)).entries_by_machine(&mut Vec::new());
    Lookup::new("own", [("n", 8)]).cache(folder).load::<Config>();
    for built_in in BUILT_INS {
        let kernel = built_in.on(DeviceKind::Cpu).unwrap();
        kernel.look_up(&kernel.suite(&Default::default(), &mut Vec::new()).unwrap()[1], Some(folder)).unwrap();
    }
}

/// A journal, and all that is made from one.
pub fn journal(bytes: &[u8]) {
    let path = saved(journal::FILE_NAME, bytes);
    let Ok(history) = journal::read(FOLDER.path()) else { return };
    let _ = report::write(&history, FOLDER.path());
    let _ = report::t4::write(&history, FOLDER.path());
    let _ = report::comparison::compare([("a", &history), ("b", &history)]);
    let _ = recording::parse(&path, bytes);
}

/// A recording in any of its forms.
pub fn recording(bytes: &[u8]) {
    for recording in recording::parse(Path::new("recording"), bytes).into_iter().flatten() {
        assert!(recording.optimum > 0.0 && recording.optimum.is_finite());
        check_sample(&recording.space);
    }
}

/// An array file. If its header is accepted, its values must be readable too.
pub fn npy(bytes: &[u8]) {
    let path = saved("array.npy", bytes);
    if let Ok(header) = npy::inspect(&path) {
        npy::read_into(&path, &mut vec![0.0; header.shape.iter().product()], |value: f64| value).unwrap();
    }
}
