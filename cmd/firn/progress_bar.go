package main

import (
	"fmt"
	"io"
	"strings"
	"sync"
)

const barWidth = 30

// progressBar redraws one line on a terminal. Elsewhere it prints a line for each tenth.
type progressBar struct {
	w        io.Writer
	terminal bool
	amount   func(int64) string

	mu sync.Mutex
	// next is the first thousandth that has not been shown.
	next int64
}

func newProgressBar(w io.Writer, amount func(int64) string) *progressBar {
	return &progressBar{w: w, amount: amount, terminal: isTerminal(w)}
}

func (b *progressBar) show(done, total int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	thousandths := done * 1000 / max(total, 1)
	if thousandths < b.next {
		return
	}
	line := fmt.Sprintf("[%-*s] %3d%%  %s of %s", barWidth, strings.Repeat("#", int(thousandths*barWidth/1000)),
		thousandths/10, b.amount(done), b.amount(total))
	if b.terminal {
		fmt.Fprint(b.w, "\r", line, "\x1b[K")
		b.next = thousandths + 1
	} else {
		fmt.Fprintln(b.w, line)
		b.next = thousandths/100*100 + 100
	}
}

// reading returns a reader of a file that shows how far it has come.
func (b *progressBar) reading(file io.Reader, size int64) io.Reader {
	return &shownReader{Reader: file, bar: b, size: size}
}

type shownReader struct {
	io.Reader
	bar        *progressBar
	done, size int64
}

func (r *shownReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.done += int64(n)
	r.bar.show(min(r.done, r.size), r.size)
	return n, err
}

func (b *progressBar) end() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.terminal && b.next > 0 {
		fmt.Fprintln(b.w)
	}
}
