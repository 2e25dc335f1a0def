"""Attention-based multiple-instance learning (Ilse et al. 2018; Vlachopoulou et al., Eq. 1 to 4)."""

from torch import Tensor, nn


class AttentionMIL(nn.Module):
    """aₖ = softmaxₖ(wᵀ tanh(V hₖ)), z = Σ aₖ hₖ, p = σ(ρ(z)), with one w and one ρ per class.

    With `hidden=None` there is no embedding and no V, and an instance is attended to by its own
    vote ρ(hₖ). That has few enough parameters to learn a food from a handful of photos.
    """

    def __init__(self, dim: int, classes: int, hidden: int | None = 128) -> None:
        super().__init__()
        self.embed = nn.Linear(dim, hidden) if hidden else nn.Identity()
        self.classify = nn.Linear(hidden or dim, classes)
        self.attend = None
        if hidden:
            self.attend = nn.Sequential(
                nn.Linear(hidden, hidden, bias=False), nn.Tanh(), nn.Linear(hidden, classes, bias=False)
            )
        else:
            nn.init.zeros_(self.classify.weight)

    def forward(
        self, bags: Tensor, prior: Tensor | float = 0.0, hint: Tensor | float = 0.0
    ) -> tuple[Tensor, Tensor, Tensor]:
        """From (..., instances, dim) `bags` to (..., classes) logits, and each instance's attention and vote.

        ρ is linear, so ρ(Σ aₖ hₖ) = Σ aₖ ρ(hₖ): the bag's logit is the weighted mean of the votes.
        `prior` is added to the attention scores, and `hint` to the votes.
        """
        instances = self.embed(bags)  # (..., instances, hidden)
        votes = self.classify(instances) + hint  # (..., instances, classes)
        attention = (self.attend(instances) if self.attend else votes).add(prior).softmax(dim=-2)
        return (attention * votes).sum(dim=-2), attention, votes
