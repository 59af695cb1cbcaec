package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"math/bits"
	"strings"
	"time"
)

// field is a member that events can have.
type field uint8

const (
	fieldKind field = iota // first, as it says what the others mean
	fieldT
	fieldID
	fieldTopic
	fieldHalf
	fieldPlan
	fieldDecision
	fieldOutcome
	fieldDropped
	fieldCopy
	fieldOn
	fieldWarmup
	fieldSource
	fieldSeq
	fieldN
	fieldDelay
	fieldConsumer
	fieldProducer
	fieldGroup
	fieldEntity
	fieldVersion
	fieldDigest
	fieldDue
	fieldFrom
	fieldTo
	fieldName
	fieldReason
	fields
)

var fieldNames = [fields]string{
	"kind", "t", "id", "topic", "half", "plan", "decision", "outcome", "dropped", "copy", "on", "warmup", "source", "seq",
	"n", "delay_ms", "consumer", "producer", "group", "entity", "version", "digest", "due", "from", "to", "name", "reason",
}

// fieldsByInitial lists the fields whose names start with a byte.
var fieldsByInitial = func() (table [256][]field) {
	for f, name := range fieldNames {
		table[name[0]] = append(table[name[0]], field(f))
	}
	return table
}()

type fieldSet uint32

const (
	aboutMessage = 1<<fieldT | 1<<fieldID
	ofHalf       = 1<<fieldTopic | 1<<fieldHalf | 1<<fieldDropped
	ofOrder      = 1<<fieldTopic | 1<<fieldSeq | 1<<fieldGroup | 1<<fieldEntity | 1<<fieldVersion
)

// layouts says which fields each kind needs, and which others it can have. A
// bad value in any other field is ignored: people's logs use these common words
// for their own ends.
var layouts = [...]struct{ needs, takes fieldSet }{
	Run:        {},
	Invoke:     {aboutMessage, 1<<fieldPlan | 1<<fieldWarmup},
	Half:       {aboutMessage, ofHalf},
	End:        {aboutMessage | 1<<fieldDecision, ofHalf | 1<<fieldCopy},
	Answer:     {aboutMessage | 1<<fieldDecision, ofHalf | 1<<fieldCopy | 1<<fieldN | 1<<fieldDelay},
	Check:      {aboutMessage, ofHalf | 1<<fieldN},
	Discard:    {aboutMessage, ofHalf},
	Local:      {aboutMessage | 1<<fieldOutcome, 1 << fieldTopic},
	Send:       {aboutMessage, ofOrder | 1<<fieldDigest | 1<<fieldProducer | 1<<fieldDue},
	Deliver:    {aboutMessage, ofOrder | 1<<fieldDigest | 1<<fieldConsumer},
	Apply:      {aboutMessage, ofOrder | 1<<fieldConsumer},
	Skip:       {1<<fieldT | 1<<fieldVersion, ofOrder | 1<<fieldConsumer},
	Transition: {aboutMessage | 1<<fieldFrom | 1<<fieldTo, 1 << fieldSeq},
	Fault:      {1<<fieldT | 1<<fieldName | 1<<fieldOn, 1 << fieldSeq},
	Settled:    {1 << fieldT, 0},
	Reply:      {aboutMessage, 1 << fieldReason},
	Hit:        {aboutMessage | 1<<fieldName, 0},
	Revive:     {aboutMessage, ofHalf},
	Registered: {1<<fieldT | 1<<fieldOn, 1<<fieldName | 1<<fieldSeq},
	Untested:   {1<<fieldT | 1<<fieldName, 1 << fieldReason},
	Doubt:      {1 << fieldT, 1<<fieldName | 1<<fieldReason},
}

func (s fieldSet) has(f field) bool { return s>>f&1 != 0 }
func (s fieldSet) first() field     { return field(bits.TrailingZeros32(uint32(s))) }

// decoder turns the lines of one file into events.
type decoder struct {
	event   Event
	values  [fields]value
	present fieldSet
	clocks  clock // the ways in which the history has told the time
	// recent saves allocating the strings that nearby lines share.
	recent [1 << 12]string
}

var recentSeed = maphash.MakeSeed()

func (d *decoder) decodeLine(line []byte, each func(*Event)) error {
	line = bytes.TrimPrefix(line, []byte("\ufeff")) // of a file that was appended to another
	d.present = 0
	if !d.scanObject(line) {
		if len(bytes.TrimSpace(line)) == 0 {
			return nil
		}
		return whyNotObject(line)
	}
	if !d.present.has(fieldKind) {
		return errors.New(`the event has no "kind"`)
	}
	e := &d.event
	*e = Event{}
	for rest := d.present; rest != 0; rest &= rest - 1 {
		f := rest.first()
		err := d.set(f, d.values[f])
		if layout := layouts[e.Kind]; err != nil && (layout.needs | layout.takes | 1<<fieldKind).has(f) {
			return fmt.Errorf("%q is %.60q: %w", fieldNames[f], d.values[f].text, err)
		}
	}
	if missing := layouts[e.Kind].needs &^ d.present; missing != 0 {
		return fmt.Errorf("the %s event has no %q", e.Kind, fieldNames[missing.first()])
	}
	var err error
	switch {
	case e.Kind == Run:
		e.Header, err = decodeHeader(line)
	case e.Kind == Skip && e.Group == "" && e.Entity == "":
		err = errors.New(`the skip event has no "group" or "entity"`)
	}
	if err == nil {
		each(e)
	}
	return err
}

