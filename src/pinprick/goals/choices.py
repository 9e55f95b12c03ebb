"""Goals for classifiers: lose the right class, or give a chosen one."""

from typing import NamedTuple

from pinprick.core.errors import InputError
from pinprick.core.labels import Label, Truth, same
from pinprick.core.settings import refuse_unused
from pinprick.data.dataset import Case
from pinprick.goals.base import Aim, Answer, Assessment, Goal, Skip, Wishes
from pinprick.readings.choices import Choice, ChoiceReading


class Expected(NamedTuple):
    label: Label
    answered: Label
    """The clean answer, which with --top-k need not be the right class."""
    targets: tuple[Label, ...] = ()


class Misclassify(Goal[Choice, Expected]):
    measures_accuracy = True

    def __init__(self, wishes: Wishes) -> None:
        options, reading = wishes.options, wishes.reading
        assert isinstance(reading, ChoiceReading)
        refuse_unused(options, "tolerance reference fooled_at ignore", "a classifier")
        if strange := [label for label in wishes.labels if not isinstance(label, int | str)]:
            raise InputError(f"a classifier's labels are names or whole numbers, not {strange[0]}")
        self.classes = wishes.classes(wishes.labels)  # type: ignore[arg-type]
        self.only = [self.classes.find(name) for name in options.only_class]
        # Only a model with no fixed list of classes can refuse with an answer outside it.
        fixed = reading.class_count is not None
        self.refusals = tuple(self._find(name, strictly=fixed) for name in options.abstain)
        self.top = options.top_k or 1
        if (
            self.top > 1 and self.top >= (reading.class_count or reading.depth + 1)
        ) or self.top > reading.depth:
            raise InputError(
                f"--top-k {self.top} is more than the model ranks, or would hold every class"
            )

    def describe(self) -> str:
        wrong = (
            "any other class" if self.top == 1 else f"the right class leaving the top {self.top}"
        )
        return wrong + self._qualifiers()

    def truth(self, label: Truth) -> Label:
        assert isinstance(label, int | str)
        return self.classes.find(label)

    def selects(self, truth: Truth | None) -> bool:
        if not self.only or not isinstance(truth, int | str):
            return True
        return any(same(wanted, truth) or same(truth, wanted) for wanted in self.only)

    def expect(self, case: Case, clean: Choice) -> Expected | Skip:
        truth = case.label if isinstance(case.label, int | str) else None
        if truth is not None and not clean.ranks([truth], self.top):
            return Skip("misclassified", answer=clean.label, label=truth)
        label = clean.label if truth is None or same(truth, clean.label) else truth
        if clean.ranks(self.refusals):
            return Skip("skipped", "the model abstains on it", clean.label, label)
        if not self.selects(label):
            return Skip("skipped", "it is not of the class that --only-class names", None, label)
        return Expected(label, clean.label)

    def assess(self, expected: Expected, new: Choice) -> Assessment:
        refused = new.ranks(self.refusals)
        failed = not refused and not new.ranks([expected.label], self.top)
        loss = new.lead([expected.label, *self.refusals], self.top)
        moved = new.label != expected.answered and not refused
        return Assessment(Answer(failed, new.label, loss, output=new.values), failed, moved=moved)

    def label(self, expected: Expected, clean: Assessment) -> Label:
        return expected.label

    def kind(self, expected: Expected, clean: Assessment) -> str:
        return " to ".join(map(str, (expected.label, *expected.targets)))

    def aim(self, expected: Expected) -> Aim:
        return Aim((expected.label,), expected.targets)

    def repeats(self, before: Assessment, now: Assessment) -> bool:
        return before.answer.label == now.answer.label

    def by_class(self, expected: Expected, new: Choice) -> dict[Label, bool]:
        return {expected.label: self.assess(expected, new).failed}

    def _find(self, name: Label, strictly: bool) -> Label:
        try:
            return self.classes.find(name)
        except InputError:
            if strictly:
                raise
            return name

    def _listed(self, labels: list[Label] | tuple[Label, ...]) -> str:
        return " or ".join(map(self.classes.name, labels))

    def _qualifiers(self) -> str:
        refusals = f" except the refusal {self._listed(self.refusals)}" if self.refusals else ""
        return refusals + (f", for inputs of {self._listed(self.only)}" if self.only else "")


class Become(Misclassify):
    def __init__(self, wishes: Wishes) -> None:
        super().__init__(wishes)
        if wishes.has_targets and wishes.options.target:
            raise InputError("the data has a `target` column, so --target has no effect")
        self.targets = [self.classes.find(name) for name in wishes.options.target]
        if both := set(self.targets) & set(self.refusals):
            raise InputError(f"{self._listed(list(both))} cannot be a --target and a refusal too")
        self.known = {
            *wishes.labels,
            *(name for names in self.classes.names or () for name in names),
        }

    def describe(self) -> str:
        wanted = self._listed(self.targets) or "each input's own target"
        return (
            f"the answer {wanted}" if self.top == 1 else f"{wanted} entering the top {self.top}"
        ) + self._qualifiers()

    def expect(self, case: Case, clean: Choice) -> Expected | Skip:
        if isinstance(expected := super().expect(case, clean), Skip):
            return expected
        wanted = [case.target] if isinstance(case.target, int | str) else self.targets
        targets = tuple(target for target in wanted if not clean.ranks([target], self.top))
        if not targets:
            return Skip("skipped", "its clean answer is the target already", None, expected.label)
        return expected._replace(targets=targets)

    def assess(self, expected: Expected, new: Choice) -> Assessment:
        failed = new.ranks(expected.targets, self.top) and not new.ranks(self.refusals)
        lead = new.lead(expected.targets, self.top)
        moved = failed or (new.label != expected.answered and self._are_classes(expected.targets))
        answer = Answer(failed, new.label, None if lead is None else -lead, output=new.values)
        return Assessment(answer, failed, moved=moved)

    def _are_classes(self, targets: tuple[Label, ...]) -> bool:
        """A target that nothing confirms may be a typing slip, until the model gives it."""
        if self.classes.count and not self.classes.answers_text:
            return True
        return any(same(target, str(name)) for target in targets for name in self.known)


def for_classifier(wishes: Wishes) -> Misclassify:
    return (Become if wishes.options.target or wishes.has_targets else Misclassify)(wishes)
