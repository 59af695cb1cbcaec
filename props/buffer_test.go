package props

import (
	"testing"

	"github.com/checkback/checkback/targets"
	"github.com/checkback/checkback/targets/flawed"
)

func TestOrderingBuffer(t *testing.T) {
	OrderingBuffer(t, targets.NewOrderingBuffer)
}

func TestFlawedOrderingBuffers(t *testing.T) {
	for _, target := range flawed.OrderingBuffers() {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			mustCatchStructure(t, bufferSuite(target.Build), false)
		})
	}
}
