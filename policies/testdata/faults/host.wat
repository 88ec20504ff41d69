;; Makes the host do the work.
(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
(func $fault (result i32)
  (loop (drop (call $random (i32.const 0) (i32.const 0x10000))) (br 0))
  (i32.const 0))
