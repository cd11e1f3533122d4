"""Measuring detectors against labels."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.base import clone

import offkilter
from offkilter.detectors.base import Detector
from offkilter.detectors.wrapped import Wrapped
from offkilter.errors import OffkilterError
from offkilter.evaluation.labelled import Labelled
from offkilter.evaluation.protocol import Protocol
from offkilter.evaluation.results import Comparison, Trial

# SVDD and MahalanobisTaguchi rank rows as OneClassSVM and Hotelling do.
DEFAULT_METHODS = (
    *("Auto", "Hotelling", "PCA", "GaussianMixture", "KNN", "ABOD", "OneClassSVM"),
    *("IsolationForest", "Autoencoder", "LatentGaussian", "NaiveBayes"),
)
_KINDS = ("numeric", "categorical", "ignore")


def compare(
    X: Any,
    label: Any,
    methods: Iterable[Any] | Mapping[str, Any] | None = None,
    *,
    abnormal: Any = None,
    fit_on: str = "normal",
    n_draws: int = 5,
    train_size: float = 0.5,
    max_normal: int | None = None,
    max_abnormal: int | None = None,
    teach: int | None = None,
    random_state: int = 0,
    **parameters: Any,
) -> Comparison:
    """Measure several detectors on the same draws from a labelled table.

    A method that fails is listed in the result's `failures`, and the others go on.

    Parameters
    ----------
    X : the labelled table.
    label : the name or position of the label's column, or a label for each row.
    methods : detectors, or a dict of them by name; by default, every distinct method. Those of
        scikit-learn and PyOD are put in `Wrapped`. All are cloned.
    abnormal : the label value, or values, of abnormal rows. By default the spelling decides, or
        else the rarer of two values is taken.
    fit_on : "normal" fits a random draw of normal rows, or a log's earlier ones, and tests the rest
        of the table. "all" fits the whole table, unlabelled, and judges its own rows.
    n_draws : how many times to draw, fit and test.
    train_size : the share, or the number, of normal rows to fit.
    max_normal, max_abnormal : test no more than this many rows of that kind in a draw.
    teach : also measure each method after it is taught this many abnormal rows. Those rows are
        tested for no method, so the result's `gains` compare like with like.
    random_state : draw i is made with the seed `random_state + i`.
    **parameters : set on every detector, such as `alpha` or `ignore`.

    Example
    -------
    >>> table = pl.concat([good, good[:20] + 20])
    >>> label = [0] * 200 + [1] * 20
    >>> comparison = ok.compare(table, label, [ok.Hotelling(), ok.KNN()], n_draws=2)
    >>> sorted(comparison.summary["method"])
    ['Hotelling', 'KNN']
    """
    protocol = Protocol(fit_on, n_draws, train_size, max_normal, max_abnormal, random_state, teach)
    # One split serves all, so a table is a log for every method or for none.
    time = {"time": parameters.get("time", "auto")}
    shared = {kind: parameters.get(kind) for kind in _KINDS} | time
    data = Labelled.of(X, label, abnormal, shared)
    if methods is None:
        names = [*DEFAULT_METHODS, *["MEWMA"] * (data.order is not None)]
        methods = [getattr(offkilter, name)() for name in names]
    detectors = _by_name(methods, parameters)
    protocol.split(data, 0)  # sizes that cannot be drawn are no one method's failure

    trials: dict[str, list[Trial]] = {}
    failures = {}
    for name, detector in detectors.items():
        kinds = {kind: getattr(detector, kind) for kind in _KINDS} | time
        try:
            own = data if repr(kinds) == repr(shared) else Labelled.of(X, label, abnormal, kinds)
            trials |= protocol.run(name, detector, own)
        except Exception as error:
            failures[name] = error
    n_abnormal = int(data.labels.is_abnormal.sum())
    n_normal, values = len(data.labels.rows) - n_abnormal, data.labels.abnormal_values
    return Comparison(trials, failures, values, n_normal, n_abnormal, data.set_aside, teach or 0)


def evaluate(detector: Any, X: Any, label: Any, **options: Any) -> Comparison:
    """Measure one detector against labels. If it fails, its error is raised.

    Parameters
    ----------
    detector : one of ours, or one of scikit-learn or PyOD. It is cloned.
    X, label, **options : as in `compare`.

    Example
    -------
    >>> table = pl.concat([good, good[:20] + 20])
    >>> label = [0] * 200 + [1] * 20
    >>> ok.evaluate(ok.Hotelling(), table, label).summary["roc_auc"].item() > 0.9
    True
    """
    kinds: dict[str, Any] = {kind: getattr(detector, kind, None) for kind in _KINDS}
    if getattr(detector, "time", None) is not None or isinstance(detector, offkilter.Auto):
        kinds["time"] = detector.time
    result = compare(X, label, [detector], **(kinds | options))
    for error in result.failures.values():
        raise error
    return result


def _by_name(methods: Any, parameters: dict[str, Any]) -> dict[str, Detector]:
    if not isinstance(methods, Mapping):
        methods = list(methods) if isinstance(methods, Iterable) else [methods]
        methods = dict(zip(_names(methods), methods, strict=True))
    if not methods:
        raise OffkilterError("There are no methods to compare. Give some, or leave methods out.")
    return {str(name): _prepared(method, parameters) for name, method in methods.items()}


def _names(methods: list[Any]) -> list[str]:
    """Class names, with the parameters too where a class comes twice."""
    kinds = Counter(map(type, methods))
    names: list[str] = []
    for method in methods:
        name = type(method).__name__ if kinds[type(method)] == 1 else " ".join(repr(method).split())
        names.append(f"{name} #{len(names) + 1}" if name in names else name)
    return names


def _prepared(method: Any, parameters: dict[str, Any]) -> Detector:
    if isinstance(method, type) or not hasattr(method, "get_params"):
        raise OffkilterError(f"{method!r} is not a detector. Give one such as offkilter.Auto().")
    detector = clone(method) if isinstance(method, Detector) else Wrapped(method)
    if unknown := parameters.keys() - detector.get_params().keys():
        raise OffkilterError(
            f"{min(unknown)} is neither an option of the comparison nor a parameter of "
            f"{type(detector).__name__}. Check its spelling, or set it on the methods that have it."
        )
    return detector.set_params(**parameters)
