package ibm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/view"
)

const (
	stateDeployed = "deployed"
	stateDeleting = "deleting"
	stateDeleted  = "deleted"
)

func (l lifecycle) leaving() bool {
	return l.DesiredState == stateDeleted || l.ActualState == stateDeleting || l.ActualState == stateDeleted
}

// state leaves health aside, since IBM marks down a worker for being cordoned.
func (w *workerReply) state() view.MachineState {
	switch l := w.Lifecycle; {
	case l.ActualState == stateDeleted:
		return view.MachineGone
	case l.PendingOperation != "" || l.leaving() && l.ActualState != "delete_failed":
		return view.MachineBusy
	case strings.HasSuffix(l.ActualState, "_failed"):
		return view.MachineFailed
	case l.ActualState != stateDeployed:
		return view.MachineBusy
	}
	return view.MachineRunning
}

// starting reports whether the worker is on its way up for the first time.
func (w *workerReply) starting() bool {
	state := w.Lifecycle.ActualState
	return slices.Contains([]string{"", "provision_pending", "provisioning", "provisioned", "deploying"}, state) ||
		state == stateDeployed && (w.Health.State == "" || w.Health.State == "pending")
}

func (w *workerReply) status() string {
	status, detail := w.Lifecycle.ActualState, w.Lifecycle.Message
	switch {
	case status == stateDeployed && w.Lifecycle.PendingOperation != "":
		status = w.Lifecycle.PendingOperation
	case status == stateDeployed && w.Health.State != "":
		status, detail = w.Health.State, w.Health.Message
	}
	if detail == "" || detail == "Ready" {
		return status
	}
	return status + ": " + strings.TrimSuffix(detail, ".")
}

// version names all that an update changes.
func (w *workerReply) version() string {
	return strings.TrimSpace(w.Version.Actual + " " + w.Lifecycle.OperatingSystem)
}

// outdated reports whether an update would change the worker, or a reload, which keeps its minor version.
func (w *workerReply) outdated(poolSystem string, reload bool) bool {
	actual, target := w.Version.Actual, w.Version.Target
	if system := w.Lifecycle.OperatingSystem; actual != "" && system != "" && poolSystem != "" && system != poolSystem {
		return true
	}
	return actual != "" && target != "" && actual != target && (!reload || minorOf(actual) == minorOf(target))
}

func (w *workerReply) address() (address string) {
	for _, network := range w.Interfaces {
		if network.Primary || address == "" {
			address = network.Address
		}
	}
	return address
}

// machine converts a worker of a pool, which is the zero value for a stand-alone worker.
func (c *cluster) machine(w *workerReply, of poolReply, reload bool) pool.Machine {
	labels := c.bornWith(w.PoolName, w.Flavor, w.Zone, of.Labels)
	labels[poolIDLabel] = w.PoolID
	return pool.Machine{
		Machine: view.Machine{
			ID: w.ID, Pool: w.PoolID, Group: w.PoolID + "/" + w.Zone, Labels: labels, State: w.state(), Status: w.status(),
			Version: w.version(), Outdated: w.outdated(of.OperatingSystem, reload), Address: w.address(), Leaving: w.Lifecycle.leaving(),
		},
		Zone: w.Zone, Starting: w.starting(), Release: w.Version.Actual, Target: w.Version.Target,
		Healthy: slices.Contains([]string{"normal", "warning", "unsupported"}, w.Health.State),
	}
}

// removalOrder is the order in which IBM documents that a shrink takes workers. The documents leave
// out reload_pending, which is ranked here with the reload that follows it.
func removalOrder(a, b workerReply) int {
	states := []string{"provision_failed", "deploy_failed", stateDeleting, "provision_pending", "provisioning", "deploying",
		"provisioned", "reloading_failed", "reload_failed", "reloading", "reload_pending", stateDeployed}
	healths := []string{"critical", "warning", "pending", "unsupported", "normal"}
	return cmp.Or(
		cmp.Compare(slices.Index(states, a.Lifecycle.ActualState), slices.Index(states, b.Lifecycle.ActualState)),
		cmp.Compare(slices.Index(healths, a.Health.State), slices.Index(healths, b.Health.State)),
		slices.Compare(numbersOf(a.Version.Actual), numbersOf(b.Version.Actual)),
		strings.Compare(a.ID, b.ID),
	)
}

// numbersOf reads a version such as 4.21.40_1540_openshift.
func numbersOf(version string) []int {
	var numbers []int
	for digits := range strings.FieldsFuncSeq(version, func(r rune) bool { return r < '0' || r > '9' }) {
		number, _ := strconv.Atoi(digits)
		numbers = append(numbers, number)
	}
	return numbers
}

func minorOf(version string) (minor [2]int) {
	copy(minor[:], numbersOf(version))
	return minor
}
