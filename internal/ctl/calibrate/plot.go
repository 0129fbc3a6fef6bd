package calibrate

import (
	"bytes"
	"cmp"
	"fmt"
	"image/color"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// PlotFormats are the kinds of file that Plot makes.
var PlotFormats = []string{"svg", "png", "pdf"}

// Plot draws wrong commits against commits for every policy.
func (r *Result) Plot(format string) ([]byte, error) {
	p := plot.New()
	p.Title.Text = fmt.Sprintf("%d policies on %d labelled questions", r.Policies, r.Questions)
	p.X.Label.Text, p.Y.Label.Text = "Questions committed (%)", "Commits that are wrong (%)"
	p.Legend.Top, p.Legend.Left, p.Legend.XOffs = true, true, 8
	p.X.Tick.Marker = plot.TickerFunc(everyTen)
	p.Add(plotter.NewGrid())

	baselines := map[string][]Score{}
	for _, score := range r.Baselines {
		baselines[score.Kind] = append(baselines[score.Kind], score)
	}
	var marked []Score
	mark := "no policy has a bound"
	if best := cmp.Or(r.Score, r.Nearest); best != nil {
		marked = []Score{*best}
		if mark = fmt.Sprintf("chosen: lead %d, at most %d", best.Lead, best.MaxBranches); !r.Certified {
			mark = "nearest, but not certified"
		}
	}
	blue, orange := color.RGBA{0, 114, 178, 255}, color.RGBA{213, 94, 0, 255}
	for _, series := range []struct {
		name   string
		scores []Score
		style  draw.GlyphStyle
	}{
		{"not certified", r.notPassed, draw.GlyphStyle{Color: color.Gray{190}, Radius: 1.2, Shape: draw.CircleGlyph{}}},
		{"certified", r.passed, draw.GlyphStyle{Color: blue, Radius: 2.5, Shape: draw.CircleGlyph{}}},
		{majority, baselines[majority], draw.GlyphStyle{Color: color.Black, Radius: 3, Shape: draw.SquareGlyph{}}},
		{oneSample, baselines[oneSample], draw.GlyphStyle{Color: color.Black, Radius: 3, Shape: draw.CrossGlyph{}}},
		{mark, marked, draw.GlyphStyle{Color: orange, Radius: 6, Shape: draw.PyramidGlyph{}}},
	} {
		if len(series.scores) == 0 {
			continue
		}
		var points plotter.XYs
		for _, score := range series.scores {
			points = append(points, plotter.XY{X: 100 * score.CommitShare, Y: 100 * score.WrongShare})
		}
		scatter := &plotter.Scatter{XYs: points, GlyphStyle: series.style}
		p.Add(scatter)
		p.Legend.Add(series.name, scatter)
	}
	limit := plotter.NewFunction(func(float64) float64 { return 100 * r.MaxError })
	limit.Color, limit.Dashes = orange, []vg.Length{4, 3}
	p.Add(limit)
	p.Legend.Add("the limit of "+askedFor(r.MaxError), limit)
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = min(p.X.Min, 50), 100, 0, 1.05*max(p.Y.Max, 120*r.MaxError)

	picture, err := p.WriterTo(20*vg.Centimeter, 13*vg.Centimeter, format)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	_, err = picture.WriteTo(&out)
	return out.Bytes(), err
}

func everyTen(low, high float64) []plot.Tick {
	var ticks []plot.Tick
	for at := 10 * math.Ceil(low/10); at <= high; at += 10 {
		ticks = append(ticks, plot.Tick{Value: at, Label: fmt.Sprint(at)})
	}
	return ticks
}
