package config

import (
	"errors"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A Listener is a port to accept connections on.
type Listener struct {
	Name string
	// Address is for net.Listen. Its port may be 0.
	Address        string
	AdvertisedHost string
	// AdvertisedPort is 0 to advertise the port that was bound.
	AdvertisedPort int32
	// TLS is nil if the listener does not encrypt, and Mechanisms if it has no SASL.
	TLS        *TLS
	Mechanisms []string
}

// An endpoint is one NAME://host:port.
type endpoint struct {
	name, host string
	port       int32
}

func (e endpoint) address() string { return net.JoinHostPort(e.host, strconv.Itoa(int(e.port))) }

func splitAddress(address string) (host string, port int32, err error) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, errors.New("must have the form host:port")
	}
	n, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return "", 0, errors.New("the port must be a number from 0 to 65535")
	}
	return host, int32(n), nil
}

func bindAddress() kind {
	k := shaped("host:port", hostPortPattern)
	shape := k.parse
	k.accepts += ", or empty"
	k.parse = func(text string) (string, error) {
		if text == "" {
			return "", nil
		}
		if _, err := shape(text); err != nil {
			return "", err
		}
		_, _, err := splitAddress(text)
		return text, err
	}
	return k
}

// endpoints reads listeners or advertised.listeners. If it refuses the list, the setting is no longer valid.
func (l *loader) endpoints(setting string) []endpoint {
	var all []endpoint
	for _, item := range items(l.text(setting)) {
		name, address, _ := strings.Cut(item, "://")
		name = strings.ToUpper(name)
		host, port, err := splitAddress(address)
		if _, taken := find(all, name); taken {
			err = errors.New("each listener needs a name of its own")
		}
		if err != nil {
			l.refuse(setting, "%s: %v", item, err)
			delete(l.values, setting)
			return nil
		}
		all = append(all, endpoint{name, host, port})
	}
	return all
}

func find(all []endpoint, name string) (endpoint, bool) {
	if i := slices.IndexFunc(all, func(e endpoint) bool { return e.name == name }); i >= 0 {
		return all[i], true
	}
	return endpoint{}, false
}

// listeners returns those for clients.
func (l *loader) listeners(bound, advertised []endpoint) []Listener {
	if !l.valid("listeners", "advertised.listeners", "listener.security.protocol.map", "controller.listener.names") {
		return nil
	}
	for _, e := range advertised {
		if _, ok := find(bound, e.name); !ok && !l.isController(e) {
			l.refuse("advertised.listeners", "%s is not one of the listeners; add it there or remove it here", e.name)
		}
	}
	var out []Listener
	for i, e := range bound {
		l.checkProtocol(e)
		if e.port != 0 && slices.ContainsFunc(bound[:i], func(o endpoint) bool { return o.address() == e.address() }) {
			l.refuse("listeners", "%s is used twice; give each listener its own port", e.address())
		}
		if l.isController(e) {
			continue
		}
		public, ok := find(advertised, e.name)
		setting := "advertised.listeners"
		if !ok {
			public, setting = e, "listeners"
		}
		out = append(out, Listener{Name: e.name, Address: e.address(), AdvertisedHost: l.publicHost(setting, public), AdvertisedPort: public.port})
		l.secure(&out[len(out)-1], e)
	}
	if len(out) == 0 {
		l.refuse("listeners", "has no listener for clients; add one such as PLAINTEXT://127.0.0.1:9092")
	}
	return out
}

func (l *loader) isController(e endpoint) bool {
	return slices.Contains(items(strings.ToUpper(l.text("controller.listener.names"))), e.name)
}

func (l *loader) protocol(e endpoint) string {
	protocol := e.name
	if l.isController(e) {
		protocol = "PLAINTEXT"
	}
	for _, item := range items(strings.ToUpper(l.text("listener.security.protocol.map"))) {
		if name, mapped, _ := strings.Cut(item, ":"); strings.TrimSpace(name) == e.name {
			protocol = strings.TrimSpace(mapped)
		}
	}
	return protocol
}

func (l *loader) checkProtocol(e endpoint) {
	switch protocol := l.protocol(e); protocol {
	case "PLAINTEXT", "SSL":
	case "SASL_SSL", "SASL_PLAINTEXT":
		if l.isController(e) {
			l.refuse("listeners", "%s uses %s, and nodes do not log in by SASL; map it to SSL and set cluster.secret", e.name, protocol)
		}
	default:
		l.refuse("listeners", "%s has no known protocol; name it after one, or put the like of %[1]s:SASL_SSL in listener.security.protocol.map", e.name)
	}
}

func (l *loader) publicHost(setting string, e endpoint) string {
	if net.ParseIP(e.host).IsUnspecified() {
		l.refuse(setting, "clients cannot be told to connect to %s; set advertised.listeners=%s://HOST:%d with a host that they can reach", e.host, e.name, e.port)
	}
	if e.host != "" {
		return e.host
	}
	host, err := os.Hostname()
	if err != nil {
		l.refuse(setting, "cannot find this machine's name (%v); give %s a host in advertised.listeners", err, e.name)
	}
	return host
}

func (l *loader) httpHosts(listeners []Listener) []string {
	hosts := items(l.text("http.allowed.hosts"))
	for _, listener := range listeners {
		hosts = append(hosts, listener.AdvertisedHost)
	}
	bound, _, _ := splitAddress(l.text("http.listener"))
	return append(hosts, bound)
}
