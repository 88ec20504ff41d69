// Package onnxpb holds the types of the ONNX file format, generated from ONNX
// 1.12's onnx.proto (Debian's libonnx-dev).
//
// The schema is copyright the ONNX Project Contributors, and licensed under the
// Apache License, Version 2.0.
package onnxpb

//go:generate protoc -I/usr/include/onnx --go_out=. --go_opt=paths=source_relative --go_opt=Monnx.proto=github.com/verge-runtime/verge/models/onnxpb onnx.proto
