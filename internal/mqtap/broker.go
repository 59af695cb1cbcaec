package mqtap

import (
	"slices"
	"sync"

	"github.com/checkback/checkback/internal/relay"
	"github.com/checkback/checkback/internal/remoting"
)

// brokerLink is one connection between the service and a broker.
type brokerLink struct {
	broker             string
	watcher            Watcher
	link               *relay.Link
	toServer, toClient *outlet
	held               sync.WaitGroup

	mu sync.Mutex
	// awaited holds, by opaque, what to do with the broker's response.
	awaited map[int32]func(response *remoting.Frame) (pass bool)
}

func (t *Tap) serveBroker(broker string, l *relay.Link) {
	if t.config.Watcher == nil {
		l.Copy()
		return
	}
	b := &brokerLink{
		broker: broker, watcher: t.config.Watcher, link: l,
		toServer: newOutlet(l.Server), toClient: newOutlet(l.Client),
		awaited: map[int32]func(*remoting.Frame) bool{},
	}
	t.splice(l, b.toServer, b.toClient, b.fromService, b.fromBroker)
	b.held.Wait()
}

func (b *brokerLink) fromService(raw remoting.Raw, f *remoting.Frame) error {
	if !f.IsResponse() {
		switch f.Code {
		case remoting.CodeSend, remoting.CodeSendV2, remoting.CodeSendBatch:
			if err := b.sending(f); err != nil {
				return err
			}
		case remoting.CodePull, remoting.CodeLitePull:
			b.pulling(f)
		case remoting.CodeEnd:
			return b.act(b.toServer, raw, b.end(f))
		}
	}
	return b.toServer.put(raw)
}

func (b *brokerLink) fromBroker(raw remoting.Raw, f *remoting.Frame) error {
	var action Action
	if f.IsResponse() {
		action.Drop = !b.responded(f)
	} else if f.Code == remoting.CodeCheck {
		copies, err := remoting.DecodeStored(f.Body)
		if err != nil {
			return err
		}
		if len(copies) > 0 {
			action = b.watcher.Check(b.broker, &copies[0])
		}
	}
	return b.act(b.toClient, raw, action)
}

func (b *brokerLink) sending(f *remoting.Frame) error {
	messages, err := remoting.DecodeSent(f)
	var waiting []func(int64) bool
	for i := range messages {
		if stored := b.watcher.Sending(b.broker, &messages[i]); stored != nil {
			waiting = append(waiting, stored)
		}
	}
	if waiting == nil {
		return err
	}
	b.await(f, func(response *remoting.Frame) bool {
		pass := true
		if remoting.Stored(response.Code) {
			offset, _ := remoting.LogOffset(response.Fields.Get("msgId"))
			for _, stored := range waiting {
				pass = stored(offset) && pass
			}
		}
		return pass
	})
	return err
}

func (b *brokerLink) pulling(f *remoting.Frame) {
	received := b.watcher.Pulling(f.Fields.Get("consumerGroup"), f.Fields.Get("topic"))
	if received == nil {
		return
	}
	b.await(f, func(response *remoting.Frame) bool {
		messages, err := remoting.DecodeStored(response.Body)
		if err != nil {
			b.watcher.Blind(err)
		}
		for i := range messages {
			received(&messages[i])
		}
		return true
	})
}

func (b *brokerLink) await(request *remoting.Frame, then func(*remoting.Frame) bool) {
	if !request.IsOneWay() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.awaited[request.Opaque] = then
	}
}

func (b *brokerLink) responded(f *remoting.Frame) (pass bool) {
	b.mu.Lock()
	then := b.awaited[f.Opaque]
	delete(b.awaited, f.Opaque)
	b.mu.Unlock()
	return then == nil || then(f)
}

func (b *brokerLink) end(f *remoting.Frame) Action {
	return b.watcher.End(b.broker, End{
		LogOffset: f.Fields.Int("commitLogOffset"),
		State:     int(f.Fields.Int("commitOrRollback")),
		Answer:    f.Fields.Get("fromTransactionCheck") == "true",
	})
}

func (b *brokerLink) act(to *outlet, raw remoting.Raw, action Action) error {
	if action.Wait == nil {
		return forward(to, raw, action)
	}
	kept := slices.Clone(raw)
	b.held.Go(func() {
		select {
		case <-action.Wait:
		case <-b.link.Done():
			action.Drop = true
		}
		// The pump may be asleep, so it cannot be left to flush.
		if forward(to, kept, action) != nil || to.flush() != nil {
			b.link.Close()
		}
	})
	return nil
}

func forward(to *outlet, raw remoting.Raw, action Action) error {
	if action.Done != nil {
		action.Done(!action.Drop)
	}
	if action.Drop {
		return nil
	}
	if action.Twice {
		raw = slices.Concat(raw, raw)
	}
	return to.put(raw)
}
