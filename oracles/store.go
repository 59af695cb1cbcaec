package oracles

import "hash/maphash"

// slab is a list that never copies more than one chunk as it grows, so its
// peak memory is its size.
type slab[T any] struct {
	full [][]T
	last []T
}

const chunkSize = 1 << 14

// add appends v and returns its index.
func (s *slab[T]) add(v T) uint32 {
	if len(s.last) == chunkSize {
		s.full, s.last = append(s.full, s.last), make([]T, 0, chunkSize)
	}
	s.last = append(s.last, v)
	return s.len() - 1
}

func (s *slab[T]) len() uint32 { return uint32(len(s.full)*chunkSize + len(s.last)) }

func (s *slab[T]) at(i uint32) *T {
	if c := int(i / chunkSize); c < len(s.full) {
		return &s.full[c][i%chunkSize]
	}
	return &s.last[i%chunkSize]
}

// symbols numbers strings from 1, and gives the empty string 0. Unlike a map,
// it holds nothing that the garbage collector must trace.
//
// The numbers depend on the order of events, so no result may depend on them.
type symbols struct {
	slots  []uint64 // open addressing: the top of the hash, then the number
	places slab[place]
	full   [][]byte
	last   []byte
	recent uint32
}

// place locates a symbol's text. Its text ends where the next one's begins.
type place struct{ block, end uint32 }

const blockSize = 1 << 20

var seed = maphash.MakeSeed()

func (s *symbols) len() uint32 { return s.places.len() }

func (s *symbols) number(text string) uint32 {
	if text == "" {
		return 0
	}
	if string(s.bytes(s.recent)) != text {
		s.recent = s.find(text)
	}
	return s.recent
}

func (s *symbols) find(text string) uint32 {
	if int(s.len())*4 >= len(s.slots)*3 {
		s.grow()
	}
	hash, mask := maphash.String(seed, text)>>32, uint64(len(s.slots)-1)
	i := hash & mask
	for ; s.slots[i] != 0; i = (i + 1) & mask {
		if n := uint32(s.slots[i]); s.slots[i]>>32 == hash && string(s.bytes(n)) == text {
			return n
		}
	}
	if len(s.last)+len(text) > blockSize {
		s.full, s.last = append(s.full, s.last), make([]byte, 0, blockSize)
	}
	s.last = append(s.last, text...)
	n := s.places.add(place{uint32(len(s.full)), uint32(len(s.last))}) + 1
	s.slots[i] = hash<<32 | uint64(n)
	return n
}

func (s *symbols) grow() {
	if s.slots == nil {
		s.last, s.places.last = make([]byte, 0, 64), make([]place, 0, 8)
	}
	slots := make([]uint64, max(16, 2*len(s.slots)))
	mask := uint64(len(slots) - 1)
	for _, slot := range s.slots {
		if slot == 0 {
			continue
		}
		i := slot >> 32 & mask
		for slots[i] != 0 {
			i = (i + 1) & mask
		}
		slots[i] = slot
	}
	s.slots = slots
}

func (s *symbols) bytes(n uint32) []byte {
	if n == 0 {
		return nil
	}
	p, start := *s.places.at(n - 1), uint32(0)
	if n > 1 {
		if before := s.places.at(n - 2); before.block == p.block {
			start = before.end
		}
	}
	if int(p.block) < len(s.full) {
		return s.full[p.block][start:p.end]
	}
	return s.last[start:p.end]
}

func (s *symbols) text(n uint32) string { return string(s.bytes(n)) }