// member keeps a value if it is for a known field. Null and "" mean absent,
// except that an order is created from no state.
func (d *decoder) member(key []byte, v value) {
	for _, f := range fieldsByInitial[byteAt(key, 0)|0x20] {
		name := fieldNames[f]
		if len(key) != len(name) {
			continue
		}
		if string(key) == name || !d.present.has(f) && bytes.EqualFold(key, []byte(name)) {
			if len(v.text) > 0 || f == fieldFrom {
				d.values[f] = v
				d.present |= 1 << f
			}
			return
		}
	}
}

func (d *decoder) set(f field, v value) (err error) {
	e := &d.event
	switch f {
	case fieldKind:
		e.Kind, err = kinds.parse(v.text)
	case fieldT:
		e.T, err = d.instant(v)
	case fieldDue:
		e.Due, err = d.instant(v)
		e.HasDue = err == nil
	case fieldDelay:
		var micros Time
		micros, err = parseMillis(v.text)
		e.Delay = min(micros, math.MaxInt64/1000).Sub(0)
	case fieldDecision:
		e.Decision, err = decisions.parse(v.text[bytes.LastIndexByte(v.text, '.')+1:]) // a constant may follow its type's name
	case fieldOutcome:
		e.Outcome, err = outcomes.parse(v.text)
	case fieldDropped:
		e.Dropped, err = booleans.parse(v.text)
	case fieldCopy:
		e.Copy, err = booleans.parse(v.text)
	case fieldOn:
		e.On, err = booleans.parse(v.text)
	case fieldWarmup:
		e.Warmup, err = booleans.parse(v.text)
	case fieldSeq:
		e.Seq, err = parseCount(v.text)
	case fieldVersion:
		e.Version, err = parseCount(v.text)
	case fieldN:
		var n uint64
		n, err = parseCount(v.text)
		e.N = int(min(n, math.MaxInt32))
	default:
		*e.textField(f), err = d.text(v)
	}
	return err
}

func (e *Event) textField(f field) *string {
	switch f {
	case fieldID:
		return &e.ID
	case fieldTopic:
		return &e.Topic
	case fieldHalf:
		return &e.Half
	case fieldPlan:
		return &e.Plan
	case fieldSource:
		return &e.Source
	case fieldConsumer:
		return &e.Consumer
	case fieldProducer:
		return &e.Producer
	case fieldGroup:
		return &e.Group
	case fieldEntity:
		return &e.Entity
	case fieldDigest:
		return &e.Digest
	case fieldFrom:
		return &e.From
	case fieldTo:
		return &e.To
	case fieldName:
		return &e.Name
	default:
		return &e.Reason
	}
}

// text reads a string, or a number as its digits: 7, 7.0 and "7" are one id.
func (d *decoder) text(v value) (string, error) {
	switch {
	case v.form == other:
		return "", errors.New("want a string or a number")
	case v.form == number && bytes.ContainsAny(v.text, "eE"):
		return "", errors.New("a number with an exponent may have lost digits; write it as a string")
	case v.form == number:
		v.text = trimZeroFraction(v.text)
	}
	cached := &d.recent[maphash.Bytes(recentSeed, v.text)%uint64(len(d.recent))]
	if *cached != string(v.text) {
		*cached = string(v.text)
	}
	return *cached, nil
}

func (d *decoder) instant(v value) (Time, error) {
	t, c, err := parseTime(v)
	if err != nil || d.event.Kind == Run {
		return t, err
	}
	if d.clocks |= c; d.clocks == absolute|zoneless {
		return 0, errors.New("the history has times both with and without a time zone, which cannot be compared; give them all one")
	}
	return t, nil
}

func decodeHeader(line []byte) (*Header, error) {
	// What only describes the run is hidden here, so that it cannot be an error.
	var strict struct {
		Header
		Scenario json.RawMessage `json:"scenario"`
		Target   json.RawMessage `json:"target"`
		Seed     json.RawMessage `json:"seed"`
		Rate     json.RawMessage `json:"rate"`
		Command  json.RawMessage `json:"command"`
		Versions json.RawMessage `json:"versions"`
	}
	err := json.Unmarshal(line, &strict)
	var mistyped *json.UnmarshalTypeError
	switch {
	case strict.Format > Format:
		return nil, fmt.Errorf("the history has format %d, but this checkback reads format %d; use a newer checkback", strict.Format, Format)
	case errors.As(err, &mistyped):
		return nil, fmt.Errorf("in the run event, %s is a %s: want %s", strings.TrimPrefix(mistyped.Field, "Header."), mistyped.Value, mistyped.Type)
	case err != nil:
		return nil, err
	case strict.ClockErrorMS < 0 || strict.DurationMS < 0 || strict.DurationMS > math.MaxInt64/int64(time.Millisecond):
		return nil, errors.New("in the run event, clock_error_ms or duration_ms is out of range")
	}
	header := new(Header)
	_ = json.Unmarshal(line, header) // it fills in all that it can
	return header, nil
}
