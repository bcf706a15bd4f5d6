"""Networks exported from PyTorch, with seeded random weights.

Batch-norm statistics are fitted to random inputs, so that activations keep a realistic range and
an output depends on every layer. Each library is imported only by the network that needs it.
"""

import os
from pathlib import Path
from typing import Any

import torch
from torch import nn

Shape = tuple[int, ...]


def fit_batch_norms(module: Any, shape: Shape) -> Any:
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            nn.init.uniform_(layer.weight, 0.3, 0.7)
            nn.init.normal_(layer.bias, 0.2, 0.2)
    with torch.no_grad():
        module.train()(torch.rand(4, *shape[1:]))
    return module.eval()


def export(module: Any, example: dict[str, Any], path: Path) -> None:
    arguments = tuple(example.values())
    torch.onnx.export(
        module, arguments, path, input_names=list(example), opset_version=17, dynamo=False
    )


def classifier(path: Path, name: str, shape: Shape = (1, 3, 224, 224)) -> None:
    import timm

    torch.manual_seed(0)
    export(fit_batch_norms(timm.create_model(name), shape), {"images": torch.rand(shape)}, path)


def yolo(path: Path, config: str) -> None:
    # Ultralytics would otherwise probe the network, report usage and install packages.
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")
    from ultralytics import YOLO

    torch.manual_seed(0)
    model = YOLO(config)
    fit_batch_norms(model.model, (1, 3, 640, 640))
    for branch in model.model.model[-1].cv3:  # Untrained scores would all be near 1e-5.
        nn.init.constant_(branch[-1].bias, -3.0)
    model.model.pt_path = str(path.with_suffix(".pt"))
    Path(model.export(format="onnx", opset=17, simplify=False, verbose=False)).replace(path)


def minilm(path: Path) -> None:
    """The all-MiniLM-L6-v2 architecture at 128 tokens."""
    from transformers import BertConfig, BertModel

    class Encoder(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            config = BertConfig(
                hidden_size=384,
                num_hidden_layers=6,
                num_attention_heads=12,
                intermediate_size=1536,
                attn_implementation="eager",
            )
            self.bert = BertModel(config, add_pooling_layer=False)

        def forward(self, input_ids: Any, attention_mask: Any) -> Any:
            return self.bert(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state

    torch.manual_seed(0)
    tokens = torch.randint(1000, (1, 128))
    export(Encoder().eval(), {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}, path)


def double_conv(before: int, after: int) -> Any:
    layers = []
    for channels in (before, after):
        convolution = nn.Conv2d(channels, after, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers)


class UNetLevel(nn.Module):
    """One resolution of a U-Net, around all the coarser ones. It upsamples with Resize."""

    def __init__(self, before: int, widths: list[int]) -> None:
        super().__init__()
        width, inner, *deeper = widths
        self.encode = double_conv(before, width)
        self.inner = UNetLevel(width, widths[1:]) if deeper else double_conv(width, inner)
        self.decode = double_conv(width + inner, width)

    def forward(self, x: Any) -> Any:
        skip = self.encode(x)
        coarse = self.inner(nn.functional.max_pool2d(skip, 2))
        fine = nn.functional.interpolate(coarse, scale_factor=2, mode="bilinear")
        return self.decode(torch.cat([skip, fine], dim=1))


def unet(path: Path) -> None:
    torch.manual_seed(0)
    shape = (1, 3, 256, 256)
    network = nn.Sequential(UNetLevel(3, [16, 32, 64, 128, 256]), nn.Conv2d(16, 4, 1))
    export(fit_batch_norms(network, shape), {"images": torch.rand(shape)}, path)
