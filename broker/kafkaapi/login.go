package kafkaapi

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/broker/auth"
	"firn/meta"
)

const (
	// loginTimeout covers the handshake of TLS and all of SASL.
	loginTimeout = 10 * time.Second
	// maxLoginBytes bounds what a stranger can make the broker read at once.
	maxLoginBytes = 8 << 10
	// refusalDelay slows down guessing.
	refusalDelay = 100 * time.Millisecond
)

// logIn learns who the client is. No request but its own few is read before it returns.
func (c *conn) logIn() (err error) {
	ctx, cancel := context.WithTimeout(c.running, loginTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, c.cut)()
	if encrypted, ok := c.socket.(*tls.Conn); ok {
		if err = encrypted.Handshake(); err == nil && c.door.Mechanisms == nil {
			c.who.Name, err = auth.NameOf(encrypted.ConnectionState(), c.door.TLS.Principals)
		}
	}
	if err != nil || c.door.Mechanisms == nil {
		return err
	}
	handshake, err := c.awaitHandshake()
	if err != nil {
		return err
	}
	login, exchange := c.Doorkeeper.Begin(handshake.Mechanism), c.exchangeWrapped
	if handshake.Version == 0 {
		exchange = c.exchangeBare
	}
	for c.who.Account == nil && err == nil {
		err = exchange(func(message []byte) ([]byte, error) {
			reply, user, err := login.Step(ctx, message)
			return reply, c.accept(user, err)
		})
	}
	if err != nil && login.Name != "" {
		return fmt.Errorf("%s as %.100q: %w", handshake.Mechanism, login.Name, err)
	}
	return err
}

func (c *conn) accept(user *meta.User, err error) error {
	if user != nil {
		c.who.Name, c.who.Account = user.Name, user
		err = c.clients.noteLogin(c)
	}
	if err != nil {
		time.Sleep(refusalDelay)
	}
	return err
}

func (c *conn) awaitHandshake() (*kmsg.SASLHandshakeRequest, error) {
	for c.writeErr == nil {
		h, req, err := c.readLoginRequest(kmsg.ApiVersions, kmsg.SASLHandshake)
		switch req := req.(type) {
		case *kmsg.SASLHandshakeRequest:
			resp := &kmsg.SASLHandshakeResponse{Version: req.Version, SupportedMechanisms: c.door.Mechanisms}
			if !slices.Contains(c.door.Mechanisms, req.Mechanism) {
				resp.ErrorCode = kerr.UnsupportedSaslMechanism.Code
				err = fmt.Errorf("it asks for %.30q, and the mechanisms are %s", req.Mechanism, strings.Join(c.door.Mechanisms, ", "))
			}
			c.writeReply(h.correlationID, resp)
			c.flush()
			return req, err
		case *kmsg.ApiVersionsRequest:
			resp := req.ResponseKind().(*kmsg.ApiVersionsResponse)
			(&call{conn: c}).apiVersions(req, resp)
			c.writeReply(h.correlationID, resp)
		default:
			if h.key != kmsg.ApiVersions || !errors.Is(err, errVersion) {
				return nil, err
			}
			c.writeReply(h.correlationID, c.refuseAPIVersions())
		}
		c.flush()
	}
	return nil, c.writeErr
}

// step answers one message of a SASL mechanism.
type step func(message []byte) (reply []byte, err error)

func (c *conn) exchangeWrapped(answer step) error {
	h, req, err := c.readLoginRequest(kmsg.SASLAuthenticate)
	if err != nil {
		return err
	}
	resp := req.ResponseKind().(*kmsg.SASLAuthenticateResponse)
	if resp.SASLAuthBytes, err = answer(req.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes); err != nil {
		resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("Authentication failed: "+err.Error())
	}
	c.writeReply(h.correlationID, resp)
	c.flush()
	return err
}

// exchangeBare is for the first version of the handshake, after which messages have no header, and a refusal no words.
func (c *conn) exchangeBare(answer step) error {
	frame, err := c.readLoginFrame()
	if err != nil {
		return err
	}
	reply, err := answer(frame[sizeBytes:])
	if err != nil {
		return err
	}
	return c.write(kbin.AppendBytes(nil, reply))
}

func (c *conn) readLoginFrame() ([]byte, error) {
	start, err := c.in.Peek(sizeBytes)
	if err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(start)
	if size > maxLoginBytes {
		return nil, fmt.Errorf("it announces %d bytes, and the most before a login is %d; the client may be speaking TLS or HTTP", size, maxLoginBytes)
	}
	frame := make([]byte, sizeBytes+size)
	_, err = io.ReadFull(c.in, frame)
	return frame, err
}

// readLoginRequest returns no request with an error.
func (c *conn) readLoginRequest(expected ...kmsg.Key) (header, kmsg.Request, error) {
	frame, err := c.readLoginFrame()
	if err != nil {
		return header{}, nil, err
	}
	key := kmsg.Key((&kbin.Reader{Src: frame[sizeBytes:]}).Int16())
	if !slices.Contains(expected, key) {
		return header{}, nil, fmt.Errorf("it sends %s before it has logged in by SASL", key.Name())
	}
	return decodeRequest(frame, c.apis[key])
}

// saslHandshake and saslAuthenticate come after the login, or on a listener that has none.

func (c *call) saslHandshake(_ *kmsg.SASLHandshakeRequest, resp *kmsg.SASLHandshakeResponse) {
	resp.ErrorCode = kerr.IllegalSaslState.Code
}

func (c *call) saslAuthenticate(_ *kmsg.SASLAuthenticateRequest, resp *kmsg.SASLAuthenticateResponse) {
	resp.ErrorCode, resp.ErrorMessage = c.explain(refuse(kerr.IllegalSaslState, "This connection has logged in already, or its listener has no SASL."))
}
