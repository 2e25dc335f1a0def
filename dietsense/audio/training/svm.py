"""Linear SVM and SVR on the Gram matrix, with C and the calibration taken from inner folds.

Clips are far fewer than features, so one Gram matrix serves every target, fold and value of C.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.special import log_softmax
from sklearn.svm import SVC, SVR

from dietsense.audio.corpus.targets import score
from dietsense.audio.model import Readout
from dietsense.audio.training import smo

C_VALUES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)
INNER_FOLDS = 5

_PRIOR_PENALTY = 0.5
#: The likelihood ratio statistic that chance exceeds one time in twenty, for the best of five values of C.
_CHANCE_EVIDENCE = 6.6


@dataclass(frozen=True)
class SvmPath:
    """The solutions at every C: `duals` is (C, clips, outputs) and `biases` (C, 1, outputs).

    `inner` has the (clips, outputs) decision values at the `chosen` C, each from the inner fold that left the clip out.
    `inner_score` is their score.
    """

    duals: np.ndarray
    biases: np.ndarray
    chosen: int
    readout: Readout
    inner: np.ndarray
    inner_score: float

    def decisions(self, gram: np.ndarray) -> np.ndarray:
        """Return the (C, new clips, outputs) decision values. `gram` is (new clips, training clips) products."""
        return gram @ self.duals + self.biases


def fit_machine(gram: np.ndarray, truth: np.ndarray, speakers: np.ndarray | None, c: float | None = None) -> SvmPath:
    """Return the SVM solved at every C, or only at `c`, and the C that predicts held-out training speakers best.

    `gram` is the (clips, clips) matrix of products. `truth` has each clip's class or quantity, and `speakers` its
    speaker.
    """
    classes = () if truth.dtype.kind == "f" else tuple(np.unique(truth).tolist())
    c_values = C_VALUES if c is None else (c,)
    held_out = np.empty((len(c_values), len(truth), max(1, len(classes))))
    folds = inner_folds(truth, speakers)
    learnt = np.empty(len(truth), bool)
    for fold in np.unique(folds):
        test, train = folds == fold, folds != fold
        duals, biases = _solve(gram[np.ix_(train, train)], truth[train], classes, c_values)
        held_out[:, test] = gram[np.ix_(test, train)] @ duals + biases
        learnt[test] = np.isin(truth[test], truth[train])
    readouts = [Readout(classes) if classes else rescale(truth, decisions[:, 0]) for decisions in held_out]
    scores = [score(truth, readout.predict(decisions)) for readout, decisions in zip(readouts, held_out, strict=True)]
    chosen = best_of(scores)
    # A clip whose class its fold lacked says nothing about the calibration. It is used only if all are like that.
    if not learnt.any():
        learnt[:] = True
    readout = _calibrate(truth[learnt], held_out[chosen, learnt], classes) if classes else readouts[chosen]
    duals, biases = _solve(gram, truth, classes, c_values)
    return SvmPath(duals, biases, chosen, readout, inner=held_out[chosen], inner_score=scores[chosen])


def best_of(scores: Sequence[float]) -> int:
    """Return the place of the highest of the `scores`. Of equal ones the first wins, and NaN is the lowest."""
    return int(np.argmax(np.nan_to_num(scores, nan=-1).round(9)))


def inner_folds(truth: np.ndarray, speakers: np.ndarray | None) -> np.ndarray:
    """Return each clip's fold: by its `speakers` or, with fewer than two, by dealing out each class of `truth`."""
    if speakers is not None and len(names := np.unique(speakers)) > 1:
        return np.searchsorted(names, speakers) % INNER_FOLDS
    return np.argsort(np.argsort(truth, kind="stable")) % INNER_FOLDS


