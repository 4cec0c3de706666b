"""Random quantized graphs, compiled with random options and compared bit for bit with ONNX Runtime."""
