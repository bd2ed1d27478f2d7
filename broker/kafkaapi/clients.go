package kafkaapi

import (
	"fmt"
	"net/netip"
	"sync"

	"firn/broker/auth"
	"firn/internal/config"
	"firn/meta"
)

// clients knows the open connections, to bound them and to end those of deleted users.
type clients struct {
	limits config.Limits

	mu       sync.Mutex
	count    int
	byHost   map[netip.Addr]int
	loggedIn map[*conn]auth.Caller
}

func newClients(limits config.Limits) *clients {
	return &clients{limits: limits, byHost: map[netip.Addr]int{}, loggedIn: map[*conn]auth.Caller{}}
}

func (cs *clients) admit(host netip.Addr) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	switch {
	case cs.count >= cs.limits.Connections:
		return fmt.Errorf("max.connections is %d", cs.limits.Connections)
	case cs.byHost[host] >= cs.limits.ConnectionsPerAddress:
		return fmt.Errorf("max.connections.per.ip is %d", cs.limits.ConnectionsPerAddress)
	}
	cs.count++
	cs.byHost[host]++
	return nil
}

func (cs *clients) forget(c *conn) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.count--
	if cs.byHost[c.who.Host]--; cs.byHost[c.who.Host] == 0 {
		delete(cs.byHost, c.who.Host)
	}
	delete(cs.loggedIn, c)
}

// noteLogin fails if the user was deleted during the login.
func (cs *clients) noteLogin(c *conn) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.loggedIn[c] = c.who; !c.who.Current(c.access()) {
		return auth.ErrCredentials
	}
	return nil
}

func (s *Server) access() *meta.Access { return s.Meta.View().Access }

func (s *Server) endDeletedUsers() {
	var seen *meta.Access
	for {
		v, outdated := s.Meta.Watch()
		if v.Access != seen {
			seen = v.Access
			s.clients.mu.Lock()
			for c, who := range s.clients.loggedIn {
				if !who.Current(s.access()) {
					c.cut()
				}
			}
			s.clients.mu.Unlock()
		}
		select {
		case <-outdated:
		case <-s.running.Done():
			return
		}
	}
}
