"""The validated `train` section of the config, and its schedules."""

import math
from dataclasses import dataclass, fields, replace

from mastiframe import TrainingJob, UsageError
from mastiframe.sdk import validation


@dataclass(frozen=True)
class LossSettings:
    lovasz: float
    centroid: float
    cross_entropy: float
    dice: float
    unlabelled_share: float


@dataclass(frozen=True)
class TrainingSettings:
    steps: float
    seconds: float
    batch_size: int
    learning_rate: float
    encoder_rate: float
    weight_decay: float
    decay: bool
    augment: bool
    decoys: int
    views: int
    crop: tuple[int, int]
    loss: LossSettings
    lovasz_from: float
    start_blend: float

    @classmethod
    def from_job(cls, job: TrainingJob) -> "TrainingSettings":
        def read_number(key: str, default: float, low: float = 0) -> float:
            value = job.settings[key]
            name = f"train.{key}"
            return default if value is None else validation.validate_number(name, value, low)

        # Batch normalisation needs two frames.
        batch_size = validation.validate_integer("train.batch_size", job.settings["batch_size"], 2)
        epoch_steps = read_number("epochs", math.inf, 0.001) * job.frames / batch_size
        settings = cls(
            steps=min(read_number("steps", math.inf, 1), epoch_steps),
            seconds=read_number("minutes", math.inf, 0.001) * 60,
            batch_size=batch_size,
            learning_rate=read_number("learning_rate", 7e-4 if job.start else 2e-3),
            encoder_rate=read_number("encoder_rate", 1),
            weight_decay=read_number("weight_decay", 0),
            decay=validation.validate_bool("train.decay", job.settings["decay"]),
            augment=validation.validate_bool("train.augment", job.settings["augment"]),
            decoys=validation.validate_integer("train.decoys", job.settings["decoys"]),
            views=validation.validate_integer("train.views", job.settings["views"], 1),
            crop=validation.validate_network_size("train.crop", job.settings["crop"]),
            loss=LossSettings(*(read_number(term.name, 0) for term in fields(LossSettings))),
            lovasz_from=read_number("lovasz_from", 0),
            start_blend=read_number("start_blend", 0),
        )
        if settings.steps == settings.seconds == math.inf:
            raise UsageError("training would never end; set train.steps, .epochs or .minutes")
        if settings.start_blend >= 1 or (settings.start_blend and not job.start):
            raise UsageError("train.start_blend must be below 1, and needs a start from --model")
        if settings.decoys >= batch_size:
            raise UsageError("train.decoys must be below train.batch_size")
        initial_loss = settings.get_loss_settings(0)
        if not (initial_loss.lovasz or initial_loss.cross_entropy or initial_loss.dice):
            raise UsageError("the first step has no loss; set train.lovasz_from=0 or train.dice=1")
        return settings

    def compute_progress(self, step: int, seconds: float) -> float:
        return min(max(step / self.steps, seconds / self.seconds), 1.0)

    def get_loss_settings(self, progress: float) -> LossSettings:
        return self.loss if progress >= self.lovasz_from else replace(self.loss, lovasz=0)

    def compute_learning_rate(self, progress: float) -> float:
        return self.learning_rate * (min(0.1 + progress / 0.03, 1 - progress) if self.decay else 1)
