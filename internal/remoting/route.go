package remoting

import (
	"context"
	"regexp"

	"github.com/tidwall/gjson"
)

// Queues are the queues of a topic on one broker.
type Queues struct {
	Broker, Addr string // the broker's name, and its master's address
	Count        int
}

// Route asks a name server where a topic's queues are. An unknown topic has none.
func (c *Client) Route(ctx context.Context, topic string) ([]Queues, error) {
	response, err := c.Call(ctx, Frame{Code: CodeRoute, Fields: Fields{{"topic", topic}, {"acceptStandardJsonOnly", "true"}}}, NoSuchTopic)
	if err != nil {
		return nil, err
	}
	route := gjson.ParseBytes(response.Body)
	masters := map[string]string{}
	for _, broker := range route.Get("brokerDatas").Array() {
		masters[broker.Get("brokerName").Str] = broker.Get("brokerAddrs.0").Str
	}
	var queues []Queues
	for _, q := range route.Get("queueDatas").Array() {
		name := q.Get("brokerName").Str
		queues = append(queues, Queues{name, masters[name], int(q.Get("readQueueNums").Int())})
	}
	return queues, nil
}

// Brokers asks a name server for the address of every master.
func (c *Client) Brokers(ctx context.Context) ([]string, error) {
	response, err := c.Call(ctx, Frame{Code: CodeClusterInfo})
	if err != nil {
		return nil, err
	}
	var masters []string
	RewriteAddrs(response.Body, func(addr string, master bool) string {
		if master {
			masters = append(masters, addr)
		}
		return addr
	})
	return masters, nil
}

// Routes are not always JSON: a broker's id may be a bare key, as in {0:"host:port"}.
var (
	addrTable = regexp.MustCompile(`"brokerAddrs"\s*:\s*\{[^}]*\}`)
	addrEntry = regexp.MustCompile(`("?(\d+)"?\s*:\s*")([^"]+)"`)
)

// RewriteAddrs replaces each broker address in a route or in cluster
// information, and leaves every other byte as it is.
func RewriteAddrs(body []byte, replace func(addr string, master bool) string) []byte {
	return addrTable.ReplaceAllFunc(body, func(table []byte) []byte {
		return addrEntry.ReplaceAllFunc(table, func(entry []byte) []byte {
			parts := addrEntry.FindStringSubmatch(string(entry))
			return []byte(parts[1] + replace(parts[3], parts[2] == "0") + `"`)
		})
	})
}
