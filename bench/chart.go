package main

import (
	"fmt"
	"math"
)

// The chart's measures, in pixels.
const labelWidth, panelWidth, barWidth, rowHeight, headHeight = 250, 290, 230, 40, 64

// chart draws produce rates and CPU on one node as SVG, with a pair of bars for each comparison.
func chart(r *results) []byte {
	type comparison struct {
		label        string
		ours, theirs hotScenario
	}
	var rows []comparison
	for _, d := range []struct {
		name         string
		ours, theirs bool
	}{{"Defaults", true, false}, {"Neither syncs", false, false}, {"Both sync", true, true}} {
		for _, s := range hotShapes() {
			c := comparison{fmt.Sprintf("%s, %d × %d KiB", d.name, s.partitions, s.batchBytes>>10), hotScenario{shape: s, sync: d.ours}, hotScenario{shape: s, sync: d.theirs}}
			if len(r.of(row{c.ours.name(), produceRate}, firn)) > 0 && len(r.of(row{c.theirs.name(), produceRate}, kafka)) > 0 {
				rows = append(rows, c)
			}
		}
	}

	colours := []string{"#1f6feb", "#8c959f"}
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">`+"\n",
		labelWidth+2*panelWidth, headHeight+len(rows)*rowHeight)
	svg = append(svg, `<rect width="100%" height="100%" fill="white"/>`+"\n"...)
	text := func(x, y int, content string) {
		svg = fmt.Appendf(svg, `<text x="%d" y="%d">%s</text>`+"\n", x, y, content)
	}
	bar := func(x, y, width, side int, label string) {
		svg = fmt.Appendf(svg, `<rect x="%d" y="%d" width="%d" height="14" fill="%s"/>`, x, y, width, colours[side])
		text(x+width+5, y+12, label)
	}
	bar(12, 12, 14, 0, "Firn")
	bar(80, 12, 14, 1, "Kafka")
	text(12, headHeight-14, "Durability, partitions × batch")
	for i, c := range rows {
		text(12, headHeight+i*rowHeight+19, c.label)
	}
	for n, panel := range []struct {
		title, metric string
		unit          float64
	}{{"Million records a second", produceRate, 1e6}, {"CPU seconds per GiB (less is better)", produceCPU, 1}} {
		x, most, values := labelWidth+n*panelWidth, 0.0, []float64{}
		text(x, headHeight-14, panel.title)
		for _, c := range rows {
			ours, theirs := r.of(row{c.ours.name(), panel.metric}, firn).median(), r.of(row{c.theirs.name(), panel.metric}, kafka).median()
			most, values = max(most, ours, theirs), append(values, ours, theirs)
		}
		for i := 0; i < len(values) && !math.IsNaN(most); i++ {
			bar(x, headHeight+i/2*rowHeight+i%2*15, int(values[i]/most*barWidth), i%2, fmt.Sprintf("%.2f", values[i]/panel.unit))
		}
	}
	return append(svg, "</svg>\n"...)
}
