;; Takes the first eligible node, and traps on a cluster of over 100.
(module
  (memory (export "memory") 16)
  (func (export "verge_abi") (result i32) (i32.const 1))
  (func (export "verge_buffer") (param i32) (result i32) (i32.const 0))
  (func (export "verge_place") (param $nodes i32) (result i32)
    (local $i i32) (local $row i32)
    (if (i32.gt_u (local.get $nodes) (i32.const 100)) (then unreachable))
    (local.set $row (i32.add (i32.const 16) (i32.shl (i32.load (i32.const 4)) (i32.const 2))))
    (loop $next
      (if (i32.load (local.get $row)) (then (return (local.get $i))))
      (local.set $row (i32.add (local.get $row) (i32.shl (i32.load (i32.const 8)) (i32.const 2))))
      (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $nodes))))
    (i32.const -1)))
