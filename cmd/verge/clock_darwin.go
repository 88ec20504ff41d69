package main

// macOS keeps its clock right, and has no simple way to ask.
func clockIsSynchronised() bool { return true }
