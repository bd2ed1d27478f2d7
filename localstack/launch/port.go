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

// reservePort finds a free TCP port for the process and returns its address.
//
// The child binds the port later, and again after each restart. To keep other
// test binaries off it meanwhile, we hold the UDP port of the same number as a
// machine-wide lock. It is freed when the Process is garbage collected.
func (p *Process) reservePort() (string, error) {
	var err error
	for range portAttempts {
		addr := fmt.Sprintf("127.0.0.1:%d", firstPort+rand.IntN(portCount))
		var lock net.PacketConn
		if lock, err = net.ListenPacket("udp", addr); err != nil {
			continue
		}
		if err = checkFree(addr); err != nil {
			lock.Close()
			continue
		}
		p.portLocks = append(p.portLocks, lock)
		return addr, nil
	}
	return "", fmt.Errorf("find a free port for %s in %d attempts: %w", p.name, portAttempts, err)
}

func checkFree(addr string) error {
	probe, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	return probe.Close()
}
