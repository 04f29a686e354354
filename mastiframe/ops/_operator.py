"""Makes a kernel known to torch: to its dispatcher, its compiler and autograd."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# Unlike torch.library.custom_op, a Library does not import torch's compiler on its first call.
_library = torch.library.Library("mastiframe", "FRAGMENT")
_PLAIN_TYPES = {Tensor, torch.nn.Parameter, int, type(None)}


class Operator:
    """A kernel registered as ``torch.ops.mastiframe.NAME``; ``fake`` allocates its outputs."""

    def __init__(self, schema: str, kernel: Callable[..., Any], fake: Callable[..., Any]) -> None:
        name = _library.define(schema)
        for device in ("CPU", "CUDA"):
            _library.impl(name, kernel, device)
        torch.library.register_fake(f"mastiframe::{name}", fake, lib=_library)
        self.registered = getattr(torch.ops.mastiframe, name).default
        self._call_directly = kernel

    def __call__(self, *arguments: Any) -> Any:
        # On small inputs the round trip through the dispatcher costs more than the kernel.
        if _is_plain_eager(arguments):
            return self._call_directly(*arguments)
        return self.registered(*arguments)

    def register_autograd(self, backward: Callable[..., Any]) -> None:
        """The kernel returns `(result, state)`; `backward` takes `(grad, *inputs, state)`."""
        kernel = self._call_directly

        def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
            ctx.mark_non_differentiable(output[1])
            ctx.set_materialize_grads(False)
            ctx.input_count = len(inputs)
            ctx.save_for_backward(*inputs, output[1])

        def run_forward(ctx: Any, *inputs: Any) -> tuple[Tensor, Tensor]:
            output = kernel(*inputs)
            setup_context(ctx, inputs, output)
            return output

        def run_backward(ctx: Any, grad: Tensor | None, _: None) -> Any:
            if torch.is_grad_enabled():
                raise RuntimeError(
                    f"{self.registered} has first derivatives only; "
                    "for create_graph=True, use mastiframe.ops.reference"
                )
            return (None,) * ctx.input_count if grad is None else backward(grad, *ctx.saved_tensors)

        torch.library.register_autograd(
            self.registered, run_backward, setup_context=setup_context, lib=_library
        )
        methods = {"forward": staticmethod(run_forward), "backward": staticmethod(run_backward)}
        function: Any = type("MastiframeKernel", (torch.autograd.Function,), methods)
        self._call_directly = function.apply


def _is_plain_eager(arguments: tuple[Any, ...]) -> bool:
    """Whether the tensors hold real memory, with nothing tracing or transforming the call."""
    return (
        not torch.compiler.is_compiling()
        and _PLAIN_TYPES.issuperset(map(type, arguments))
        and not torch._C._len_torch_dispatch_stack()
        and not torch._C._are_functorch_transforms_active()
    )
