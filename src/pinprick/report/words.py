"""A run's summary in plain sentences, for the terminal and the report alike."""

import shlex
from typing import Any

from pinprick.settings import Settings, flag

Summary = dict[str, Any]
NORM_NAMES = {"linf": "L∞", "l2": "L2", "l0": "L0"}
PURPOSES = {
    "clean": "clean",
    "attack": "perturbed",
    "confirmation": "to confirm examples",
    "setup": "to learn the output's form",
    "padding": "to fill a fixed batch",
    "retries": "retried",
    "resume": "to recognise the model on resuming",
    "interrupted": "for inputs that were interrupted",
}
CAUTIONS = {
    "unfinished": "Incomplete: {} did not finish, and the rate leaves them out. "
    "Run the same command to resume.",
    "errors": "Incomplete: {} failed with an error, counted neither as fooled nor as survived.",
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
    return f"{NORM_NAMES[summary['norm']]} {summary['eps']}"


def verdict(summary: Summary) -> str:
    correct, fooled, queries = (
        summary["correct"],
        summary["fooled"],
        count(summary["budget"], "query"),
    )
    if not correct:
        return "Nothing was attacked, so this run says nothing about robustness."
    kind = "correctly classified input" if summary["clean_accuracy"] is not None else "input"
    if not fooled:
        return (
            f"None of {count(correct, kind)} was fooled: "
            f"each survived up to {queries} within {ball(summary)}."
        )
    median = summary["median_queries_to_fool"]
    return (
        f"{fooled:,} of {count(correct, kind)} ({percent(summary['fooling_rate'])}) "
        f"{'was' if fooled == 1 else 'were'} fooled within {ball(summary)}, "
        f"in a median of {median:g} {'query' if median == 1 else 'queries'}."
    )


def given(summary: Summary) -> str:
    facts = summary["given"]
    parts = [
        "scores" if facts["sees"] == "scores" else "labels only",
        "the shipped tiles" if facts["shipped_tiles"] else "no shipped tiles",
        f"surrogates ({', '.join(facts['surrogates'])})"
        if facts["surrogates"]
        else "no surrogates",
        facts["donors"] and count(facts["donors"], "donor"),
        facts["saved_dictionary"] and "a saved dictionary",
        ("what it learned" if facts["learned_from_earlier_inputs"] else "nothing")
        + " from earlier inputs",
    ]
    return "; ".join(filter(None, parts))


def spending(summary: Summary) -> str:
    parts = (
        f"{rows:,} {PURPOSES[purpose]}" for purpose, rows in summary["queries_by_purpose"].items()
    )
    return f"{summary['queries']:,} ({', '.join(parts)})"


def lines(summary: Summary) -> dict[str, str]:
    """The figures that back the verdict."""
    found = {
        "Model": f"{summary['model']} ({summary['runtime']})",
        "Attack": f"{summary['attack']}, given {given(summary)}",
    }
    if summary["correct"]:
        found["Fooling rate"] = (
            f"{percent(summary['fooling_rate'])} (95% interval "
            f"{interval(summary['fooling_rate_interval'])}, n = {summary['correct']:,})"
        )
        found["By queries"] = ", ".join(
            f"{percent(rate)} in {q}" for q, rate in summary["fooled_within"].items()
        )
    if summary["fooled"]:
        found["To fool"] = f"{summary['mean_queries_to_fool']:.1f} queries on average"
    if summary["clean_accuracy"] is not None:
        found["Accuracy"] = (
            f"{percent(summary['clean_accuracy'])} clean; "
            f"under attack at most {percent(summary['accuracy_under_attack_at_most'])}"
        )
    if summary["mean_score"] is not None:
        looks = "" if summary["mean_ssim"] is None else f", at SSIM {summary['mean_ssim']:.2f}"
        found[f"Mean {summary['measure']}"] = (
            f"{summary['mean_score_clean']:.3f} clean; "
            f"under attack at most {summary['mean_score']:.3f}{looks}"
        )
    if summary["mean_gain"] is not None:
        found["Mean gain"] = f"{summary['mean_gain']:.3g}"
    if entries := summary["best_entries"][:3]:
        found["Best entries"] = ", ".join(
            f"{e['source']} ({percent(e['share'])} of successes)" for e in entries
        )
    speed = (
        f"; {summary['queries'] / summary['seconds']:,.1f} a second" if summary["seconds"] else ""
    )
    return found | {"Queries": spending(summary) + speed}


def cautions(summary: Summary) -> list[str]:
    return [
        text.format(count(summary[key], "input")) for key, text in CAUTIONS.items() if summary[key]
    ]


def command(summary: Summary) -> str:
    """The command that repeats a run."""
    words, defaults = ["pinprick", "run", summary["model"], summary["data"]], Settings().recorded()
    for name, value in summary["settings"].items():
        if value == defaults.get(name) and name not in ("attack", "norm", "budget"):
            continue
        if name in ("surrogate", "param"):
            words += [word for entry in value for word in (flag(name), entry)]
        else:
            words += [
                flag(name),
                *([] if value is True else value if isinstance(value, list) else [value]),
            ]
    return shlex.join(map(str, words))
