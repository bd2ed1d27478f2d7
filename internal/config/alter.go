package config

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// An Edit is one change to a resource's settings. The zero Op sets a value.
type Edit struct {
	Name  string
	Op    kmsg.IncrementalAlterConfigOp
	Value *string
}

// AlterTopic returns a topic's overrides after the edits, with canonical values.
// Its error's text is meant for the client, and wraps the *kerr.Error that Kafka gives.
func AlterTopic(current map[string]string, edits []Edit) (map[string]string, error) {
	next, err := alter(current, edits, resource{
		find:     findTopicSetting,
		parse:    func(s *setting, text string) (string, error) { return s.kind.parse(text) },
		badValue: kerr.InvalidConfig,
	})
	if least, most := next["min.compaction.lag.ms"], next["max.compaction.lag.ms"]; most != "" && number(least) > number(most) {
		return nil, fail(kerr.InvalidConfig, "min.compaction.lag.ms (%s) is above max.compaction.lag.ms (%s)", least, most)
	}
	return next, err
}

// AlterBroker is AlterTopic for either map of a Dynamic.
func AlterBroker(current map[string]string, edits []Edit) (map[string]string, error) {
	return alter(current, edits, resource{
		find:     findDynamicSetting,
		parse:    func(s *setting, text string) (string, error) { return s.parseBroker(alias{}, text) },
		badValue: kerr.InvalidRequest,
	})
}

// A resource is what differs between altering a topic and altering a broker.
type resource struct {
	find     func(name string) (*setting, error)
	parse    func(*setting, string) (string, error)
	badValue *kerr.Error
}

func alter(current map[string]string, edits []Edit, r resource) (map[string]string, error) {
	next := map[string]string{}
	maps.Copy(next, current)
	seen := map[string]bool{}
	for _, e := range edits {
		if seen[e.Name] {
			return nil, fail(kerr.InvalidRequest, "Duplicate config key %.100s: give each setting once", e.Name)
		}
		seen[e.Name] = true
		if e.Op == kmsg.IncrementalAlterConfigOpDelete {
			delete(next, e.Name)
			continue
		}
		if e.Value == nil {
			return nil, fail(kerr.InvalidRequest, "Null value not supported for %.100s: delete the setting to return to its default", e.Name)
		}
		s, err := r.find(e.Name)
		if err != nil {
			return nil, err
		}
		old, ok := next[e.Name]
		if !ok {
			old = s.def
		}
		text, err := edited(s, old, e)
		if err != nil {
			return nil, err
		}
		if next[e.Name], err = r.parse(s, text); err != nil {
			return nil, fail(r.badValue, "Invalid value %.100s for configuration %s: %v", text, e.Name, err)
		}
	}
	return next, nil
}

// edited returns the text that e makes of old.
func edited(s *setting, old string, e Edit) (string, error) {
	text := strings.TrimSpace(*e.Value)
	if e.Op == kmsg.IncrementalAlterConfigOpAppend {
		text = old + "," + text
	}
	switch {
	case len(text) > math.MaxInt16: // Older versions of DescribeConfigs could not carry it.
		return "", fail(kerr.InvalidConfig, "The value of %s is longer than %d bytes", e.Name, math.MaxInt16)
	case e.Op == kmsg.IncrementalAlterConfigOpSet:
		return text, nil
	case e.Op != kmsg.IncrementalAlterConfigOpAppend && e.Op != kmsg.IncrementalAlterConfigOpSubtract:
		return "", fail(kerr.InvalidRequest, "Unknown operation %d on %s", e.Op, e.Name)
	case s.kind.typ != kmsg.ConfigTypeList:
		return "", fail(kerr.InvalidConfig, "Cannot %s on %s, which is not a list", e.Op, e.Name)
	case e.Op == kmsg.IncrementalAlterConfigOpSubtract:
		unwanted := items(strings.ToLower(text))
		text = strings.Join(slices.DeleteFunc(items(old), func(item string) bool { return slices.Contains(unwanted, item) }), ",")
	}
	return text, nil
}

func findTopicSetting(name string) (*setting, error) {
	if s := topicSettings[name]; s != nil {
		return s, nil
	}
	match := nearest(name, slices.Collect(maps.Keys(topicSettings)))
	if s := brokerSettings[name]; s != nil && s.topic != "" {
		match = s.topic
	}
	return nil, fail(kerr.InvalidConfig, "Unknown topic config name: %.100s; the nearest is %s", name, match)
}

func findDynamicSetting(name string) (*setting, error) {
	const static = "Cannot update these configs dynamically: [%.100s]; %s"
	s := brokerSettings[name]
	r, refused := refusalOf(name)
	switch {
	case s != nil && s.dynamic() && name == s.broker:
		return s, nil
	case s != nil && s.dynamic():
		return nil, fail(kerr.InvalidRequest, static, name, "use "+s.broker)
	case s != nil:
		return nil, fail(kerr.InvalidRequest, static, name, "change it in the broker's settings and restart")
	case refused:
		return nil, fail(kerr.InvalidRequest, static, name, r.advice)
	case ignored(name):
		return nil, fail(kerr.InvalidRequest, static, name, "it has no meaning in Firn")
	}
	return nil, fail(kerr.InvalidConfig, "%.100s: %s", name, unknownBrokerKey(name, fromFlag))
}

// A clientError carries a Kafka code without putting it in the message.
type clientError struct {
	code    *kerr.Error
	message string
}

func fail(code *kerr.Error, format string, args ...any) error {
	return &clientError{code, fmt.Sprintf(format, args...)}
}

func (e *clientError) Error() string { return e.message }
func (e *clientError) Unwrap() error { return e.code }
