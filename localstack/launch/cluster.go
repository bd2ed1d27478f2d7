package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// Cluster is several Firns that share a bucket. Unless the settings name one, that is a folder.
type Cluster struct {
	// Nodes holds node i+1 at index i.
	Nodes []*Firn

	binary, dir string
	settings    []string
	wires       *wires // nil unless the network can be cut
}

// NewCluster prepares a cluster of some voters and starts none of them. With
// cuttable, their traffic passes through this process so that Cut can stop it.
func NewCluster(binary, dir string, voters int, cuttable bool, settings ...string) (*Cluster, error) {
	c := &Cluster{binary: binary, dir: dir}
	if cuttable {
		c.wires = newWires()
	}
	var ids []int
	for id := 1; id <= voters; id++ {
		if _, err := c.Add(); err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	c.SetVoters(ids...)
	c.set("bucket.url=file://" + filepath.Join(dir, "bucket"))
	c.set(settings...)
	return c, nil
}

// SetVoters changes controller.quorum.voters for each node's next start.
func (c *Cluster) SetVoters(ids ...int) {
	var list []string
	for _, id := range ids {
		list = append(list, fmt.Sprint(id, "@", c.Nodes[id-1].PeerAddr))
	}
	c.set("controller.quorum.voters=" + strings.Join(list, ","))
}

func (c *Cluster) set(settings ...string) {
	c.settings = override(c.settings, settings)
	for _, f := range c.Nodes {
		f.Set(settings...)
	}
}

// Add prepares a further node with the cluster's settings, which give it no vote. Restart starts it.
func (c *Cluster) Add() (*Firn, error) {
	id := len(c.Nodes) + 1
	f, err := NewFirn(c.binary, filepath.Join(c.dir, fmt.Sprint("node", id)))
	if err != nil {
		return nil, err
	}
	bound, err := f.reservePort()
	if f.PeerAddr = bound; err == nil && c.wires != nil {
		f.PeerAddr, err = c.wires.add(id, bound)
	}
	f.Set(fmt.Sprint("node.id=", id), "listeners=PLAINTEXT://"+f.Addr+",CONTROLLER://"+bound, "advertised.listeners=CONTROLLER://"+f.PeerAddr)
	f.Set(c.settings...)
	c.Nodes = append(c.Nodes, f)
	return f, err
}

// Start starts the given nodes together, or all. Those that are running are restarted.
func (c *Cluster) Start(ctx context.Context, nodes ...*Firn) error {
	if nodes == nil {
		nodes = c.Nodes
	}
	errs := make([]error, len(nodes))
	var starts sync.WaitGroup
	for i, f := range nodes {
		starts.Go(func() { errs[i] = f.Restart(ctx) })
	}
	starts.Wait()
	return errors.Join(errs...)
}

// AwaitHealth returns once `firn cluster status` finds every node up and every partition in sync.
func (c *Cluster) AwaitHealth(ctx context.Context) error {
	return runToEnd(ctx, c.binary, "cluster", "status", "--wait", "--expect", fmt.Sprint(len(c.Nodes)), "--brokers", strings.Join(c.Addrs(), ","))
}

// Addrs returns the Kafka listeners of all nodes.
func (c *Cluster) Addrs() (addrs []string) {
	for _, f := range c.Nodes {
		addrs = append(addrs, f.Addr)
	}
	return addrs
}

// Cut silences the links between the nodes with these ids and all others, as a
// pulled cable does. With none it heals the network. Clients still reach every node.
func (c *Cluster) Cut(ids ...int) { c.wires.cut(slices.Clone(ids)) }

// UntilHealed is the delay of a link that delivers nothing.
const UntilHealed time.Duration = -1

// Hinder delays what one node sends to another, until the next Cut.
func (c *Cluster) Hinder(from, to int, delay time.Duration) { c.wires.hinder(from, to, delay) }

// Close kills every node.
func (c *Cluster) Close() {
	for _, f := range c.Nodes {
		f.Kill()
	}
	if c.wires != nil {
		c.wires.close()
	}
}

// Wipe kills a node and removes its data, as when its machine is replaced.
func (f *Firn) Wipe() error {
	f.Kill()
	return os.RemoveAll(f.DataDir)
}
