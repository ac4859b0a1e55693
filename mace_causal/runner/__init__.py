"""Long runs: work spread over processes or a Dask cluster, into a file that survives any interruption.

    from mace_causal.files.checkpoint import Output, file_digest
    from mace_causal.files.fingerprint import Choice
    from mace_causal.files.results import json_line
    from mace_causal.runner.pools import open_pool
    from mace_causal.work import in_order

    fingerprint = {"the data": file_digest(data), "the seeds": Choice(seeds, default=[0])}
    with (
        open_pool(jobs, scheduler) as pool,
        Output(path, fingerprint, inputs=[data], resume=resume, overwrite=overwrite) as output,
    ):
        for answer in in_order(work, islice(items, output.done, None), pool):
            output.write(json_line(answer), answer["status"])
        output.finish()

- `work` is a `mace_causal.work.Work`: `work(items)` gives a list of answers, `work.seconds` is the longest
  that one item may take, and `work.failed(item, reason)` is the answer for an item that raised, crashed or
  overran. It goes to each worker once. `mace_causal.batch.Solving(setting, options)` is the work that turns
  rows into `Result.to_dict()`. A pool takes one work after another and keeps its processes; without a pool,
  `in_order` works in this process.
- `Output` takes one `write` per item. `output.done` counts the items written, those of earlier runs
  included, and `output.tally` counts their labels. It refuses to resume if an entry of the fingerprint
  differs, and names its key. It also refuses an existing file, an input, and a file that another run is
  writing.
- `mace_causal.cli.progress` has the progress bar, and `interruptible`, which says how to resume after
  Ctrl-C.
"""
