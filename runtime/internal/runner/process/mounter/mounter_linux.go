package mounter

import (
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"unsafe"
)

// A mounter's descriptors. Those below these are the command's.
const (
	requestsFD = 4
	repliesFD  = 5
)

// init runs locked to the main thread. That matters, as capabilities belong to a thread.
func init() {
	if len(os.Args) == 0 || os.Args[0] != name {
		return
	}
	err := run()
	_, _ = syscall.Write(repliesFD, []byte(err.Error())) // if that fails, the driver has gone
	syscall.Exit(1)
}

// run returns only if it fails.
func run() error {
	syscall.CloseOnExec(requestsFD)
	syscall.CloseOnExec(repliesFD)
	plan, err := parsePlan(os.Args)
	if err != nil {
		return err
	}
	if plan.Mode == MapUser {
		if err := plan.mapUser(); err != nil {
			return err
		}
	}
	if err := plan.mount(); err != nil {
		return err
	}
	if err := plan.dropPrivileges(); err != nil {
		return err
	}
	if err := os.Chdir(plan.Dir); err != nil {
		return err
	}
	if _, err := syscall.Write(repliesFD, []byte{Ready}); err != nil {
		return err
	}
	request, err := io.ReadAll(os.NewFile(requestsFD, "requests"))
	if err != nil {
		return err
	}
	command, err := decodeCommand(request)
	if err != nil {
		return err
	}
	return syscall.Exec(command.Args[0], command.Args, command.Env)
}

// mapUser does what a parent usually does for its child. The driver cannot: it has made itself
// undumpable, so its child's files in /proc belong to root until the child calls exec.
func (p *Plan) mapUser() error {
	toItself := func(id int) []byte { return []byte(strconv.Itoa(id) + " " + strconv.Itoa(id) + " 1") }
	if err := os.WriteFile("/proc/self/uid_map", toItself(p.UID), 0); err != nil {
		return err
	}
	if err := os.WriteFile("/proc/self/setgroups", []byte("deny"), 0); err != nil {
		return err
	}
	return os.WriteFile("/proc/self/gid_map", toItself(p.GID), 0)
}

func (p *Plan) mount() error {
	// No mount goes out to the host, but a disk that the host mounts later still comes in.
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_SLAVE, ""); err != nil {
		return os.NewSyscallError("isolating the mount namespace", err)
	}
	// Folders are named by descriptor, so that no path needs escaping or overfills the options.
	var paths []string
	for _, dir := range append([]string{p.Dir, p.WorkDir}, p.Layers...) {
		fd, err := syscall.Open(dir, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
		if err != nil {
			return &os.PathError{Op: "open", Path: dir, Err: err}
		}
		paths = append(paths, "/proc/self/fd/"+strconv.Itoa(fd))
	}
	options := "upperdir=" + paths[0] + ",workdir=" + paths[1] + ",lowerdir=" + strings.Join(paths[2:], ":")
	// Without metacopy and index, a file in the upper layer is always whole.
	// With volatile, unmounting does not sync the disk.
	options += ",metacopy=off,index=off,volatile"
	if p.Mode == MapUser {
		options += ",userxattr" // the kernel allows no redirect_dir with it
	} else {
		options += ",redirect_dir=on"
	}
	var disk syscall.Statfs_t
	if err := syscall.Statfs(p.Dir, &disk); err != nil {
		return &os.PathError{Op: "statfs", Path: p.Dir, Err: err}
	}
	// The overlay must allow no more than the disk under it. Statfs gives these flags the same values.
	flags := uintptr(disk.Flags) & (syscall.MS_NOSUID | syscall.MS_NODEV | syscall.MS_NOEXEC)
	return os.NewSyscallError("mount", syscall.Mount("overlay", p.Dir, "overlay", flags, options))
}

func (p *Plan) dropPrivileges() error {
	if p.Mode == MapUser {
		return dropCapabilities()
	}
	if p.Mode == KeepUser {
		return nil
	}
	if err := syscall.Setgroups(p.Groups); err != nil {
		return os.NewSyscallError("setgroups", err)
	}
	if err := syscall.Setgid(p.GID); err != nil {
		return os.NewSyscallError("setgid", err)
	}
	return os.NewSyscallError("setuid", syscall.Setuid(p.UID))
}

// dropCapabilities empties the effective, permitted and inheritable sets, and with them the ambient one.
func dropCapabilities() error {
	const version3 = 0x20080522
	header := struct{ version, pid uint32 }{version: version3}
	var none [2]struct{ effective, permitted, inheritable uint32 }
	_, _, errno := syscall.RawSyscall(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0)
	if errno != 0 {
		return os.NewSyscallError("capset", errno)
	}
	return nil
}
