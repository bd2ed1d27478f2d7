package config

import (
	"net"
	"os"
	"slices"
	"strings"
)

// Starting alone when told to join others would fork the cluster's history.
const aloneOnly = "and clusters of several nodes are not supported yet; remove the setting to run this node alone"

func (l *loader) checkClusterOfOne() {
	if !slices.Contains(items(l.text("process.roles")), "broker") {
		l.refuse("process.roles", "every Firn node is a broker; use broker,controller or remove the setting")
	}
	if !l.valid("node.id") {
		return
	}
	id := l.number("node.id")
	if other, ok := l.given["broker.id"]; ok && l.chosen["node.id"].key == "node.id" && l.chosen["node.id"].rank == other.rank {
		// To Kafka, broker.id=-1 means unset.
		if text, _ := unwrap(other.text, kind{}); text != "-1" && text != l.text("node.id") {
			l.reject(other, "disagrees with node.id=%d; keep one of them", id)
		}
	}
	for _, voter := range items(l.text("controller.quorum.voters")) {
		if voterID, _, _ := strings.Cut(voter, "@"); number(voterID) != id {
			l.refuse("controller.quorum.voters", "%s is not this node (node.id=%d), %s", voter, id, aloneOnly)
			return
		}
	}
}

// checkBootstrapServers has no ids to go by, so it compares addresses with the node's own endpoints.
func (l *loader) checkBootstrapServers(own []endpoint) {
	hostname, _ := os.Hostname() // Without it, fewer addresses pass as this node's.
	hosts := []string{"localhost", strings.ToLower(hostname)}
	var ports []int32
	for _, e := range own {
		hosts = append(hosts, strings.ToLower(e.host))
		if l.isController(e) {
			ports = append(ports, e.port)
		}
	}
	for _, server := range items(l.text("controller.quorum.bootstrap.servers")) {
		host, port, err := splitAddress(strings.ToLower(server))
		here := slices.Contains(hosts, host) || net.ParseIP(host).IsLoopback()
		if err != nil || !here || !slices.Contains(ports, port) {
			l.refuse("controller.quorum.bootstrap.servers", "%s is not this node's controller listener, %s", server, aloneOnly)
			return
		}
	}
}
