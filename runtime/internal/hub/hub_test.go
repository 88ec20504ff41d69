package hub

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/verge-runtime/verge/runtime/internal/wire"
)

func TestANodeIsConfinedToItsOwn(t *testing.T) {
	h := New(Config{Listen: "127.0.0.1:0", StateDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}, Site{Token: func(string) wire.Secret { return nil }})
	route, err := h.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close()
	own, other := h.AddPeer("own", wire.NewSecret()), h.AddPeer("other", wire.NewSecret())
	credential := wire.Credential{Route: route, ID: own.ID, Secret: own.secret}
	for what, wrong := range map[string]wire.Credential{
		"another's name": {Route: route, ID: other.ID, Secret: own.secret},
		"another server": {Route: wire.Route{Addresses: route.Addresses, Fingerprint: "sha256//x"}, ID: own.ID, Secret: own.secret},
	} {
		if _, err := wrong.Connect(); err == nil {
			t.Errorf("it connected with %s", what)
		}
	}
	denied := make(chan error, 100)
	conn, err := credential.Connect(nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { denied <- err }))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	refused := func(subject string, err error) {
		t.Helper()
		if err = errors.Join(err, <-denied); !strings.Contains(err.Error(), "Permissions Violation") || !strings.Contains(err.Error(), subject) {
			t.Errorf("%s: %v", subject, err)
		}
	}
	for _, subject := range []string{wire.RequestSubject("other"), wire.ReportSubject("*"), wire.Inbox("other") + ".>", wire.FragmentSubject("*"), "_INBOX.>", ">"} {
		_, err := conn.SubscribeSync(subject)
		refused(subject, err)
	}
	for _, subject := range []string{
		wire.RequestSubject("other"), wire.ReportSubject("other"), wire.HeartbeatSubject("other"), wire.FragmentSubject("other"),
		"$JS.API.CONSUMER.MSG.NEXT.VERGE_ORDERS.other", "$JS.API.STREAM.MSG.GET.VERGE_ORDERS", "$JS.API.CONSUMER.CREATE.VERGE_ORDERS.own",
	} {
		refused(subject, conn.Publish(subject, nil))
	}

	// Its own consumer cannot be widened.
	js, _ := jetstream.New(conn)
	for err = errors.ErrUnsupported; err != nil; time.Sleep(10 * time.Millisecond) { // until the hub has made the stream
		_, err = js.CreateOrUpdateConsumer(context.Background(), wire.RequestStream, jetstream.ConsumerConfig{Durable: "own", FilterSubject: wire.RequestSubject("own")})
	}
	for _, filter := range []string{`"filter_subject":"verge.orders.other"`, `"filter_subjects":["verge.orders.own","verge.orders.other"]`} {
		reply, err := conn.Request("$JS.API.CONSUMER.CREATE.VERGE_ORDERS.own.verge.orders.own",
			[]byte(`{"stream_name":"VERGE_ORDERS","config":{"durable_name":"own","ack_policy":"explicit",`+filter+`}}`), time.Minute)
		if err != nil || !strings.Contains(string(reply.Data), `"error"`) {
			t.Errorf("%s: %v", filter, err)
		}
	}

	// It cannot pass its own signature off as another's.
	answer := &wire.Report{Key: "k", Response: &wire.Response{}}
	subject := wire.ReportSubject(other.ID)
	if _, err := wire.Open[wire.Report](other.secret, subject, wire.Seal(own.secret, subject, answer)); !errors.Is(err, wire.ErrForged) {
		t.Errorf("its signature passes for another's: %v", err)
	}
}
