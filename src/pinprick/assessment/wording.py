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
    "surrogates": "Anyone can download large models to practise on.",
    "weights": "The weights are in the model's file.",
}
STRENGTHS = ("Mild", "Moderate", "Strong")
TERMS = {
    "Dice": "Dice is how well two regions overlap, from 0 to 1.",
    "mIoU": "The mIoU is how well two maps overlap, from 0 to 1, averaged over the classes.",
    " IoU": "IoU is how well two boxes overlap, from 0 to 1.",
    "cosine": "The cosine is how alike two embeddings are, where 1 is the same.",
    "word error rate": "The word error rate is the number of wrong words for each true one.",
}
FEWEST_TO_RANK = 5
"""A class with fewer inputs than this tops a list mostly by luck."""


def part(kind: str) -> str:
    return {"picture": "pixel", "sound": "sample", "record": "column"}.get(kind, "value")


def norm_title(norm: str, kind: str) -> str:
    return {
        "linf": f"Every {part(kind)}, slightly",
        "l2": "Limited in total",
        "l0": f"A few {'column' if kind == 'record' else 'value'}s, freely",
    }[norm]


def norm_explained(norm: str, kind: str) -> str:
    levels = {
        "picture": "; 8/255 is 8 of the 255 steps from black to white",
        "record": "; a percentage is of the column's range",
    }.get(kind, "")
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


def reference(record: Record) -> str:
    """The verdict's size, with what it is a share of."""
    size = record.reference_size
    if record.kind == "picture" and size.endswith("/255"):
        return f"{size} ({percent(float(size[:-4]) / 255)} of the way from black to white)"
    if record.kind == "sound":
        return f"{size} (where 1 is the loudest)"
    return size + " of its range" * size.endswith("%")


def failure(record: Record) -> str:
    return record.reading.partition("and failure is ")[2].rstrip(".")


def terms(record: Record) -> list[str]:
    """What the words in the meaning of failure mean."""
    return [meaning for term, meaning in TERMS.items() if term in failure(record)]


def amount(cell: Cell) -> str:
    """To stand under a rate, where "20% of 1 px" would mislead."""
    return cell.amount.removeprefix("of ").removeprefix("at ")


def clean_measure(record: Record) -> str:
    return "share of the true objects found" if record.task == "detection" else record.measure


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


def can_rank(record: Record) -> bool:
    return any(result.inputs >= FEWEST_TO_RANK for result in record.by_class.values())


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
    return " ".join([f"PASSED: {', and '.join(held)}.", *map(sentence, gate.limits)])


def tables(record: Record) -> list[list[list[str]]]:
    """The grid as rows of text, each table under a row of headings."""
    everyday = [
        [title, *(f"{percent(cell.fooling_rate)} ({amount(cell)})" for cell in cells)]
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
