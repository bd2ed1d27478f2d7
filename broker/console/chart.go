package console

import (
	"fmt"
	"math"
	"strings"
	"time"

	"firn/broker/survey"
)

// A chart is drawn in a box of this size, and stretched to fit.
const chartWidth, chartHeight = 600, 100

type chart struct {
	Title, Top, Span string
	Lines            []line
}

type line struct {
	Name, Latest string
	// Points is in the form of an SVG polyline.
	Points string
	rate   func(survey.Rates) float64
}

func newChart(title string, history []survey.Rates, lines []line) chart {
	top, length := 1024.0, time.Minute
	for _, r := range history {
		length = max(length, history[len(history)-1].At.Sub(r.At))
		for _, l := range lines {
			top = max(top, l.rate(r))
		}
	}
	top = math.Exp2(math.Ceil(math.Log2(top)))
	for i, l := range lines {
		var points strings.Builder
		lines[i].Latest = rate(0)
		for _, r := range history {
			age := history[len(history)-1].At.Sub(r.At)
			fmt.Fprintf(&points, "%.1f,%.1f ", chartWidth*(1-age.Seconds()/length.Seconds()), chartHeight*(1-l.rate(r)/top))
			lines[i].Latest = rate(l.rate(r))
		}
		lines[i].Points = points.String()
	}
	return chart{title, rate(top), span(length), lines}
}
