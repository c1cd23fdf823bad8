package capacityblock

// Site is a pool as EC2 sees it.
type Site struct {
	Buyer *Buyer
	// Order always has its Cluster, Pool, InstanceType, Count and Zone. The rest, Request included,
	// is empty unless the Pool has a capacityBlock.
	Order Order
	// ReservationID is the one that the Pool names, if it names one.
	ReservationID string
}
