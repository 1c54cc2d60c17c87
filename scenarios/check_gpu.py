"""Check the edge's predictions on CUDA against the CPU's, time both, and train for a few steps.

It downloads nothing, and needs the `train` extra.
"""

import tempfile
from pathlib import Path

from shared.arguments import command_parser
from shared.errors import InputError, need_extra, run_command


def main() -> int:
    command_parser("scenarios.check_gpu", __doc__).parse_args()
    import torch

    from shared.networks.loading import choose_device

    if choose_device("auto").type != "cuda":
        raise InputError(f"PyTorch {torch.__version__} finds no CUDA device to check.")
    need_extra("train", "The check", "timm", "onnx", "onnxscript")
    from ssac.gpu_check import check

    print(f"{torch.cuda.get_device_name()}, with PyTorch {torch.__version__}", flush=True)
    failed = 0
    with tempfile.TemporaryDirectory() as work:
        for name, holds, figures in check(Path(work)):
            print(f"{'ok' if holds else 'FAILED':<7}{name}: {figures}", flush=True)
            failed += not holds
    return 1 if failed else 0


if __name__ == "__main__":
    run_command(main)
