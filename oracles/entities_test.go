package oracles

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/checkback/checkback/oracles/history"
)

func TestEachEntityHasItsOwnResult(t *testing.T) {
	r := Check(script(t, `
		1 send a entity=e version=1 digest=x; 2 send b entity=e version=1 digest=y; 3 deliver a; 3 deliver b
		1 send c group=g producer=p; 2 send d group=g producer=q; 3 deliver c; 3 deliver d
		1 half h; 2 end h decision=commit; 3 deliver h`+settled))
	require.Equal(t, []EntityResult{
		{Entity: "e", Broken: map[Invariant]int{VersionClash: 1}},
		{Entity: "g", Missing: []string{twoProducers}},
		{Entity: "h", Missing: []string{noLocal}},
	}, r.Entities)
}

func TestTheLowestEntitiesAreListed(t *testing.T) {
	events := []history.Event{{T: 2, Kind: history.Settled}}
	for i := 5 * entitiesListed; i > 0; i-- {
		events = append(events, history.Event{T: 1, Kind: history.Send, ID: fmt.Sprint(i)})
	}
	r := Check(events)
	require.Len(t, r.Entities, entitiesListed)
	require.Equal(t, EntityResult{Entity: fmt.Sprint(entitiesListed), Broken: map[Invariant]int{Lost: 1}}, r.Entities[entitiesListed-1])
}

func TestConsumersThatAreNotNamedAlike(t *testing.T) {
	const sent = "1 send a group=g version=1; 2 send b group=g version=2; 3 deliver a; 3 deliver b;"
	for text, want := range map[string]Verdict{
		`0 run consumers=["c"];` + sent + "4 apply a consumer=c; 5 apply a; 6 apply b": Fail,
		`0 run consumers=["c"];` + sent + "4 apply a consumer=c; 5 apply b":            Pass,
		sent + "4 apply a consumer=c; 5 apply b":                                       Inconclusive,
		`0 run consumers=["C"];` + sent + "4 apply a consumer=c; 5 apply b consumer=c": Inconclusive,
	} {
		require.Equal(t, want, Check(script(t, text+settled)).Verdict, text)
	}
}
