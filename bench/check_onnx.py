"""Runs ONNX's own checker, with shape inference, on the models in each folder given."""

import pathlib
import sys

import onnx

for folder in sys.argv[1:]:
    for path in sorted(pathlib.Path(folder).glob("*.onnx")):
        onnx.checker.check_model(path, full_check=True)
        print(f"{path}: valid by onnx {onnx.__version__}")
