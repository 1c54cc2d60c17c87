"""The edge's use of CUDA, on a pretended device."""

from itertools import islice

import pytest
import torch

from ssac.gpu_check import check
from tests.helpers import command
from tests.pretend_gpu import pretend_gpu


def test_the_pretended_device_refuses_to_mix_tensors():
    with pretend_gpu():
        there = torch.ones(2).to("cuda")
        assert (there + 1).cpu().numpy().tolist() == [2, 2]
        with pytest.raises(RuntimeError, match="same device"):
            there + torch.ones(2)
        with pytest.raises(TypeError, match="numpy"):
            (2 * there).numpy()


def test_the_edge_keeps_each_tensor_where_it_belongs(tmp_path):
    with pretend_gpu():
        findings = list(islice(check(tmp_path, pictures=8), 3))
    assert [finding.holds for finding in findings] == [True] * 3


def test_the_command_says_when_there_is_no_gpu():
    result = command("scenarios.check_gpu", status=2, variables={"CUDA_VISIBLE_DEVICES": ""})
    assert "no CUDA device" in result.stderr
