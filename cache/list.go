package cache

import "iter"

// list is a queue of entries, oldest first. An entry is on one list at most.
type list struct {
	oldest, newest *entry
	bytes          int64
}

// push makes e the newest entry, wherever it was before.
func (l *list) push(e *entry) {
	e.unlist()
	l.link(e, l.newest, nil)
}

// pushOldest makes e the oldest entry, wherever it was before.
func (l *list) pushOldest(e *entry) {
	e.unlist()
	l.link(e, nil, l.oldest)
}

func (l *list) link(e, prev, next *entry) {
	e.list, e.prev, e.next = l, prev, next
	*l.after(prev), *l.before(next) = e, e
	l.bytes += e.size
}

func (e *entry) unlist() {
	if l := e.list; l != nil {
		*l.after(e.prev), *l.before(e.next) = e.next, e.prev
		l.bytes -= e.size
		e.list, e.prev, e.next = nil, nil, nil
	}
}

// after and before return the links of e, where nil stands for the list's ends.
func (l *list) after(e *entry) **entry {
	if e == nil {
		return &l.oldest
	}
	return &e.next
}

func (l *list) before(e *entry) **entry {
	if e == nil {
		return &l.newest
	}
	return &e.prev
}

// all yields the entries, oldest first. The caller may take the current one off.
func (l *list) all() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for e := l.oldest; e != nil; {
			next := e.next
			if !yield(e) {
				return
			}
			e = next
		}
	}
}
