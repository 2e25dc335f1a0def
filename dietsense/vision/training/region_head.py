"""Train the DINOv2 head from photo-level labels.

1. Attention MIL finds where each of a photo's foods is. Spread over similar regions, that gives seeds.
2. A food-or-not classifier learns from the clearest seeds, then from its own clearest answers.
3. A which-food classifier learns from the seeds, then from the seeds and its first answers together.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from dietsense.vision.encoders.dinov2 import DINO_DIM
from dietsense.vision.methods.attention import AttentionMIL
from dietsense.vision.methods.default import PROTOTYPES, RegionHead, perceptron
from dietsense.vision.methods.regions import Regions
from dietsense.vision.training.loop import Phase, Trainer
from dietsense.vision.training.rows import Rows, StoredRegions

_MIN_DRAWS = 640  # a small data set repeats within an epoch, so that it still gets enough steps
CHUNK = 128
_OTHER_PHOTOS = 64
_DRAWN_PER_PHOTO = 12
_DROPOUT = 0.2


def _dropout(values: Tensor, random: torch.Generator, shape: tuple[int, ...]) -> Tensor:
    return values * (torch.rand(shape, generator=random) > _DROPOUT) / (1 - _DROPOUT)


@dataclass
class HeadTraining:
    """Trains a head on `photos`. Large tensors over photos are computed in chunks, and kept on disk."""

    regions: StoredRegions
    labels: Tensor
    photos: Tensor
    trainer: Trainer
    name: str

    def __post_init__(self) -> None:
        self.count = self.regions.settings.regions
        self.head = self.trainer.create(lambda: RegionHead(self.labels.shape[1]), "head")
        self.head.learnt = self.labels[self.photos].any(dim=0)
        self._fit_whitening()
        self.inputs = self._each(lambda own, _: self.head.whiten(own.features))
        self.prior = self._attention_prior()

    def learn(self, epochs: int) -> RegionHead:
        seeds = self.seeds(self.fit_mil(max(1, epochs // 2)))
        food = self.fit_is_food(seeds, max(1, epochs // 8))
        first = self._each(lambda _, at: self._among_present(2 * (seeds[at] + 1e-6).log(), at))
        self.fit_which_food(first, food, max(1, epochs // 4), "first")
        answers = self.head.which_food
        second = self._each(lambda _, at: self._among_present(answers(self.inputs[at]) + (seeds[at] + 1e-6).log(), at))
        self.fit_which_food(second, food, epochs, "second")
        self._fit_prototypes(food)
        return self.head.requires_grad_(False)

    def fit_mil(self, epochs: int) -> AttentionMIL:
        mil = self.trainer.create(lambda: AttentionMIL(DINO_DIM, self.labels.shape[1], hidden=None))
        positives = self.labels[self.photos].sum(dim=0)
        emphasis = ((len(self.photos) - positives + 1) / (positives + 1)).sqrt()
        mil.classify.bias.data = -1 - emphasis.log()

        def loss(module: nn.Module, batch: Tensor, random: torch.Generator) -> Tensor:
            bags = _dropout(self.inputs[batch], random, (len(batch), 1, DINO_DIM))
            logits = module(bags, self.prior[batch])[0]
            return binary_cross_entropy_with_logits(logits, self.labels[batch], pos_weight=emphasis)

        self.trainer.fit(self._phase("attention", epochs, 4e-3, 0.5), mil, loss)
        return mil

    def seeds(self, mil: AttentionMIL) -> Rows:
        """(photos, regions, classes) from 0 to 1, for the foods that each photo is known to hold."""

        def compute(own: Regions, at: Tensor) -> Tensor:
            _, attention, votes = mil(self.inputs[at], self.prior[at])
            spread = own.spread(own.spread(attention * votes.sigmoid()))
            return spread / spread.amax(dim=1, keepdim=True).clamp(min=1e-30) * self.labels[at, None]

        return self._each(compute)

    def fit_is_food(self, seeds: Rows, epochs: int) -> Tensor:
        """Returns each region's (photos, regions) probability of food."""
        seeded = self._per_region(lambda _, at: seeds[at].amax(dim=2))
        clear = torch.stack([seeded < 0.1, seeded > 0.5], dim=2)  # (photos, regions, 2)
        for lesson in range(1, 5):
            goals = clear * self.regions.areas.sqrt()[..., None]
            goals *= len(self.photos) / 2 / goals[self.photos].sum(dim=(0, 1)).clamp(min=1)

            def loss(module: nn.Module, batch: Tensor, random: torch.Generator, goals: Tensor = goals) -> Tensor:
                inputs = _dropout(self.inputs[batch], random, (len(batch), 1, DINO_DIM))
                return -(goals[batch] * module(inputs).log_softmax(dim=2)).sum() / len(batch)

            self.head.is_food = self.trainer.create(lambda: perceptron(64, 2), "food", lesson)
            self.trainer.fit(self._phase(f"food or not {lesson}", epochs, 3e-3, 0.3), self.head.is_food, loss)
            food = self._per_region(
                lambda own, at: self.head.food(own)[..., 0] * self.labels[at].amax(dim=1, keepdim=True)
            )
            clear = torch.stack([(food < 0.4) & (seeded < 0.5), (food > 0.6) | (seeded > 0.8)], dim=2)
        return food.float()

    def fit_which_food(self, guesses: Rows, food: Tensor, epochs: int, name: str) -> None:
        """Learn (photos, regions, classes) guesses, by area, with rare foods weighted up."""
        mass, chunks = self.regions.areas * food, self.photos.split(CHUNK)
        totals = sum((torch.einsum("pr,prc->c", mass[at], guesses[at]) for at in chunks), torch.tensor(1.0))
        sums = (torch.einsum("prc,prd->cd", guesses[at] * mass[at, :, None], self.inputs[at]) for at in chunks)
        centres, emphasis = sum(sums, torch.tensor(0.0)) / totals[:, None], totals**-0.7
        chances = mass * self._per_region(lambda _, at: guesses[at] @ emphasis).float() + 1e-9
        importance = chances.sum(dim=1) / chances[self.photos].sum(dim=1).mean()

        def loss(module: nn.Module, batch: Tensor, random: torch.Generator) -> Tensor:
            drawn = torch.multinomial(chances[batch], _DRAWN_PER_PHOTO, True, generator=random)[..., None]
            inputs, goals = (rows[batch].take_along_dim(drawn, dim=1) for rows in (self.inputs, guesses))
            # A rare food has few looks. It borrows another region's difference from that region's own class.
            inputs = inputs + 0.5 * (inputs - goals @ centres).roll(2, dims=0)
            goals = normalize(goals * emphasis, p=1, dim=2) * importance[batch, None, None]
            blend = 0.4 * torch.rand(len(batch), _DRAWN_PER_PHOTO, 1, generator=random)  # mixup
            inputs, goals = (inputs.lerp(inputs.roll(1, dims=0), blend), goals.lerp(goals.roll(1, dims=0), blend))
            return -(goals * module(_dropout(inputs, random, inputs.shape)).log_softmax(dim=2)).sum(dim=2).mean()

        self.head.which_food = self.trainer.create(lambda: perceptron(1024, len(totals)), "which", name)
        self.trainer.fit(self._phase(f"which food, {name} pass", epochs, 1e-3, 0.3), self.head.which_food, loss)

    def _attention_prior(self) -> Rows:
        """(photos, regions, classes), against regions like the photo's border or like photos without the class.

        Tokens of plates and tables carry the gist of the whole photo. With few photos, attention
        would settle on them.
        """
        order = torch.randperm(len(self.photos), generator=self.trainer.generator("others"))
        others = self.photos[order[:_OTHER_PHOTOS]]
        directions = normalize(self.regions[others].features, dim=2)

        def compute(own: Regions, at: Tensor) -> Tensor:
            cosines = torch.einsum("prd,osd->opsr", normalize(own.features, dim=2), directions).amax(dim=2)
            familiar = torch.zeros(len(at), self.count, self.labels.shape[1])
            for other, nearest in zip(others, cosines, strict=True):
                familiar = familiar.maximum((nearest * (at != other)[:, None])[..., None] * (1 - self.labels[other]))
            return -8 * familiar - 10 * own.spread((own.borders / own.areas.clamp(min=1))[..., None])

        return self._each(compute)

    def _fit_whitening(self) -> None:
        """Half-way to white: full whitening would amplify noise."""
        total, products = torch.zeros_like(self.head.mean), torch.zeros_like(self.head.whitening)
        for chunk in self.photos.split(CHUNK):
            rows = self.regions[chunk].features.flatten(0, 1)
            total, products = total + rows.sum(dim=0), products + rows.T @ rows
        mean = self.head.mean = total / (self.count * len(self.photos))
        variances, axes = torch.linalg.eigh(products / (self.count * len(self.photos)) - mean.outer(mean))
        self.head.whitening = axes * (variances + 0.05 * variances.mean()) ** -0.25

    def _fit_prototypes(self, food: Tensor) -> None:
        count = min(20_000, 10 * len(self.photos))
        places = torch.multinomial(
            food[self.photos].flatten() ** 4 + 1e-9, count, generator=self.trainer.generator("prototypes")
        )
        sample = torch.empty(count, DINO_DIM)
        for rows, own in zip(sample.split(CHUNK), places.split(CHUNK), strict=True):
            features = self.regions[self.photos[own // self.count]].features
            rows[:] = normalize(features[torch.arange(len(own)), own % self.count], dim=1)
        search = KMeans(min(PROTOTYPES, count), init="random", n_init=1, max_iter=10, random_state=self.trainer.seed)
        with warnings.catch_warnings(action="ignore"):  # flat pictures have fewer distinct regions than that
            centres = torch.from_numpy(search.fit(sample.numpy()).cluster_centers_)
        self.head.prototypes[: len(centres)] = normalize(centres, dim=1)

    def _among_present(self, logits: Tensor, photos: Tensor) -> Tensor:
        present = self.labels[photos, None]
        return (logits + 1e4 * (present - 1)).softmax(dim=2) * present

    @torch.no_grad()
    def _each(self, compute: Callable[[Regions, Tensor], Tensor]) -> Rows:
        return Rows(compute(self.regions[at], at) for at in torch.arange(len(self.labels)).split(CHUNK))

    def _per_region(self, compute: Callable[[Regions, Tensor], Tensor]) -> Tensor:
        """A (photos, regions) result is small enough for memory."""
        return self._each(compute)[torch.arange(len(self.labels))].half()

    def _phase(self, name: str, epochs: int, learning_rate: float, weight_decay: float) -> Phase:
        draws = max(len(self.photos), _MIN_DRAWS)
        return Phase(f"{self.name} head, {name}", epochs, self.photos, draws, learning_rate, weight_decay)
