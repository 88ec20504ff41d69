(func $fault (result i32) (call $fault))
