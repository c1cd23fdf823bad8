package operator

import (
	"cmp"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/pool"
)

const (
	// engineLife is how long after its making an engine takes on further passes.
	engineLife = 30 * time.Second
	// accountLife is how long an account that nothing uses keeps its token and its rate limit.
	accountLife = 24 * time.Hour
)

// engines lets the passes that begin at about one time, over one cluster, share an engine. A provider
// remembers what it looks up, as for one command, so no Pool gets the same engine twice.
type engines struct {
	mu       sync.Mutex
	accounts map[digest]*account
	current  map[engineKey]*sharedEngine
}

type account struct {
	provider pool.Lasting
	used     time.Time
}

type engineKey struct {
	access digest
	// cluster, scope and context are as the Pool spells them.
	cluster, scope, context string
}

type sharedEngine struct {
	engine.Engine
	made   time.Time
	served map[types.UID]bool
}

func (e *engines) lend(p *v1alpha1.Pool, given access, pollEvery time.Duration) engine.Engine {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.accounts == nil {
		e.accounts, e.current = map[digest]*account{}, map[engineKey]*sharedEngine{}
	}
	maps.DeleteFunc(e.current, func(_ engineKey, s *sharedEngine) bool { return time.Since(s.made) > engineLife })
	maps.DeleteFunc(e.accounts, func(_ digest, a *account) bool { return time.Since(a.used) > accountLife })
	if e.accounts[given.account] == nil {
		e.accounts[given.account] = &account{provider: given.provider()}
	}
	opened := e.accounts[given.account]
	opened.used = time.Now()

	key := engineKey{given.fingerprint, p.Spec.Cluster(), scopeOf(&p.Spec), p.Spec.Context}
	shared := e.current[key]
	if shared == nil || shared.served[p.UID] {
		providers := map[string]pool.Provider{p.Spec.Provider(): opened.provider.Afresh()}
		shared = &sharedEngine{made: time.Now(), served: map[types.UID]bool{}}
		shared.Engine = engine.Share(engine.Engine{Providers: providers, Kubeconfig: given.kubeconfig, PollEvery: pollEvery})
		e.current[key] = shared
	}
	shared.served[p.UID] = true
	return shared.Engine
}

// scopeOf returns the rest of what decides how a provider opens a cluster.
func scopeOf(spec *v1alpha1.PoolSpec) string {
	switch {
	case spec.IBM != nil:
		return spec.IBM.ResourceGroup
	case spec.HyperShift != nil:
		return spec.HyperShift.ClusterNamespace()
	case spec.IONOS != nil:
		// An id changes which pool a name means, for all who share the cluster.
		return spec.IONOS.Via + "/" + spec.IONOS.ID + "/" + cmp.Or(spec.IONOS.Crossplane, &v1alpha1.CrossplaneResource{}).ProviderConfig
	}
	return ""
}
