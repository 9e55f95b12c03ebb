"""A detector's figures in plain words."""

from pinprick.store.objects import DetectionResult, Losses


def lines(result: DetectionResult | None) -> dict[str, str]:
    if result is None:
        return {}
    found, overall = {}, result.overall
    if overall.objects:
        low, high = overall.interval
        within = ", ".join(f"{share:.0%} in {q}" for q, share in result.lost_within.items())
        found["Objects lost"] = (
            f"{_counted(overall)} ({overall.share:.0%}; 95% interval {low:.0%} to {high:.0%})"
            + f"; by queries, {within}" * bool(within)
        )
        found["By size"] = ", ".join(f"{name} {_counted(n)}" for name, n in result.by_size.items())
    if (clean := result.clean) and (attacked := result.attacked):
        against = "its clean detections" if result.true_objects is None else "the true boxes"
        found["mAP"] = (
            f"{clean.map:.3f} clean and {attacked.map:.3f} under attack, against {against}; "
            f"at IoU 0.5, {clean.map50:.3f} and {attacked.map50:.3f}"
        )
    return found


def _counted(losses: Losses) -> str:
    return f"{losses.objects_lost:,} of {losses.objects:,}"
