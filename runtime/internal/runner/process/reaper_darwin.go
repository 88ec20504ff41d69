package process

func guardProcess() error { return nil }

// reapEnded has only shells to reap, as macOS gives orphans to launchd.
func reapEnded() {
	children.Lock()
	defer children.Unlock()
	for _, s := range children.shells {
		if !s.hasExited() {
			s.reap()
		}
	}
}
