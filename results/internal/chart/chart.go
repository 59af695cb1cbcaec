// Package chart draws plain series with gonum/plot, as SVG for a page and as
// PNG for a ticket. It knows nothing of histories.
package chart

import (
	"image/color"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// The colours.
var (
	Blue   = color.NRGBA{0x1d, 0x5f, 0xb4, 0xff}
	Orange = color.NRGBA{0xc8, 0x6a, 0x00, 0xff}
	Red    = color.NRGBA{0xb4, 0x23, 0x18, 0xff}
	Grey   = color.NRGBA{0x66, 0x70, 0x7c, 0xff}

	ink  = color.NRGBA{0x1b, 0x1f, 0x24, 0xff}
	rule = color.NRGBA{0xe1, 0xe4, 0xe8, 0xff}
)

// Point is a finite place in a chart's own units.
type Point = plotter.XY

// Style is how a series is drawn.
type Style uint8

// The styles.
const (
	Line Style = iota
	Area
	Dots
	Crosses
)

// Series is one named set of points.
type Series struct {
	Name   string
	Colour color.NRGBA
	Style  Style
	Points []Point
}

// Band shades a stretch of the X axis.
type Band struct {
	From, To float64
	Colour   color.NRGBA
}

// Lane is a labelled row of bands.
type Lane struct {
	Name  string
	Bands []Band
}

// Chart is one plot under a title. It has series or lanes.
type Chart struct {
	Title  string
	Height float64 // in points
	X, Y   Axis
	Series []Series
	Bands  []Band
	Lanes  []Lane
}

// Every chart has the same margins, so that stacked ones share their X axis.
const (
	leftMargin  = 46
	rightMargin = 16
	titleHeight = 21
	textSize    = 10
)

func lettering(colour color.Color, size vg.Length) text.Style {
	return text.Style{Color: colour, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}, Handler: plot.DefaultTextHandler}
}

func tint(c color.NRGBA, alpha uint8) color.NRGBA {
	c.A = alpha
	return c
}

func (c *Chart) draw(canvas draw.Canvas) {
	p := plot.New()
	p.BackgroundColor = nil
	c.X.apply(&p.X)
	c.Y.apply(&p.Y)
	p.Y.Width, p.Y.Tick.Length = 0, 3
	p.Y.Tick.Color = color.Transparent
	p.Add(layers{c})

	c.drawTitle(canvas)
	canvas = draw.Crop(canvas, 0, 0, 5, -titleHeight)
	data := p.DataCanvas(canvas)
	p.Draw(draw.Crop(canvas, leftMargin-(data.Min.X-canvas.Min.X), canvas.Max.X-data.Max.X-rightMargin, 0, 0))
}

// drawTitle puts the legend on the title's line, where it hides no data.
func (c *Chart) drawTitle(canvas draw.Canvas) {
	at := vg.Point{X: canvas.Min.X, Y: canvas.Max.Y - 14}
	write := func(style text.Style, words string) {
		canvas.FillText(style, at, words)
		at.X += style.Width(words) + 10
	}
	write(lettering(ink, textSize+1.5), c.Title)
	for _, s := range c.Series {
		if s.Name != "" && len(s.Points) > 0 {
			write(lettering(s.Colour, textSize), [...]string{Line: "— ", Area: "■ ", Dots: "● ", Crosses: "× "}[s.Style]+s.Name)
		}
	}
}

// layers draws a chart's content. As one plotter it keeps gonum from widening
// the axes to fit each series.
type layers struct{ *Chart }

func (l layers) Plot(canvas draw.Canvas, p *plot.Plot) {
	x, _ := p.Transforms(&canvas)
	shade := func(b Band, alpha uint8, bottom, top vg.Length) {
		from, to := x(b.From), max(x(b.To), x(b.From)+1.5)
		canvas.FillPolygon(tint(b.Colour, alpha), []vg.Point{{X: from, Y: bottom}, {X: to, Y: bottom}, {X: to, Y: top}, {X: from, Y: top}})
	}
	for _, b := range l.Bands {
		shade(b, 0x28, canvas.Min.Y, canvas.Max.Y)
	}
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = rule, rule
	grid.Plot(canvas, p)
	for _, s := range l.Series {
		l.plotSeries(canvas, p, s)
	}
	for i, lane := range l.Lanes {
		height := (canvas.Max.Y - canvas.Min.Y) / vg.Length(len(l.Lanes))
		top := canvas.Max.Y - vg.Length(i)*height
		for _, b := range lane.Bands {
			shade(b, 0x70, top-height+2, top-1)
		}
		style := lettering(ink, textSize)
		style.YAlign = text.YCenter
		from, to, width := x(lane.Bands[0].From), x(lane.Bands[0].To), style.Width(lane.Name)+4
		at := to + 4
		if at+width > canvas.Max.X {
			at = max(from-width, canvas.Min.X+4)
		}
		canvas.FillText(style, vg.Point{X: at, Y: top - height/2}, lane.Name)
	}
}

func (l layers) plotSeries(canvas draw.Canvas, p *plot.Plot, s Series) {
	if len(s.Points) == 0 {
		return
	}
	points := make(plotter.XYs, len(s.Points))
	for i, at := range s.Points {
		points[i] = Point{X: l.X.place(at.X), Y: l.Y.place(at.Y)}
	}
	line := plotter.Line{XYs: points, LineStyle: draw.LineStyle{Color: s.Colour, Width: 1.3}}
	marks := plotter.Scatter{XYs: points, GlyphStyle: draw.GlyphStyle{Color: s.Colour, Radius: 1.9, Shape: draw.CircleGlyph{}}}
	switch s.Style {
	case Area:
		line.FillColor = tint(s.Colour, 0x30)
		line.Plot(canvas, p)
	case Line:
		line.Plot(canvas, p)
	case Crosses:
		marks.Radius, marks.Shape = 4, draw.CrossGlyph{}
		marks.Plot(canvas, p)
	case Dots:
		marks.Plot(canvas, p)
	}
}

// Range returns the lowest and highest Y of the series, or zeros if they are empty.
func Range(series []Series) (low, high float64) {
	low = math.Inf(1)
	for _, s := range series {
		for _, p := range s.Points {
			low, high = min(low, p.Y), max(high, p.Y)
		}
	}
	return min(low, high), high
}
