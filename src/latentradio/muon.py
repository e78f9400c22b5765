"""Muon, an optimiser that moves a layer's weights equally far in all directions (chapter 17)."""

import torch
from torch import Tensor, nn

WIDE = 16  # a layer with fewer inputs or outputs than this is left to Adam
DECAY = 0.1  # of the weights, for each unit of the learning rate


def orthogonalise(matrix: Tensor) -> Tensor:
    """The same singular vectors, with all but the least singular values moved close to one."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    x = matrix / (matrix.norm() + 1e-9)
    for _ in range(5):  # an odd polynomial of the matrix acts on each singular value
        square = x @ x.T
        x = x.addmm(square.addmm(square, square, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Muon(torch.optim.AdamW):
    """Wide layers step along their orthogonalised momentum, and all else follows Adam.

    PyTorch's own takes no convolutions, and works in bfloat16, which many processors lack.
    """

    def __init__(self, network: nn.Module, learning_rate: float) -> None:
        super().__init__(
            network.parameters(), learning_rate, (0.9, 0.95), weight_decay=DECAY, fused=True
        )
        weights = [m.weight for m in network.modules() if isinstance(m, nn.Linear | nn.Conv2d)]
        self.momenta = {w: torch.zeros_like(w) for w in weights if min(w.shape[:2]) >= WIDE}

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for weight, momentum in self.momenta.items():
            if weight.grad is not None:
                ahead = weight.grad.lerp(momentum.lerp_(weight.grad, 0.1), 0.9)
                direction = orthogonalise(ahead.flatten(1)).view(weight.shape)
                weight.mul_(1 - rate * DECAY).sub_(direction, alpha=rate)
                weight.grad = None  # so that Adam passes it by
        super().step()
