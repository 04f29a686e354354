"""The operators under autograd, the dispatcher, the compiler and the exporters."""

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from mastiframe import ops
from mastiframe.ops import _centroid, _dispatch, _eca, _extensions, _lovasz, _region_max, _selfcheck

pytestmark = [pytest.mark.training, pytest.mark.slow]


def make_inputs(device, dtype=torch.float32, layout=torch.channels_last, shape=(2, 3, 4, 5)):
    x = torch.rand(shape).to(device, dtype, memory_format=layout).requires_grad_()
    weight = torch.randn(3, device=device, dtype=torch.promote_types(dtype, torch.float32))
    target = torch.randint(4, x[:, 0].shape, dtype=torch.uint8, device=device)
    return x, weight.requires_grad_(), target


def apply_all_operators(x, weight, target):
    maps = ops.eca(x, weight)
    hottest = ops.region_max(maps[:, 0].float(), target).nansum()
    return hottest * (ops.centroid_loss(maps, target) + ops.lovasz_softmax(maps, target))


class Attention(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(1, 1, 5))

    def forward(self, x):
        return ops.eca(x, self.weight)


def test_gradcheck(compiled_device, layout):
    x, weight, target = make_inputs(compiled_device, torch.float64, layout)
    assert torch.autograd.gradcheck(ops.eca, (x, weight))
    assert torch.autograd.gradcheck(ops.centroid_loss, (x, target))
    assert torch.autograd.gradcheck(ops.lovasz_softmax, (x, target))


@pytest.mark.parametrize(
    ("dtype", "layout"),
    [(torch.float32, torch.contiguous_format), (torch.bfloat16, torch.channels_last)],
    ids=["float32-nchw", "bfloat16-nhwc"],
)
def test_opcheck(native_device, dtype, layout):
    x, weight, target = make_inputs(native_device, dtype, layout)
    labelled = torch.ones(2, 3, dtype=torch.bool, device=native_device)
    with torch.no_grad():
        out, pooled = _eca.forward(x, weight)
        loss, slopes = _centroid.forward(x, target, None)
    cases = [
        (_eca.forward, (x, weight)),
        (_eca.backward, (out, x.detach(), weight.detach(), pooled)),
        (_centroid.forward, (x, target, labelled)),
        (_centroid.backward, (loss, x.detach(), target, slopes)),
        (_region_max.forward, (x.detach()[:, 0].float(), target, 1)),
        (_lovasz.forward, (x, target, None)),
    ]
    for operator, arguments in cases:
        report = torch.library.opcheck(operator.registered, arguments)
        assert set(report.values()) == {"SUCCESS"}


def test_compile_keeps_kernels_in_one_graph(native_device):
    graphs = []

    def record_graph(graph, examples):
        graphs.append(graph.code)
        return torch._dynamo.lookup_backend("inductor")(graph, examples)

    torch.compiler.reset()
    compiled = torch.compile(
        apply_all_operators, fullgraph=True, dynamic=True, backend=record_graph
    )
    for shape in ((2, 3, 4, 5), (6, 3, 7, 9)):
        arguments = make_inputs(native_device, shape=shape)
        expected = _selfcheck.compute_results(apply_all_operators, *arguments)
        torch.testing.assert_close(_selfcheck.compute_results(compiled, *arguments), expected)
    (code,) = graphs
    for name in ("eca_forward", "centroid_forward", "lovasz_forward", "region_max"):
        assert f"ops.mastiframe.{name}" in code


def test_references_compile(monkeypatch):
    monkeypatch.setattr(_extensions.cpu, "module", None)
    torch.compiler.reset()
    compiled = torch.compile(apply_all_operators, fullgraph=True, backend="aot_eager")
    arguments = make_inputs("cpu")
    expected = _selfcheck.compute_results(apply_all_operators, *arguments)
    torch.testing.assert_close(_selfcheck.compute_results(compiled, *arguments), expected)


def test_eager_calls_reach_kernels(native_device, monkeypatch):
    launched, launch = [], _dispatch.launch_kernel
    monkeypatch.setattr(_dispatch, "launch_kernel", lambda *a: (launched.append(a[0]), launch(*a)))
    apply_all_operators(*make_inputs(native_device)).backward()
    expected = {
        "eca_forward",
        "eca_backward",
        "centroid_forward",
        "centroid_backward",
        "lovasz_forward",
        "region_max",
    }
    assert set(launched) == expected


def test_tracing_real_tensors_records_kernel(native_device):
    x, weight, _ = make_inputs(native_device)
    graph = make_fx(ops.eca)(x, weight)
    torch.testing.assert_close(graph(2 * x, weight), ops.eca(2 * x, weight))


def test_second_derivative_raises(native_device):
    x, weight, _ = make_inputs(native_device)
    with pytest.raises(RuntimeError, match="first derivatives only"):
        torch.autograd.grad(ops.eca(x, weight).sum(), x, create_graph=True)


def test_other_devices_use_references():
    assert apply_all_operators(*make_inputs("meta")).device.type == "meta"


@pytest.mark.parametrize("strict", [False, True])
def test_exported_program_holds_no_kernel(strict):
    model, x = Attention(), torch.randn(2, 8, 4, 5)
    program = torch.export.export(model, (x,), strict=strict)
    assert "ops.mastiframe" not in program.graph_module.code
    torch.testing.assert_close(program.module()(x), model(x))


def test_onnx_export_needs_no_special_handling():
    pytest.importorskip("onnxscript")
    evaluator = pytest.importorskip("onnx.reference").ReferenceEvaluator
    model, free = Attention().eval(), torch.export.Dim.DYNAMIC
    shapes = [{0: free, 2: free, 3: free}]
    program = torch.onnx.export(
        model, (torch.randn(2, 8, 4, 5),), dynamo=True, dynamic_shapes=shapes
    )
    session = evaluator(program.model_proto)
    x = torch.randn(3, 8, 6, 7) + 1
    torch.testing.assert_close(torch.from_numpy(session.run(None, {"x": x.numpy()})[0]), model(x))
