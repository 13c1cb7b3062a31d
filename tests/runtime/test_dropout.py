import pytest
import torch

from uner.runtime.torch_backend.dropout import FastDropout


def apply_dropout(values, p, *, seed=0, training=True):
    torch.manual_seed(seed)
    with FastDropout():
        return torch.nn.Dropout(p).train(training)(values)


@pytest.mark.parametrize("p", [0.01, 0.1, 0.5, 0.9])
def test_drop_rate_is_uniform_and_uncorrelated(p):
    dropped = apply_dropout(torch.ones(100_000, 4), p)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([p] * 4, abs=0.005)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - p)], rel=0.001)
    assert torch.corrcoef(dropped.T).triu(1).abs().max() < 0.02


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (7, 3), (2, 5, 9)])
def test_gradient_follows_mask(shape, dtype):
    values = torch.ones(shape, dtype=dtype, requires_grad=True)
    dropped = apply_dropout(values.mT, 0.5)
    dropped.sum().backward()
    assert dropped.dtype == dtype
    assert torch.equal(values.grad.mT, dropped)


def test_seed_determines_mask():
    values = torch.ones(1000)
    assert torch.equal(apply_dropout(values, 0.5), apply_dropout(values, 0.5))
    assert not torch.equal(apply_dropout(values, 0.5), apply_dropout(values, 0.5, seed=1))


def test_boundary_probabilities():
    values = torch.ones(1000)
    assert apply_dropout(values, 0.0).all()
    assert apply_dropout(values, 0.5, training=False).all()
    assert not apply_dropout(values, 1.0).any()
    assert apply_dropout(values, 1 - 1e-9).isfinite().all()
