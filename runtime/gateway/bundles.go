package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/verge-runtime/verge/models/signed"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// updates is what the gateway knows of signed bundles.
type updates struct {
	taking sync.Mutex // one bundle at a time

	mu     sync.Mutex
	status api.Updates
	digest string // of the newest that it has taken
}

func (g *Gateway) loadUpdates() error {
	text, err := g.store.Setting(store.NewestBundle)
	_, _ = fmt.Sscan(text, &g.updates.status.Serial, &g.updates.digest) // there is none at first
	if u, _ := url.Parse(g.config.BundleURL); u != nil && u.Host != "" {
		g.updates.status.URL = u.Scheme + "://" + u.Host + u.Path // the rest may be a password
	}
	return err
}

func (g *Gateway) vetUnsigned(builtIn bool) error {
	if len(g.config.TrustedKeys) > 0 && !builtIn {
		return refusal.Forbidden.Errorf("this gateway takes only signed bundles; verge policy pack makes one")
	}
	return nil
}

// withBundle checks a bundle, from a file that has no name and is never flushed.
func (g *Gateway) withBundle(r io.Reader, use func(*signed.Bundle) error) error {
	g.updates.taking.Lock()
	defer g.updates.taking.Unlock()
	f, err := os.CreateTemp(g.folder.State(), ".bundle")
	if err != nil {
		return err
	}
	defer f.Close()
	spare, spareErr := g.folder.spareBytes()
	if err := errors.Join(os.Remove(f.Name()), spareErr); err != nil {
		return err
	}
	size, err := io.Copy(f, io.LimitReader(r, min(signed.MaxBytes+1, spare)))
	if err != nil {
		return store.AsDiskFull(err)
	} else if size >= spare {
		return refusal.ErrDiskFull
	}
	b, err := signed.Open(f, size, g.config.TrustedKeys)
	if err != nil {
		return refusal.Forbidden.Errorf("the bundle is refused: %v", err)
	}
	return use(b)
}

// UseBundle swaps in a bundle's policy and estimator or, as a shadow, only shows its policy the observations.
func (g *Gateway) UseBundle(r io.Reader, asShadow bool) (api.Policies, error) {
	err := g.withBundle(r, func(b *signed.Bundle) (err error) {
		if !asShadow {
			return g.take(b)
		}
		_, err = g.useShadow(policies.FromSigned(b))
		return err
	})
	if err != nil {
		return api.Policies{}, err
	}
	return g.Policies()
}

// take changes nothing unless both the policy and the estimator pass their checks.
func (g *Gateway) take(b *signed.Bundle) error {
	u, note := &g.updates, store.Change(store.NoChange)
	trusted := len(g.config.TrustedKeys) > 0
	if trusted && b.Serial <= u.status.Serial && b.Digest != u.digest {
		return refusal.Conflict.Errorf("the bundle is refused: its serial is %d, and the gateway has taken %d", b.Serial, u.status.Serial)
	} else if trusted {
		note = store.Set(store.NewestBundle, fmt.Sprintln(b.Serial, b.Digest))
	}
	g.swapping.Lock()
	defer g.swapping.Unlock()
	err := g.use(policies.FromSigned(b), note, func() error {
		archive, err := b.Estimator()
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return refusal.Unusable.Errorf("the bundle is refused: %v", err)
		}
		defer archive.Close()
		_, err = g.useEstimator(archive)
		return err
	})
	if err == nil && trusted {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.status.Serial, u.digest = b.Serial, b.Digest
	}
	return err
}

// pollBundles spreads its times a little, so that many gateways do not all call at once.
func (g *Gateway) pollBundles() {
	for unchanged := (http.Header{}); g.config.BundleURL != ""; {
		err := g.poll(unchanged)
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		u, text := &g.updates, ""
		if err != nil {
			text = err.Error()
		}
		u.mu.Lock()
		if text != "" && text != u.status.Error && g.lifetime.Err() == nil {
			g.log().Warn("keeping the active policy", "url", u.status.URL, "error", err)
		}
		u.status.CheckedAt, u.status.Error = time.Now().UTC(), text
		u.mu.Unlock()
		select {
		case <-g.lifetime.Done():
			return
		case <-time.After(g.config.PollEvery + rand.N(g.config.PollEvery/10+1)):
		}
	}
}

// poll keeps the server's validators only for a bundle that it has taken.
func (g *Gateway) poll(unchanged http.Header) error {
	ctx, cancel := context.WithTimeout(g.lifetime, 10*time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, g.config.BundleURL, nil)
	if err != nil {
		return err
	}
	request.Header = unchanged.Clone()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotModified {
		return nil
	} else if clear(unchanged); response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered with status %d", response.StatusCode)
	}
	err = g.withBundle(response.Body, func(b *signed.Bundle) error {
		if b.Digest == g.updates.digest { // so a roll-back stands
			return nil
		}
		return g.take(b)
	})
	// A file that was changed within this second may be changed again, with the same validators.
	modified, _ := http.ParseTime(response.Header.Get("Last-Modified"))
	if now, _ := http.ParseTime(response.Header.Get("Date")); err == nil && now.Sub(modified) > time.Second {
		for validator, condition := range map[string]string{"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"} {
			if value := response.Header.Get(validator); value != "" {
				unchanged.Set(condition, value)
			}
		}
	}
	return err
}
