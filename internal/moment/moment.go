// Package moment reads a time as people type it, and refuses one that could mean two things.
package moment

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const examples = "give a time such as 2026-03-01T09:00:00Z, or one such as \"2 hours ago\" or 90m"

var (
	stretch = regexp.MustCompile(`(\d+(?:\.\d+)?) ?(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?|rs?)?|d(?:ays?)?|w(?:eeks?)?)`)
	past    = regexp.MustCompile(`^-?(?:` + stretch.String() + ` ?)+(?:ago)?$`)
)

// Parse reads "now", a stretch before now such as "1h30m" or "3 days ago", or a date and time with its zone.
func Parse(text string, now time.Time) (time.Time, error) {
	text = strings.Join(strings.Fields(text), " ")
	if strings.EqualFold(text, "now") {
		return now, nil
	}
	if past.MatchString(text) { // not in capitals, since M may mean months
		return before(now, text)
	}
	joined := strings.Replace(strings.Replace(text, " UTC", "Z", 1), " ", "T", 1)
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.Parse(layout+"Z07:00", joined); err == nil && layout != time.DateOnly {
			return at, nil
		}
		if at, err := time.Parse(layout, joined); err == nil {
			return time.Time{}, fmt.Errorf("%q is ambiguous without a time zone; give %s for UTC, or end it with an offset such as +01:00", text, at.Format(time.RFC3339Nano))
		}
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return time.Time{}, fmt.Errorf("%.100q is ambiguous, as a number could be seconds, milliseconds or a date; %s", text, examples)
	}
	return time.Time{}, fmt.Errorf("%.100q is not a valid time; %s", text, examples)
}

func before(now time.Time, text string) (time.Time, error) {
	const day, longest = 24 * time.Hour, 200 * 365 * 24 * time.Hour
	units := map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": day, "w": 7 * day}
	var total float64
	for _, part := range stretch.FindAllStringSubmatch(text, -1) {
		count, _ := strconv.ParseFloat(part[1], 64) // at worst it is infinite
		unit := units[part[2][:1]]
		if part[2] == "ms" {
			unit = time.Millisecond
		}
		total += count * float64(unit)
	}
	if total > float64(longest) {
		return time.Time{}, fmt.Errorf("%.100q is too long ago", text)
	}
	return now.Add(-time.Duration(total)), nil
}
