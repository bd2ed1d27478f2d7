package console

import (
	"encoding/hex"
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"firn/broker/survey"
)

func formats() template.FuncMap {
	return template.FuncMap{
		"bytes": func(n int64) string { return humanize.IBytes(uint64(n)) },
		"rate":  rate,
		"count": func(n any) string {
			number, _ := strconv.ParseInt(text(n), 10, 64)
			return humanize.Comma(number)
		},
		"money":   func(amount float64) string { return humanize.FormatFloat("#,###.##", amount) },
		"price":   humanize.Ftoa,
		"span":    span,
		"ago":     func(t time.Time) string { return span(time.Since(t)) },
		"instant": func(millis int64) string { return time.UnixMilli(millis).UTC().Format("2006-01-02 15:04:05.000Z") },
		"percent": func(part, whole int64) string { return fmt.Sprintf("%.0f%%", 100*float64(part)/float64(max(whole, 1))) },
		"each":    func(total time.Duration, n int64) string { return span(total / time.Duration(max(n, 1))) },
		"add":     func(a, b int64) int64 { return a + b },
		"sub":     func(a, b int64) int64 { return a - b },
		"next":    func(n int) int { return n + 1 },
		"ids":     func(ids []int32) string { return strings.ReplaceAll(strings.Trim(text(ids), "[]"), " ", ", ") },
		"name":    visible,
		"payload": payload,
		"catchUp": catchUp,
	}
}

func text(value any) string { return fmt.Sprint(value) }

func rate(bytes float64) string { return humanize.IBytes(uint64(max(bytes, 0))) + "/s" }

// span gives a duration in one unit.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{day, "days"}, {time.Hour, "h"}, {time.Minute, "min"}, {time.Second, "s"}} {
		if d >= 2*unit.size {
			return fmt.Sprint(int64(d/unit.size), " ", unit.name)
		}
	}
	return fmt.Sprint(max(d.Milliseconds(), 0), " ms")
}

func catchUp(g survey.Group) string {
	const century = 100 * 365 * 24 * 3600
	switch {
	case g.Lag == 0:
		return "caught up"
	case g.Gain == nil:
		return "measuring…"
	case *g.Gain > 0:
		return span(time.Duration(min(max(float64(g.Lag) / *g.Gain, 2), century)) * time.Second)
	case *g.Gain < 0:
		return "falling behind"
	}
	return "not moving"
}

// visible spells out what would not show, or would reorder the text around it.
func visible(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, hidden) {
		return s
	}
	return strconv.QuoteToGraphic(s)
}

func hidden(r rune) bool {
	return unicode.IsControl(r) && !unicode.IsSpace(r) || unicode.Is(unicode.Bidi_Control, r)
}

// shown is a key or a value as a page has it.
type shown struct{ Text, Note string }

func payload(b survey.Bytes) shown {
	const hexBytes = 96
	start, cut := b.Start, len(b.Start) < b.Size
	for trimmed := 1; cut && trimmed < utf8.UTFMax && !utf8.Valid(start); trimmed++ {
		start = start[:len(start)-1] // the cut may have split a character
	}
	size := humanize.IBytes(uint64(b.Size))
	switch {
	case b.Size < 0:
		return shown{Note: "null"}
	case b.Size == 0:
		return shown{Note: "empty"}
	case !utf8.Valid(start):
		return shown{hex.EncodeToString(b.Start[:min(b.Size, hexBytes)]), "binary, " + size}
	case cut:
		return shown{visible(string(start)), "… " + size + " in all"}
	}
	return shown{Text: visible(string(start))}
}
