import torch
from torch.utils._python_dispatch import TorchDispatchMode


class Waits(TorchDispatchMode):
    """Lists the operations for which a GPU's host would have to wait."""

    def __init__(self):
        super().__init__()
        self.found, self.names = [], set()

    def __torch_dispatch__(self, function, _types, arguments=(), keywords=None):
        self.names.add(name := str(function))
        indexed_by_mask = "index.Tensor" in name and any(
            index is not None and index.dtype == torch.bool for index in arguments[1]
        )
        tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        if indexed_by_mask or ("index.Tensor" not in name and tags & set(function.tags)):
            self.found.append(name)
        return function(*arguments, **keywords or {})
