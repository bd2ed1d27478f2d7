package launch

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// Servers take ports below the kernel's ephemeral range, so that no outgoing
// connection or ":0" listener can take one while its server is down.
const (
	firstPort    = 20000
	portCount    = 12000
	portAttempts = 200
)

// ReservePort finds a free TCP port on loopback and returns its address.
//
// A server binds the port later, and again after each restart. To keep other
// test binaries off it meanwhile, we hold the UDP port of the same number as a
// machine-wide lock. It is freed when it is closed or garbage collected.
func ReservePort() (addr string, lock net.PacketConn, err error) {
	for range portAttempts {
		addr = fmt.Sprintf("127.0.0.1:%d", firstPort+rand.IntN(portCount))
		if lock, err = net.ListenPacket("udp", addr); err != nil {
			continue
		}
		if err = checkFree(addr); err == nil {
			return addr, lock, nil
		}
		lock.Close()
	}
	return "", nil, fmt.Errorf("find a free port in %d attempts: %w", portAttempts, err)
}

// reservePort keeps a port for as long as the Process is reachable.
func (p *Process) reservePort() (string, error) {
	addr, lock, err := ReservePort()
	if err != nil {
		return "", fmt.Errorf("%s: %w", p.name, err)
	}
	p.portLocks = append(p.portLocks, lock)
	return addr, nil
}

func checkFree(addr string) error {
	probe, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	return probe.Close()
}
