package direct

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/tree"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig has a source with a folder, and a receiver that has nothing.
type rig struct {
	*testing.T
	source         *Source
	receiver       *Receiver
	fromDir, toDir string
	folder, large  tree.Ref
	grants         int
}

const largeBytes = 5_000_000

func openStore(dir string) *blob.Store {
	return must(blob.Open(blob.Config{Dir: dir, Volatile: true, Log: slog.New(slog.DiscardHandler)}))
}

func newRig(t *testing.T) *rig {
	r, listener := &rig{T: t, fromDir: t.TempDir(), toDir: t.TempDir()}, must(Listen("127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	r.source = NewSource(NewIdentity(), openStore(r.fromDir), listener, nil)
	go r.source.Serve()
	r.large = r.put(0, largeBytes)
	merger := tree.NewMerger(r.source.blobs.Store)
	r.check(merger.Add(tree.Entry{Name: "large", Ref: r.large}))
	for i := range 100 {
		r.check(merger.Add(tree.Entry{Name: fmt.Sprint("small/", i), Ref: r.put(byte(1+i), 100)}))
	}
	r.folder = must(merger.Folder(r.source.blobs.Store.Hold().PutListing))
	r.startReceiver(r.folder)
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) put(seed byte, size int64) tree.Ref {
	return tree.Ref{Kind: tree.File, Blob: must(r.source.blobs.Store.Hold().Put(io.LimitReader(rand.NewChaCha8([32]byte{seed}), size)))}
}

func (r *rig) startReceiver(wants tree.Ref) {
	store := openStore(r.toDir)
	r.receiver = &Receiver{Identity: NewIdentity(), Blobs: store, Wanted: func() ([]blob.Piece, error) { return store.Wanted(wants, 30) }}
	r.receiver.Refuse = func(err error) *wire.Response { return &wire.Response{Error: err.Error()} }
}

func (r *rig) grant(ref tree.Ref) wire.Offer {
	r.grants++
	return *must(r.source.Grant(r.Context(), fmt.Sprint(r.grants), &wire.Grant{Ref: ref, To: r.receiver.Identity.Key, ForS: 600}))
}

func (r *rig) pull(offer wire.Offer) *wire.Response {
	return r.receiver.Pull(r.Context(), &wire.Pull{Offer: offer, ForS: 600})
}

// tap stands before the source. It cuts its one connection after some bytes, and then gives those.
func (r *rig) tap(offer *wire.Offer, cutAfter int64) <-chan []byte {
	listener, address, seen := must(Listen("127.0.0.1:0")), offer.Addresses[0], make(chan []byte, 1)
	offer.Addresses = []string{listener.Addr().String()}
	go func() {
		defer listener.Close()
		near, far := must(listener.Accept()), must(net.Dial("tcp", address))
		defer far.Close()
		var copied bytes.Buffer
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.CopyN(io.MultiWriter(near, &copied), far, cutAfter)
		_ = near.(*net.TCPConn).CloseWrite()
		seen <- copied.Bytes()
	}()
	return seen
}

func TestAFolderCrossesEncryptedAndGoesOnAfterACutAndARestart(t *testing.T) {
	r := newRig(t)
	offer := r.grant(r.folder)
	seen := r.tap(&offer, largeBytes/2)
	first := r.pull(offer)
	if !first.Transient || first.Pulled.Unreachable || first.Pulled.Bytes < largeBytes/4 {
		t.Fatalf("the cut gave %+v, %+v", first, first.Pulled)
	}
	if bytes.Contains(<-seen, must(r.source.blobs.Store.ReadPart([]blob.Piece{{Blob: r.large.Blob, Offset: 1000, Bytes: 32}}))) {
		t.Error("the content can be read on the wire")
	}
	r.startReceiver(r.folder)
	second := r.pull(r.grant(r.folder))
	r.check(blob.Outlet{Store: r.receiver.Blobs}.Recheck(r.folder))
	var all int64
	for b := range must(r.source.blobs.Within(r.folder)) {
		all += b.Size
	}
	if !second.Complete || first.Pulled.Bytes+second.Pulled.Bytes != all {
		t.Errorf("%+v: %d and %d bytes have crossed, for %d", second, first.Pulled.Bytes, second.Pulled.Bytes, all)
	}
}

func TestEachTurnGetsSomewhereHoweverShort(t *testing.T) {
	r := newRig(t)
	r.startReceiver(r.large)
	got := r.receiver.Pull(r.Context(), &wire.Pull{Offer: r.grant(r.large)})
	if got.Err() != nil || got.Complete || got.Pulled.Bytes == 0 {
		t.Errorf("%+v, %+v", got, got.Pulled)
	}
}

func TestNothingIsServedBeyondAGrant(t *testing.T) {
	for name, spoil := range map[string]func(*rig, *wire.Offer){
		"to another key": func(r *rig, _ *wire.Offer) { r.receiver.Identity = NewIdentity() },
		"under another's grant": func(r *rig, _ *wire.Offer) {
			r.receiver.Identity = NewIdentity()
			r.grant(r.large)
		},
		"of other content": func(r *rig, o *wire.Offer) { *o = r.grant(r.large) },
		"once revoked":     func(r *rig, o *wire.Offer) { r.source.Revoke(o.Grant) },
		"once expired": func(r *rig, o *wire.Offer) {
			*o = *must(r.source.Grant(r.Context(), "brief", &wire.Grant{Ref: r.folder, To: r.receiver.Identity.Key}))
		},
		"once used":         func(r *rig, o *wire.Offer) { r.source.claim(o.Grant, r.receiver.Identity.Key) },
		"by another source": func(_ *rig, o *wire.Offer) { o.Key = NewIdentity().Key },
	} {
		r := newRig(t)
		offer := r.grant(r.folder)
		spoil(r, &offer)
		if got := r.pull(offer); !got.Transient || got.Pulled.Bytes > 0 {
			t.Errorf("%s: %+v, %+v", name, got, got.Pulled)
		}
	}
}

func TestOneAddressThatWorksIsEnough(t *testing.T) {
	r, silent, other := newRig(t), must(Listen("127.0.0.1:0")), newRig(t)
	defer silent.Close()
	offer, wrong := r.grant(r.folder), other.grant(other.folder).Addresses
	right := offer.Addresses
	for _, offer.Addresses = range [][]string{nil, wrong} {
		if got := r.pull(offer); !got.Transient || !got.Pulled.Unreachable {
			t.Errorf("at %q: %+v", offer.Addresses, got)
		}
	}
	offer.Addresses = slices.Concat([]string{silent.Addr().String()}, wrong, right)
	if got := r.pull(offer); !got.Complete {
		t.Errorf("%+v", got)
	}
}

func TestARottenSourceIsFoundOut(t *testing.T) {
	r := newRig(t)
	r.check(os.WriteFile(filepath.Join(r.fromDir, "blobs", r.large.Hash.String()), make([]byte, largeBytes), 0o600))
	if got := r.pull(r.grant(r.folder)); !got.Transient || !got.Pulled.Damaged || must(r.receiver.Blobs.Has(r.large.Blob)) {
		t.Errorf("%+v, %+v", got, got.Pulled)
	}
	for _, recheck := range []bool{true, false} { // the first removes it
		if _, err := r.source.Grant(context.Background(), "again", &wire.Grant{Ref: r.folder, Recheck: recheck}); !errors.Is(err, blob.ErrMissing) {
			t.Errorf("the next grant gave %v", err)
		}
	}
}

func TestAReceiverThatCannotWriteRefuses(t *testing.T) {
	r := newRig(t)
	r.check(os.Remove(filepath.Join(r.toDir, "incoming")))
	if _, refused := errors.AsType[wire.Refusal](r.pull(r.grant(r.folder)).Err()); !refused {
		t.Error("it has not")
	}
}

func TestWhichAddressesAreOffered(t *testing.T) {
	loopback, lan := []net.IP{net.ParseIP("127.0.0.1"), net.ParseIP("fe80::1")}, []net.IP{net.ParseIP("192.0.2.5"), net.ParseIP("2001:db8::5")}
	for want, got := range map[string][]string{
		"192.0.2.5:9 [2001:db8::5]:9": offered(&net.TCPAddr{IP: net.IPv6zero, Port: 9}, nil, slices.Concat(loopback, lan)),
		"127.0.0.1:9":                 offered(&net.TCPAddr{IP: net.IPv6zero, Port: 9}, nil, loopback),
		"192.0.2.5:9":                 offered(&net.TCPAddr{IP: lan[0], Port: 9}, nil, lan),
		"vm.test:9 nat.test:80":       offered(&net.TCPAddr{IP: lan[0], Port: 9}, []string{"vm.test", "nat.test:80"}, lan),
	} {
		if strings.Join(got, " ") != want {
			t.Errorf("%q, not %s", got, want)
		}
	}
	for _, address := range []string{"", ":80", "tls://vm.test", "vm.test:99999"} {
		if CheckAdvertised(address) == nil {
			t.Errorf("%q is taken", address)
		}
	}
}

func TestTwoAgentsOfOneBoxEachGetAPortUnlessOneIsFixed(t *testing.T) {
	first := must(Listen("127.0.0.1"))
	defer first.Close()
	r := rig{T: t}
	r.check(must(Listen("127.0.0.1")).Close())
	if _, err := Listen(first.Addr().String()); err == nil {
		t.Error("a port that is taken has been given again")
	}
}
