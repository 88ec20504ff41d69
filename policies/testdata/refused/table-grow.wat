(module
  (memory (export "memory") 1)
  (func (export "verge_abi") (result i32) (i32.const 1))
  (func (export "verge_buffer") (param i32) (result i32) (i32.const 0))
  (func (export "verge_place") (param i32) (result i32) (i32.const 0))
  (table 1 funcref)
  (func (drop (table.grow 0 (ref.null func) (i32.const 1)))))
