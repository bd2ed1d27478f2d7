// Package rig is what the campaign builds into a broker so that it can fail the
// disk, cut the power and move the clock. No released binary has it.
package rig

import (
	"encoding/json"
	"fmt"
	"os"
	"sync/atomic"
	"time"
)

// Orders are what a node's surroundings are like. They outlast its processes.
type Orders struct {
	// Skew is added to the time of day. As with a real jump, timers do not notice.
	Skew            time.Duration
	Full, FailSyncs bool
	// PowerCut, unless zero, is when the process dies and its disk forgets. Seed decides what.
	PowerCut time.Time
	Seed     uint64
}

const pollInterval = 25 * time.Millisecond

var orders atomic.Value

func current() Orders {
	o, _ := orders.Load().(Orders)
	return o
}

func ordersPath(dataDir string) string { return dataDir + ".orders" }

// Armed is the path of a file that exists once a process follows orders.
func Armed(dataDir string, pid int) string { return fmt.Sprint(dataDir, ".armed.", pid) }

// Give hands the orders to the node that has a data folder.
func (o Orders) Give(dataDir string) error {
	data, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return os.WriteFile(ordersPath(dataDir), data, 0o644)
}

func readOrders(dataDir string) Orders {
	var o Orders
	if data, err := os.ReadFile(ordersPath(dataDir)); err == nil && json.Unmarshal(data, &o) == nil { // or it is being written
		orders.Store(o)
	}
	return current()
}

// Skew is for each conversion of a time to Unix milliseconds, and Time undoes it.
func Skew() time.Duration { return current().Skew }

// Time stands in for time.UnixMilli.
func Time(ms int64) time.Time { return time.UnixMilli(ms).Add(-Skew()) }
