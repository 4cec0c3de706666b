"""Compiles an ImageNet classifier and names what is in a photo: demo.py QUENCH FOLDER.

The environment's MODEL, IMAGE and LABELS replace ResNet-18, a photo of a cat and ImageNet's class names.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from importlib.resources import files
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.numpy import load_file

from network import Network, quantize

# scikit-image ships these, each in the public domain or under CC0.
PHOTOS = [
    Path(str(files("skimage") / "data" / name)) for name in ("chelsea.png", "coffee.png", "astronaut.png", "rocket.jpg")
]


def resnet18(weights: Mapping[str, np.ndarray]) -> Network:
    """From timm's state dictionary, with each batch normalization folded into its convolution."""
    net = Network("image", [1, 3, 224, 224])

    def conv(x: str, name: str, norm: str, stride: int) -> str:
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + np.float32(1e-5))
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
        return net.conv(x, weights[f"{name}.weight"] * gain[:, None, None, None], bias, stride)

    x = net.op("Relu", conv("image", "conv1", "bn1", 2))
    x = net.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{stage}.{index}" for stage in (1, 2, 3, 4) for index in (0, 1)):
        shrinks = f"{block}.downsample.0.weight" in weights
        y = net.op("Relu", conv(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1))
        y = conv(y, f"{block}.conv2", f"{block}.bn2", 1)
        shortcut = conv(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if shrinks else x
        x = net.op("Relu", net.op("Add", y, shortcut))
    x = net.op("Flatten", net.op("GlobalAveragePool", x))
    net.op("Gemm", x, weights["fc.weight"], weights["fc.bias"], transB=1, output="scores")
    return net


def imagenet_tensor(photo: Path) -> np.ndarray:
    with Image.open(photo) as image:
        pixels = np.asarray(image.convert("RGB").resize((224, 224)), np.float32) / 255
    normalized = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.ascontiguousarray(normalized.transpose(2, 0, 1)[None], np.float32)


def write_model(path: Path) -> None:
    print("Fetching ResNet-18's weights from Hugging Face, and quantizing them", flush=True)
    network = resnet18(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    quantize(network, "qdq", [{"image": imagenet_tensor(photo)} for photo in PHOTOS], path)


def write_labels(path: Path) -> None:
    names = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_bytes())["id2label"]
    path.write_text("".join(f"{names[str(index)]}\n" for index in range(len(names))), "utf-8")


def chosen_or_made(variable: str, path: Path, write: Callable[[Path], object]) -> str:
    if chosen := os.environ.get(variable):
        return str(Path(chosen).expanduser())
    if not path.exists():
        draft = path.with_stem("unfinished")
        write(draft)
        draft.rename(path)
    return str(path)


def run(*command: str) -> None:
    print(f"\n$ {shlex.join(command)}", flush=True)
    if status := subprocess.run(command).returncode:
        sys.exit(status)


def main() -> None:
    quench, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    model = chosen_or_made("MODEL", folder / "resnet18.onnx", write_model)
    labels = chosen_or_made("LABELS", folder / "imagenet.txt", write_labels)
    image = chosen_or_made("IMAGE", folder / PHOTOS[0].name, lambda path: shutil.copy(PHOTOS[0], path))
    run(quench, "compile", model, "-o", str(folder), "--target", "host")
    run(quench, "run", model, image, "--preset", "imagenet", "--top", "3", "--labels", labels)


if __name__ == "__main__":
    main()
