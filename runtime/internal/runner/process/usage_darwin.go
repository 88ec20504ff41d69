package process

// macOS has no /proc, so an attempt gets only its total processor time.

type census struct{}

func (census) read(map[int]*reading) {}

type ioCounters struct{}

func openCounters(int) ioCounters { return ioCounters{} }
func (ioCounters) addTo(*reading) {}
func (ioCounters) close()         {}
