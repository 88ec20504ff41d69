package identity

import (
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/verge-runtime/verge/runtime/api"
)

func leaf(t *testing.T, dir string, hosts ...string) *x509.Certificate {
	t.Helper()
	c, err := Certificate(dir, hosts)
	if err != nil {
		t.Fatal(err)
	}
	return c.Leaf
}

func TestThePinOutlastsAChangeOfHosts(t *testing.T) {
	dir := t.TempDir()
	before := leaf(t, dir, "old.example")
	after := leaf(t, dir, "new.example", "192.0.2.1")
	if api.Fingerprint(before) != api.Fingerprint(after) {
		t.Error("the fingerprint has changed")
	}
	if api.Fingerprint(after) == api.Fingerprint(leaf(t, t.TempDir())) {
		t.Error("two gateways share a fingerprint")
	}
	roots := x509.NewCertPool()
	roots.AddCert(after)
	for host, valid := range map[string]bool{"new.example": true, "192.0.2.1": true, "old.example": false} {
		for _, clock := range []time.Time{time.Unix(1, 0), time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)} {
			if _, err := after.Verify(x509.VerifyOptions{DNSName: host, Roots: roots, CurrentTime: clock}); (err == nil) != valid {
				t.Errorf("for %s in %d: %v", host, clock.Year(), err)
			}
		}
	}
}

func TestTheKeyIsPrivateAndADamagedOneIsNotReplaced(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "tls.pem")
	leaf(t, dir)
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Fatalf("the key's file is %v, with error %v", info, err)
	}
	if err := os.WriteFile(path, []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Certificate(dir, nil); !strings.Contains(fmt.Sprint(err), path) {
		t.Errorf("a damaged key gives the error %v", err)
	}
}
