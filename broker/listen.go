package broker

import (
	"cmp"
	"fmt"
	"net"

	"firn/meta"
)

// listen binds the Kafka listeners by name, and notes what they advertise.
func (b *Broker) listen() (map[string]net.Listener, error) {
	b.self = meta.Broker{ID: b.cfg.NodeID, Rack: b.cfg.Rack, Endpoints: map[string]meta.Endpoint{}}
	listeners := map[string]net.Listener{}
	for _, l := range b.cfg.Listeners {
		listener, err := net.Listen("tcp", l.Address)
		if err != nil {
			return nil, fmt.Errorf("cannot open the listener %s; free its address or set listeners: %w", l.Name, err)
		}
		b.onStop(infallible(func() { _ = listener.Close() })) // the server has closed it if the start got that far
		listeners[l.Name] = listener
		b.self.Endpoints[l.Name] = meta.Endpoint{Host: l.AdvertisedHost, Port: cmp.Or(l.AdvertisedPort, int32(listener.Addr().(*net.TCPAddr).Port))}
		b.logger.Info("listening", "listener", l.Name, "address", listener.Addr())
	}
	return listeners, nil
}
