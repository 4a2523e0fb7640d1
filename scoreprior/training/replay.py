"""A training step as one CUDA graph. Launched one by one, its small kernels leave the GPU idle."""

from collections.abc import Callable

import torch
from torch import Tensor

REHEARSALS = 3  # plain calls first, in which libraries choose their kernels


class Replayed:
    """`work`, for tensors whose shapes never change. It must not read values back to the CPU."""

    def __init__(self, work: Callable[..., Tensor]) -> None:
        self.work, self.calls = work, 0
        self.stream, self.graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def __call__(self, *inputs: Tensor) -> Tensor:
        self.calls += 1
        if self.calls <= REHEARSALS:
            torch.cuda.synchronize()
            with torch.cuda.stream(self.stream), torch.backends.cudnn.flags(True, benchmark=True):
                output = self.work(*inputs)
            torch.cuda.synchronize()
            return output
        if self.calls == REHEARSALS + 1:
            self.inputs = [part.clone() for part in inputs]
            # Only this thread is recorded: the loader's keeps on pinning memory.
            with (
                torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"),
                torch.backends.cudnn.flags(True, benchmark=True),
            ):
                self.output = self.work(*self.inputs)
        for kept, part in zip(self.inputs, inputs, strict=True):
            kept.copy_(part)
        self.graph.replay()
        return self.output.clone()
