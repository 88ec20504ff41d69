;; Imports what a build of AssemblyScript does, and fails as its assert does.
(import "env" "abort" (func $abort (param i32 i32 i32 i32)))
(import "env" "trace" (func $trace (param i32 i32 f64 f64 f64 f64 f64)))
(import "env" "seed" (func $seed (result f64)))
(import "env" "console.log" (func $log (param i32)))
;; A string is UTF-16, after its length in bytes.
(data (i32.const 0xf0000) "\04\00\00\00n\00o\00")
(data (i32.const 0xf0010) "\08\00\00\00a\00.\00t\00s\00")
(func $fault (result i32)
  (call $trace (i32.const 0xf0004) (i32.const 1) (call $seed) (f64.const 0) (f64.const 0) (f64.const 0) (f64.const 0))
  (call $log (i32.const -1))
  (call $abort (i32.const 0xf0004) (i32.const 0xf0014) (i32.const 12) (i32.const 3))
  (i32.const 0))
