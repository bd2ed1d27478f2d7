package launch

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const probeTimeout = 5 * time.Second

// probeBroker succeeds once a Metadata reply names a broker. It speaks the
// protocol itself, because a client's retry delays would blur ReadyIn.
func probeBroker(ctx context.Context, addr string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	response, err := Exchange(conn, &kmsg.MetadataRequest{Version: 4})
	if err == nil && len(response.(*kmsg.MetadataResponse).Brokers) == 0 {
		return errors.New("the Metadata reply names no broker")
	}
	return err
}

// Exchange sends exactly this request, at exactly its version, and reads the reply.
func Exchange(conn net.Conn, request kmsg.Request) (kmsg.Response, error) {
	if _, err := conn.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, request, 1)); err != nil {
		return nil, err
	}
	var header struct{ Size, CorrelationID int32 }
	if err := binary.Read(conn, binary.BigEndian, &header); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(conn, int64(header.Size)-4))
	if err != nil {
		return nil, err
	}
	response := request.ResponseKind()
	if response.IsFlexible() && request.Key() != kmsg.ApiVersions.Int16() && len(body) > 0 {
		body = body[1:] // the header's tags
	}
	if err := response.ReadFrom(body); err != nil {
		return nil, fmt.Errorf("decode the reply to %s: %w", kmsg.NameForKey(request.Key()), err)
	}
	return response, nil
}

// probeHTTP succeeds once url answers 200.
func probeHTTP(ctx context.Context, url string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", url, response.Status)
	}
	return nil
}
