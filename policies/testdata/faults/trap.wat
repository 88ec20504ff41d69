(func $fault (result i32) unreachable)
