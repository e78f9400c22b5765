"""The one training loop, with the seeding and the batched evaluation that go with it."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR, LRScheduler

from latentradio.checks import check_count, check_number
from latentradio.muon import Muon
from latentradio.runtime import Seed, progress

_GENERATOR_LOCK = threading.RLock()  # PyTorch's generator is shared by all threads


def check_device(device: str | torch.device) -> torch.device:
    """Return the PyTorch device of this name, if this machine has it."""
    name = str(device)
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    available = ["cpu", "cuda", *gpus] if gpus else ["cpu"]
    if name not in available:
        raise ValueError(f"device must be one of {available} on this machine; got {name!r}.")
    return torch.device(name)


@contextmanager
def seeded(random_state: Seed, device: str | torch.device = "cpu") -> Iterator[None]:
    """Seed PyTorch inside a `with` block, and put its random state back afterwards."""
    seed = int(np.random.default_rng(random_state).integers(2**63))
    gpus = range(torch.cuda.device_count()) if check_device(device).type == "cuda" else []
    cudnn = torch.backends.cudnn
    with _GENERATOR_LOCK, torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed_all(seed)
        before = cudnn.deterministic, cudnn.benchmark
        cudnn.deterministic, cudnn.benchmark = True, False
        try:
            yield
        finally:
            cudnn.deterministic, cudnn.benchmark = before


def take_steps(
    loss: Callable[..., Tensor],
    batches: Iterable[list[Tensor]],
    schedule: LRScheduler,
    clip: float | None,
) -> Iterator[Tensor]:
    """Take one step down the loss for each batch, and yield the loss that it had."""
    optimiser = schedule.optimizer
    for batch in batches:
        value = loss(*batch)
        optimiser.zero_grad()
        value.backward()
        if clip is not None:
            nn.utils.clip_grad_norm_(optimiser.param_groups[0]["params"], clip, foreach=True)
        optimiser.step()
        schedule.step()  # moves the learning rate along
        yield value.detach()


def train(
    network: nn.Module,
    loss: Callable[..., Tensor],
    data: Sequence[Tensor],
    *,
    epochs: int,
    batch_size: int,
    learning_rate: float,
    clip: float | None = None,
    muon: bool = False,
) -> list[float]:
    """Minimise `loss(*batch)` with Adam or `Muon`, and return the mean loss of each epoch.

    The tensors in `data` have one row for each example. The learning rate rises to
    `learning_rate`, stays there, and falls to zero. A gradient whose norm exceeds `clip` is
    scaled down to that norm. The network is left in evaluation mode.
    """
    check_count("epochs", epochs)
    check_count("batch_size", batch_size)
    check_number("learning_rate", learning_rate, low=0, above=True)
    rows = len(data[0])
    batches = math.ceil(rows / batch_size)
    optimiser = (
        Muon(network, learning_rate)
        if muon
        else torch.optim.Adam(network.parameters(), learning_rate, (0.9, 0.95), fused=True)
    )

    def share(step: int) -> float:  # up over the first 10% of the steps, down over the last 40%
        done = (step + 0.5) / (epochs * batches)
        return min(done / 0.1, 1, (1 - done) / 0.4)

    schedule = LambdaLR(optimiser, share)
    history = []
    network.train()
    for epoch in progress(range(epochs), f"training {type(network).__name__}"):
        parts = torch.randperm(rows).to(data[0].device).tensor_split(batches)
        shuffled = ([tensor[part] for tensor in data] for part in parts)
        total = torch.stack(list(take_steps(loss, shuffled, schedule, clip))).sum()
        history.append(total.item() / batches)
        watched = [total**2, *network.parameters()]  # Adam stalls when a square overflows
        if not all(tensor.isfinite().all() for tensor in watched):
            raise FloatingPointError(
                f"Training diverged in epoch {epoch + 1}. Lower learning_rate ({learning_rate:g})."
            )
    network.eval()
    return history


@torch.no_grad()
def evaluate(function: Callable[..., Tensor], *data: Tensor, batch_size: int = 2048) -> np.ndarray:
    """Apply `function` to the rows of `data`, a batch at a time, and return a NumPy array."""
    batches = zip(*(tensor.split(batch_size) for tensor in data), strict=True)
    result = torch.cat([function(*batch).cpu() for batch in batches])
    if not result.isfinite().all():
        raise FloatingPointError(
            "The network's output is not finite: either training diverged (lower learning_rate) "
            "or the input is on a far larger scale than the training data."
        )
    return result.numpy()
