"""Regions that add up to a dish.

    grams = Σ area × exp(g(region) + s(photo))        nutrient = Σ grams × exp(n(region))

Only a dish's sums are known. `s` is a scale for the whole photo, such as its distance. `n` starts from what the
region's likely names hold in FNDDS.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from dietsense.nutrition.estimator.features import EXTRAS, DishFeatures
from dietsense.nutrition.portions.photo import TARGETS
from dietsense.vision.encoders.dinov2 import DINO_DIM
from dietsense.vision.encoders.siglip2 import SIGLIP_DIM

#: So many small networks learn side by side, and their answers are averaged.
MEMBERS = 6

_REGION_AXES, _WHOLE_AXES, _HIDDEN = 96, 16, 64
_WHOLES = (DINO_DIM, SIGLIP_DIM, DINO_DIM)
_INPUTS = 2 * _REGION_AXES + EXTRAS
_PRIOR_WEIGHT = 0.35
_MOST_LOG = 4.0
_ATWATER = torch.tensor([4.0, 9, 4])  # kcal per gram of protein, fat and carbohydrate

_BATCH, _RATE, _DECAY = 32, 2e-2, 1.0
_NOISE, _DROPOUT = 0.25, 0.2
_STEPS = (150, 2000)  # between these, about a step per dish
_LOSS_WEIGHTS = torch.tensor([1, 1, 0.3, 0.3, 0.3])
_MOST_FOR_AXES = 1000


class _Axes(nn.Module):
    """The main axes of some vectors, scaled to a mean variance of 1."""

    mean: Tensor
    axes: Tensor

    def __init__(self, dim: int, count: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(dim))
        self.register_buffer("axes", torch.zeros(dim, count))

    def fit(self, vectors: Tensor, weights: Tensor) -> None:
        vectors, weights = vectors.flatten(0, -2), (weights.flatten() + 1e-9) / (weights + 1e-9).sum()
        parts = list(zip(vectors.split(4096), weights.split(4096), strict=True))  # in floats, all would fill the memory
        self.mean = torch.stack([shares @ own.float() for own, shares in parts]).sum(dim=0)
        products, count = torch.zeros(len(self.mean), len(self.mean)), self.axes.shape[1]
        for own, shares in parts:
            centred = (own.float() - self.mean) * shares.sqrt()[:, None]
            products.addmm_(centred.T, centred)
        variances, axes = torch.linalg.eigh(products)
        self.axes = axes[:, -count:] / (variances[-count:].mean().clamp(min=0) + 1e-6).sqrt()

    def forward(self, vectors: Tensor) -> Tensor:
        return (vectors.float() - self.mean) @ self.axes


class PortionNetwork(nn.Module):
    """`scales` bring each target's untrained sums to the mean of the dishes. `blend` then mixes the targets.

    Where the macronutrients were learnt too, half of the energy is theirs: two answers err less than one.
    """

    scales: Tensor
    blend: Tensor

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        self.random = torch.Generator().manual_seed(seed)
        self.features, self.meanings = _Axes(DINO_DIM, _REGION_AXES), _Axes(SIGLIP_DIM, _REGION_AXES)
        self.wholes = nn.ModuleList(_Axes(dim, _WHOLE_AXES) for dim in _WHOLES)
        self.inner = nn.Parameter(0.7 * torch.randn(MEMBERS, _INPUTS, _HIDDEN, generator=self.random) / _INPUTS**0.5)
        self.inner_bias, self.outer, self.direct, self.bias, self.scale = (
            nn.Parameter(torch.zeros(MEMBERS, *shape))
            for shape in (
                *((1, _HIDDEN), (_HIDDEN, len(TARGETS)), (_INPUTS, len(TARGETS))),
                *((1, len(TARGETS)), (len(_WHOLES) * _WHOLE_AXES, 1)),
            )
        )
        self.register_buffer("scales", torch.ones(len(TARGETS)))
        self.register_buffer("blend", torch.eye(len(TARGETS)))

    @torch.no_grad()
    def forward(self, dishes: DishFeatures) -> Tensor:
        """(dishes, regions, `TARGETS`): what each region holds."""
        inputs = (own.expand(MEMBERS, *own.shape) for own in self._inputs(dishes))
        return (self._amounts(*inputs).mean(dim=0) * self.scales) @ self.blend

    def fit(self, dishes: DishFeatures, truth: Tensor, among: Tensor) -> None:
        """Learn from the dishes numbered `among`. `truth` is (dishes, `TARGETS`), with NaN for what is unknown.

        The loss is the absolute error, so that a mistyped weight counts no more than any other miss.
        """
        truth, chosen = truth[among], among[torch.randperm(len(among), generator=self.random)[:_MOST_FOR_AXES]]
        some = dishes[chosen]
        self.features.fit(some.features, some.areas)
        self.meanings.fit(some.meanings, some.areas)
        for axes, vectors in zip(self.wholes, some.wholes.split(_WHOLES, dim=1), strict=True):
            axes.fit(vectors, torch.ones(len(vectors)))  # type: ignore[operator]
        del some
        parts = (self._inputs(dishes[rows]) for rows in among.split(128))
        regions, wholes, areas, priors = map(torch.cat, zip(*parts, strict=True))
        known = truth.isfinite()
        means = truth.clamp(max=5 * truth.nanquantile(0.9, dim=0)).nanmean(dim=0).nan_to_num(1).clamp(min=1e-3)
        untrained = torch.cat([self(dishes[rows]).sum(dim=1) for rows in chosen.split(128)]).mean(dim=0).clamp(min=1e-6)
        self.scales, wanted = means / untrained, (truth / means).nan_to_num()
        if known.all(dim=1).float().mean() > 0.9:
            self.blend[1:, 1] = torch.cat([torch.ones(1), _ATWATER * means[1] / (_ATWATER @ means[2:])]) / 2
        weights = known * _LOSS_WEIGHTS / (wanted + 0.3) ** 0.25  # small dishes count a little more
        steps = min(max(round(0.75 * len(truth)), _STEPS[0]), _STEPS[1])
        optimiser = torch.optim.AdamW(self.parameters(), _RATE, weight_decay=_DECAY, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, total_steps=steps, pct_start=0.1)
        # Drawing noise would take longer than the step. So each step takes another slice of one draw.
        size = _BATCH * regions.shape[1]
        noise = _NOISE * torch.randn(16 * size, _INPUTS, generator=self.random)
        kept = (torch.rand(MEMBERS, 16 * size, _HIDDEN, generator=self.random) > _DROPOUT) / (1 - _DROPOUT)
        with torch.enable_grad():
            for start in torch.randint(15 * size, [steps], generator=self.random).tolist():
                rows = torch.randint(len(truth), (MEMBERS, _BATCH), generator=self.random)
                noisy = regions[rows].add_(noise[start : start + size].view(_BATCH, -1, _INPUTS))
                amounts = self._amounts(noisy, wholes[rows], areas[rows], priors[rows], kept[:, start : start + size])
                errors = (amounts.sum(dim=2) / untrained - wanted[rows]).abs() * weights[rows]
                optimiser.zero_grad()
                errors.mean(dim=(1, 2)).sum().backward()
                optimiser.step()
                schedule.step()

    def _inputs(self, dishes: DishFeatures) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        regions = torch.cat([self.features(dishes.features), self.meanings(dishes.meanings), dishes.extras], dim=-1)
        wholes = [axes(own) for axes, own in zip(self.wholes, dishes.wholes.split(_WHOLES, dim=1), strict=True)]
        return regions, torch.cat(wholes, dim=1), dishes.areas, _PRIOR_WEIGHT * dishes.extras[..., : len(TARGETS) - 1]

    def _amounts(
        self, regions: Tensor, wholes: Tensor, areas: Tensor, priors: Tensor, kept: Tensor | float = 1.0
    ) -> Tensor:
        """Each input starts with (members, dishes)."""
        rows = regions.flatten(1, 2)
        hidden = gelu(self.inner_bias.baddbmm(rows, self.inner)) * kept
        logs = (0.5 * hidden @ self.outer + 0.1 * (rows @ self.direct) + self.bias).view(*areas.shape, -1)
        grams = (areas * (logs[..., 0] + 0.2 * wholes @ self.scale).clamp(max=_MOST_LOG).exp())[..., None]
        return torch.cat([grams, grams * (logs[..., 1:] + priors).clamp(max=_MOST_LOG).exp()], dim=-1)
