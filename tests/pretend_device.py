"""A device that is not the CPU, but computes there. It refuses what a GPU would refuse.

Importing this registers a torch backend for good, so only subprocesses do.
"""

from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

torch.utils.backend_registration._setup_privateuseone_for_python_backend("card")
CARD, aten = torch.device("card", 0), torch.ops.aten
MAY_MIX_DEVICES = aten.copy_, aten.index, aten.index_put_
counts = Counter()  # of "launches", and of "waits" for a value to come back


class CardTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        layout = held.shape, held.stride(), held.storage_offset()
        with torch.inference_mode(False):
            wrapper = cls._make_wrapper_subclass(cls, *layout, dtype=held.dtype, device=CARD)
        wrapper.held = held
        return wrapper

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return emulate(operation, args, kwargs or {})

    def tolist(self):
        return self.cpu().tolist()


class Emulation(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return emulate(operation, args, kwargs or {})


def emulate(operation, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    wrappers = {id(t.held): t for t in tensors if isinstance(t, CardTensor)}
    target = getattr(kwargs.get("device"), "type", None)
    if not wrappers and target != CARD.type:
        return operation(*args, **kwargs)
    composite = torch._C.DispatchKey.CompositeImplicitAutograd
    if operation.has_kernel_for_dispatch_key(composite):
        with Emulation():
            return operation._op_dk(composite, *args, **kwargs)
    on_host = [t for t in tensors if not isinstance(t, CardTensor) and t.dim()]
    if wrappers and on_host and operation.overloadpacket not in MAY_MIX_DEVICES:
        raise RuntimeError(f"{operation} was given tensors on two devices")

    args, kwargs = tree_map_only(CardTensor, lambda t: t.held, (args, kwargs))
    result = operation(*args, **kwargs | ({"device": torch.device("cpu")} if target else {}))
    comes_back = target == "cpu" or operation is aten._local_scalar_dense.default
    counts["waits" if comes_back else "launches"] += not operation.is_view
    if comes_back:
        return result
    if "empty" in operation.name() and result.is_floating_point():
        result.fill_(torch.nan)
    wrappers |= {id(t): t for t in on_host}
    return tree_map_only(
        torch.Tensor, lambda t: wrappers[id(t)] if id(t) in wrappers else CardTensor(t), result
    )


@contextmanager
def pretend_card():
    """Within this, `device="cuda"` means the pretend device."""

    def resolve(name):
        return CARD if name == "cuda" else torch.device("cpu")

    torch._C._set_only_lift_cpu_tensors(True)  # so that torch.tensor(device=) copies by dispatch
    with (
        patch("skts2vec.core.fitting.resolve_device", resolve),
        patch("skts2vec.core.fitted.resolve_device", resolve),
        patch("skts2vec.forecasting.model.resolve_device", resolve),
        Emulation(),
    ):
        yield
