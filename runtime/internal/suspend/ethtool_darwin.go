package suspend

import "errors"

// WakeOnLAN implements System.
func (ThisSystem) WakeOnLAN(string) (supported, enabled bool, err error) {
	return false, false, errors.ErrUnsupported
}

// EnableWakeOnLAN implements System.
func (ThisSystem) EnableWakeOnLAN(string) error { return errors.ErrUnsupported }
