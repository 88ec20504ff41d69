;; Few instructions, each of which writes a megabyte.
(func $fault (result i32)
  (loop (memory.fill (i32.const 0) (i32.const 1) (i32.const 0x100000)) (br 0))
  (i32.const 0))
