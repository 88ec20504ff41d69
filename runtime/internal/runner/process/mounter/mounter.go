// Package mounter is the first stage of an attempt that has layers. The process driver starts
// this program again in a new mount namespace, where this package's init takes over: it mounts
// the overlay, gives up its privileges, and becomes the attempt's shell.
//
// Go initialises a package soon after its imports. This one keeps to a few basic ones, so that
// it runs ahead of nearly all the rest of the program.
package mounter

import (
	"errors"
	"strconv"
	"strings"
	"syscall"
)

// name is the first argument by which this program knows that it is a mounter.
const name = "verge-mounter"

// Ready is the byte that a mounter writes to its replies once the overlay is its current folder.
// It then reads a Command to the end of its requests, and runs it, which closes the replies.
// Anything else that it writes says why it failed.
const Ready = 0

// Mode says what a mounter does about its user.
type Mode string

const (
	// KeepUser is for root, when the command runs as root too.
	KeepUser Mode = "keep-user"
	// SwitchUser takes on the plan's ids after the mount.
	SwitchUser Mode = "switch-user"
	// MapUser is for a new user namespace, in which it maps the plan's ids to themselves.
	MapUser Mode = "map-user"
)

// Plan is what to mount. It travels as arguments, so it holds nothing secret.
type Plan struct {
	Mode     Mode
	UID, GID int
	Groups   []int
	Dir      string   // both the upper layer and the mount point
	WorkDir  string   // the overlay's own
	Layers   []string // the first is on top
}

// Arguments returns those that make this program a mounter.
func (p *Plan) Arguments() []string {
	ids := []string{strconv.Itoa(p.UID), strconv.Itoa(p.GID)}
	for _, group := range p.Groups {
		ids = append(ids, strconv.Itoa(group))
	}
	return append([]string{name, string(p.Mode), strings.Join(ids, ","), p.Dir, p.WorkDir}, p.Layers...)
}

func parsePlan(args []string) (*Plan, error) {
	if len(args) < 6 || !strings.Contains(args[2], ",") {
		return nil, errors.New("its arguments are incomplete")
	}
	var ids []int
	for text := range strings.SplitSeq(args[2], ",") {
		id, err := strconv.Atoi(text)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return &Plan{Mode: Mode(args[1]), UID: ids[0], GID: ids[1], Groups: ids[2:], Dir: args[3], WorkDir: args[4], Layers: args[5:]}, nil
}

// Command is what a mounter becomes. It travels through a pipe, since the environment holds
// secrets, and may hold variables such as LD_PRELOAD that must not act on a privileged process.
type Command struct {
	Args, Env []string
}

// Encode returns the lengths of the two lists and then their entries, each ended by a NUL.
func (c Command) Encode() ([]byte, error) {
	var data []byte
	lengths := []string{strconv.Itoa(len(c.Args)), strconv.Itoa(len(c.Env))}
	for _, list := range [][]string{lengths, c.Args, c.Env} {
		for _, text := range list {
			field, err := syscall.ByteSliceFromString(text)
			if err != nil {
				return nil, err
			}
			data = append(data, field...)
		}
	}
	return data, nil
}

var errCutShort = errors.New("the command was cut short")

func decodeCommand(data []byte) (Command, error) {
	fields := strings.Split(string(data), "\x00")
	fields = fields[:len(fields)-1] // what follows the last NUL is no whole field
	if len(fields) < 2 {
		return Command{}, errCutShort
	}
	args, argsErr := strconv.Atoi(fields[0])
	env, envErr := strconv.Atoi(fields[1])
	entries := fields[2:]
	if argsErr != nil || envErr != nil || args < 1 || env < 0 || len(entries) != args+env {
		return Command{}, errCutShort
	}
	return Command{Args: entries[:args], Env: entries[args:]}, nil
}
