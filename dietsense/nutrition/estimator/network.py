"""Regions that add up to a dish.

    grams = Σ area × exp(g(region) + s(photo))        nutrient = Σ grams × exp(n(region))

Only a dish's sums are known. `s` is a scale for the whole photo, such as its distance. `n` starts from what the
region's likely names hold in FNDDS.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from dietsense.nutrition.estimator.features import EXTRAS, DishFeatures
from dietsense.nutrition.portions.photo import TARGETS
from dietsense.vision.encoders.dinov2 import DINO_DIM
from dietsense.vision.encoders.siglip2 import SIGLIP_DIM

#: So many small networks learn side by side, and their answers are averaged.
MEMBERS = 6

#: The principal axes that are kept of each of a region's vectors, and of each of the whole photo's.
_REGION_AXES = 96
_WHOLE_AXES = 16
_HIDDEN = 64
#: The widths of the three vectors in `DishFeatures.wholes`.
_WHOLE_DIMS = (DINO_DIM, SIGLIP_DIM, DINO_DIM)
_REGION_INPUTS = 2 * _REGION_AXES + EXTRAS
_PRIOR_WEIGHT = 0.35
_MOST_LOG = 4.0
_ATWATER = torch.tensor([4.0, 9, 4])  # kcal per gram of protein, fat and carbohydrate

_BATCH = 32
_LEARNING_RATE = 2e-2
_WEIGHT_DECAY = 1.0
_NOISE = 0.25
_DROPOUT = 0.2
#: Between these two, training takes about a step per dish.
_LEAST_STEPS = 150
_MOST_STEPS = 2000
_LOSS_WEIGHTS = torch.tensor([1, 1, 0.3, 0.3, 0.3])
_MOST_DISHES_FOR_AXES = 1000


class _PrincipalAxes(nn.Module):
    """Projects vectors onto their `count` principal axes, scaled to a mean variance of 1."""

    mean: Tensor
    axes: Tensor

    def __init__(self, dim: int, count: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(dim))
        self.register_buffer("axes", torch.zeros(dim, count))

    def fit(self, vectors: Tensor, weights: Tensor) -> None:
        """Find the axes of the (..., dim) `vectors`, which count by their (...) `weights`."""
        vectors = vectors.flatten(0, -2)
        shares = (weights.flatten() + 1e-9) / (weights + 1e-9).sum()
        # In single precision, all the vectors at once would fill the memory.
        chunks = list(zip(vectors.split(4096), shares.split(4096), strict=True))
        self.mean = torch.stack([chunk_shares @ chunk.float() for chunk, chunk_shares in chunks]).sum(dim=0)
        covariance = torch.zeros(len(self.mean), len(self.mean))
        for chunk, chunk_shares in chunks:
            centred = (chunk.float() - self.mean) * chunk_shares.sqrt()[:, None]
            covariance.addmm_(centred.T, centred)
        variances, axes = torch.linalg.eigh(covariance)
        count = self.axes.shape[1]
        self.axes = axes[:, -count:] / (variances[-count:].mean().clamp(min=0) + 1e-6).sqrt()

    def forward(self, vectors: Tensor) -> Tensor:
        """Return the (..., count) coordinates of the (..., dim) `vectors`."""
        return (vectors.float() - self.mean) @ self.axes


class _Inputs(NamedTuple):
    """Dishes as the layers take them. `priors` is where each region's nutrients per gram start, on a log scale."""

    regions: Tensor
    wholes: Tensor
    areas: Tensor
    priors: Tensor


