package launch

import (
	"bufio"
	"encoding/json"
	"io"
	"net"
	"slices"
	"sync"
)

// wires relay the traffic between nodes. They learn who is calling from the
// first line of a connection, so they work only without TLS.
type wires struct {
	mu        sync.Mutex
	changed   *sync.Cond
	isolated  []int
	closed    bool
	listeners []net.Listener
}

func newWires() *wires {
	w := &wires{}
	w.changed = sync.NewCond(&w.mu)
	return w
}

// add returns the address that stands in for a node's.
func (w *wires) add(id int, target string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	w.listeners = append(w.listeners, listener)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go w.relay(conn, id, target) // it ends with either node
		}
	}()
	return listener.Addr().String(), nil
}

func (w *wires) relay(caller net.Conn, id int, target string) {
	defer caller.Close()
	in := bufio.NewReader(caller)
	line, err := in.ReadBytes('\n')
	var greeting struct{ From int }
	if err != nil || json.Unmarshal(line, &greeting) != nil {
		return
	}
	w.await(greeting.From, id)
	callee, err := net.Dial("tcp", target)
	if err != nil {
		_, _ = io.WriteString(caller, `{"refusal":"its port is closed","gone":true}`+"\n") // what a refused connection would say
		return
	}
	defer callee.Close()
	ended := make(chan struct{}, 2)
	pass := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(gate{to, func() { w.await(greeting.From, id) }}, from)
		w.await(greeting.From, id)
		ended <- struct{}{}
	}
	if _, err := callee.Write(line); err == nil {
		go pass(callee, in)
		go pass(caller, callee)
		<-ended
	}
}

// gate holds bytes back and loses none, as TCP does across an outage.
type gate struct {
	io.Writer
	await func()
}

func (g gate) Write(p []byte) (int, error) {
	g.await()
	return g.Writer.Write(p)
}

func (w *wires) await(a, b int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for !w.closed && slices.Contains(w.isolated, a) != slices.Contains(w.isolated, b) {
		w.changed.Wait()
	}
}

func (w *wires) cut(ids []int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.isolated = ids
	w.changed.Broadcast()
}

func (w *wires) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	w.changed.Broadcast()
	for _, listener := range w.listeners {
		listener.Close()
	}
}
