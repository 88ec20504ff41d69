(func $fault (result i32) (i32.const 1000000))
