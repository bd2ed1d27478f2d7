package launch

import (
	"bufio"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"time"

	"firn/internal/clock"
)

// forward relays one request, with its Host header, which is signed.
//
// It uses a bare connection rather than httputil.ReverseProxy so that the
// kernel can splice downloads from socket to socket: in a benchmark, any CPU
// that the proxy uses is taken from the broker.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, link Link) error {
	ctx := r.Context()
	if !clock.Sleep(ctx, link.FirstByte) {
		return ctx.Err()
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.upstream)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	if r.Method == http.MethodPut || r.Method == http.MethodPost && !r.URL.Query().Has("delete") {
		p.puts.Add(1)
		p.uploaded.Add(max(r.ContentLength, 0))
	}
	out := r.Clone(ctx)
	out.Header.Del("Expect") // Our own server answers it.
	// A bucket may refuse an upload before it has read it, so look for an answer regardless.
	sendErr := out.Write(pacedWriter{conn, newPacer(ctx, link)})
	buffered := bufio.NewReader(conn)
	response, err := http.ReadResponse(buffered, out)
	if err != nil {
		return errors.Join(sendErr, err)
	}
	defer func() {
		conn.Close() // First, or closing the body would wait for bytes that went around it.
		response.Body.Close()
	}()
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)

	if r.Method != http.MethodGet {
		_, err := io.Copy(w, response.Body)
		return err
	}
	if strings.Contains(r.URL.Path, "/segments/") {
		p.gets.Add(1)
	}
	pace := newPacer(ctx, link)
	if response.ContentLength < 0 {
		return p.download(w, response.Body, -1, pace)
	}
	head := min(int64(buffered.Buffered()), response.ContentLength)
	if err := p.download(w, buffered, head, pace); err != nil {
		return err
	}
	return p.download(w, conn, response.ContentLength-head, pace)
}

// download copies size bytes, or all there are if size is negative.
func (p *Proxy) download(w http.ResponseWriter, from io.Reader, size int64, pace *pacer) error {
	for size != 0 {
		step := pace.step()
		if size > 0 {
			step = min(step, size)
		}
		if err := pace.wait(step); err != nil {
			return err
		}
		// Counted first, so that a client never holds bytes that are not counted yet.
		p.downloaded.Add(step)
		n, err := io.CopyN(w, from, step)
		p.downloaded.Add(n - step)
		if size < 0 && errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		size -= n
	}
	return nil
}

// pacer holds one transfer to a link's rate. It measures from the start, so
// that late wake-ups on a busy machine do not add up.
type pacer struct {
	ctx   context.Context
	rate  int64
	began time.Time
	sent  int64
}

func newPacer(ctx context.Context, link Link) *pacer {
	return &pacer{ctx: ctx, rate: link.BytesPerSecond, began: time.Now()}
}

// step is how much to send at once: 10 ms' worth is smooth and needs few wake-ups.
func (p *pacer) step() int64 {
	if p.rate <= 0 {
		return 1 << 20
	}
	return max(p.rate/100, 1)
}

// wait returns when the link would have carried n more bytes.
func (p *pacer) wait(n int64) error {
	if p.rate <= 0 {
		return nil
	}
	p.sent += n
	due := time.Duration(float64(p.sent) / float64(p.rate) * float64(time.Second))
	if !clock.Sleep(p.ctx, due-time.Since(p.began)) {
		return p.ctx.Err()
	}
	return nil
}

type pacedWriter struct {
	to   io.Writer
	pace *pacer
}

func (w pacedWriter) Write(b []byte) (int, error) {
	if err := w.pace.wait(int64(len(b))); err != nil {
		return 0, err
	}
	return w.to.Write(b)
}
