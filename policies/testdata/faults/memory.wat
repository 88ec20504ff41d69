;; Grows until it is refused, then writes past its end.
(func $fault (result i32)
  (loop (br_if 0 (i32.ne (memory.grow (i32.const 256)) (i32.const -1))))
  (i32.store (i32.const 0x7000000) (i32.const 1))
  (i32.const 0))
