package main

import (
	"golang.org/x/sys/unix"
)

func clockIsSynchronised() bool {
	state, err := unix.Adjtimex(&unix.Timex{})
	return err == nil && state != unix.TIME_ERROR
}
