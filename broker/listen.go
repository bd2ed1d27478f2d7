package broker

import (
	"cmp"
	"fmt"
	"net"

	"firn/internal/config"
	"firn/meta"
)

// listen binds the listeners for clients, unless it has already, and notes what they advertise.
func (b *Broker) listen() (err error) {
	for _, l := range b.cfg.Listeners {
		if b.listeners[l.Name] != nil {
			continue
		}
		if b.listeners[l.Name], b.endpoints[l.Name], err = b.bind(l); err != nil {
			return err
		}
	}
	return nil
}

func (b *Broker) bind(l config.Listener) (net.Listener, meta.Endpoint, error) {
	listener, err := net.Listen("tcp", l.Address)
	if err != nil {
		return nil, meta.Endpoint{}, fmt.Errorf("cannot open the listener %s; free its address or set listeners: %w", l.Name, err)
	}
	b.onStop(infallible(func() { _ = listener.Close() })) // its server has closed it if the start got that far
	b.logger.Info("listening", "listener", l.Name, "address", listener.Addr())
	return listener, meta.Endpoint{Host: l.AdvertisedHost, Port: cmp.Or(l.AdvertisedPort, int32(listener.Addr().(*net.TCPAddr).Port))}, nil
}
