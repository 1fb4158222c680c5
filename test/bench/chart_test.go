package bench

import (
	"fmt"
	"html"
	"math"
	"strings"
	"time"
)

// chart draws each comparison as two dots on a logarithmic axis of time.
func chart(groups []*group) string {
	const (
		left, decade, line = 230, 100, 24
		decades            = 6 // from 0.1 ms
		ours, theirs       = "#0969da", "#bc4c00"
	)
	x := func(d time.Duration) float64 { return left + decade*math.Log10(max(d.Seconds(), 1e-4)/1e-4) }

	var body strings.Builder
	y := 40
	for _, g := range groups {
		y += line + 6
		fmt.Fprintf(&body, `<text x="10" y="%d" font-weight="bold">%s</text>`+"\n", y, html.EscapeString(g.name))
		for _, r := range g.rows {
			y += line
			fmt.Fprintf(&body, `<text x="20" y="%d">%s</text>`, y, html.EscapeString(r.name))
			fmt.Fprintf(&body, `<path d="M%.0f %dH%.0f" stroke="#8c959f" stroke-width="2"/>`, x(r.ours), y-4, x(r.theirs))
			fmt.Fprintf(&body, `<circle cx="%.0f" cy="%d" r="5" fill="%s"/><circle cx="%.0f" cy="%d" r="5" fill="%s"/>`, x(r.theirs), y-4, theirs, x(r.ours), y-4, ours)
			fmt.Fprintf(&body, `<text x="%.0f" y="%d">%s %s</text>`+"\n", max(x(r.ours), x(r.theirs))+12, y, r.ratio(), r.peer)
		}
	}

	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">`+"\n", left+decades*decade+70, y+20)
	svg.WriteString(`<rect width="100%" height="100%" fill="white"/>` + "\n")
	fmt.Fprintf(&svg, `<text x="10" y="24">Time a call: <tspan fill="%s">● dbtbox</tspan> <tspan fill="%s">● peer</tspan></text>`+"\n", ours, theirs)
	for d := time.Millisecond; d <= 100*time.Second; d *= 10 {
		fmt.Fprintf(&svg, `<path d="M%.0f 32V%d" stroke="#eaeef2"/><text x="%.0f" y="24" text-anchor="middle">%s</text>`+"\n", x(d), y+10, x(d), strings.Replace(short(d), ".0", "", 1))
	}
	return svg.String() + body.String() + "</svg>\n"
}
