package toy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"poolwright.dev/poolwright/sandbox/machine"
)

// Clouds holds a *Cloud for each cluster's name.
var Clouds sync.Map

// ErrUnavailable is the error of a call that failed, or whose reply was lost.
var ErrUnavailable = errors.New("the toy cloud did not answer")

// Cloud keeps groups of servers, which register as Nodes. A shrink removes a group's first servers.
type Cloud struct {
	sync.Mutex
	Kube   kubernetes.Interface
	Groups map[string]*Group
	// Intercept, if set, sees each call first, and carries it out or not.
	Intercept func(name string, write bool, do func() error) error
	// Broken makes new servers fail.
	Broken bool

	Reads, Writes, Created, Added, Replaced, Removed int
	Undrained                                        []string
	serial                                           int
}

// Group is a pool.
type Group struct {
	Name, Flavor string
	Labels       map[string]string
	Taints       []corev1.Taint
	Servers      []Server
}

// Server is a machine.
type Server struct {
	ID          string
	Old, Broken bool
}

func (c *Cloud) call(name string, write bool, do func() error) error {
	c.Lock()
	defer c.Unlock()
	if write {
		c.Writes++
	} else {
		c.Reads++
	}
	if c.Intercept != nil {
		return c.Intercept(name, write, do)
	}
	return do()
}

// List returns the groups.
func (c *Cloud) List() (groups []Group, err error) {
	err = c.call("list", false, func() error {
		for _, name := range slices.Sorted(maps.Keys(c.Groups)) {
			g := *c.Groups[name]
			g.Servers = slices.Clone(g.Servers)
			groups = append(groups, g)
		}
		return nil
	})
	return groups, err
}

// Create makes a group.
func (c *Cloud) Create(g Group, size int) error {
	return c.call("create "+g.Name, true, func() error {
		c.Created++
		c.Groups[g.Name] = &g
		return c.SetSize(&g, size)
	})
}

// Relabel gives a group and its Nodes other labels and taints.
func (c *Cloud) Relabel(name string, wanted map[string]string, taints []corev1.Taint) error {
	return c.call("relabel "+name, true, func() error { return c.SetMetadata(c.Groups[name], wanted, taints) })
}

// Resize adds or removes servers.
func (c *Cloud) Resize(name string, size int) error {
	return c.call("resize "+name, true, func() error { return c.SetSize(c.Groups[name], size) })
}

// Delete removes a group.
func (c *Cloud) Delete(name string) error {
	return c.call("delete "+name, true, func() error {
		defer delete(c.Groups, name)
		return c.SetSize(c.Groups[name], 0)
	})
}

// Replace puts a new server in the place of one, unless that is gone.
func (c *Cloud) Replace(name, id string) error {
	return c.call("replace "+id, true, func() error {
		g := c.Groups[name]
		at := slices.IndexFunc(g.Servers, func(s Server) bool { return s.ID == id })
		if at < 0 {
			return nil
		}
		c.Replaced++
		return errors.Join(c.remove(g, at), c.add(g))
	})
}

// SetSize is Resize for a caller that holds the lock.
func (c *Cloud) SetSize(g *Group, size int) (err error) {
	for ; err == nil && len(g.Servers) > size; c.Removed++ {
		err = c.remove(g, 0)
	}
	for ; err == nil && len(g.Servers) < size; c.Added++ {
		err = c.add(g)
	}
	return err
}

// SetMetadata is Relabel for a caller that holds the lock.
func (c *Cloud) SetMetadata(g *Group, wanted map[string]string, taints []corev1.Taint) (err error) {
	nodes := c.Kube.CoreV1().Nodes()
	for _, s := range g.Servers {
		err = errors.Join(err, retry.RetryOnConflict(retry.DefaultRetry, func() error {
			node, err := nodes.Get(context.Background(), s.ID, metav1.GetOptions{})
			if err != nil {
				return err
			}
			maps.DeleteFunc(node.Labels, func(key, _ string) bool { return g.Labels[key] != "" })
			maps.Copy(node.Labels, wanted)
			node.Spec.Taints = append(slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(g.Taints, t) }), taints...)
			_, err = nodes.Update(context.Background(), node, metav1.UpdateOptions{})
			return err
		}))
	}
	g.Labels, g.Taints = wanted, taints
	return err
}

func (c *Cloud) add(g *Group) error {
	c.serial++
	s := Server{ID: fmt.Sprint("server-", c.serial), Broken: c.Broken}
	if g.Servers = append(g.Servers, s); s.Broken {
		return nil
	}
	return machine.Register(context.Background(), c.Kube, machine.Spec{
		Name: s.ID, ProviderID: "toy://" + s.ID, Labels: labels.Merge(g.Labels, map[string]string{poolLabel: g.Name}), Taints: g.Taints,
	})
}

func (c *Cloud) remove(g *Group, at int) error {
	id := g.Servers[at].ID
	g.Servers = slices.Delete(g.Servers, at, at+1)
	pods, err := c.Kube.CoreV1().Pods("").List(context.Background(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + id})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		c.Undrained = append(c.Undrained, pod.Name)
	}
	return machine.Remove(context.Background(), c.Kube, id)
}
