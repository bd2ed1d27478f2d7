package broker

import (
	"firn/meta"
	"firn/tiering"
)

// Meta lets a test make the controller's decisions.
func (b *Broker) Meta() *meta.Store { return b.meta }

// Logs lets a test look at each replica, and roll it.
func (b *Broker) Logs() *tiering.Store { return b.logs }
