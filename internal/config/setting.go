package config

import "strconv"

// A setting is one row of the table. A row with both names is a topic setting
// together with the broker setting that is its default.
type setting struct {
	broker, topic string
	// aliases are other broker names, in falling order of precedence.
	aliases []alias
	kind    kind
	def     string
	// unset is set in place of def where there is no fixed default, and says what happens then.
	unset string
	// kafka is Kafka's default, where Firn's differs.
	kafka string
	// inert marks a setting that is checked and kept but makes no difference in Firn.
	inert bool
	// secret marks a value that is never shown.
	secret bool
	// perListener marks a setting that listener.name.NAME. can be put in front of.
	perListener bool
	doc         string
}

// An alias is another name for a broker setting.
type alias struct {
	name string
	// unitMs is the length of the alias's unit, or 0 if it takes the setting's own values.
	unitMs int64
}

const (
	minuteMs = 60 * 1000
	hourMs   = 60 * minuteMs
)

// brokerSettings includes aliases.
var brokerSettings, topicSettings = indexTable()

func indexTable() (broker, topic map[string]*setting) {
	broker, topic = map[string]*setting{}, map[string]*setting{}
	for _, s := range table {
		for _, a := range s.brokerNames() {
			broker[a.name] = s
		}
		if s.topic != "" {
			topic[s.topic] = s
		}
	}
	return broker, topic
}

// brokerNames returns every broker name of s, the strongest first.
func (s *setting) brokerNames() []alias {
	if s.broker == "" {
		return nil
	}
	return append([]alias{{name: s.broker}}, s.aliases...)
}

// dynamic reports whether the broker setting may change while the broker runs.
func (s *setting) dynamic() bool { return s.broker != "" && s.topic != "" }

// parseBroker checks text given under one of the setting's broker names and
// returns the canonical value in the setting's own unit.
func (s *setting) parseBroker(a alias, text string) (string, error) {
	if a.unitMs != 0 {
		count, err := int32From(-1).parse(text)
		if err != nil {
			return "", err
		}
		text = strconv.FormatInt(max(number(count)*a.unitMs, -1), 10)
	}
	value, err := s.kind.parse(text)
	if s.topic == "retention.ms" && value == "0" {
		return "", errZeroRetention
	}
	return value, err
}

// number reads a value that has already been checked.
func number(canonical string) int64 {
	n, _ := strconv.ParseInt(canonical, 10, 64)
	return n
}
