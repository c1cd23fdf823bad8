package operator

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/pool"
)

const (
	// engineLife is how long after its making an engine takes on further syncs.
	engineLife = 30 * time.Second
	// accountLife is how long an account that nothing uses keeps its token and its rate limit.
	accountLife = 24 * time.Hour
)

// engines lets the syncs that begin at about one time, over one cluster, share an engine. A provider
// remembers what it looks up, as for one command, so no Pool gets the same engine twice.
type engines struct {
	mu       sync.Mutex
	accounts map[digest]*account
	current  map[engineKey]*sharedEngine
}

type account struct {
	provider pool.Operable
	used     time.Time
}

type engineKey struct {
	access digest
	// cluster and context are as the Pool spells them.
	cluster pool.Ref
	context string
}

type sharedEngine struct {
	engine.Engine
	made   time.Time
	served map[types.UID]bool
}

func (e *engines) get(p *v1alpha1.Pool, given access, options *Options) engine.Engine {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.accounts == nil {
		e.accounts, e.current = map[digest]*account{}, map[engineKey]*sharedEngine{}
	}
	maps.DeleteFunc(e.current, func(_ engineKey, s *sharedEngine) bool { return options.Clock.Since(s.made) > engineLife })
	maps.DeleteFunc(e.accounts, func(_ digest, a *account) bool { return options.Clock.Since(a.used) > accountLife })
	if e.accounts[given.account] == nil {
		e.accounts[given.account] = &account{provider: given.provider()}
	}
	opened := e.accounts[given.account]
	opened.used = options.Clock.Now()

	key := engineKey{given.fingerprint, opened.provider.Locate(&p.Spec), p.Spec.Context}
	shared := e.current[key]
	if shared == nil || shared.served[p.UID] {
		providers := map[string]pool.Provider{p.Spec.Provider(): opened.provider.WithoutCache()}
		shared = &sharedEngine{made: options.Clock.Now(), served: map[types.UID]bool{}}
		shared.Engine = engine.Share(engine.Engine{Providers: providers, Kubeconfig: given.kubeconfig, PollEvery: options.PollEvery, Clock: options.Clock})
		e.current[key] = shared
	}
	shared.served[p.UID] = true
	return shared.Engine
}
