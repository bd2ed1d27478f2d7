package peer

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	callService  = "call"
	maxCallBytes = 64 << 20
	idleCalls    = 64
)

var errNotServing = errors.New("the node is starting or stopping")

// Method names a call, and fixes its types. Calls are JSON over HTTP.
type Method[Request, Response any] string

type handler struct {
	local  any // the function itself
	remote func(context.Context, io.Reader) (any, error)
}

// Error is an error on its way between nodes. Only its text and its Kafka code arrive.
type Error struct {
	Code int16  `json:"code,omitempty"`
	Text string `json:"text"`
}

// Pack returns nil for nil.
func Pack(err error) *Error {
	if err == nil {
		return nil
	}
	packed := &Error{Text: err.Error()}
	if known, ok := errors.AsType[*kerr.Error](err); ok {
		packed.Code = known.Code
	}
	return packed
}

// Err returns nil for nil.
func (e *Error) Err() error {
	if e == nil {
		return nil
	}
	return e
}

func (e *Error) Error() string { return e.Text }
func (e *Error) Unwrap() error { return kerr.ErrorForCode(e.Code) }

// Refuse returns an error with one of Kafka's codes and a sentence.
func Refuse(code *kerr.Error, format string, args ...any) error {
	return &Error{code.Code, fmt.Sprintf(format, args...)}
}

type outcome[Response any] struct {
	Response Response `json:"response"`
	Error    *Error   `json:"error,omitempty"`
}

// Handle serves the method until the network closes.
func (m Method[Request, Response]) Handle(n *Network, handle func(context.Context, Request) (Response, error)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.handlers[string(m)] = handler{handle, func(ctx context.Context, body io.Reader) (any, error) {
		var req Request
		if err := json.NewDecoder(body).Decode(&req); err != nil {
			return nil, err
		}
		return handle(ctx, req)
	}}
}

// Call runs the method on a node, which may be this one. After an error from
// the network it may have run.
func (m Method[Request, Response]) Call(ctx context.Context, n *Network, to Target, req Request) (resp Response, err error) {
	if to.ID == n.self {
		n.mu.Lock()
		handle, ok := n.handlers[string(m)].local.(func(context.Context, Request) (Response, error))
		n.mu.Unlock()
		if !ok {
			return resp, errNotServing
		}
		return handle(ctx, req)
	}
	body, err := json.Marshal(req)
	if err != nil {
		return resp, err
	}
	// The host only keeps the pools of connections apart.
	url := fmt.Sprintf("http://n%d-%s-%s/%s", to.Node, to.Directory, hex.EncodeToString([]byte(to.Address)), m)
	request, err := http.NewRequestWithContext(context.WithValue(ctx, targetKey{}, to), http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return resp, err
	}
	response, err := n.client.RoundTrip(request)
	if err != nil {
		return resp, err
	}
	defer response.Body.Close()
	var out outcome[Response]
	if body, err = io.ReadAll(io.LimitReader(response.Body, maxCallBytes)); err == nil {
		err = json.Unmarshal(body, &out)
	}
	if err != nil {
		return resp, fmt.Errorf("the answer of %s: %w", to, err)
	}
	return out.Response, out.Error.Err()
}

type targetKey struct{}

func (n *Network) prepareCalls() {
	n.client = &http.Transport{
		MaxIdleConnsPerHost: idleCalls, IdleConnTimeout: time.Minute, DisableCompression: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return n.Dial(ctx, ctx.Value(targetKey{}).(Target), callService)
		},
	}
	n.server = &http.Server{
		Handler: http.HandlerFunc(n.serveCall), IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return n.running },
		ErrorLog:    slog.NewLogLogger(n.opts.Log.Handler(), slog.LevelWarn),
	}
}

func (n *Network) serveCall(w http.ResponseWriter, r *http.Request) {
	n.mu.Lock()
	h, ok := n.handlers[strings.TrimPrefix(r.URL.Path, "/")]
	if ok = ok && n.running.Err() == nil; ok {
		n.workers.Add(1)
		defer n.workers.Done()
	}
	n.mu.Unlock()
	out := outcome[any]{Error: Pack(errNotServing)}
	if ok {
		resp, err := h.remote(r.Context(), io.LimitReader(r.Body, maxCallBytes))
		out = outcome[any]{resp, Pack(err)}
	}
	_ = json.NewEncoder(w).Encode(out) // the caller notices
}