def _solve(
    gram: np.ndarray, truth: np.ndarray, classes: tuple[str, ...], c_values: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """One class against the rest with balanced weights, or one regression on the standardised truth."""
    kernel = smo.Kernel.of(gram, for_regression=not classes)
    if not classes:
        spread = truth.std() or 1.0
        duals, biases = _path(gram, kernel, (truth - truth.mean()) / spread, c_values)
        return spread * duals[..., None], (spread * biases + truth.mean())[:, None, None]
    if len(classes) == 2:
        duals, biases = _path(gram, kernel, truth == classes[1], c_values)
        paths = [(-duals, -biases), (duals, biases)]
    else:
        paths = [_path(gram, kernel, truth == name, c_values) for name in classes]
    duals_by_class, biases_by_class = zip(*paths, strict=True)
    return np.stack(duals_by_class, axis=2), np.stack(biases_by_class, axis=1)[:, None]


def _path(
    gram: np.ndarray, kernel: smo.Kernel, y: np.ndarray, c_values: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """(C, clips) dual coefficients and (C,) biases, for rising C. From the first hard one on, libsvm solves them."""
    duals = np.zeros((len(c_values), len(y)))
    biases = np.zeros(len(c_values))
    is_class = y.dtype == bool
    if (y == y[0]).all():  # an inner fold can lack a class
        return duals, biases + (2 * y[0] - 1 if is_class else y[0])
    balance = len(y) / (2 * np.bincount(y))[y.astype(int)] if is_class else np.ones(len(y))
    is_hard = False
    for index, c in enumerate(c_values):
        solution = None
        if not is_hard:
            solution = smo.classify(kernel, y, c * balance) if is_class else smo.regress(kernel, y, c)
        is_hard = solution is None
        duals[index:], biases[index:] = solution or _by_libsvm(gram, y, c)
        if (np.abs(duals[index]) < 0.999 * c * balance).all():
            break  # no coefficient is held back by C, so every larger C has this solution too
    return duals, biases


def _by_libsvm(gram: np.ndarray, y: np.ndarray, c: float) -> tuple[np.ndarray, float]:
    machine = SVC(class_weight="balanced") if y.dtype == bool else SVR()
    machine.set_params(kernel="precomputed", C=c).fit(gram, y)
    duals = np.zeros(len(y))
    duals[machine.support_] = machine.dual_coef_[0]
    return duals, machine.intercept_[0]


def rescale(truth: np.ndarray, predicted: np.ndarray) -> Readout:
    """Return the linear map that gives `predicted` the mean and spread of the `truth`. No other has a higher CCC."""
    if not score(truth, predicted) > 0:
        return Readout(())
    gain = truth.std() / predicted.std()
    return Readout((), gain=float(gain), offset=float(truth.mean() - gain * predicted.mean()))


def _calibrate(truth: np.ndarray, decisions: np.ndarray, classes: tuple[str, ...]) -> Readout:
    """Fit a temperature and each class's prior to held-out decision values, which balanced weights left without one.

    As in Platt's method, soft targets keep a perfect split from giving certainty. A weak fit is partly luck,
    so it is trusted only as far as it beats the priors alone.
    """
    is_true = truth[:, None] == np.array(classes)
    smoothing = 1 / (is_true @ is_true.sum(axis=0) + 2)[:, None]
    soft_targets = np.where(is_true, 1 - smoothing, smoothing / (len(classes) - 1))
    unit = np.ptp(decisions, axis=1).mean() or 1.0

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        gain, priors = parameters[0] / unit, parameters[1:]
        logs = log_softmax(gain * decisions + priors, axis=1)
        errors = np.exp(logs) - soft_targets
        slopes = np.append((errors * decisions).sum() / unit, errors.sum(axis=0) + _PRIOR_PENALTY * priors)
        return _PRIOR_PENALTY * priors @ priors / 2 - (soft_targets * logs).sum(), slopes

    def fitted(least_gain: float, most_gain: float | None) -> OptimizeResult:
        bounds = [(least_gain, most_gain), *((None, None) for _ in classes)]
        return minimize(loss, np.append(least_gain, np.zeros(len(classes))), jac=True, bounds=bounds)

    best = fitted(0.01, None)
    evidence = max(0, 2 * (fitted(0, 0).fun - best.fun))
    trust = evidence / (evidence + _CHANCE_EVIDENCE)
    priors = fitted(trust * best.x[0], trust * best.x[0]).x[1:]
    return Readout(classes, float(best.x[0] / unit), priors=tuple(priors.tolist()), trust=float(trust))
