import pytest

from mace_causal.engines.boxes import launch

VARIANTS = [value for value in vars(launch).values() if isinstance(value, launch.Variant)]


def test_the_help_says_where_the_result_is_kept(cli):
    assert "NUMBA_CACHE_DIR" in cli("compile", "--help").out


def test_it_is_an_error_to_compile_what_cannot_be_kept(cli, monkeypatch):
    monkeypatch.setattr(launch, "FOLDER", None)
    run = cli("compile")
    assert (run.status, run.out, "NUMBA_CACHE_DIR" in run.err) == (2, "", True)


@pytest.mark.slow
def test_every_variant_is_compiled_and_named(cli, monkeypatch):
    monkeypatch.setattr(launch.ALLOWANCE, "left", launch.Allowance.FOR_ONE_RUN)
    monkeypatch.setattr(launch, "_load", lambda entry, arguments: False)
    for variant in VARIANTS:
        monkeypatch.setattr(variant, "_is_compiled", False)
    run = cli("compile")
    assert (run.status, run.out) == (0, f"The compiled search is in {launch.FOLDER}\n")
    assert sorted(run.err.splitlines()) == sorted(f"Compiling the search for {v._purpose}." for v in VARIANTS)
    # Whatever the tests before this one have solved, they needed no other.
    assert sum(len(entry.signatures) for entry in {v._entry for v in VARIANTS}) == len(VARIANTS)
