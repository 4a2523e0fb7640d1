"""A staged Space's app.py, under the real `spaces` package, on a machine that has no CUDA.

As on ZeroGPU, the server's own process is told that there is CUDA, and fails if it uses it or runs
autograd. A GPU call's forked process works on the CPU.
"""

import os
import runpy
import sys

import torch

server, backward = os.getpid(), torch.autograd._engine_run_backward


def accelerator(check_available=False):
    return torch.device("cuda") if os.getpid() == server else None


def backward_in_a_call(*arguments, **options):
    assert os.getpid() != server, "autograd would spoil CUDA for later calls"
    return backward(*arguments, **options)


torch.accelerator.current_accelerator = accelerator
torch.autograd._engine_run_backward = backward_in_a_call
torch.version.cuda = "12.8"
torch._C._cuda_init = None
torch.cuda._is_in_bad_fork = bool  # which gives False, and pickles
torch.Tensor.cuda = lambda tensor: tensor
torch.cuda.synchronize = lambda: None
sys.path.insert(0, "")
runpy.run_path("app.py")
