"""What is known of a model's output before it is asked."""

from dataclasses import replace

from pinprick.api.preparation import Preparation
from pinprick.core.optics import DetectorHints, Optics
from pinprick.core.settings import Settings, refuse_unused
from pinprick.goals import stated_task
from pinprick.models.base import Model
from pinprick.models.pipeline import Pipeline
from pinprick.readings.base import Evidence


def known_evidence(prepared: Preparation) -> Evidence:
    data, options, first = prepared.data, prepared.settings.goal, prepared.data.items[0]
    declared = prepared.model.capabilities.task
    return Evidence(
        outputs=[],
        space=prepared.space,
        task=stated_task(options, first.mask is not None, declared, first.boxes is not None),
        threshold=options.threshold,
        all_labels=data.labels,
        class_names=prepared.class_names,
        refusals=tuple(options.abstain),
        detector=detector_hints(prepared.model, prepared.settings),
        categories=data.categories,
    )


def detector_hints(model: Model, settings: Settings) -> DetectorHints:
    own = (model.inner if isinstance(model, Pipeline) else model).capabilities
    if own.detector.box_format:
        refuse_unused(settings.goal, "box_format", "a model that states its own")
    return replace(
        own.detector,
        box_format=settings.goal.box_format or own.detector.box_format,
        optics=Optics(own.framing, tuple(settings.model.through)),
    )
