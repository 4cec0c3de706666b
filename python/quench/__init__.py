"""Compiles quantized ONNX models ahead of time, and calls the compiled libraries.

session = quench.compile("model.onnx", dims={"batch": 1})
(scores,) = session.run(None, {"input": image})
"""

from quench.command import CompileError, compile
from quench.session import RunError, Session, TensorInfo, load

__all__ = ["CompileError", "RunError", "Session", "TensorInfo", "compile", "load"]
