package console

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"firn/broker/survey"
	"firn/tiering"
)

const (
	// sliver is the least width of a stretch, in percent, so that minutes show beside months.
	sliver = 0.5
	// mappedGroups is how many groups get a mark, the furthest behind first.
	mappedGroups = 6
	axisTicks    = 5
)

// tierMap has a bar for each partition, all on one axis.
type tierMap struct {
	ByTime bool
	Ticks  []string
	Rows   []tierRow
	// Marked are the groups with marks. Each is lettered by its place here.
	Marked []string
}

type tierRow struct {
	survey.Partition
	Stretches []stretch
	Marks     []mark
	// Summary says in words what the bar shows.
	Summary string
}

// stretch is a part of a bar. X and Width are in percent.
type stretch struct {
	Class, Label string
	X, Width     float64
}

type mark struct {
	Group  int
	Letter string
	Label  string
	X      float64
}

// axis turns a partition's offsets into places on the map.
type axis struct {
	byTime    bool
	low, high float64
}

func (a axis) value(l tiering.Layout, offset int64) float64 {
	if !a.byTime {
		return float64(offset)
	}
	i, _ := slices.BinarySearchFunc(l.Times, offset, func(k tiering.Knot, offset int64) int { return cmp.Compare(k.Offset, offset) })
	if i == 0 || i == len(l.Times) {
		return float64(l.Times[min(i, len(l.Times)-1)].Time)
	}
	before, after := l.Times[i-1], l.Times[i]
	return float64(before.Time) + float64(after.Time-before.Time)*float64(offset-before.Offset)/float64(after.Offset-before.Offset)
}

func (a axis) place(l tiering.Layout, offset int64) float64 {
	share := (a.value(l, offset) - a.low) / max(a.high-a.low, 1)
	return math.Round(min(max(share, 0), 1)*10000) / 100
}

func (a axis) draws(p survey.Partition) bool {
	return p.Answered && p.Start < p.HighWatermark && (!a.byTime || len(p.Times) > 0)
}

func (a axis) tick(i int) string {
	value := int64(a.low + (a.high-a.low)*float64(i)/(axisTicks-1))
	switch length := time.Duration(a.high-a.low) * time.Millisecond; {
	case !a.byTime:
		return humanize.Comma(value)
	case length < 10*time.Minute:
		return time.UnixMilli(value).UTC().Format(time.TimeOnly)
	case length < 5*24*time.Hour:
		return time.UnixMilli(value).UTC().Format("Jan 2 15:04")
	}
	return time.UnixMilli(value).UTC().Format(time.DateOnly)
}

func newTierMap(t survey.Tiers, byTime bool) tierMap {
	m, a := tierMap{ByTime: byTime}, axis{byTime, math.Inf(1), math.Inf(-1)}
	for _, p := range t.Shown {
		if a.draws(p) {
			a.low, a.high = min(a.low, a.value(p.Layout, p.Start)), max(a.high, a.value(p.Layout, p.HighWatermark))
		}
	}
	for i := 0; a.low <= a.high && i < axisTicks; i++ {
		m.Ticks = append(m.Ticks, a.tick(i))
	}
	positions := map[int32][]mark{}
	for i, g := range t.Groups[:min(len(t.Groups), mappedGroups)] {
		m.Marked = append(m.Marked, string(rune('A'+i)))
		for _, at := range g.Positions {
			if shown := slices.IndexFunc(t.Shown, func(p survey.Partition) bool { return p.Number == at.Partition }); shown >= 0 && a.draws(t.Shown[shown]) {
				label := fmt.Sprintf("%s is at %s", visible(g.Name()), humanize.Comma(at.Offset))
				positions[at.Partition] = append(positions[at.Partition], mark{i, m.Marked[i], label, a.place(t.Shown[shown].Layout, at.Offset)})
			}
		}
	}
	for _, p := range t.Shown {
		row := tierRow{Partition: p, Marks: positions[p.Number]}
		if a.draws(p) {
			row.draw(a)
		}
		m.Rows = append(m.Rows, row)
	}
	return m
}

func (row *tierRow) draw(a axis) {
	var words []string
	// Each tier leaves the later ones their slivers, so they are laid out from the right.
	add := func(class, name string, from, to int64, right float64) (left float64) {
		if from >= to {
			return right
		}
		s := stretch{Class: class, Label: fmt.Sprintf("%s: %s to %s", name, humanize.Comma(from), humanize.Comma(to-1))}
		right = max(min(right, a.place(row.Layout, to)), sliver)
		s.X = min(a.place(row.Layout, from), right-sliver)
		s.Width = math.Round((right-s.X)*100) / 100
		row.Stretches, words = append(row.Stretches, s), append(words, s.Label)
		return s.X
	}
	uploaded := min(max(row.TieredEnd, row.Start), row.HighWatermark)
	right := add("pending", "Not yet uploaded", uploaded, row.HighWatermark, 100)
	right = add("local", "Local and in the bucket", row.LocalStart, uploaded, right)
	cold := min(row.LocalStart, uploaded)
	add("bucket", "In the bucket", row.Start, cold, right)
	for _, r := range row.Cached {
		add("cached", "Cached", max(r.Base, row.Start), min(r.End, cold), right)
	}
	for _, m := range row.Marks {
		words = append(words, m.Label)
	}
	row.Summary = strings.Join(words, ". ")
}
