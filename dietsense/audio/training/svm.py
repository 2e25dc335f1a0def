"""Linear SVM and SVR on the Gram matrix, with C and the calibration taken from inner folds.

Clips are far fewer than features, so one Gram matrix serves every target, fold and value of C.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.special import log_softmax
from sklearn.svm import SVC, SVR

from dietsense.audio.corpus.targets import score
from dietsense.audio.model import Readout

C_VALUES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)
INNER_FOLDS = 5

_PRIOR_PENALTY = 0.5
#: The likelihood ratio statistic that chance exceeds one time in twenty, for the best of five values of C.
_CHANCE_EVIDENCE = 6.6


@dataclass(frozen=True)
class SvmPath:
    """The solutions at every C: `duals` is (C, clips, outputs) and `biases` (C, 1, outputs)."""

    duals: np.ndarray
    biases: np.ndarray
    chosen: int
    readout: Readout

    def decisions(self, gram: np.ndarray) -> np.ndarray:
        """(C, new clips, outputs), from the products of new clips with the training clips."""
        return gram @ self.duals + self.biases


def fit_machine(gram: np.ndarray, truth: np.ndarray, speakers: np.ndarray | None, c: float | None = None) -> SvmPath:
    """Solve at every C (or at `c`), and choose the one that predicts held-out training speakers best."""
    classes = () if truth.dtype.kind == "f" else tuple(np.unique(truth).tolist())
    values = C_VALUES if c is None else (c,)
    held_out = np.empty((len(values), len(truth), max(1, len(classes))))
    folds, learnt = inner_folds(truth, speakers), np.empty(len(truth), bool)
    for fold in np.unique(folds):
        test, train = folds == fold, folds != fold
        duals, biases = _solve(gram[np.ix_(train, train)], truth[train], classes, values)
        held_out[:, test] = gram[np.ix_(test, train)] @ duals + biases
        learnt[test] = np.isin(truth[test], truth[train])
    readouts = [Readout(classes) if classes else _rescale(truth, decisions[:, 0]) for decisions in held_out]
    scores = [score(truth, readout.predict(decisions)) for readout, decisions in zip(readouts, held_out, strict=True)]
    chosen = int(np.argmax(np.nan_to_num(scores, nan=-1).round(9)))
    learnt |= not learnt.any()  # a clip whose class its fold lacked says nothing about the calibration
    readout = _calibrate(truth[learnt], held_out[chosen, learnt], classes) if classes else readouts[chosen]
    return SvmPath(*_solve(gram, truth, classes, values), chosen, readout)


def inner_folds(truth: np.ndarray, speakers: np.ndarray | None) -> np.ndarray:
    """Each clip's fold: by speaker or, with fewer than two speakers, by dealing out each class."""
    if speakers is not None and len(names := np.unique(speakers)) > 1:
        return np.searchsorted(names, speakers) % INNER_FOLDS
    return np.argsort(np.argsort(truth, kind="stable")) % INNER_FOLDS


def _solve(
    gram: np.ndarray, truth: np.ndarray, classes: tuple[str, ...], values: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """One class against the rest with balanced weights, or one regression on the standardised truth."""
    if not classes:
        spread = truth.std() or 1.0
        duals, biases = _path(SVR(kernel="precomputed"), gram, (truth - truth.mean()) / spread, values)
        return spread * duals[..., None], (spread * biases + truth.mean())[:, None, None]
    machine = SVC(kernel="precomputed", class_weight="balanced")
    if len(classes) == 2:
        duals, biases = _path(machine, gram, truth == classes[1], values)
        paths = [(-duals, -biases), (duals, biases)]
    else:
        paths = [_path(machine, gram, truth == name, values) for name in classes]
    return np.stack([duals for duals, _ in paths], axis=2), np.stack([b for _, b in paths], axis=1)[:, None]


def _path(
    machine: SVC | SVR, gram: np.ndarray, y: np.ndarray, values: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """(C, clips) dual coefficients and (C,) biases, for rising C."""
    duals, biases = np.zeros((len(values), len(y))), np.zeros(len(values))
    if (y == y[0]).all():  # an inner fold can lack a class
        return duals, biases + (2 * y[0] - 1 if y.dtype == bool else y[0])
    for index, c in enumerate(values):
        machine.set_params(C=c).fit(gram, y)
        duals[index:], biases[index:] = 0, machine.intercept_[0]
        duals[index:, machine.support_] = machine.dual_coef_[0]
        bounds = c * machine.class_weight_[y.astype(int)] if isinstance(machine, SVC) else c
        if (np.abs(duals[index]) < 0.999 * bounds).all():
            break  # no coefficient is held back by C, so every larger C has this solution too
    return duals, biases


def _rescale(truth: np.ndarray, predicted: np.ndarray) -> Readout:
    """Matching the truth's mean and spread gives held-out predictions the highest CCC of any linear map."""
    if not score(truth, predicted) > 0:
        return Readout(())
    gain = truth.std() / predicted.std()
    return Readout((), float(gain), float(truth.mean() - gain * predicted.mean()))


def _calibrate(truth: np.ndarray, decisions: np.ndarray, classes: tuple[str, ...]) -> Readout:
    """Fit a temperature and each class's prior to held-out decision values, which balanced weights left without one.

    As in Platt's method, soft targets keep a perfect split from giving certainty. A weak fit is partly luck,
    so it is trusted only as far as it beats the priors alone.
    """
    is_true = truth[:, None] == np.array(classes)
    doubt = 1 / (is_true @ is_true.sum(axis=0) + 2)[:, None]
    goals = np.where(is_true, 1 - doubt, doubt / (len(classes) - 1))
    unit = np.ptp(decisions, axis=1).mean() or 1.0

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        gain, priors = parameters[0] / unit, parameters[1:]
        logs = log_softmax(gain * decisions + priors, axis=1)
        errors = np.exp(logs) - goals
        slopes = np.append((errors * decisions).sum() / unit, errors.sum(axis=0) + _PRIOR_PENALTY * priors)
        return _PRIOR_PENALTY * priors @ priors / 2 - (goals * logs).sum(), slopes

    def fitted(least: float, most: float | None) -> OptimizeResult:
        bounds = [(least, most), *[(None, None)] * len(classes)]
        return minimize(loss, np.append(least, np.zeros(len(classes))), jac=True, bounds=bounds)

    best = fitted(0.01, None)
    evidence = max(0, 2 * (fitted(0, 0).fun - best.fun))
    trust = evidence / (evidence + _CHANCE_EVIDENCE)
    priors = fitted(trust * best.x[0], trust * best.x[0]).x[1:]
    return Readout(classes, float(best.x[0] / unit), priors=tuple(priors.tolist()), trust=float(trust))
