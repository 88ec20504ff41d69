"""Runs ONNX's own checker, with shape inference, on each policy folder given."""

import pathlib
import sys

import onnx

for folder in sys.argv[1:]:
    for name in ("tier.onnx", "node.onnx"):
        path = pathlib.Path(folder, name)
        onnx.checker.check_model(path, full_check=True)
        print(f"{path}: valid by onnx {onnx.__version__}")
