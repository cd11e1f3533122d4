"""A denoising autoencoder, scored by its reconstruction error."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np

from offkilter.arrays import Floats
from offkilter.detectors.autoencoder import denoising
from offkilter.detectors.autoencoder.network import ACTIVATIONS, Network
from offkilter.detectors.numeric import Model, NumericDetector, Training
from offkilter.detectors.parameters import (
    is_number,
    require,
    require_choice,
    require_count,
    require_positive,
    require_share,
)
from offkilter.errors import OffkilterError
from offkilter.model.features import fit_features
from offkilter.model.held_out import cross_fit
from offkilter.model.record_stages import Plan
from offkilter.model.training import SAMPLE_ROWS, TrainingRows
from offkilter.preprocessing.scaling import Scaling
from offkilter.preprocessing.transform import Preprocessing
from offkilter.tables.inference import ColumnChoice
from offkilter.tables.schema import Schema

# epochs="auto" trains for about this many steps, but for no more than so many epochs.
_AUTO_STEPS, _MOST_AUTO_EPOCHS = 800, 50
_LEAST_VALIDATION_ROWS = 20
_WITHHELD = slice(None, None, 5)  # of the rows that would have set the limit through refits


class Reconstruction(Model, tag="reconstruction"):
    """The network sees cells clipped to the training range, so it can never reproduce a far row,
    and one gross error does not spoil the reconstruction of the others."""

    chunk_rows: ClassVar[int] = 2048

    learner: denoising.Learner
    unit: float  # the network works on features divided by this
    low: Annotated[Floats, "P"]
    high: Annotated[Floats, "P"]

    def score(self, x: Floats) -> Floats:
        errors = self._errors(x)
        return np.einsum("ij,ij->i", errors, errors) / x.shape[1]

    def blame(self, x: Floats) -> Floats:
        return self._errors(x) ** 2 / x.shape[1]

    def _errors(self, x: Floats) -> Floats:
        errors = self._network.outputs(np.minimum(np.maximum(x, self.low), self.high))[-1]
        errors -= x
        return errors

    @cached_property
    def _network(self) -> Network:
        # In float32 a row's score would depend on its place in the batch.
        network = self.learner.network(np.float64)
        network.weights[0] /= self.unit
        network.weights[-1] *= self.unit
        network.biases[-1] *= self.unit
        return network


class Autoencoder(NumericDetector):
    """A small neural network learns to restore normal rows. The score is its mean squared error.

    It learns curved relations between columns, given some thousands of rows. In training a share
    of the cells is swapped for other rows' values, so the network cannot merely copy its input,
    even where no layer is narrower than the table.

    Parameters
    ----------
    hidden_layer_sizes : the width of each layer between the input and the linear output.
    activation : "relu", "tanh", "sigmoid" or "identity"; or one of them for each hidden layer.
    epochs : passes over all the rows. "auto" makes about 800 steps on at most 20,000 of them.
    batch_size, learning_rate : for Adam.
    noise : the share of cells swapped. With 0, make one layer narrower than the table.
    patience : stop after so many epochs with no gain on the validation rows; None never stops.
    validation_fraction : the share of rows kept for that, if it comes to 20 rows.
    warm_start : a further `fit` goes on from the present weights, columns and scaling.
    scale : standardise the columns first.

    Attributes
    ----------
    loss_curve_, validation_loss_curve_ : each epoch's mean squared error on corrupted rows.
    n_epochs_ : the epochs run, those of earlier warm starts included.

    Example
    -------
    >>> ok.Autoencoder(hidden_layer_sizes=(8, 2, 8)).fit(good).check(today)["flagged"].to_list()
    [False, True]
    """

    hidden_layer_sizes: Sequence[int] = (64, 32, 64)
    activation: str | Sequence[str] = "relu"
    epochs: int | str = "auto"
    batch_size: int = 128
    learning_rate: float = 0.01
    noise: float = 0.1
    patience: int | None = 10
    validation_fraction: float = 0.1
    warm_start: bool = False
    scale: bool = True

    def _check_own_parameters(self) -> None:
        sizes, names = self.hidden_layer_sizes, self.activation
        listed = isinstance(sizes, list | tuple) and len(sizes) > 0
        require("hidden_layer_sizes", sizes, listed, "a list of widths, such as (64, 32, 64)")
        for size in sizes:
            require_count("Each of hidden_layer_sizes", size)
        each = isinstance(names, list | tuple) and len(names) == len(sizes)
        require(
            "activation", names, each or isinstance(names, str), "a name, or one for each layer"
        )
        for name in self._activations():
            require_choice("activation", name, tuple(ACTIVATIONS))
        if self.epochs != "auto":
            require_count("epochs", self.epochs)
        if self.patience is not None:
            require_count("patience", self.patience)
        require_count("batch_size", self.batch_size)
        require_positive("learning_rate", self.learning_rate)
        require_share("validation_fraction", self.validation_fraction)
        holds = is_number(self.noise) and 0 <= self.noise < 1
        require("noise", self.noise, holds, "a share of cells, at least 0 and below 1")

    def _activations(self) -> tuple[str, ...]:
        names = self.activation
        return (names,) * len(self.hidden_layer_sizes) if isinstance(names, str) else tuple(names)

    @property
    def _continues(self) -> bool:
        return self.warm_start and self.__sklearn_is_fitted__()

    def _withholds(self, rows: TrainingRows) -> bool:
        """Refits on a sample cannot mimic long training on a large table. Some rows are kept
        out of that training instead, to set the limit."""
        return self.epochs != "auto" and len(rows.held) > SAMPLE_ROWS

    def _column_choice(self) -> ColumnChoice:
        choice = super()._column_choice()
        return replace(choice, settled=self.fitted_.schema) if self._continues else choice

    def _plan(self, schema: Schema, scanning: bool) -> Plan:
        plan = super()._plan(schema, scanning)
        return plan._replace(settled=self.fitted_.records) if self._continues else plan

    def _fit_preprocessing(self, rows: TrainingRows) -> Preprocessing:
        features = fit_features(rows, scale=bool(self.scale), centre=True)
        if not self._continues:
            return features
        return features.replacing(self._scorer.preprocessing.step(Scaling))

    def _fit_model(self, training: Training) -> Reconstruction:
        x = training.matrix(SAMPLE_ROWS if self.epochs == "auto" else None)
        sizes = (x.shape[1], *map(int, self.hidden_layer_sizes), x.shape[1])
        (low, high), rng = training.ranges, training.rows.rng()
        if self._continues:
            old = self._model
            if (old.learner.sizes, old.learner.activations) != (sizes, self._activations()):
                raise OffkilterError("A warm start cannot change layers. Set warm_start=False.")
            start = replace(old, low=np.fmin(low, old.low), high=np.fmax(high, old.high))
        else:
            learner = denoising.untrained(sizes, self._activations(), rng)
            start = Reconstruction(
                learner, float(np.sqrt(np.vdot(x, x) / x.size)) or 1.0, low, high
            )
        scaled = np.divide(x, start.unit, out=np.empty(x.shape, np.float32))
        if self._withholds(training.rows):
            scaled = np.delete(scaled, training.rows.sample_index[_WITHHELD], axis=0)
        return replace(start, learner=self._trained(start.learner, scaled, training.rows.seed))

    def _trained(self, learner: denoising.Learner, x: np.ndarray, seed: int) -> denoising.Learner:
        n_validation = int(len(x) * self.validation_fraction)
        if self.patience is None or n_validation < _LEAST_VALIDATION_ROWS:
            n_validation = 0
        # A warm start keeps the validation rows, but not the order of the batches.
        x = np.random.default_rng(seed).permutation(x)
        rng = np.random.default_rng([seed, 1 + len(learner.losses)])
        n_batches = -(-(len(x) - n_validation) // self.batch_size)
        automatic = min(_MOST_AUTO_EPOCHS, -(-_AUTO_STEPS // n_batches))
        epochs = automatic if self.epochs == "auto" else int(self.epochs)
        schedule = denoising.Schedule(
            epochs, int(self.batch_size), float(self.learning_rate), self.noise, self.patience
        )
        learner = denoising.train(learner, x[n_validation:], x[:n_validation], schedule, rng)
        if not np.isfinite(learner.state).all():
            raise OffkilterError(f"Training diverged. Lower learning_rate ({self.learning_rate}).")
        return learner

    def _held_out_scores(self, scorer: Any, rows: TrainingRows) -> Floats:
        if self._withholds(rows):
            scores = np.full(rows.held_out.n_rows, np.nan)
            scores[_WITHHELD] = scorer.score_rows(
                rows.held_out.take(np.arange(len(scores))[_WITHHELD])
            )
            return scores
        if not self._continues:
            # A fixed number of steps learns about as much from half of a large table.
            return cross_fit(self._fit_scorer, scorer, rows, halves=self.epochs == "auto")
        # The earlier weights may have seen the held-out rows, so refits start afresh.
        fresh = replace(self, warm_start=False, epochs=len(scorer.model.learner.losses))
        scores = cross_fit(fresh._fit_scorer, scorer, rows)
        # If the table has changed, they may fit it better than the model does.
        own = np.sort(scorer.score_rows(rows.held_out))
        scores[np.argsort(scores)] = np.maximum(np.sort(scores), own)
        return scores

    @property
    def loss_curve_(self) -> Floats:
        model = self._model
        return np.array(model.learner.losses) * model.unit**2

    @property
    def validation_loss_curve_(self) -> Floats:
        model = self._model
        return np.array(model.learner.validation_losses) * model.unit**2

    @property
    def n_epochs_(self) -> int:
        return len(self.loss_curve_)
