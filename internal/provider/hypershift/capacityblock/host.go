package capacityblock

import (
	"context"

	"poolwright.dev/poolwright/api/v1alpha1"
)

// Market is a provider that sells Capacity Blocks. Embedding *Accounts makes one.
type Market interface {
	EC2(ctx context.Context, region string) (*Account, error)
}

// Host is a cluster whose pools can run on Capacity Blocks. The blocks commands ask a pool's
// cluster for it.
type Host interface {
	// Blocks says where a pool gets its capacity. It searches for no offerings.
	Blocks(context.Context, *v1alpha1.Pool) (Site, error)
}

// Site is a pool as EC2 sees it.
type Site struct {
	Buyer *Buyer
	// Order always has its Cluster, Pool, InstanceType, Count and Zone. The rest, Request included,
	// is empty unless the Pool has a capacityBlock.
	Order Order
	// ReservationID is the one that the Pool names, if it names one.
	ReservationID string
}
