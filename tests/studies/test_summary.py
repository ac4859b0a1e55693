from mace_causal.studies.summary import summarise, tables


def record(method, epsilon, seed, row, status, cost, seconds=1.0):
    cell = {"dataset": "d", "model": "m", "seed": seed, "cost": "l1", "method": method, "epsilon": epsilon}
    return {"cell": cell | {"engine": None}, "row": row, "status": status, "cost": cost, "seconds": seconds}


RECORDS = [
    record("nearest", None, 0, 7, "feasible", 4.0),
    record("nearest", None, 0, 8, "unknown", None),
    record("nearest", None, 1, 7, "feasible", 2.0),
    record("nearest", None, 1, 9, "unknown", None),
    record("mace", 0.01, 0, 7, "optimal", 1.0, 0.1),
    record("mace", 0.01, 0, 8, "optimal", 7.0, 0.2),
    record("mace", 0.01, 1, 7, "feasible", 1.0, 0.4),
    record("mace", 0.01, 1, 9, "infeasible", None, 9.0),
    record("mace", 0.5, 0, 7, "optimal", 1.4, 0.05),
    record("mace", 0.5, 0, 8, "error", None, 0.0),
]


def test_each_person_is_compared_with_their_own_baseline():
    line = summarise(RECORDS).iloc[1]
    assert line[["people", "optimal", "feasible", "infeasible", "compared"]].tolist() == [4, 2, 1, 1, 2]
    assert line["improvement, %"] == (75 + 50) / 2
    assert line[["coverage, %", "mean cost", "median seconds", "most seconds"]].tolist() == [75, 3, 0.3, 9]


def test_coverage_and_improvement_are_those_of_the_smallest_epsilon():
    coverage, improvement, time, _ = tables(summarise(RECORDS))
    assert (coverage.columns[2:], coverage.rows) == (["l1, nearest", "l1, mace"], [["d", "m", 50, 75]])
    assert improvement.rows == [["d", "m", 62.5]]
    assert (time.columns[2:], time.rows) == (["l1, 0.01", "l1, 0.5"], [["d", "m", 0.3, 0.05]])
