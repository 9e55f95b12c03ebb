"""An assessment in words that a reader from outside the field can follow."""

from pinprick.assessment.record import Cell, Difference, Rate, Record
from pinprick.numerics.rates import wilson
from pinprick.report.words import MOST_CLASSES, count, interval, percent
from pinprick.store.summary import ClassResult

ATTACKERS = {
    "labels": "sees only the answers",
    "scores": "sees the scores",
    "surrogates": "practises on other models",
    "weights": "has the model's weights",
}
COLUMNS = {
    "labels": "Sees answers",
    "scores": "Sees scores",
    "surrogates": "Practises on other models",
    "weights": "Has the weights",
}
ACCESS_EXPLAINED = {
    "labels": "Any user sees the answers.",
    "scores": "Scores say how sure the model is.",
    "surrogates": "Anyone can download other models to practise on.",
    "weights": "The weights are in the model's file.",
}
STRENGTHS = ("Mild", "Moderate", "Strong")
EASY, NOTABLE = 0.5, 0.1
"""The rates at which the verdict calls a model easy to fool, and at which it calls it fooled."""


def part(kind: str) -> str:
    return {"picture": "pixel", "sound": "sample", "record": "column"}.get(kind, "value")


def norm_title(norm: str, kind: str) -> str:
    return {
        "linf": f"Every {part(kind)}, slightly",
        "l2": "Limited in total",
        "l0": f"A few {'column' if kind == 'record' else 'value'}s, freely",
    }[norm]


def norm_explained(norm: str, kind: str) -> str:
    levels = "; 8/255 is 8 of the 255 steps from black to white" * (kind == "picture")
    return {
        "linf": f"L∞: no {part(kind)} moves by more than the size{levels}",
        "l2": "L2: the size is the length of the whole change, however it is spread",
        "l0": "L0: the size is how many of the values may change, each by any amount",
    }[norm]


def subjects(record: Record, number: int) -> str:
    """The inputs that the rates are of."""
    right = "that it gets right" if record.clean_accuracy is not None else "tested"
    return f"the {count(number, record.kind)} {right}"


def worst_everyday(record: Record) -> Cell | None:
    """At the moderate strength, since the strongest blur or loss of resolution would always win."""
    moderate = [cells[len(cells) // 2] for cells in record.everyday.values() if cells[0].n]
    return max(moderate, key=lambda cell: cell.fooled, default=None)


def everyday_name(cell: Cell) -> str:
    title = cell.title if cell.title.startswith("JPEG") else cell.title.lower()
    return f"{title} {cell.amount}"


def headline(record: Record) -> str:
    if record.inconclusive:
        return "Inconclusive"
    attacks, worst = [c.fooling_rate or 0 for c in record.at_reference], worst_everyday(record)
    everyday = (worst.fooling_rate or 0) if worst else 0
    if attacks and attacks[0] >= NOTABLE:
        return "This model is easy to fool" if attacks[0] >= EASY else "This model can be fooled"
    if everyday >= NOTABLE:
        return "This model fails under everyday changes"
    if attacks and attacks[-1] >= NOTABLE:
        return "This model can be fooled by an attacker who knows more than its answers"
    if not record.complete:
        return "There is no verdict yet"
    if any((cell.fooling_rate or 0) >= NOTABLE for cell in record.results):
        return "This model mostly held at moderate sizes, but not under every change"
    if any(cell.fooled for cell in record.results):
        return "This model seldom failed in these tests"
    return "These tests found no failure, which does not prove that there is none"


def evidence(record: Record) -> list[str]:
    """Clauses that back the headline."""
    if record.inconclusive:
        return [record.inconclusive.rstrip(".")]
    clauses = []
    if cells := record.at_reference:
        weakest, strongest = cells[0], cells[-1]
        clause = (
            f"by changing each {part(record.kind)} by at most {weakest.size}, an attacker who "
            f"{ATTACKERS[weakest.access]} made it fail on {percent(weakest.fooling_rate)} of "
            f"{subjects(record, weakest.n)}"
        )
        if strongest is not weakest:
            clause += f", and one who {ATTACKERS[strongest.access]} on "
            clause += percent(strongest.fooling_rate)
        clauses.append(clause)
    if (worst := worst_everyday(record)) and worst.fooled:
        clauses.append(
            f"with no attacker, the most harmful moderate change ({everyday_name(worst)}) made "
            f"it fail on {percent(worst.fooling_rate)}"
        )
    elif worst:
        clauses.append("no moderate everyday change made it fail")
    return clauses


def verdict(record: Record) -> str:
    said = ": ".join(filter(None, [headline(record), "; ".join(evidence(record))]))
    return f"{said}." if record.complete else f"{said} (the assessment is incomplete)."


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].rstrip('.')}."


