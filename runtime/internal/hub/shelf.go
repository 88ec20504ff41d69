package hub

import (
	"maps"
	"sync"
	"time"

	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// shelf holds the parcels that one agent is sending or fetching, by id. It is safe for concurrent use.
type shelf struct {
	mu      sync.Mutex
	parcels map[string]*parcel
}

type parcel struct {
	kind   parcelKind
	data   []byte
	usedAt time.Time
}

type parcelKind uint8

const (
	partIn parcelKind = iota
	partOut
	reportIn
	requestOut
)

const (
	// mostReportBytes bounds what an agent can have the gateway hold unasked.
	mostReportBytes = 2 * wire.MaxMessageBytes
	// abandonedAfter is longer than an agent goes on trying.
	abandonedAfter = 2 * time.Minute
)

func (s *shelf) put(id string, kind parcelKind, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.add(id, kind, data)
}

func (s *shelf) add(id string, kind parcelKind, data []byte) {
	if s.parcels == nil {
		s.parcels = map[string]*parcel{}
	}
	s.parcels[id] = &parcel{kind, data, time.Now()}
}

// take removes a parcel, if there is one of that kind. No fragment changes it afterwards.
func (s *shelf) take(id string, kind parcelKind) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.parcels[id]
	if p == nil || p.kind != kind {
		return nil
	}
	delete(s.parcels, id)
	return p.data
}

// dropAbandoned leaves parts, which whoever waits for them takes.
func (s *shelf) dropAbandoned(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.parcels, func(_ string, p *parcel) bool {
		return (p.kind == reportIn || p.kind == requestOut) && now.Sub(p.usedAt) > abandonedAfter
	})
}

// exchange stores the bytes that a fragment brings, or returns those that it wants.
func (s *shelf) exchange(f *wire.Fragment, brought []byte) (wanted []byte, accepted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.parcels[f.Parcel] == nil && f.ReportBytes > 0 && f.ReportBytes <= mostReportBytes-s.reportBytes() {
		s.add(f.Parcel, reportIn, make([]byte, f.ReportBytes))
	}
	p := s.parcels[f.Parcel]
	if p == nil || f.Offset < 0 || f.Offset > int64(len(p.data)) {
		return nil, false
	}
	p.usedAt = time.Now()
	rest := p.data[f.Offset:]
	if p.kind == partIn || p.kind == reportIn {
		return nil, f.Wanted == 0 && copy(rest, brought) == len(brought)
	}
	if f.Wanted <= 0 || f.Wanted > int64(min(len(rest), wire.MaxFragmentBytes)) {
		return nil, false
	}
	return rest[:f.Wanted], true
}

func (s *shelf) reportBytes() (bytes int64) {
	for _, p := range s.parcels {
		if p.kind == reportIn {
			bytes += int64(max(len(p.data), wire.MessageBytes))
		}
	}
	return bytes
}
