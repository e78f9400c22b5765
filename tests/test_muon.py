import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

from latentradio.muon import orthogonalise
from latentradio.training import seeded, train


@pytest.mark.parametrize("shape", [(16, 16), (16, 40), (40, 16)])
@pytest.mark.parametrize("scale", [1e-5, 1e5])
def test_singular_vectors_stay_and_singular_values_approach_one(shape, scale):
    u, _, vh = np.linalg.svd(np.random.default_rng(0).normal(size=shape), full_matrices=False)
    matrix = scale * (u * np.geomspace(1, 0.01, 16)) @ vh
    core = u.T @ orthogonalise(torch.tensor(matrix)).numpy() @ vh.T
    assert_allclose(core, np.diag(core.diagonal()), atol=1e-9)
    assert_allclose(core.diagonal(), 1, atol=0.35)


def test_a_zero_gradient_gives_no_step():
    assert not orthogonalise(torch.zeros(16, 16)).any()


def test_it_fits_correlated_inputs_better_than_adam_in_the_same_steps():
    def final_loss(muon):
        with seeded(0):
            rotation = torch.linalg.qr(torch.randn(16, 16)).Q
            x = torch.randn(500, 16) * torch.logspace(0, -1.5, 16) @ rotation
            y, network = x @ torch.randn(16, 16) / 4 + 0.3, nn.Linear(16, 16)

            def loss(x, y):
                return (network(x) - y).square().mean()

            options = {"epochs": 150, "batch_size": 500, "learning_rate": 0.03, "muon": muon}
            return train(network, loss, [x, y], **options)[-1]

    assert final_loss(muon=True) < final_loss(muon=False) / 2