def cautions(record: Record) -> list[str]:
    found = []
    if record.errors:
        found.append(
            "Incomplete: some inputs failed with an error, and the rates leave them out. "
            "The same command tries them again."
        )
    elif not record.complete:
        found.append(
            "Incomplete: these are the results so far, and the rates can only rise. "
            "If the assessment has stopped, the same command with the same --out resumes it."
        )
    if skipped := sum(row.status == "skipped" for row in record.inputs):
        found.append(f"{count(skipped, 'input')} could not be attacked; the rates leave them out.")
    if record.erratic_model:
        found.append(
            "The model gave different answers to the same input. Some failures under everyday "
            "changes may be its own randomness; attacks count only those that always repeated."
        )
    return found


def weakest_classes(record: Record) -> dict[str, ClassResult]:
    """By how surely their inputs are wrong or fooled, so that one unlucky input tops no list."""

    def loss(result: ClassResult) -> float:
        inputs = result.inputs if result.recall is not None else result.attacked
        wrong = round(inputs * (1 - result.recall)) if result.recall is not None else 0
        return wilson(wrong + result.fooled, inputs)[0]

    weak = [entry for entry in record.by_class.items() if loss(entry[1])]
    return dict(sorted(weak, key=lambda entry: -loss(entry[1]))[:MOST_CLASSES])


def rate(measured: Rate) -> str:
    if not measured.n:
        return "no examples"
    bounds = interval(measured.interval)
    return f"{percent(measured.rate)} ({measured.count:,} of {measured.n:,}; {bounds})"


def cell_rate(cell: Cell) -> str:
    return rate(Rate(cell.fooled, cell.n, cell.fooling_rate, cell.fooling_rate_interval))


def margin(inputs: int) -> int:
    """Half the widest 95% interval of a rate, in points."""
    low, high = wilson(inputs // 2, inputs)
    return max(1, round(100 * (high - low) / 2))


def points(change: float) -> str:
    return f"{round(100 * change):+d}"


def difference(found: Difference) -> str:
    low, high = map(points, found.interval)
    return (
        f"{points(found.difference)} points against the baseline ({low} to {high}): worse on "
        f"{found.worse:,} of {count(found.n, 'input')}, and better on {found.better:,}"
    )


def gate_line(record: Record) -> str | None:
    if (gate := record.gate) is None:
        return None
    if gate.failures:
        return f"FAILED: {count(len(gate.failures), 'check')} of the gate did not pass."
    if gate.doubt:
        return f"The gate cannot pass: {gate.doubt}."
    held = ["no result is worse than the baseline beyond chance"] * bool(gate.baseline)
    held += [f"no rate is above {percent(gate.fail_above)}"] * (gate.fail_above is not None)
    missing = f" {count(len(gate.not_compared), 'result')} could not be compared."
    return f"PASSED: {', and '.join(held)}." + missing * bool(gate.not_compared)


def tables(record: Record) -> list[list[list[str]]]:
    """The grid as rows of text, each table under a row of headings."""
    everyday = [
        [title, *(f"{percent(cell.fooling_rate)} ({cell.amount})" for cell in cells)]
        for title, cells in record.everyday.items()
    ]
    deliberate = [
        [
            f"{norm_title(norm, record.kind)} ({norm} {size})",
            *(
                percent(cell.fooling_rate) if (cell := record.cell(norm, size, access)) else ""
                for access in record.budgets
            ),
        ]
        for norm, sizes in record.sizes.items()
        for size in sizes
    ]
    headed = [
        [["Everyday change", *STRENGTHS], *everyday],
        [["Deliberate change", *map(COLUMNS.__getitem__, record.budgets)], *deliberate],
    ]
    return [table for table in headed if len(table) > 1 and not record.inconclusive]
