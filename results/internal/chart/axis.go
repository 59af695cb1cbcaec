package chart

import (
	"math"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
)

// Axis is a range and its labelled ticks.
type Axis struct {
	Min, Max float64
	log      bool
	ticks    []plot.Tick
}

// Linear runs from 0 to top, with at most about the given number of steps.
func Linear(top float64, steps int, label func(float64) string) Axis {
	return linear(top, roundUp(top/float64(steps)), label)
}

func linear(top, step float64, label func(float64) string) Axis {
	a := Axis{Max: top}
	for i := 0.0; i*step <= top*(1+1e-9); i++ {
		a.ticks = append(a.ticks, plot.Tick{Value: i * step, Label: label(i * step)})
	}
	return a
}

// Amounts runs from 0 to a round number that is at least top, in whole steps.
func Amounts(top float64, label func(float64) string) Axis {
	step := roundUp(max(top/3, 1))
	return linear(step*max(math.Ceil(top/step), 1), step, label)
}

// roundUp returns 1, 2 or 5 times a power of ten.
func roundUp(v float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(v)))
	for _, factor := range []float64{1, 2, 5} {
		if v <= factor*power {
			return factor * power
		}
	}
	return 10 * power
}

// Durations is logarithmic, and spans whole decades of milliseconds.
func Durations(low, high float64) Axis {
	const least, mostTicks = 0.001, 6
	from := math.Floor(math.Log10(max(low, least)))
	to := max(math.Ceil(math.Log10(max(high, least))), from+1)
	a := Axis{Min: math.Pow(10, from), Max: math.Pow(10, to), log: true}
	for decade := from; decade <= to; decade += math.Ceil((to - from + 1) / mostTicks) {
		factors := []float64{1}
		if to-from == 1 && decade < to {
			factors = []float64{1, 2, 5}
		}
		for _, factor := range factors {
			ms := factor * math.Pow(10, decade)
			label := Plain(ms) + " ms"
			if ms >= 1000 {
				label = Plain(ms/1000) + " s"
			}
			a.ticks = append(a.ticks, plot.Tick{Value: ms, Label: label})
		}
	}
	return a
}

// Percentiles is the axis of an HDR plot of n samples. Percentile p is at
// 100/(100-p), so each further nine takes the same room.
func Percentiles(n int) Axis {
	a := Axis{Min: 1, Max: float64(max(n, 10)), log: true}
	if n < 100_000 {
		a.ticks = []plot.Tick{{Value: 2, Label: "50%"}}
	}
	every := 1 + int(math.Log10(a.Max))/6
	for nines := 1; math.Pow10(nines) <= a.Max; nines += every {
		label := "90%"
		if nines > 1 {
			label = strings.TrimSuffix("99."+strings.Repeat("9", nines-2), ".") + "%"
		}
		a.ticks = append(a.ticks, plot.Tick{Value: math.Pow10(nines), Label: label})
	}
	return a
}

// Plain spells a tick's number.
func Plain(v float64) string { return strconv.FormatFloat(math.Round(v*1e6)/1e6, 'f', -1, 64) }

// place keeps a value on the axis.
func (a Axis) place(v float64) float64 { return min(max(v, a.Min), a.Max) }

func (a Axis) apply(to *plot.Axis) {
	to.Min, to.Max, to.Padding = a.Min, a.Max, 0
	if a.Min == a.Max {
		to.Max++
	}
	if a.log {
		to.Scale = plot.LogScale{}
	}
	to.Color, to.Tick.Color, to.Tick.Length = Grey, Grey, 3
	to.Tick.Marker = plot.ConstantTicks(a.ticks)
	to.Tick.Label.Font, to.Tick.Label.Color = lettering(Grey, textSize).Font, Grey
}
