package containers

import (
	"slices"
	"strings"
	"testing"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func TestVersions(t *testing.T) {
	for version, ok := range map[string]bool{
		DefaultRocketMQVersion: true, "4.9.7": true, "5.5.1": true, "5.10.0": true,
		"": false, "5.3": false, "4.5.0": false, "6.0.0": false, "latest": false, "5.3.1\n": false, "5.3.1; ls": false,
	} {
		if err := CheckRocketMQVersion(version); (err == nil) != ok {
			t.Errorf("RocketMQ %q: %v", version, err)
		}
	}
	for version, ok := range map[string]bool{DefaultMySQLVersion: true, "8.0": true, "8.4.2": true, "8": false, "5.7": false, "": false} {
		if err := CheckMySQLVersion(version); (err == nil) != ok {
			t.Errorf("MySQL %q: %v", version, err)
		}
	}
}

func TestBadInputIsRefusedWithoutAnEngine(t *testing.T) {
	// Valid options get as far as this variable, which is read before connecting.
	t.Setenv(imagesVariable, "mirror")
	setting := func(key, value string) Option { return WithBrokerSettings(map[string]string{key: value}) }
	for want, option := range map[string]Option{
		`CHECKBACK_IMAGES is "mirror"`: WithVersion(""),
		`version "five"`:               WithVersion("five"),
		`topic "a b"`:                  WithTopic("a b", 1),
		"0 queues":                     WithTopic("a", 0),
		"1025 queues":                  WithTopic("a", 1025),
		"listenPort cannot be changed": setting("listenPort", "1"),
		`setting "a=b"`:                setting("a=b", "1"),
		"brokerName: a value is one":   setting("brokerName", "a\nlistenPort=1"),
	} {
		mq, err := RunRocketMQ(t.Context(), option)
		wantError(t, err, want)
		if err := mq.Terminate(t.Context()); err != nil {
			t.Error(err)
		}
	}
	db, err := RunMySQL(t.Context(), WithTopic("a", 1))
	wantError(t, err, "nor topics")
	if err := db.Terminate(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestBrokerConfLetsSettingsReplaceDefaults(t *testing.T) {
	lines := strings.Fields(brokerConf(map[string]string{"timerPrecisionMs": " 1000 "}, 20002))
	for _, want := range []string{"timerPrecisionMs=+1000", "listenPort=20002", "brokerIP1=127.0.0.1", "namesrvAddr=127.0.0.1:9876"} {
		if !slices.Contains(lines, want) {
			t.Errorf("no %s in %v", want, lines)
		}
	}
	if slices.Contains(lines, "timerPrecisionMs=100") {
		t.Error("the default is still there")
	}
}

func TestCompareSettings(t *testing.T) {
	const running = "timeout=6000\nratio=1.0\nenabled=true\nname=a\ntmeout=+1\nenable=TRUE\n"
	unknown, err := compareSettings(map[string]string{"timeout": "6000", "ratio": "1", "enabled": "TRUE", "name": "a", "tmeout": "1", "enable": "true"}, running)
	if err != nil || !slices.Equal(unknown, []string{"enable", "tmeout"}) {
		t.Errorf("got %v, %v", unknown, err)
	}
	_, err = compareSettings(map[string]string{"timeout": "3s"}, running)
	wantError(t, err, "timeout=3s", "6000")
}
