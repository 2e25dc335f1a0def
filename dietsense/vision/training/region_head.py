"""Train the default method's head from photo-level labels.

1. Attention MIL finds where each of a photo's foods is. Spread over similar regions, that gives seeds.
2. A food-or-not classifier learns from the clearest seeds, then from its own clearest answers.
3. A which-food classifier learns, on top of the foods' names, from the seeds and its own answers.
4. Attention MIL on both encoders learns whether a food is there at all.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy, binary_cross_entropy_with_logits, normalize

from dietsense.vision.masks.scenes import Regions
from dietsense.vision.methods.attention import AttentionMIL
from dietsense.vision.methods.classifier import HINT, name_logs
from dietsense.vision.methods.head import MEANING_DIM, PROTOTYPES, SAMPLES, NamedHead, perceptron
from dietsense.vision.methods.settings import Naming
from dietsense.vision.training.loop import Phase, Trainer
from dietsense.vision.training.rows import Rows, StoredRegions

_MIN_DRAWS = 640  # a small data set repeats within an epoch, so that it still gets enough steps
CHUNK = 128
_OTHER_PHOTOS = 64
_DRAWN_SHARE = 14 / 32  # of a photo's regions, at each step
_RARE_FIRST = 0.2


def _dropout(values: Tensor, random: torch.Generator, shape: tuple[int, ...], share: float = 0.2) -> Tensor:
    return values * (torch.rand(shape, generator=random) > share) / (1 - share)


@dataclass
class HeadTraining:
    """Trains a head on `photos`. `names` has each class's vector, or zeros.

    Large tensors over photos are computed in chunks, and kept on disk.
    """

    regions: StoredRegions
    labels: Tensor
    names: Tensor
    naming: Naming
    photos: Tensor
    trainer: Trainer
    name: str

    def __post_init__(self) -> None:
        self.count = self.regions.settings.regions
        self.width = self.regions.width
        self.head = self.trainer.create(
            lambda: NamedHead(self.labels.shape[1], self.width, self.names.shape[1]), "head"
        )
        self.head.photos = self.labels[self.photos].sum(dim=0)
        self.head.learnt = self.head.photos > 0
        self.head.mean, self.head.whitening = self._whitening(lambda regions: regions.features, self.width)
        self.head.meaning_mean, self.head.meaning_whitening = self._whitening(
            lambda regions: regions.meanings, MEANING_DIM
        )
        self.whitened = self._for_all_photos(lambda regions, _: self.head.whiten(regions.features))
        self.inputs = self._for_all_photos(lambda regions, _: self.head.inputs(regions))
        self.name_logs = self._for_all_photos(lambda regions, _: name_logs(regions, self.names))
        self.prior = self._attention_prior()

    def learn(self, epochs: int) -> NamedHead:
        """Run all steps, and return the frozen head. The which-food step takes `epochs`, and the others fewer."""
        seeds = self.seeds(self.fit_mil(max(1, epochs // 2)))
        food = self.fit_is_food(seeds, max(1, epochs // 8))
        self.fit_which_food(seeds, food, epochs)
        self.fit_presence(max(1, 2 * epochs // 5))
        self._keep_samples(food)
        return self.head.requires_grad_(False)

    def fit_presence(self, epochs: int) -> None:
        """Train the head for `epochs` to judge from the whole bag whether a class is there."""
        self.head.presence.classify.bias.data.fill_(-1)

        def loss(module: nn.Module, batch: Tensor, random: torch.Generator) -> Tensor:
            inputs = self.inputs[batch]
            bags = _dropout(inputs, random, (len(batch), 1, inputs.shape[2]))
            logits = module(bags, hint=HINT * self.name_logs[batch])[0]
            return binary_cross_entropy_with_logits(logits, self.labels[batch])

        self.trainer.fit(
            self._phase("presence", epochs, learning_rate=2e-3, weight_decay=0.3), self.head.presence, loss
        )

    def fit_mil(self, epochs: int) -> AttentionMIL:
        """Return attention over the regions, trained for `epochs` on the photos' labels."""
        mil = self.trainer.create(lambda: AttentionMIL(self.width, self.labels.shape[1], hidden=None))
        positives = self.labels[self.photos].sum(dim=0)
        emphasis = ((len(self.photos) - positives + 1) / (positives + 1)).sqrt()
        mil.classify.bias.data = -1 - emphasis.log()

        def loss(module: nn.Module, batch: Tensor, random: torch.Generator) -> Tensor:
            bags = _dropout(self.whitened[batch], random, (len(batch), 1, self.width))
            logits = module(bags, self.prior[batch])[0]
            return binary_cross_entropy_with_logits(logits, self.labels[batch], pos_weight=emphasis)

        self.trainer.fit(self._phase("attention", epochs, learning_rate=4e-3, weight_decay=0.5), mil, loss)
        return mil

    def seeds(self, mil: AttentionMIL) -> Rows:
        """Return where `mil` finds the foods that each photo holds, as (photos, regions, classes) from 0 to 1."""

        def compute(regions: Regions, photos: Tensor) -> Tensor:
            _, attention, votes = mil(self.whitened[photos], self.prior[photos])
            spread = regions.spread(regions.spread(attention * votes.sigmoid()))
            return spread / spread.amax(dim=1, keepdim=True).clamp(min=1e-30) * self.labels[photos, None]

        return self._for_all_photos(compute)

    def fit_is_food(self, seeds: Rows, epochs: int) -> Tensor:
        """Train the food-or-not classifier from the `seeds`, in four rounds of `epochs` each.

        Returns each region's (photos, regions) probability of food.
        """
        seeded = self._per_region(lambda _, photos: seeds[photos].amax(dim=2))
        clear = torch.stack([seeded < 0.1, seeded > 0.5], dim=2)  # (photos, regions, 2)
        for round_number in range(1, 5):
            goals = clear * self.regions.areas.sqrt()[..., None]
            goals *= len(self.photos) / 2 / goals[self.photos].sum(dim=(0, 1)).clamp(min=1)

            def loss(module: nn.Module, batch: Tensor, random: torch.Generator, goals: Tensor = goals) -> Tensor:
                inputs = _dropout(self.whitened[batch], random, (len(batch), 1, self.width))
                return -(goals[batch] * module(inputs).log_softmax(dim=2)).sum() / len(batch)

            self.head.is_food = self.trainer.create(lambda: perceptron(self.width, 64, 2), "food", round_number)
            self.trainer.fit(
                self._phase(f"food or not {round_number}", epochs, learning_rate=3e-3, weight_decay=0.3),
                self.head.is_food,
                loss,
            )
            food = self._per_region(
                lambda regions, photos: self.head.food(regions)[..., 0] * self.labels[photos].amax(dim=1, keepdim=True)
            )
            clear = torch.stack([(food < 0.4) & (seeded < 0.5), (food > 0.6) | (seeded > 0.8)], dim=2)
        return food.float()

    def fit_which_food(self, seeds: Rows, food: Tensor, epochs: int) -> None:
        """Learn for `epochs` what the names get wrong, from the `seeds` and the (photos, regions) chance of `food`.

        A region's goal is the one of its photo's foods on which the seeds, the names and the head itself agree.
        The best region must also show each of the photo's foods, and no other.
        """
        mass = food * self.regions.areas.sqrt() + 1e-6
        commonness = _RARE_FIRST * (self.head.photos + 1).log()  # left out in prediction, which lifts rare foods
        nn.init.zeros_(self.head.which_food.get_parameter("2.weight"))  # it starts from the names alone

        def loss(module: nn.Module, batch: Tensor, random: torch.Generator) -> Tensor:
            drawn = torch.multinomial(mass[batch], round(_DRAWN_SHARE * self.count), generator=random)[..., None]
            inputs, seeded, by_name, is_food = (
                rows[batch].take_along_dim(drawn, dim=1)
                for rows in (self.inputs, seeds, self.name_logs, food[..., None])
            )
            logits = (
                module(_dropout(inputs, random, inputs.shape, 0.55)) + self.naming.name_weight * by_name + commonness
            )
            agreement = 0.75 * (1.5 * (seeded + 1e-6).log() + by_name) + 0.5 * logits.detach()
            goals = self._among_present(agreement, batch)
            by_region = -(goals * logits.log_softmax(dim=2) * is_food).sum() / is_food.sum().clamp(min=1)
            best = (logits.softmax(dim=2) * is_food).amax(dim=1).clamp(1e-5, 1 - 1e-5)
            return by_region + 0.8 * binary_cross_entropy(best, self.labels[batch], reduction="sum") / len(batch)

        self.trainer.fit(
            self._phase("which food", epochs, learning_rate=1.5e-3, weight_decay=4.0), self.head.which_food, loss
        )

    def _attention_prior(self) -> Rows:
        """(photos, regions, classes), against regions like the photo's border or like photos without the class.

        Tokens of plates and tables carry the gist of the whole photo. With few photos, attention
        would settle on them.
        """
        order = torch.randperm(len(self.photos), generator=self.trainer.generator("others"))
        others = self.photos[order[:_OTHER_PHOTOS]]
        directions = normalize(self.regions[others].features, dim=2)

        def compute(regions: Regions, photos: Tensor) -> Tensor:
            cosines = torch.einsum("prd,osd->opsr", normalize(regions.features, dim=2), directions).amax(dim=2)
            familiar = torch.zeros(len(photos), self.count, self.labels.shape[1])
            for other_photo, nearest in zip(others, cosines, strict=True):
                familiar = familiar.maximum(
                    (nearest * (photos != other_photo)[:, None])[..., None] * (1 - self.labels[other_photo])
                )
            return -8 * familiar - 10 * regions.spread((regions.borders / regions.areas.clamp(min=1))[..., None])

        return self._for_all_photos(compute)

    def _whitening(self, values: Callable[[Regions], Tensor], width: int) -> tuple[Tensor, Tensor]:
        """The mean, and a map onto the strongest axes that goes half-way to white: all the way would amplify noise."""
        total = products = torch.zeros(())
        for photos in self.photos.split(CHUNK):
            rows = values(self.regions[photos]).flatten(0, 1)
            total = total + rows.sum(dim=0)
            products = products + rows.T @ rows
        mean = total / (self.count * len(self.photos))
        variances, axes = torch.linalg.eigh(products / (self.count * len(self.photos)) - mean.outer(mean))
        variances, axes = variances[-width:], axes[:, -width:]
        return mean, axes * (variances + 0.05 * variances.mean()) ** -0.25

    def _keep_samples(self, food: Tensor) -> None:
        count = min(20_000, 10 * len(self.photos))
        places = torch.multinomial(
            food[self.photos].flatten() ** 4 + 1e-9, count, generator=self.trainer.generator("prototypes")
        )
        sample = torch.empty(count, self.width)
        for rows, drawn in zip(sample.split(CHUNK), places.split(CHUNK), strict=True):
            features = self.regions[self.photos[drawn // self.count]].features
            rows[:] = normalize(features[torch.arange(len(drawn)), drawn % self.count], dim=1)
        search = KMeans(min(PROTOTYPES, count), init="random", n_init=1, max_iter=10, random_state=self.trainer.seed)
        with warnings.catch_warnings(action="ignore"):  # flat pictures have fewer distinct regions than that
            centres = torch.from_numpy(search.fit(sample.numpy()).cluster_centers_)
        self.head.prototypes[: len(centres)] = normalize(centres, dim=1)
        inputs, classes = [], []
        for drawn in places[torch.arange(SAMPLES) % count].split(CHUNK):
            photos = self.photos[drawn // self.count]
            index = (torch.arange(len(drawn)), drawn % self.count)
            inputs.append(self.inputs[photos][index])
            logits = self.head.which_food(inputs[-1]) + self.naming.name_weight * self.name_logs[photos][index]
            classes.append(self._among_present(logits[:, None], photos)[:, 0].argmax(dim=1))
        self.head.samples, self.head.sample_classes = torch.cat(inputs).half(), torch.cat(classes)

    def _among_present(self, logits: Tensor, photos: Tensor) -> Tensor:
        present = self.labels[photos, None]
        return (logits + 1e4 * (present - 1)).softmax(dim=2) * present

    @torch.no_grad()
    def _for_all_photos(self, compute: Callable[[Regions, Tensor], Tensor]) -> Rows:
        return Rows(compute(self.regions[photos], photos) for photos in torch.arange(len(self.labels)).split(CHUNK))

    def _per_region(self, compute: Callable[[Regions, Tensor], Tensor]) -> Tensor:
        """A (photos, regions) result is small enough for memory."""
        return self._for_all_photos(compute)[torch.arange(len(self.labels))].half()

    def _phase(self, name: str, epochs: int, learning_rate: float, weight_decay: float) -> Phase:
        draws = max(len(self.photos), _MIN_DRAWS)
        return Phase(f"{self.name} head, {name}", epochs, self.photos, draws, learning_rate, weight_decay)
