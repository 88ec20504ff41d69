package suspend

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/verge-runtime/verge/runtime/internal/wol"
)

// ThisSystem is the real System. It suspends through systemd-logind, so that the box's own
// sleep hooks run and its inhibitor locks hold.
type ThisSystem struct{}

// Interfaces implements System.
func (ThisSystem) Interfaces() (wol.Interfaces, error) { return wol.LocalInterfaces() }

// Sys implements System.
func (ThisSystem) Sys() fs.FS { return os.DirFS("/sys") }

// CanSuspend implements System.
func (ThisSystem) CanSuspend(ctx context.Context) error {
	call, err := callLogind(ctx, "CanSuspend")
	if err != nil {
		return err
	}
	var answer string
	if err := call.Store(&answer); err != nil {
		return fmt.Errorf("reading systemd-logind's answer: %w", err)
	}
	if answer != "yes" {
		return fmt.Errorf("it cannot suspend: systemd-logind's CanSuspend says %q", answer)
	}
	return nil
}

// Suspend implements System. It looks at the inhibitor locks itself, as logind lets root pass over them.
func (ThisSystem) Suspend(ctx context.Context) error {
	call, err := callLogind(ctx, "ListInhibitors")
	if err != nil {
		return err
	}
	var inhibitors []inhibitor
	if err := call.Store(&inhibitors); err != nil {
		return fmt.Errorf("reading systemd-logind's inhibitors: %w", err)
	}
	for _, i := range inhibitors {
		if i.blocksSleep() {
			return fmt.Errorf("%.100q inhibits sleep: %.100q", i.Who, i.Why)
		}
	}
	const interactive = false
	_, err = callLogind(ctx, "Suspend", interactive)
	return err
}

// inhibitor is a lock as logind lists it.
type inhibitor struct {
	What, Who, Why, Mode string
	UID, PID             uint32
}

func (i inhibitor) blocksSleep() bool {
	return i.Mode != "delay" && slices.Contains(strings.Split(i.What, ":"), "sleep")
}

func callLogind(ctx context.Context, method string, args ...any) (*dbus.Call, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	bus, err := dbus.ConnectSystemBus(dbus.WithContext(ctx))
	if err != nil {
		return nil, fmt.Errorf("reaching systemd-logind: %w", err)
	}
	defer bus.Close()
	call := bus.Object("org.freedesktop.login1", "/org/freedesktop/login1").CallWithContext(ctx, "org.freedesktop.login1.Manager."+method, 0, args...)
	if call.Err != nil {
		return nil, fmt.Errorf("systemd-logind: %w", call.Err)
	}
	return call, nil
}
