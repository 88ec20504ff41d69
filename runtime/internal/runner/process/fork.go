package process

import (
	"errors"
	"os"
	"sync"
	"syscall"
)

// forks is held from each fork to its exec. Meanwhile the child has this program's descriptors,
// and a freshly copied program that one of them is writing cannot be run.
var forks sync.Mutex

var openNull = sync.OnceValues(func() (*os.File, error) { return os.Open(os.DevNull) })

func forkExec(program string, args []string, attributes *syscall.ProcAttr) (pid int, err error) {
	forks.Lock()
	defer forks.Unlock()
	return syscall.ForkExec(program, args, attributes)
}

// awaitForks returns once no child can still hold a file that was closed before the call.
func awaitForks() {
	forks.Lock()
	defer forks.Unlock()
}

// reap waits for one child, and leaves any others to the code that started them.
func reap(pid int, used *syscall.Rusage) (status syscall.WaitStatus) {
	for {
		_, err := syscall.Wait4(pid, &status, 0, used)
		if !errors.Is(err, syscall.EINTR) {
			return status
		}
	}
}
