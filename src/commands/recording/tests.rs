use std::io::Write;

use super::*;

const TABLE: &str = "tile,mode,time_ms,status\n16,b,2.5,ok\n4,b,1.25,ok\n4,a,,run_failed\n";

/// Each configuration's values and time, in the order of the space.
fn contents(bytes: impl AsRef<[u8]>) -> Result<String, String> {
    let recordings = parse(Path::new("r"), bytes.as_ref()).map_err(|error| error.to_string())?;
    let show = |recording: &Recording| {
        let row = |point: Point| format!("{} {:?}", recording.space.config(&point), recording.time(&point));
        let mut rows: Vec<String> = recording.space.points().map(row).collect();
        rows.sort();
        rows.join("; ")
    };
    Ok(recordings.iter().map(show).collect::<Vec<_>>().join(" | "))
}

#[track_caller]
fn assert_same_as_table(bytes: impl AsRef<[u8]>) {
    assert_eq!(contents(bytes).unwrap(), "mode=a,tile=4 None; mode=b,tile=16 Some(2.5); mode=b,tile=4 Some(1.25)");
}

#[test]
fn a_table_is_read_however_it_was_saved() {
    assert_same_as_table(TABLE);
    assert_same_as_table(format!("\u{feff}My sweep\n\n{TABLE},,,\n").replace('\n', "\r\n"));
    assert_same_as_table(TABLE.replace(',', ";").replace('.', ",").replace("16", "16,0"));
    assert_same_as_table(TABLE.replace("time_ms,status", " Time (ms) , STATUS").replace("ok", "OK"));
    let tabbed = format!("\u{feff}{}", TABLE.replace(',', "\t"));
    assert_same_as_table(tabbed.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
}

#[test]
fn what_follows_the_times_in_our_own_table_is_no_parameter() {
    let table = "problem,trial,tile,median_ms,screened_speedup,status,detail,registers\np,0,4,9,0.5,ok,,32\n";
    assert_eq!(contents(table).unwrap(), "tile=4 Some(2.0)");
}

#[test]
fn a_cache_is_read_closed_or_not() {
    let open = r#"{"tune_params_keys": ["tile", "mode"], "cache": {
        "16,b": {"tile": 16, "mode": "b", "time": 2.5}, "4,b": {"tile": 4, "mode": "b", "time": 1.25},
        "8,b": {"tile": 8, "mode": "b", "time": "InvalidConfig"}, "4,a": {"tile": 4, "mode": "a", "time": 1e20}"#;
    assert_same_as_table(format!("{open},\n"));
    assert_same_as_table(open.replace("1e20", "\"RuntimeFailedConfig\"") + "}}");
}

#[test]
fn a_failure_is_read_however_kernel_tuner_marks_it() {
    let cache = r#"{"tune_params_keys": ["tile", "mode"], "cache": {
        "16,b": {"tile": 16, "mode": "b", "time": 2.5, "power": NaN}, "4,b": {"tile": 4, "mode": "b", "time": 1.25},
        "8,b": {"tile": 8, "mode": "b", "__error__": "InvalidConfig"}, "4,a": {"tile": 4, "mode": "a", FAILURE}}}"#;
    for failure in [
        r#""__error__": "CompilationFailedConfig""#,
        r#""time": 0.5, "__error__": "RuntimeFailedConfig""#,
        r#""GFLOP/s": "RuntimeFailedConfig""#,
        r#""time": NaN"#,
        r#""time": Infinity"#,
    ] {
        assert_same_as_table(cache.replace("FAILURE", failure));
    }
    let t4 = r#"{"results": [{"configuration": {"n": 1}, "times": {"runtimes": [2], "compilation": NaN}},
        {"configuration": {"n": 2}, "times": {"runtimes": [1, NaN]}}]}"#;
    assert_eq!(contents(t4).unwrap(), "n=1 Some(2.0); n=2 None");
}

#[test]
fn t4_results_are_read_leniently() {
    assert_same_as_table(
        r#"{"results": [
        {"configuration": {"tile": "16", "mode": " b"}, "times": {"runtimes": [2, 3]}, "invalidity": "Correct"},
        {"configuration": {"tile": 4, "mode": "b"}, "measurements": [{"name": "Time", "value": 1.25}]},
        {"configuration": {"tile": 4, "mode": "a"}, "measurements": [{"name": "time", "value": "RuntimeFailedConfig"}]},
        {"configuration": {"tile": 8, "mode": "a"}, "invalidity": "constraints"}]}"#,
    );
}

#[test]
fn each_problem_of_a_run_is_a_recording_of_its_speedups() {
    let trials =
        "problem,trial,n,median_ms,screened_speedup,status,detail\np,0,1,9,1,ok,\nq,0,1,9,1,ok,\np,1,2,9,2,ok,";
    assert_eq!(contents(trials).unwrap(), "n=1 Some(1.0); n=2 Some(0.5) | n=1 Some(1.0)");
}

#[test]
fn the_space_is_exactly_what_was_recorded_in_sorted_order() {
    let recording = parse(Path::new("r"), format!("{TABLE}16,b,3.5,ok").as_bytes()).unwrap().remove(0);
    assert_eq!(recording.space.parameters()[1].values, [4, 16].map(Value::Int));
    assert!(recording.space.contains(&[1, 1]) && !recording.space.contains(&[0, 1]));
    assert_eq!((recording.space.count(), recording.optimum, recording.time(&[1, 1])), (Some(3), 1.25, Some(3.0)));
}

#[test]
fn a_packed_file_is_unpacked_and_a_cut_one_refused() {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(TABLE.as_bytes()).unwrap();
    let (packed, file) = (packer.finish().unwrap(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, &packed).unwrap();
    assert_same_as_table(io::read_to_string(unpacked(file.path()).unwrap()).unwrap());
    std::fs::write(&file, &packed[..packed.len() - 9]).unwrap();
    assert!(read(file.path()).is_err());
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    for (text, cause) in [
        ("", "nor a CSV table with a `time_ms` column"),
        ("a,time_ms\n", "it holds no configuration"),
        ("a,time_ms,status\n1,,crashed", "no configuration that ran"),
        ("time_ms,status\n1,ok", "a space has 1 to 256 parameters, not 0"),
        ("a,time_ms\r\n1,2\r\n\r\n2,fast", "line 4: `fast` is not a number"),
        ("a,time_ms\n1,0", "line 2: the time 0.0 is out of range"),
        ("a,time_ms\n1,2,5", "line 2: it has 3 cells, and the header has 2"),
        ("a,time_ms\n1,\"1,234\"", "the time `1,234` is ambiguous"),
        ("a,A,time_ms\n1,2,3", "two parameters are called `a`"),
        ("a;time_ms\n1;1,5\n2;1.234", "both points and commas"),
        ("a,time_ms,status\n1,,ok", "line 2: its status is `ok`, and it has no time"),
        ("{\"results\": [", "bad JSON"),
        ("{\"results\": [nan]}", "near `{\"results\": [nan]}`"),
        ("{\"tune_params_keys\": [], \"cache\": {\"1\": {\"time\": \"1,5\"}}}", "the time \"1,5\" is not a number"),
        ("{}", "neither T4's `results`"),
        ("{\"results\": [{\"configuration\": {\"a\": 1}}]}", "result 1: it has no measurement `time`"),
        ("{\"tune_params_keys\": [\"a\"], \"cache\": {\"1\": {\"time\": 1}}}", "entry `1`: it has no `a`"),
    ] {
        let message = contents(text).unwrap_err();
        assert!(message.starts_with("r cannot be replayed: ") && message.contains(cause), "{message}");
    }
}
