package agent

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// followLog copies an attempt's log to the gateway as it grows.
func (a *agent) followLog(ctx context.Context, r *wire.Request) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for sent := int64(0); pause(ctx, 500*time.Millisecond); {
			sent = a.sendLog(ctx, r, sent)
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

// ShipLog begins at the start, as a gateway that has lost power may have less than it was sent.
// Its ack says how much it has.
func (a *agent) ShipLog(r *wire.Request, done func()) {
	then(a, func() int64 { return a.sendLog(a.talking, r, 0) }, func(int64) { done() })
}

// sendLog sends what follows an offset, and returns how much the gateway then has.
func (a *agent) sendLog(ctx context.Context, r *wire.Request, sent int64) int64 {
	f, err := os.Open(a.files.ofRequest(r, logSuffix))
	if err != nil {
		return sent // nothing has been printed
	}
	defer f.Close()
	const pieceBytes = 128 << 10
	for {
		most := int64(pieceBytes)
		if sent == 0 { // the gateway may have much of it already
			most = wire.MessageBytes / 2
		}
		data, _ := io.ReadAll(io.NewSectionReader(f, sent, most)) // what cannot be read is left out
		if len(data) == 0 {
			return sent
		}
		ack := a.report(ctx, &wire.Report{Key: r.Key, Log: &wire.Log{Offset: sent, Data: data}})
		if ack == nil || ack.Refused || ack.LogBytes == sent {
			return sent
		}
		sent = ack.LogBytes
	}
}
