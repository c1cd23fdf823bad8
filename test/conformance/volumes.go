package conformance

import (
	"slices"

	"poolwright.dev/poolwright/test/rig"
)

// keepData gives each node of a pool a bound local volume that no pod mounts, and returns their names.
func (t *trial) keepData(pool string) (volumes []string) {
	for _, node := range t.nodesOf(pool) {
		volumes = append(volumes, t.BindLocal(node))
	}
	t.readsBefore, t.writesBefore = t.Calls()
	return volumes
}

// wantVolumesToBlock runs commands that would each destroy a machine with a local volume.
func (t *trial) wantVolumesToBlock(lines ...[]string) {
	t.T.Helper()
	for _, line := range lines {
		t.Must(3, append(line, "--allow-pending"), "local volume data-", "--delete-local-volumes")
	}
	t.wantNoWrites()
}

func (t *trial) localVolumes() {
	t.Seed(oldName, 4)
	volumes := t.keepData(oldName)
	onElder := func(command string) []string { return rig.Line(command+" --yes"+t.cluster, oldName) }
	t.wantVolumesToBlock(onElder("scale --size 2"), onElder("delete"), t.apply(t.successor()), onElder("roll"))
	t.Must(0, rig.Line("rollout abort"+t.cluster))
	t.Must(0, onElder("delete --dry-run --delete-local-volumes"), volumes...)
	t.Must(0, onElder("delete --delete-local-volumes"))
	t.wantGone(oldName)
}

func (t *trial) listedLocalVolumes() {
	t.occupyListed()
	volumes, removal := t.keepData(poolName), t.World.(Lister).Removal(t.nodeNames()[0])
	t.wantVolumesToBlock(slices.Clone(removal))
	// An update in place keeps the disks.
	t.Must(0, rig.Line("roll --dry-run -f", t.PoolFile(poolName, t.Spec(2))))
	t.Must(0, append(removal, "--delete-local-volumes"), volumes[0])
	if removed := t.Tally().Removed; removed != 1 {
		t.T.Errorf("%d machines were removed", removed)
	}
}
