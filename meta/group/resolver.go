package group

import (
	"cmp"
	"hash/fnv"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"firn/internal/pattern"
)

// resolver holds what a group's subscriptions come to, for one state of the topics.
type resolver struct {
	known   *topics
	matches map[string][]topic // by regular expression
	// subscribed has the names of topics that do not exist too.
	subscribed map[string]bool
	hash       int64
}

func (g *consumer) resolve(known *topics) *resolver {
	if g.resolver != nil && g.resolver.known == known {
		return g.resolver
	}
	r := &resolver{known: known, matches: map[string][]topic{}, subscribed: map[string]bool{}}
	for _, m := range g.members {
		for _, name := range m.names {
			r.subscribed[name] = true
		}
		if _, done := r.matches[m.regex]; !done && m.regex != "" {
			r.matches[m.regex] = known.matching(m.regex)
			for _, t := range r.matches[m.regex] {
				r.subscribed[t.name] = true
			}
		}
	}
	hash := fnv.New64a()
	for _, name := range slices.Sorted(maps.Keys(r.subscribed)) {
		if t, ok := known.byName[name]; ok {
			hash.Write(kbin.AppendInt32(t.id[:], t.partitions))
		}
	}
	r.hash, g.resolver = int64(hash.Sum64()), r
	return r
}

// matching returns the topics whose whole name matches. The expression was checked when it arrived.
func (ts *topics) matching(expression string) (matches []topic) {
	fits, err := pattern.Compile(expression)
	if err != nil {
		return nil
	}
	for name, t := range ts.byName {
		if fits(name) {
			matches = append(matches, t)
		}
	}
	return matches
}

// topicsOf returns the topics that a member subscribes to, by name.
func (r *resolver) topicsOf(m *consumerMember) []topic {
	list := slices.DeleteFunc(slices.Clone(r.matches[m.regex]), func(t topic) bool { return !m.sees(t) })
	for _, name := range m.names {
		if t, ok := r.known.byName[name]; ok {
			list = append(list, t)
		}
	}
	slices.SortFunc(list, func(a, b topic) int { return cmp.Compare(a.name, b.name) })
	return slices.Compact(list)
}

// look notes the matches that a member may see, and reports whether they have changed.
func (r *resolver) look(m *consumerMember, maySee func(topic string) bool) (changed bool) {
	if m.regex == "" {
		m.visible = nil
		return false
	}
	visible := map[string]bool{}
	for _, t := range r.matches[m.regex] {
		visible[t.name] = maySee == nil || maySee(t.name)
		changed = changed || visible[t.name] != m.sees(t)
	}
	m.visible = visible
	return changed
}

// sees goes by a member's target until it has been heard.
func (m *consumerMember) sees(t topic) bool {
	if m.visible != nil {
		return m.visible[t.name]
	}
	for p := range m.target {
		if p.topic == t.id {
			return true
		}
	}
	return false
}
