package launch

import (
	"bufio"
	"encoding/json"
	"io"
	"net"
	"slices"
	"sync"
	"time"
)

// wires relay the traffic between nodes. They learn who is calling from the
// first line of a connection, so they work only without TLS.
type wires struct {
	mu        sync.Mutex
	changed   *sync.Cond
	isolated  []int
	hindered  map[[2]int]time.Duration // by sender and receiver
	closed    bool
	listeners []net.Listener
}

func newWires() *wires {
	w := &wires{hindered: map[[2]int]time.Duration{}}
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
	pass := func(to io.Writer, from io.Reader, sender, receiver int) {
		_, _ = io.Copy(gate{to, func() { w.await(sender, receiver) }}, from)
		w.await(sender, receiver)
		ended <- struct{}{}
	}
	if _, err := callee.Write(line); err == nil {
		go pass(callee, in, greeting.From, id)
		go pass(caller, callee, id, greeting.From)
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

func (w *wires) await(from, to int) {
	link := [2]int{from, to}
	w.mu.Lock()
	for !w.closed && (w.hindered[link] == UntilHealed || slices.Contains(w.isolated, from) != slices.Contains(w.isolated, to)) {
		w.changed.Wait()
	}
	delay := w.hindered[link]
	w.mu.Unlock()
	time.Sleep(delay)
}

func (w *wires) hinder(from, to int, delay time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hindered[[2]int{from, to}] = delay
}

func (w *wires) cut(ids []int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.isolated = ids
	clear(w.hindered)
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
