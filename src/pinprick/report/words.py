"""A run's summary in plain sentences, for the terminal and the report alike."""

import shlex
from pathlib import PurePath
from typing import Any

from pinprick.core.settings import Settings, flag
from pinprick.report import objects
from pinprick.store.summary import ClassResult, Summary

NORM_NAMES = {"linf": "L∞", "l2": "L2", "l0": "L0"}
MOST_CLASSES = 8
WITH_GRADIENTS = ("torch", "ONNX Runtime")
PURPOSES = {
    "clean": "clean",
    "attack": "perturbed",
    "confirmation": "to confirm examples",
    "setup": "to learn the output's form",
    "control": "to check that the model can give another answer",
    "reference": "for the references",
    "donor": "to learn the donors' classes",
    "everyday": "with everyday changes",
    "filter": "through filters",
    "padding": "to fill a fixed batch",
    "retries": "retried",
    "resume": "to recognise the model on resuming",
    "interrupted": "for inputs that were interrupted",
}
CAUTIONS = {
    "unfinished": "Incomplete: {} did not finish, and the rate leaves them out. "
    "Run the same command to resume.",
    "errors": "Incomplete: {} failed with an error, counted neither as fooled nor as survived.",
    "skipped": "{} could not be attacked, and the rate leaves them out; samples.csv says why.",
    "erratic_model": "The model gave different answers to the same row. "
    "Only examples that held on every repeat are counted.",
    "no_signal": "No signal: on {} no candidate moved the scores. That is not robustness; "
    "the scores may be rounded or saturated.",
    "reduced_to_8_bits": "{} had 16 bits, and reached the model scaled to 8. "
    "If it takes more, pass --input-type uint16.",
}


def percent(share: float | None) -> str:
    if share is None:
        return "n/a"
    # Never round a failure away, or up to a certainty.
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"


