package remoting

// cursor reads big-endian fields. Past the end it gives zeros and sets short,
// so that a decoder checks once.
type cursor[T string | []byte] struct {
	rest  T
	short bool
}

func (c *cursor[T]) take(n int) T {
	if n < 0 || n > len(c.rest) {
		c.rest, c.short = c.rest[:0], true
		return c.rest
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor[T]) number(width int) int64 {
	var n int64
	digits := c.take(width)
	for i := range len(digits) {
		n = n<<8 | int64(digits[i])
	}
	return n
}

// sized reads a length of the given width, then that many bytes.
func (c *cursor[T]) sized(width int) T { return c.take(int(c.number(width))) }
