package store

// Shrink gives the disk back the space of deleted rows, if that is much. It moves a few pages at a time, so it
// needs next to no room itself. A database that an earlier release made cannot shrink, and only reuses its space.
func (s *Store) Shrink() error {
	const worthBytes, incremental = 1 << 20, 2
	var mode, freeBytes int64
	measure := func() error {
		return s.readers.QueryRow("SELECT auto_vacuum, freelist_count * page_size FROM pragma_auto_vacuum, pragma_freelist_count, pragma_page_size").Scan(&mode, &freeBytes)
	}
	if err := measure(); err != nil || mode != incremental || freeBytes < worthBytes {
		return err
	}
	for before := freeBytes + 1; 0 < freeBytes && freeBytes < before; {
		before = freeBytes
		err := s.Try(func(tx *Tx) error { return tx.exec("PRAGMA incremental_vacuum(256)") })
		if err == nil {
			err = measure()
		}
		if err != nil {
			return err
		}
	}
	// Only a checkpoint cuts the file.
	var busy, logged, moved int
	return s.readers.QueryRow("PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &logged, &moved)
}
