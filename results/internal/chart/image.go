package chart

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image/png"
	"io"
	"slices"
	"strings"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Signature is in every PNG file that this package writes.
const Signature = "Software\x00checkback"

// SVG returns the chart as an svg element, with all text escaped.
func (c *Chart) SVG(width float64) string {
	canvas := vgsvg.New(vg.Length(width), vg.Length(c.Height))
	c.draw(draw.New(canvas))
	var out strings.Builder
	_, _ = canvas.WriteTo(&out) // a Builder does not fail
	_, element, _ := strings.Cut(out.String(), "<svg")
	return "<svg" + element
}

// WritePNG draws charts, each of the given width, in rows of so many columns.
func WritePNG(w io.Writer, charts []Chart, width float64, columns int) error {
	const margin, dpi = 10, 120
	rows := slices.Collect(slices.Chunk(charts, columns))
	top := float64(margin)
	for _, row := range rows {
		top += row[0].Height
	}
	canvas := vgimg.NewWith(vgimg.UseWH(vg.Length(width*float64(columns)+2*margin), vg.Length(top+margin)), vgimg.UseDPI(dpi))
	for _, row := range rows {
		for i, c := range row {
			corner := vg.Point{X: vg.Length(margin + width*float64(i)), Y: vg.Length(top - c.Height)}
			c.draw(draw.Canvas{Canvas: canvas, Rectangle: vg.Rectangle{Min: corner, Max: corner.Add(vg.Point{X: vg.Length(width), Y: vg.Length(c.Height)})}})
		}
		top -= row[0].Height
	}
	var file bytes.Buffer
	if err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&file, canvas.Image()); err != nil {
		return err
	}
	const afterHeader = 33 // the magic number and the IHDR chunk
	chunk := append(binary.BigEndian.AppendUint32(nil, uint32(len(Signature))), "tEXt"+Signature...)
	chunk = binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(chunk[4:]))
	_, err := w.Write(slices.Insert(file.Bytes(), afterHeader, chunk...))
	return err
}
