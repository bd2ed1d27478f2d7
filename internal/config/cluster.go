package config

import (
	"cmp"
	"net"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	keyStoreSetting   = "listener.name.controller.ssl.keystore.location"
	trustStoreSetting = "listener.name.controller.ssl.truststore.location"
	minSecretLength   = 16
)

// Cluster says how a node finds and trusts the others.
type Cluster struct {
	// Listener carries all traffic between nodes. It is nil if none is set.
	Listener *Listener
	// Voters are the addresses in controller.quorum.voters by node id, and Seeds
	// those of other nodes in controller.quorum.bootstrap.servers.
	Voters map[int32]string
	Seeds  []string
	// Voter says whether this node asks for a vote, and Lone that it is the only one that may.
	Voter, Lone bool

	// Either Secret or both files are set, unless the listener is on loopback.
	Secret               string
	KeyStore, TrustStore string

	SessionTimeout, ReplicaLag time.Duration
	// RebalanceAfter is how long a broker is up before it gets its partitions back, or 0 for never.
	RebalanceAfter time.Duration
}

func (l *loader) cluster(bound, advertised []endpoint) Cluster {
	l.checkNode()
	id := int32(l.number("node.id"))
	c := Cluster{
		Voters: l.voters(), Seeds: l.seeds(slices.Concat(bound, advertised)),
		Secret: l.text("cluster.secret"), KeyStore: l.text(keyStoreSetting), TrustStore: l.text(trustStoreSetting),
		SessionTimeout: l.duration("broker.session.timeout.ms"), ReplicaLag: l.duration("replica.lag.time.max.ms"),
	}
	if l.text("auto.leader.rebalance.enable") == "true" {
		c.RebalanceAfter = time.Duration(l.number("leader.imbalance.check.interval.seconds")) * time.Second
	}
	own, listed := c.Voters[id]
	c.Lone = len(c.Seeds) == 0 && (len(c.Voters) == 0 || len(c.Voters) == 1 && listed)
	c.Voter = c.Lone || listed
	if !l.valid("node.id", "listeners", "advertised.listeners", "controller.quorum.voters", "controller.quorum.bootstrap.servers", "cluster.secret") {
		return c
	}
	if c.Voter && !slices.Contains(items(l.text("process.roles")), "controller") {
		l.refuse("process.roles", "this node is a voter, so it needs the controller role too; or name only other nodes in controller.quorum.voters")
	}
	if (c.KeyStore == "") != (c.TrustStore == "") || c.KeyStore != "" && c.Secret != "" {
		l.refuse(keyStoreSetting, "give either this together with %s, or cluster.secret", trustStoreSetting)
	}

	i := slices.IndexFunc(bound, l.isController)
	if i < 0 {
		if !c.Lone {
			l.refuse("listeners", "a node of a cluster needs a listener for traffic between nodes; add one such as CONTROLLER://%s", cmp.Or(own, "HOST:9093"))
		}
		return c
	}
	c.Listener = l.controllerListener(c, bound[i], advertised, own)
	return c
}

// controllerListener never leaves loopback without a way to tell nodes from strangers.
func (l *loader) controllerListener(c Cluster, e endpoint, advertised []endpoint, ownVoter string) *Listener {
	secured := c.Secret != "" || c.KeyStore != ""
	public, named := find(advertised, e.name)
	if host, port, err := splitAddress(ownVoter); !named && err == nil {
		public = endpoint{e.name, host, port}
	} else if !named {
		public = e
	}
	switch {
	case secured:
	case l.protocol(e) == "SSL":
		l.refuse("listeners", "%s uses SSL; set cluster.secret, or %s and %s", e.name, keyStoreSetting, trustStoreSetting)
	case isLoopback(e.host):
	case c.Lone:
		e.host, public = "127.0.0.1", endpoint{e.name, "127.0.0.1", e.port}
		l.note("listener %s is bound to loopback only; for other machines to join, set cluster.secret or give it certificates", e.name)
	default:
		l.refuse("listeners", "%s://%s would let anyone who can reach it act as a node; set cluster.secret to one random text on all nodes, or give it certificates with %s",
			e.name, e.address(), keyStoreSetting)
	}
	return &Listener{Name: e.name, Address: e.address(), AdvertisedHost: l.publicHost("advertised.listeners", public), AdvertisedPort: public.port}
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func (l *loader) checkNode() {
	if !slices.Contains(items(l.text("process.roles")), "broker") {
		l.refuse("process.roles", "every Firn node is a broker; use broker,controller or remove the setting")
	}
	if other, ok := l.given["broker.id"]; ok && l.valid("node.id") && l.chosen["node.id"].key == "node.id" && l.chosen["node.id"].rank == other.rank {
		// To Kafka, broker.id=-1 means unset.
		if text, _ := unwrap(other.text, kind{}); text != "-1" && text != l.text("node.id") {
			l.reject(other, "disagrees with node.id=%s; keep one of them", l.text("node.id"))
		}
	}
}

func (l *loader) voters() (voters map[int32]string) {
	const setting = "controller.quorum.voters"
	for _, item := range items(l.text(setting)) {
		digits, address, _ := strings.Cut(item, "@")
		id, idErr := int32From(0).parse(digits)
		host, port, err := splitAddress(address)
		repeated := false
		for other, at := range voters {
			repeated = repeated || int64(other) == number(id) || at == address
		}
		if idErr != nil || err != nil || host == "" || port == 0 || repeated {
			l.refuse(setting, "%s: each voter needs an id, a host and a port, and may be named once", item)
			delete(l.values, setting)
			return nil
		}
		if voters == nil {
			voters = map[int32]string{}
		}
		voters[int32(number(id))] = address
	}
	return voters
}

// seeds has no ids to go by, so it compares addresses with the node's own endpoints.
func (l *loader) seeds(own []endpoint) (others []string) {
	hostname, _ := os.Hostname() // Without it, fewer addresses pass as this node's.
	for _, server := range items(l.text("controller.quorum.bootstrap.servers")) {
		host, port, _ := splitAddress(server)
		here := func(e endpoint) bool {
			everywhere := e.host == "" || net.ParseIP(e.host).IsUnspecified()
			return l.isController(e) && e.port == port && (strings.EqualFold(host, e.host) || everywhere && (isLoopback(host) || strings.EqualFold(host, hostname)) ||
				strings.EqualFold(host, "localhost") && isLoopback(e.host))
		}
		if !slices.ContainsFunc(own, here) {
			others = append(others, server)
		}
	}
	return others
}
