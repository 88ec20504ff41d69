// Package must stops a measurement at its first error.
package must

import "log"

// Do stops the program if there is an error.
func Do(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// Get returns the value, or stops the program.
func Get[T any](value T, err error) T {
	Do(err)
	return value
}
