(module
  (memory (export "memory") 1)
  (func (export "verge_abi") (result i32) (i32.const 1))
  (func (export "verge_buffer") (param i32) (result i32) (i32.const 0))
  (func (export "verge_place") (param i32) (result i32) (i32.const 0))
  (func $start (loop (br 0)))
  (start $start))
