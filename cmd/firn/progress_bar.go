package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
)

const barWidth = 30

// progressBar redraws one line on a terminal. Elsewhere it prints a line for each tenth.
type progressBar struct {
	w        io.Writer
	terminal bool
	// next is the first thousandth that has not been shown.
	next int64
}

func newProgressBar(w io.Writer) *progressBar {
	return &progressBar{w: w, terminal: isTerminal(w)}
}

func (b *progressBar) show(done, total int64) {
	thousandths := done * 1000 / max(total, 1)
	if thousandths < b.next {
		return
	}
	line := fmt.Sprintf("[%-*s] %3d%%  %s of %s", barWidth, strings.Repeat("#", int(thousandths*barWidth/1000)),
		thousandths/10, humanize.IBytes(uint64(done)), humanize.IBytes(uint64(total)))
	if b.terminal {
		fmt.Fprint(b.w, "\r", line, "\x1b[K")
		b.next = thousandths + 1
	} else {
		fmt.Fprintln(b.w, line)
		b.next = thousandths/100*100 + 100
	}
}

func (b *progressBar) end() {
	if b.terminal && b.next > 0 {
		fmt.Fprintln(b.w)
	}
}
