package console

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"firn/broker/survey"
	"firn/internal/moment"
	"firn/internal/peer"
)

// pageRows is how many topics, partitions or groups a page lists.
const pageRows = 100

// pager is a page of a list. Previous and Next are page numbers, or 0.
type pager struct{ First, Last, Total, Previous, Next int }

func (v *visit) pageNumber() int {
	const beyondAnyList = 1 << 20
	number, _ := strconv.Atoi(v.FormValue("page"))
	return min(max(number, 1), beyondAnyList)
}

func newPager(number, total int) pager {
	p := pager{First: min((number-1)*pageRows, total), Last: min(number*pageRows, total), Total: total, Previous: number - 1}
	if p.Last < total {
		p.Next = number + 1
	}
	return p
}

// listing is a page of the items whose names hold what was searched for.
type listing[T any] struct {
	pager
	Items []T
	// Partial means that the list may lack some.
	Partial bool
}

func list[T any](v *visit, items []T, name func(T) string) listing[T] {
	wanted := strings.ToLower(strings.TrimSpace(v.FormValue("q")))
	items = slices.DeleteFunc(items, func(item T) bool { return !strings.Contains(strings.ToLower(name(item)), wanted) })
	p := newPager(v.pageNumber(), len(items))
	return listing[T]{pager: p, Items: items[p.First:p.Last]}
}

func (v *visit) overview() error {
	history := v.Cluster.Total.History
	content := struct {
		Now    survey.Rates
		Charts []chart
	}{Charts: []chart{
		newChart("Clients", history, []line{
			{Name: "Produced", rate: func(r survey.Rates) float64 { return r.Produced }},
			{Name: "Consumed", rate: func(r survey.Rates) float64 { return r.Fetched }},
			{Name: "of which replayed", rate: func(r survey.Rates) float64 { return r.Replayed }},
		}),
		newChart("Bucket", history, []line{
			{Name: "Uploaded", rate: func(r survey.Rates) float64 { return r.Uploaded }},
			{Name: "Downloaded", rate: func(r survey.Rates) float64 { return r.Downloaded }},
		}),
	}}
	if len(history) > 0 {
		content.Now = history[len(history)-1]
	}
	v.Content = content
	return nil
}

func (v *visit) brokers() error {
	v.Content = v.Cluster.Brokers
	return nil
}

func (v *visit) topics() error {
	topics := v.survey.Topics(v.who)
	if v.FormValue("q") == "" { // a search finds the internal ones too
		topics = slices.DeleteFunc(topics, func(t survey.Topic) bool { return t.Internal })
	}
	v.Content = list(v, topics, func(t survey.Topic) string { return t.Name })
	return nil
}

func (v *visit) topic() error {
	v.Title = v.PathValue("name")
	tiers, err := v.survey.Tiers(v.Context(), v.who, v.Title, (v.pageNumber()-1)*pageRows, pageRows)
	if err != nil {
		return fmt.Errorf("this topic cannot be shown: %w", err)
	}
	v.Content = struct {
		survey.Tiers
		pager
		Map tierMap
	}{tiers, newPager(v.pageNumber(), tiers.Partitions.All), newTierMap(tiers, v.FormValue("axis") == "time")}
	return nil
}

func (v *visit) groups() error {
	groups, whole := v.survey.Groups(v.Context(), v.who, survey.GroupFilter{})
	content := list(v, groups, survey.Group.Name)
	content.Partial = !whole
	v.Content = content
	return nil
}

func (v *visit) group() error {
	v.Title = v.FormValue("name")
	switch groups, whole := v.survey.Groups(v.Context(), v.who, survey.GroupFilter{Name: append([]byte{}, v.Title...)}); {
	case len(groups) > 0:
		v.Content = struct {
			survey.Group
			listing[survey.Position]
		}{groups[0], list(v, groups[0].Positions, func(p survey.Position) string { return p.Topic })}
		return nil
	case whole:
		return fmt.Errorf("this group cannot be shown: %w", survey.ErrNotFound)
	}
	return errors.New("a broker does not answer, and may be the one that has this group")
}

// recordsPage is the record browser. Its form is shown with any problem, so that a typing mistake can be mended.
type recordsPage struct {
	survey.Page
	Topic     survey.Topic
	Partition int64
	Following bool
	Earlier   int64
}

func (v *visit) records() error {
	v.Title, v.RefreshMs = v.PathValue("name"), 0
	var content recordsPage
	seek, mistake := parseSeek(v.FormValue("from"))
	if content.Following = v.FormValue("follow") != ""; content.Following {
		seek, mistake, v.RefreshMs = survey.Seek{}, nil, 1000
	}
	var err error
	if content.Partition, err = strconv.ParseInt(cmp.Or(strings.TrimSpace(v.FormValue("partition")), "0"), 10, 32); err != nil {
		content.Partition, mistake = 0, peer.Refuse(kerr.InvalidRequest, "the partition must be a number")
	}
	content.Topic, content.Page, err = v.survey.Records(v.Context(), v.who, v.Title, int32(content.Partition), seek)
	if content.Earlier = max(content.From-survey.PageRecords, content.Start); content.Following {
		slices.Reverse(content.Records)
	}
	if content.Topic.Name == "" {
		return fmt.Errorf("this topic cannot be shown: %w", err)
	}
	v.Content = content
	return cmp.Or(mistake, err)
}

func parseSeek(text string) (survey.Seek, error) {
	text = strings.TrimSpace(text)
	if offset, err := strconv.ParseInt(strings.ReplaceAll(text, ",", ""), 10, 64); err == nil {
		return survey.Seek{Offset: &offset}, nil
	} else if text == "" {
		return survey.Seek{}, nil
	}
	at, err := moment.Parse(text, time.Now())
	if err != nil {
		return survey.Seek{}, peer.Refuse(kerr.InvalidRequest, "%v", err)
	}
	return survey.Seek{Time: new(max(at.UnixMilli(), 0))}, nil
}