class PortionNetwork(nn.Module):
    """An ensemble that gives each region's `TARGETS`. `seed` decides its first weights and every draw of training.

    `scales` bring each target's untrained sums to the mean of the dishes. `blend` then mixes the targets.
    Where the macronutrients were learnt too, half of the energy is theirs: two answers err less than one.
    """

    scales: Tensor
    blend: Tensor

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        self.random = torch.Generator().manual_seed(seed)
        self.features = _PrincipalAxes(DINO_DIM, _REGION_AXES)
        self.meanings = _PrincipalAxes(SIGLIP_DIM, _REGION_AXES)
        self.wholes = nn.ModuleList(_PrincipalAxes(dim, _WHOLE_AXES) for dim in _WHOLE_DIMS)
        # A region passes through one hidden layer (`inner`, then `outer`), and also straight to the outputs (`direct`).
        first_weights = torch.randn(MEMBERS, _REGION_INPUTS, _HIDDEN, generator=self.random)
        self.inner = nn.Parameter(0.7 * first_weights / _REGION_INPUTS**0.5)
        self.inner_bias = nn.Parameter(torch.zeros(MEMBERS, 1, _HIDDEN))
        self.outer = nn.Parameter(torch.zeros(MEMBERS, _HIDDEN, len(TARGETS)))
        self.direct = nn.Parameter(torch.zeros(MEMBERS, _REGION_INPUTS, len(TARGETS)))
        self.bias = nn.Parameter(torch.zeros(MEMBERS, 1, len(TARGETS)))
        # The weights of `s`, the scale of the whole photo.
        self.scale = nn.Parameter(torch.zeros(MEMBERS, len(_WHOLE_DIMS) * _WHOLE_AXES, 1))
        self.register_buffer("scales", torch.ones(len(TARGETS)))
        self.register_buffer("blend", torch.eye(len(TARGETS)))

    @torch.no_grad()
    def forward(self, dishes: DishFeatures) -> Tensor:
        """Return what each region of the `dishes` holds, as (dishes, regions, `TARGETS`), in grams and kcal."""
        per_member = _Inputs._make(tensor.expand(MEMBERS, *tensor.shape) for tensor in self._inputs(dishes))
        return (self._amounts(per_member).mean(dim=0) * self.scales) @ self.blend

    def fit(self, dishes: DishFeatures, truth: Tensor, among: Tensor) -> None:
        """Learn from the `dishes` numbered `among`. `truth` is (dishes, `TARGETS`), with NaN for what is unknown.

        The loss is the absolute error, so that a mistyped weight counts no more than any other miss.
        """
        truth = truth[among]
        sample = among[torch.randperm(len(among), generator=self.random)[:_MOST_DISHES_FOR_AXES]]
        self._fit_axes(dishes[sample])
        chunks = (self._inputs(dishes[rows]) for rows in among.split(128))
        inputs = _Inputs._make(torch.cat(tensors) for tensors in zip(*chunks, strict=True))

        capped_truth = truth.clamp(max=5 * truth.nanquantile(0.9, dim=0))
        true_means = capped_truth.nanmean(dim=0).nan_to_num(1).clamp(min=1e-3)
        untrained_sums = torch.cat([self(dishes[rows]).sum(dim=1) for rows in sample.split(128)])
        untrained_means = untrained_sums.mean(dim=0).clamp(min=1e-6)
        self.scales = true_means / untrained_means

        known = truth.isfinite()
        if known.all(dim=1).float().mean() > 0.9:
            kcal_per_gram = _ATWATER * true_means[1] / (_ATWATER @ true_means[2:])
            self.blend[1:, 1] = torch.cat([torch.ones(1), kcal_per_gram]) / 2

        relative_truth = (truth / true_means).nan_to_num()
        loss_weights = known * _LOSS_WEIGHTS / (relative_truth + 0.3) ** 0.25  # small dishes count a little more
        self._optimise(inputs, relative_truth, loss_weights, untrained_means)

    def _fit_axes(self, dishes: DishFeatures) -> None:
        self.features.fit(dishes.features, dishes.areas)
        self.meanings.fit(dishes.meanings, dishes.areas)
        for axes, vectors in zip(self.wholes, dishes.wholes.split(_WHOLE_DIMS, dim=1), strict=True):
            axes.fit(vectors, torch.ones(len(vectors)))  # type: ignore[operator]

    @torch.enable_grad()
    def _optimise(self, inputs: _Inputs, relative_truth: Tensor, loss_weights: Tensor, untrained_means: Tensor) -> None:
        """Bring each dish's sums, over `untrained_means`, towards `relative_truth`. Members draw separate batches."""
        dish_count = len(relative_truth)
        steps = min(max(round(0.75 * dish_count), _LEAST_STEPS), _MOST_STEPS)
        optimiser = torch.optim.AdamW(self.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, total_steps=steps, pct_start=0.1)
        # Drawing noise would take longer than the step. So each step takes another slice of one draw.
        batch_regions = _BATCH * inputs.regions.shape[1]
        noise = _NOISE * torch.randn(16 * batch_regions, _REGION_INPUTS, generator=self.random)
        dropout_mask = (torch.rand(MEMBERS, 16 * batch_regions, _HIDDEN, generator=self.random) > _DROPOUT) / (
            1 - _DROPOUT
        )
        for start in torch.randint(15 * batch_regions, [steps], generator=self.random).tolist():
            window = slice(start, start + batch_regions)
            rows = torch.randint(dish_count, (MEMBERS, _BATCH), generator=self.random)
            batch = _Inputs._make(tensor[rows] for tensor in inputs)
            batch.regions.add_(noise[window].view(_BATCH, -1, _REGION_INPUTS))
            sums = self._amounts(batch, dropout_mask[:, window]).sum(dim=2)
            errors = (sums / untrained_means - relative_truth[rows]).abs() * loss_weights[rows]
            optimiser.zero_grad()
            errors.mean(dim=(1, 2)).sum().backward()
            optimiser.step()
            schedule.step()

    def _inputs(self, dishes: DishFeatures) -> _Inputs:
        regions = torch.cat([self.features(dishes.features), self.meanings(dishes.meanings), dishes.extras], dim=-1)
        whole_vectors = dishes.wholes.split(_WHOLE_DIMS, dim=1)
        wholes = torch.cat([axes(vectors) for axes, vectors in zip(self.wholes, whole_vectors, strict=True)], dim=1)
        priors = _PRIOR_WEIGHT * dishes.extras[..., : len(TARGETS) - 1]
        return _Inputs(regions=regions, wholes=wholes, areas=dishes.areas, priors=priors)

    def _amounts(self, inputs: _Inputs, dropout_mask: Tensor | float = 1.0) -> Tensor:
        """Each member's unscaled (members, dishes, regions, `TARGETS`). Every input starts with (members, dishes)."""
        regions = inputs.regions.flatten(1, 2)
        hidden = gelu(self.inner_bias.baddbmm(regions, self.inner)) * dropout_mask
        logs = (0.5 * hidden @ self.outer + 0.1 * (regions @ self.direct) + self.bias).view(*inputs.areas.shape, -1)
        log_grams_per_area = (logs[..., 0] + 0.2 * inputs.wholes @ self.scale).clamp(max=_MOST_LOG)
        grams = (inputs.areas * log_grams_per_area.exp())[..., None]
        log_nutrients_per_gram = (logs[..., 1:] + inputs.priors).clamp(max=_MOST_LOG)
        return torch.cat([grams, grams * log_nutrients_per_gram.exp()], dim=-1)
