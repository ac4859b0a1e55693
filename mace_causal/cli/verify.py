"""`mace-causal verify`: replay saved plans, and re-check their bounds."""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from mace_causal.cli import flags
from mace_causal.spec.errors import RecourseError


def verify(
    problem: flags.ProblemFile,
    results: Annotated[
        Path, typer.Argument(metavar="RESULTS", help="A file written by solve --out, or an audit's .json.")
    ],
    proofs: Annotated[bool, typer.Option("--proofs", help="Have Z3 re-check each lower bound.")] = False,
    model: Annotated[
        Path | None, typer.Option(help="A newer model: list the plans that it turns down.")
    ] = None,
    certificates: Annotated[
        Path | None, typer.Option(help="A new folder for each bound as SMT-LIB text. Implies --proofs.")
    ] = None,
    rows: Annotated[
        Path | None, typer.Option(help="The file of people: say whether the results were made from it.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Also fail if the results' evidence differs, or they have none.")
    ] = False,
    time_limit: flags.TimeLimit = 60,
    allow_pickle: flags.AllowPickle = False,
) -> None:
    """Replay saved plans, and re-check their ranges, their robustness, their proofs and their evidence."""
    from rich.console import Console
    from rich.progress import track

    from mace_causal.assurance.evidence import Comparison, cutoff_of
    from mace_causal.assurance.verification import check_result
    from mace_causal.files.checkpoint.output import file_digest
    from mace_causal.files.evidence import evidence_in_audit
    from mace_causal.files.models import model_files, saved_digest
    from mace_causal.files.problems import load_problem
    from mace_causal.files.results import missing_from, read_results
    from mace_causal.problem import compiled_for, compiled_of, sources_of, with_model
    from mace_causal.solving.options import Options

    seconds = Options(time_limit=time_limit).seconds
    if model and (proofs or certificates):
        raise RecourseError(
            "A bound is proved for the model that it was found with. Drop --model, or the proofs."
        )
    is_audit = results.suffix.lower() == ".json"
    if results.suffix.lower() in (".html", ".htm"):
        raise RecourseError(f"For an audit, give the {results.with_suffix('.json').name} beside its page.")
    if is_audit and (proofs or certificates):
        raise RecourseError("An audit holds no bounds to prove. Drop the proofs, or give a results file.")
    loaded = load_problem(problem, allow_pickle=allow_pickle)
    sources = sources_of(loaded)
    with model_files(allow_pickle) as newer:
        if model:
            loaded = with_model(loaded, newer.load(model))
            sources = replace(sources, model=saved_digest(model), cutoff=cutoff_of(compiled_of(loaded)))
    evidence = Comparison(compiled_of(loaded), sources, file_digest(rows) if rows else None)
    for warning in newer.warnings:
        print(f"Warning: {warning}")
    if is_audit:
        evidence.add(evidence_in_audit(results))
        print(*evidence.audit_lines(), sep="\n", file=sys.stderr)
        print("Only the audit's evidence was compared. Its figures were not worked out again.")
        raise typer.Exit(1 if strict and not evidence.is_same else 0)
    if certificates and certificates.exists() and any(certificates.iterdir()):
        raise RecourseError(f"{certificates} is not empty. Give --certificates a new folder.")

    plans, bounds, seen = Counter[str](), Counter[str](), Counter[int]()
    console = Console(stderr=True)
    saved = track(
        read_results(results), "Verifying", console=console, transient=True, disable=not console.is_terminal
    )
    for row, identifier, result in saved:
        evidence.add(result.evidence)
        checked = check_result(
            compiled_for(loaded, result),
            result,
            seen[row],
            seconds,
            with_proof=proofs or bool(certificates),
            with_certificate=bool(certificates),
            with_decision=evidence.is_same_decision(result.evidence) if result.evidence else not model,
        )
        seen[row] += 1
        label = f"Row {row}" + (f" ({identifier})" if identifier else "")
        label += f", plan {seen[row]}" if seen[row] > 1 else ""
        if checked.faults or checked.doubts:
            plans["fail" if checked.faults else "not checked"] += 1
            print(f"{label}: {'; '.join([*checked.faults, *checked.doubts])}.")
        else:
            plans["hold" if result.cost is not None else "have no plan"] += 1
        if checked.verdict:
            bounds[checked.verdict] += 1
        if checked.remark:
            print(f"{label}: {checked.remark}")
        if certificates and checked.certificate:
            certificates.mkdir(parents=True, exist_ok=True)
            (certificates / f"row-{row}-{seen[row]}.smt2").write_text(checked.certificate, encoding="ascii")
    if missing := missing_from(results):
        print(f"{results} is not the whole file that solve wrote: {'; '.join(missing)}.")
    for line in evidence.lines():
        print(line, file=sys.stderr)
    kinds = dict.fromkeys(["hold", "fail", "have no plan", *plans])
    print(f"Results: {', '.join(f'{plans[kind]} {kind}' for kind in kinds)}.")
    if proofs or certificates:
        print(
            "Bounds: "
            + ", ".join(
                f"{bounds[v]} {v}" for v in dict.fromkeys(["confirmed", "refuted", "timed out", *bounds])
            )
            + "."
        )
    is_unproved = plans["fail"] or plans["not checked"] or bounds.total() > bounds["confirmed"]
    if missing or is_unproved or (strict and not evidence.is_same):
        raise typer.Exit(1)
