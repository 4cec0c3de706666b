"""Writes FOLDER/layer.onnx, a 3x3 convolution with the shape of ResNet's first block, and FOLDER/weights.npy."""

import sys
from pathlib import Path

import numpy as np
import onnx

TEXT = """
<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
layer (uint8[1,56,56,64] x) => (uint8[1,56,56,64] y)
<float x_scale = {0.02}, uint8 x_zero = {128}, float w_scale = {0.001}, int8 w_zero = {0},
 float y_scale = {0.05}, uint8 y_zero = {128}>
{
    y = com.microsoft.QLinearConv <pads = [1,1,1,1], channels_last = 1>
        (x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero)
}
"""

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    weights = np.random.default_rng(0).integers(-127, 128, (64, 64, 3, 3), np.int8)
    model = onnx.parser.parse_model(TEXT)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, folder / "layer.onnx")
    np.save(folder / "weights.npy", weights)
