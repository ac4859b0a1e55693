"""The examples in the docs that need an optional library."""

from tests.test_docs import run_examples, with_examples


@with_examples(need_libraries=True)
def test_the_examples_run(page, tmp_path, monkeypatch, cli):
    run_examples(page, tmp_path, monkeypatch, cli)
