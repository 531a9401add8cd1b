"""The command line on the example inputs beside the real corpora, each of which has an expected result."""

import json


def find_mismatch(run_cli, path, case):
    """Return the output of a case if it is neither the expected description nor an expected refusal."""
    command, *options = case["command"]
    status, error = 0, ""
    if command == "count":
        counts_path = f"{path.stem}-counts.csv"
        status, _, error = run_cli("count", path, *options, "--out", counts_path)
        path, options = counts_path, []
    if status == 0:
        status, output, error = run_cli("describe", path, *options, "--json")
    if status != 0:
        message = " ".join(error.replace(str(path), "").lower().split())
        return None if status == 2 and any(name in message for name in case.get("refusal_names", [])) else error
    description = json.loads(output)
    description["corpus_size"] = description["corpus_size"]["method"]
    actual = {key: description[key] for key in case.get("read_as", [])}
    return None if actual == case.get("read_as") else actual


def test_every_input_is_read_or_refused_as_expected(real_data_directory, run_cli):
    directory = real_data_directory.resolve().parent / "inputs"
    cases = json.loads((directory / "expected.json").read_text())
    mismatches = {case["file"]: find_mismatch(run_cli, directory / case["file"], case) for case in cases}
    assert cases and {name: result for name, result in mismatches.items() if result is not None} == {}