def count(number: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def interval(bounds: tuple[float, float]) -> str:
    return f"{percent(bounds[0])} to {percent(bounds[1])}"


def ball(summary: Summary) -> str:
    return f"{NORM_NAMES[summary.norm]} {summary.eps}"


def verdict(summary: Summary) -> str:
    correct, fooled, queries = summary.correct, summary.fooled, count(summary.budget, "query")
    if summary.inconclusive and not fooled:
        return _inconclusive(summary)
    if not correct:
        return "Nothing was attacked, so this run says nothing about robustness."
    kind = "correctly classified input" if summary.clean_accuracy is not None else "input"
    if not fooled:
        return (
            f"None of {count(correct, kind)} was fooled: "
            f"each survived up to {queries} within {ball(summary)}."
        )
    if summary.objects:
        return (
            f"{summary.objects_lost:,} of {count(summary.objects, 'object')} "
            f"({percent((summary.objects_lost or 0) / summary.objects)}) gave way within "
            f"{ball(summary)}, in up to {queries} a picture."
        )
    median = summary.median_queries_to_fool
    return (
        f"{fooled:,} of {count(correct, kind)} ({percent(summary.fooling_rate)}) "
        f"{'was' if fooled == 1 else 'were'} fooled within {ball(summary)}, "
        f"in a median of {median:g} {'query' if median == 1 else 'queries'}."
    )


def given(summary: Summary) -> str:
    facts = summary.given
    parts = [
        "scores" if facts.sees == "scores" else "labels only",
        "patterns learned on other networks" if facts.shipped_tiles else "no learned patterns",
        facts.scout and "the scouts, two small built-in surrogates",
        facts.surrogates and f"surrogates ({', '.join(facts.surrogates)})",
        not (facts.scout or facts.surrogates) and "no surrogates",
        facts.donors and count(facts.donors, "donor"),
        facts.saved_dictionary and "a saved dictionary",
        ("what it learned" if facts.learned_from_earlier_inputs else "nothing")
        + " from earlier inputs",
        facts.shrunk_by
        and f"{facts.shrunk_by}'s descent to shrink its examples, which sets the distances",
    ]
    return "; ".join(part for part in parts if part)


def spending(summary: Summary) -> str:
    parts = (
        f"{rows:,} {PURPOSES[purpose]}" for purpose, rows in summary.queries_by_purpose.items()
    )
    return f"{summary.queries:,} ({', '.join(parts)})"


def lines(summary: Summary) -> dict[str, str]:
    """The figures that back the verdict."""
    found = {
        "Reading": summary.reading,
        "Model": f"{summary.model} ({summary.runtime})",
        "Attack": f"{summary.attack}, given {given(summary)}",
    }
    if summary.correct:
        found["Fooling rate"] = (
            f"{percent(summary.fooling_rate)} (95% interval "
            f"{interval(summary.fooling_rate_interval)}, n = {summary.correct:,})"
        )
        found["By queries"] = ", ".join(
            f"{percent(rate)} in {q}" for q, rate in summary.fooled_within.items()
        )
    if summary.fooled:
        found["To fool"] = f"{summary.mean_queries_to_fool:.1f} queries on average"
    if len(classes := weakest_classes(summary.by_class)) > 1:
        found["By class"] = "; ".join(
            f"{name}: {c.fooled} of {c.attacked}" for name, c in classes.items()
        )
    if summary.clean_accuracy is not None:
        found["Accuracy"] = (
            f"{percent(summary.clean_accuracy)} clean; "
            f"under attack at most {percent(summary.accuracy_under_attack_at_most)}"
        )
    found |= objects.lines(summary.detection)
    if summary.mean_score is not None and not summary.detection:
        looks = "" if summary.mean_ssim is None else f", at SSIM {summary.mean_ssim:.2f}"
        found[f"Mean {summary.measure}"] = (
            f"{summary.mean_score_clean:.3f} clean; "
            f"under attack at most {summary.mean_score:.3f}{looks}"
        )
    if summary.mean_gain is not None:
        found["Mean gain"] = f"{summary.mean_gain:.3g}"
    if entries := summary.best_entries[:3]:
        found["Best entries"] = ", ".join(
            f"{e.source} ({percent(e.share)} of successes)" for e in entries
        )
    speed = f"; {summary.queries / summary.seconds:,.1f} a second" if summary.seconds else ""
    return found | {"Queries": spending(summary) + speed}


def weakest_classes(by_class: dict[str, ClassResult]) -> dict[str, ClassResult]:
    """By the rate that the evidence supports, so that one unlucky input does not top the list."""
    attacked = [entry for entry in by_class.items() if entry[1].attacked]
    return dict(
        sorted(attacked, key=lambda entry: -entry[1].fooling_rate_interval[0])[:MOST_CLASSES]
    )


def cautions(summary: Summary, every: bool = False) -> list[str]:
    """Those that the verdict does not give already, unless `every` one is wanted."""
    numbers = {key: getattr(summary, key) for key in CAUTIONS}
    found = [
        CAUTIONS[key].format(count(number, "input")) for key, number in numbers.items() if number
    ]
    return [_inconclusive(summary)] * bool(
        summary.inconclusive and (every or summary.fooled)
    ) + found


def stronger_tests(summary: Summary, has_scores: bool) -> list[str]:
    """If some inputs survived: what an attacker with more access would try, and how to ask."""
    given, settings = summary.given, summary.settings
    if not summary.survived or summary.inconclusive or "self" in given.surrogates:
        return []
    offers = {
        "--attack auto uses the default attack, which usually finds more": summary.attack != "auto",
        "--sees scores lets the attack steer by how sure the model is": (
            has_scores and given.sees == "labels" and not summary.mean_score_clean
        ),
        "--surrogate public lets it practise on larger public networks first": (
            "inputs are pictures" in summary.reading and not settings.get("surrogate")
        ),
        "--surrogate self gives it the model's own gradients, which is the hardest test": (
            summary.runtime.startswith(WITH_GRADIENTS) and has_scores and not summary.detection
        ),
    }
    return [offer for offer, applies in offers.items() if applies] or [
        f"--budget {10 * summary.budget} gives the attack ten times as many tries"
    ]


def survivors(summary: Summary) -> str:
    return f"{count(summary.survived, 'input')} survived, which does not show that they are safe."


def in_plain_words(summary: Summary) -> str:
    """What the test did, for a reader from outside the field."""
    limit = {
        "linf": f"no value could move by more than {summary.eps}",
        "l2": f"the whole change could be at most {summary.eps} long",
        "l0": f"at most {summary.eps} of the values could change",
    }[summary.norm]
    if summary.norm == "linf" and summary.eps.endswith("/255"):
        limit += " of the way from black to white"
    seen = "scores" if summary.sees == "scores" else "answers"
    helped = "its weights" if "self" in summary.given.surrogates else "other models to practise on"
    has_help = bool(summary.given.surrogates) or summary.given.scout
    return (
        f"An attacker changed each input to make the model fail; {limit}. The attacker saw the "
        f"model's {seen}{f', had {helped},' * has_help} and could ask it "
        f"about {count(summary.budget, 'changed input')} each time. Each such question is a query."
    )


def command(summary: Summary) -> str:
    """The command that repeats a run."""
    return shlex.join(
        ["pinprick", "run", summary.model, summary.data, *arguments(summary.settings)]
    )


def arguments(settings: dict[str, Any]) -> list[str]:
    words: list[Any] = []
    defaults = Settings().recorded()
    for name, value in settings.items():
        if value == defaults.get(name) and name not in ("attack", "norm", "budget"):
            continue
        if defaults.get(name) == []:  # A repeatable option.
            words += [word for entry in value for word in (flag(name), entry)]
        else:
            several = isinstance(value, list | tuple)
            words += [flag(name), *([] if value is True else value if several else [value])]
    return list(map(str, words))


def short_name(model: str) -> str:
    """A file's name without its folder."""
    return PurePath(model).name if PurePath(model).is_absolute() else model


def _inconclusive(summary: Summary) -> str:
    return f"Inconclusive: {summary.inconclusive}"
