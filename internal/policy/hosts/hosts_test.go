package hosts

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

func rules(t *testing.T, texts string) (parsed []Rule) {
	t.Helper()
	for text := range strings.FieldsSeq(texts) {
		rule, err := ParseRule(text)
		if err != nil {
			t.Fatal(err)
		}
		parsed = append(parsed, rule)
	}
	return parsed
}

func endpoint(t *testing.T, text string) Endpoint {
	t.Helper()
	e, err := ParseEndpoint(text, 443)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestEndpointsHaveOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"Example.COM.":                  "example.com:443",
		"my_db:5432":                    "my_db:5432",
		"http://u:p@Example.com/a?b=@c": "example.com:80",
		"git+ssh://git@example.com/x":   "example.com:22",
		"[::ffff:10.0.0.1]:80":          "10.0.0.1:80",
		"2001:DB8:0::1":                 "[2001:db8::1]:443",
		"https://[::1]/":                "[::1]:443",
	} {
		if got := endpoint(t, text).String(); got != want {
			t.Errorf("%q is %q, want %q", text, got, want)
		}
	}
}

func TestBadHostsAreRefusedWithAHint(t *testing.T) {
	for _, host := range []string{
		"", ".", "a..b", "a.b..", "a\x00.b", "a b", "a\n", "-a.b", "fe80::1%eth0", "0x7f.1", "2130706433", "0177.0.0.1",
		"127.1", "0X7F000001", "bücher.example", "\u212a.example", "[a]", "*.a", strings.Repeat("a", 64), strings.Repeat("a.", 128),
	} {
		if e, err := NewEndpoint(host, 80); !hasHint(err) {
			t.Errorf("%q gave %v, %v", host, e, err)
		}
	}
	for _, text := range []string{"", "*", "a:0", "a:65536", "a:", "a:+1", "a.*", "*a.b", ".a", "*.1.2.3.4", "10.0.0.0/33", "a/b", "https://u:hunter2@/", "u:hunter2@a"} {
		if r, err := ParseRule(text); !hasHint(err) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v, %v", text, r, err)
		}
	}
}

func hasHint(err error) bool {
	_, ok := errors.AsType[*hint.Error](err)
	return ok
}

func TestRulesMatch(t *testing.T) {
	for _, c := range []struct{ rule, yes, no string }{
		{"https://Example.com/", "example.com:80 example.com", "example.com:22 a.example.com"},
		{"a.test:22", "a.test:22", "a.test"},
		{"a.test:*", "a.test:22 a.test", "b.test"},
		{"*.a.test", "b.a.test c.b.a.test", "a.test ba.test b.a.test.evil"},
		{"10.1.2.3/8:22", "10.9.9.9:22 [::ffff:10.0.0.1]:22", "11.0.0.1:22 10.0.0.1"},
		{"::ffff:10.0.0.0/104", "10.0.0.1", "11.0.0.1"},
		{"[fd00::]/8:22", "[fd00::1]:22", "fd00::1"},
		{"fd00::1:22", "fd00::1:22", "[fd00::1]:22"},
		{"localhost:1", "127.0.0.1:1 [::1]:1", "127.0.0.2:1 localhost:2"},
		{"::1", "localhost 127.0.0.1", "::2"},
	} {
		for want, texts := range map[bool]string{true: c.yes, false: c.no} {
			for text := range strings.FieldsSeq(texts) {
				if rules(t, c.rule)[0].Matches(endpoint(t, text)) != want {
					t.Errorf("%s matches %s: want %v", c.rule, text, want)
				}
			}
		}
	}
}

func TestDeniesWin(t *testing.T) {
	list := List{Allow: rules(t, "*.a.test:* b.test:22 c.test:22"), Deny: rules(t, "x.a.test y.a.test:443 c.test:22")}
	type verdict struct {
		allowed bool
		rule    string
		denied  bool
	}
	for text, want := range map[string]verdict{
		"x.a.test:22": {false, "x.a.test", true}, "y.a.test": {false, "y.a.test:443", true},
		"y.a.test:22": {true, "*.a.test:*", false}, "d.test": {},
	} {
		var got verdict
		if got.allowed, got.rule, got.denied = list.Decide(endpoint(t, text)); got != want {
			t.Errorf("%s: %v, want %v", text, got, want)
		}
	}
	for name, want := range map[string]bool{"x.a.test": false, "y.a.test": true, "B.test.": true, "c.test": false, "d.test": false} {
		if list.AllowsName(name) != want || (List{}).AllowsName(name) {
			t.Errorf("AllowsName(%s): want %v, and false from an empty list", name, want)
		}
	}
}

func TestAddressClasses(t *testing.T) {
	for want, texts := range map[bool]string{
		true: "8.8.8.8 192.0.2.1 2001:db8::1 100.128.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808 2002:808:808::",
		false: "0.0.0.0 0.1.1.1 127.0.0.2 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 198.19.0.1 224.0.0.1 255.255.255.255 " +
			":: ::1 ::808:808 fd00::1 fe80::1 fec0::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1",
	} {
		for text := range strings.FieldsSeq(texts) {
			if IsPublic(netip.MustParseAddr(text)) != want {
				t.Errorf("IsPublic(%s): want %v", text, want)
			}
		}
	}
	for text, want := range map[string]bool{"a.localhost": true, "127.9.9.9": true, "::": true, "alocalhost": false, "10.0.0.1": false} {
		if endpoint(t, text).IsLocal() != want {
			t.Errorf("IsLocal(%s): want %v", text, want)
		}
	}
}

func TestPins(t *testing.T) {
	for _, text := range []string{"DB.test:fd00::1", "db.test.:[fd00::1]"} {
		if name, ip, err := ParsePin(text); err != nil || name != "db.test" || ip.String() != "fd00::1" {
			t.Errorf("%q gave %s, %s, %v", text, name, ip, err)
		}
	}
	for _, text := range []string{"a", "a:b", ":10.0.0.1", "10.0.0.1:10.0.0.2", "a:fe80::1%x"} {
		if _, _, err := ParsePin(text); !hasHint(err) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func FuzzRoundTrip(f *testing.F) {
	for _, seed := range []string{"a.b", "*.a:*", "[::1]:80", "fd00::/8:1", "ssh://u@A./x", "10.0.0.1/32", "a:::1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if rule, err := ParseRule(text); err == nil && rules(t, rule.String())[0] != rule {
			t.Errorf("rule %q changes when printed as %q", text, rule)
		}
		if e, err := ParseEndpoint(text, 1); err == nil && (endpoint(t, e.String()) != e || !rules(t, e.String())[0].Matches(e)) {
			t.Errorf("endpoint %q changes when printed as %q", text, e)
		}
		if name, ip, err := ParsePin(text); err == nil && (!ip.IsValid() || endpoint(t, name).Host != name) {
			t.Errorf("pin %q gave %q, %v", text, name, ip)
		}
	})
}
