"""`auto` against the published attacks.

uv run --extra torch python benchmarks/auto.py IMAGENET_DIR [headline rivals surrogates ...]
"""

import itertools
import sys
from functools import partial
from pathlib import Path

from shared import BALLS, RESNET, WORK, chosen, fooled, heading, measure, rate, row

from pinprick.attacks.auto.selection import Selection
from pinprick.attacks.auto.transfer import transfer
from pinprick.numerics.rates import mcnemar

RIVALS = {
    "Linf 12/255": ["adba", "dpattack", "lsdat"],
    "Linf 4/255": ["dpattack", "lsdat"],
    "L2 20": ["surfree", "cgba", "geoda", "lsdat"],
    "L2 10": ["surfree", "cgba", "geoda", "lsdat"],
    "L2 5": ["surfree", "cgba", "geoda", "lsdat"],
    "L0 1%": ["sparse-evo", "geoda", "lsdat"],
}
LONG_RIVALS = {"linf": "dpattack", "l2": "cgba", "l0": "sparse-evo"}
"""The strongest at 1,000 queries, as their authors' code measures."""


def attack(folder, ball, listing="eval100.csv", model=RESNET, **options):
    norm, eps = BALLS[ball]
    return measure(model, folder / listing, norm=norm, eps=eps, **options)


def default(folder, ball):
    return attack(folder, ball, "eval.csv")


def guided(folder, ball, limit=50, **options):
    return attack(folder, ball, surrogate="public", budget=10, limit=limit, **options)


def rival(folder, ball, name, **options):
    """A function from a number of queries to the inputs that a rival fools within them."""
    if name == "lsdat":
        run = attack(folder, ball, attack=name, donors=folder / "tune.csv", **options)
    elif ball.startswith("L2"):  # A boundary search ignores the ball, so one run serves every size.
        run = attack(folder, "L2 20", attack=name, minimize=True, **options)
        return partial(fooled, run, eps=float(BALLS[ball][1]))
    else:
        run = attack(folder, ball, attack=name, **options)
    return partial(fooled, run)


def paired(ours, theirs):
    shared = ours.keys() & theirs.keys()
    ahead, behind = (
        sum(a[key] and not b[key] for key in shared) for a, b in ((ours, theirs), (theirs, ours))
    )
    return f"+{ahead} -{behind}, p = {mcnemar(ahead, behind):.2g}"


def headline(folder):
    heading("`auto`", "n", "1 query", "10", "100")
    for ball in BALLS:
        run = default(folder, ball)
        row(ball, run.summary["correct"], *(rate(fooled(run, queries)) for queries in (1, 10, 100)))


def quick(folder):
    heading("`auto`", "n", "1 query", "10")
    for ball in ("Linf 12/255", "L2 10"):
        run = attack(folder, ball, budget=10)
        row(ball, run.summary["correct"], rate(fooled(run, 1)), rate(fooled(run, 10)))


def rivals(folder):
    heading(
        "Ball",
        "Rival",
        "10 queries",
        "100",
        "`auto` at 10 against it at 100",
        "Survivors at 100, `auto` : rival",
    )
    for ball, names in RIVALS.items():
        ours = default(folder, ball)
        for name in names:
            early, late = map(rival(folder, ball, name), (10, 100))
            left = sum(not won for key, won in fooled(ours, 100).items() if key in late)
            row(
                ball,
                name,
                rate(early),
                rate(late),
                paired(fooled(ours, 10), late),
                f"{left} : {len(late) - sum(late.values())}",
            )


def surrogates(folder):
    heading("`--surrogate public`", "n", "1 query", "3", "10")
    for ball in BALLS:
        run = guided(folder, ball)
        row(ball, run.summary["correct"], *(rate(fooled(run, queries)) for queries in (1, 3, 10)))


def scores(folder):
    heading("With scores, n = 40", "Attack", "10 queries", "100")
    for ball, name in [("Linf 12/255", "square"), ("L2 10", "square"), ("L0 1%", "sparse-rs")]:
        for each in ("auto", name):
            run = attack(folder, ball, attack=each, sees="scores", limit=40)
            row(ball, each, rate(fooled(run, 10)), rate(fooled(run, 100)))


def other_models(folder):
    heading("Model", "Ball", "n", "`auto`, 10", "Rival", "Rival, 100", "Paired")
    for model, limit in [("timm:resnet50.a1_in1k", 40), ("hf:google/vit-base-patch16-224", 24)]:
        for ball, name in [
            ("Linf 12/255", "dpattack"),
            ("Linf 12/255", "lsdat"),
            ("L2 20", "lsdat"),
        ]:
            ours = fooled(attack(folder, ball, model=model, budget=10, limit=limit), 10)
            theirs = rival(folder, ball, name, model=model, limit=limit)(100)
            row(model, ball, len(ours), rate(ours), name, rate(theirs), paired(ours, theirs))
    ours = fooled(guided(folder, "Linf 12/255", limit, model=model), 10)
    row(f"{model}, with surrogates", "Linf 12/255", len(ours), rate(ours), "", "", "")


def blind_transfer(target):
    """One query, after as much ascent as `auto` does before its fourth."""
    direction, _ = next(itertools.islice(transfer(target, Selection(target, False)), 2, None))
    yield target.ball.fill(direction)


def ablation(folder):
    heading("L2 10", "n", "1 query", "10")
    for name, options in {
        "Default": {},
        "Nothing learned across inputs": {"param": {"learn": False}},
        "No shipped tiles": {"param": {"tiles": False}},
        "Random gratings alone": {"param": {"tiles": False, "learn": False, "refine": False}},
        "Transfer with no feedback": {"attack": blind_transfer, "surrogate": "public", "limit": 20},
    }.items():
        run = attack(folder, "L2 10", budget=10, **options)
        row(name, run.summary["correct"], rate(fooled(run, 1)), rate(fooled(run, 10)))


def long_runs(folder):
    """A rival can be ahead only on inputs that `auto` left, so it is run on those alone."""
    heading(
        "Ball", "n", "Rival", "`auto`, 300", "Survivors it fools", "1,000", "Survivors it fools"
    )
    for ball, (norm, eps) in BALLS.items():
        ours, cells = attack(folder, ball, budget=1000, limit=50), []
        left = {q: [key for key, won in fooled(ours, q).items() if not won] for q in (300, 1000)}
        listing = WORK / f"survivors-{norm}-{eps.replace('/', '-')}.csv"
        listing.write_text("".join(f"{(folder / key).resolve()}\n" for key in left[300]))
        for queries, keys in left.items():
            hits = 0
            if keys:
                run = attack(folder, ball, listing.resolve(), attack=LONG_RIVALS[norm], budget=1000)
                fallen = {Path(key).name: won for key, won in fooled(run, queries).items()}
                hits = sum(fallen[Path(key).name] for key in keys)
            cells += rate(fooled(ours, queries)), f"{hits} of {len(keys)}"
        row(ball, ours.summary["correct"], LONG_RIVALS[norm], *cells)


TABLES = {
    "headline": headline,
    "quick": quick,
    "rivals": rivals,
    "surrogates": surrogates,
    "scores": scores,
    "other-models": other_models,
    "ablation": ablation,
    "long-runs": long_runs,
}

if __name__ == "__main__":
    for table in chosen(TABLES, sys.argv[2:]):
        TABLES[table](Path(sys.argv[1]))
