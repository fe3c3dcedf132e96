import pytest
import torch
from torch import nn

from uav_training.muon import FilterMuon


@pytest.mark.parametrize("shape", [(8, 4, 3, 3), (32, 8, 1, 1)])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_it_steps_as_torchs_muon_does_on_the_same_matrix(shape, dtype):
    torch.manual_seed(0)
    filters = nn.Parameter(torch.randn(shape).to(memory_format=torch.channels_last))
    start = filters.detach().flatten(1).clone()
    matrix = nn.Parameter(start.clone())
    ours = FilterMuon([filters], 0.1, 0.9, 0.05, dtype)
    theirs = torch.optim.Muon([matrix], 0.1, 0.05, 0.9, adjust_lr_fn="match_rms_adamw")
    for _ in range(4):
        filters.grad = torch.randn_like(filters)
        matrix.grad = filters.grad.flatten(1).clone()
        ours.step()
        theirs.step()
    assert (filters.flatten(1) - matrix).norm() < 0.05 * (matrix - start).norm()
