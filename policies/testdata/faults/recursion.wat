;; 2^60 calls, with no loop and a shallow stack.
(func $twice (param $depth i32)
  (br_if 0 (i32.eqz (local.get $depth)))
  (call $twice (i32.sub (local.get $depth) (i32.const 1)))
  (call $twice (i32.sub (local.get $depth) (i32.const 1))))
(func $fault (result i32) (call $twice (i32.const 60)) (i32.const 0))
