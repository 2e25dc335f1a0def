"""An SVM with a Gaussian kernel, calibrated, and reduced to few enough centres to ship."""

import numpy as np
import torch
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from dietsense.audio.recordings.detector import closeness
from dietsense.storage.store import Arrays

CENTRES = 160

_C = 10
_STEPS = 200


def fit_kernel_machine(vectors: np.ndarray, truth: np.ndarray, folds: np.ndarray, prior: float) -> Arrays:
    """Return the arrays of a `Detector` that tells the `truth` from the (examples, features) `vectors`.

    Its log odds are fitted on held-out examples, by the number that `folds` gives each, for a true share of `prior`.
    """
    scaler = StandardScaler().fit(vectors)
    scaled = scaler.transform(vectors).astype(np.float32)
    kernel = closeness(scaled, scaled)
    held_out = np.empty(len(truth))
    machine = SVC(kernel="precomputed", C=_C, class_weight="balanced")
    for fold in np.unique(folds):
        test, train = folds == fold, folds != fold
        machine.fit(kernel[np.ix_(train, train)], truth[train])
        held_out[test] = machine.decision_function(kernel[np.ix_(test, train)])
    platt = LogisticRegression(class_weight="balanced").fit(held_out[:, None], truth)
    machine.fit(kernel, truth)
    centres, weights = reduce_set(scaled[machine.support_], machine.dual_coef_[0], CENTRES)
    gain = platt.coef_[0, 0]
    return {
        "mean": scaler.mean_.astype(np.float32),
        "scale": scaler.scale_.astype(np.float32),
        "centres": centres.astype(np.float16),
        "weights": gain * weights,
        "bias": gain * machine.intercept_ + platt.intercept_ + logit(prior),
    }


def reduce_set(support: np.ndarray, duals: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return at most `count` centres and weights that give nearly the function of the `support` vectors and `duals`.

    The centres move to where they keep the most of that function's norm. For given centres, the best weights
    solve a linear system.
    """
    vectors = torch.tensor(support, dtype=torch.float32)
    dual_weights = torch.tensor(duals, dtype=torch.float32)
    centres = vectors[dual_weights.abs().argsort(descending=True)[:count]].clone().requires_grad_()
    optimiser = torch.optim.Adam([centres], lr=0.1)
    for step in range(_STEPS + 1):
        shared = closeness(centres, vectors) @ dual_weights
        weights = torch.linalg.solve(closeness(centres, centres) + 1e-4 * torch.eye(len(centres)), shared)
        if step == _STEPS or len(vectors) <= count:
            break
        optimiser.zero_grad()
        (-weights @ shared).backward()
        optimiser.step()
    return centres.detach().numpy(), weights.detach().numpy().astype(np.float64)
