package suspend

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

const wakeMagicSecure = 1 << 6 // which package unix lacks

// wolInfo is the kernel's struct ethtool_wolinfo.
type wolInfo struct {
	command, supported, enabled uint32
	_                           [6]byte // a password
}

// WakeOnLAN implements System. A card that wants a password with its packet counts as not set to wake.
func (ThisSystem) WakeOnLAN(card string) (supported, enabled bool, err error) {
	info := wolInfo{command: unix.ETHTOOL_GWOL}
	err = ethtool(card, &info)
	if errors.Is(err, unix.EOPNOTSUPP) {
		return false, false, nil
	}
	return info.supported&unix.WAKE_MAGIC != 0, info.enabled&(unix.WAKE_MAGIC|wakeMagicSecure) == unix.WAKE_MAGIC, err
}

// EnableWakeOnLAN implements System. It keeps whatever else the card is set to wake on.
func (ThisSystem) EnableWakeOnLAN(card string) error {
	info := wolInfo{command: unix.ETHTOOL_GWOL}
	if err := ethtool(card, &info); err != nil {
		return err
	}
	info.command = unix.ETHTOOL_SWOL
	info.enabled |= unix.WAKE_MAGIC
	return ethtool(card, &info)
}

func ethtool(card string, info *wolInfo) error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request := struct { // struct ifreq
		name [unix.IFNAMSIZ]byte
		data *wolInfo
		_    [16]byte
	}{data: info}
	copy(request.name[:unix.IFNAMSIZ-1], card)
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(socket), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&request)))
	if errno != 0 {
		return errno
	}
	return nil
}
