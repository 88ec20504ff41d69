package gateway

import (
	"cmp"

	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
)

// UseShadow shows a policy the live observations from now until the gateway stops. It need
// not pass any check, as it decides nothing.
func (g *Gateway) UseShadow(source *policies.Source) (api.Policies, error) {
	if err := g.vetUnsigned(source.IsBuiltIn()); err != nil {
		return api.Policies{}, err
	}
	return g.useShadow(source)
}

func (g *Gateway) useShadow(source *policies.Source) (api.Policies, error) {
	g.swapping.Lock()
	defer g.swapping.Unlock()
	p, err := source.Load(cmp.Or(g.config.CacheDir, g.folder.cache()))
	if g.release.Reset(releaseAfter); err != nil {
		return api.Policies{}, refusal.Unusable.Errorf("%v", err)
	}
	g.swapShadow(policies.NewShadow(p))
	return g.Policies()
}

// DropShadow stops that.
func (g *Gateway) DropShadow() (api.Policies, error) {
	g.swapShadow(nil)
	return g.Policies()
}

func (g *Gateway) swapShadow(s *policies.Shadow) {
	if old := g.shadow.Swap(s); old != nil {
		old.Close()
	}
}
