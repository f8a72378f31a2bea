package broker

import (
	"cmp"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/policy/hosts"
	"github.com/cordon-sandbox/cordon/internal/policy/netrules"
)

func TestRequestRules(t *testing.T) {
	f := newFixture(t, Options{
		Allow: rules(t, "get, POST api.test/open/**", "GET https://API.test/refs?service=*-upload-pack"),
		Deny:  rules(t, "* api.test/open/admin/**", "POST api.test?force", "DELETE other.test"),
	}, nil)
	for _, c := range []struct {
		method, target, header string
		pass                   bool
	}{
		{"GET", "api.test/open/a", "", true},
		{"POST", "api.test//open/./a%2Fb/", "", true},
		{"GET", "api.test/open/a/../b", "", true},
		{"PUT", "api.test/open/a", "", false},
		{"GET", "api.test/opener", "", false},
		{"GET", "api.test/open/../closed", "", false},
		{"GET", "api.test/open/%2e%2e/closed", "", false},
		{"GET", "api.test/open/..%2Fclosed", "", false},
		{"GET", "api.test/open/..%252Fclosed", "", false},
		{"GET", "api.test/open/..;/closed", "", false},
		{"GET", "api.test/open/..%5Cclosed", "", false},
		{"GET", "api.test/closed/x%2F..%2F..%2Fopen/a", "", false},
		{"GET", "api.test/open//ADMIN/", "", false},
		{"GET", "api.test/open/a%2Fb/../admin", "", false},
		{"POST", "api.test/open/a", "X-HTTP-Method-Override: DELETE", false},
		{"POST", "api.test/open/a?_method=delete", "", false},
		{"POST", "api.test/open/a?x=1;f%6Frce=a/b", "", false},
		{"GET", "api.test/refs?x=1&service=git-upload-pack", "", true},
		{"GET", "api.test/refs?service=git-upload-pack&service=git-receive-pack", "", false},
		{"GET", "api.test/refs", "", false},
		{"GET", "other.test/", "Authorization: Bearer mine", true},
		{"delete", "other.test/", "", false},
	} {
		got := f.do(c.method+" https://"+c.target, cmp.Or(c.header, "Accept: */*"))
		if (f.received() != nil) != c.pass || (got.status == http.StatusForbidden) == c.pass {
			t.Errorf("%+v: %+v", c, got)
		}
	}
	if want := "fix: --allow-request 'PUT api.test:443/open/a'"; !strings.Contains(f.logged(), want) {
		t.Errorf("no %q in:\n%s", want, f.logged())
	}
}

func TestMalformedRequestRules(t *testing.T) {
	for _, text := range []string{"", "GET", "api.test/a", "GET POST api.test", "GET, api.test", "GET /a", "GET api.test/[", "GET api.test/%z", "GET api.test?=a", "GET api.test:0"} {
		if _, err := netrules.ParseRequestRule(text); err == nil || strings.Count(err.Error(), "hint: ") != 1 {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func FuzzParseRequestRule(f *testing.F) {
	f.Add("GET,post https://A.test:8443/a%20b/**?x=*&y")
	f.Add("* [::1]:80")
	f.Fuzz(func(t *testing.T, text string) {
		if rule, err := netrules.ParseRequestRule(text); err == nil {
			if again, err := netrules.ParseRequestRule(rule.String()); err != nil || !reflect.DeepEqual(rule, again) {
				t.Errorf("%q prints as %q, which reads as %q, %v", text, rule, again, err)
			}
		}
	})
}

// However a path is spelled, a deny of its decoded and cleaned form holds.
func FuzzDeniedPath(f *testing.F) {
	f.Add("/a/%2e%2e//b%2Fc;d?x=%")
	f.Add("/%5B*%3F/%25")
	f.Add("/%2e%2e/%2500")
	e := hosts.Endpoint{Host: "api.test", Port: 443}
	f.Fuzz(func(t *testing.T, target string) {
		u, err := url.ParseRequestURI(target)
		if err != nil || !strings.HasPrefix(u.Path, "/") || len(target) > 200 {
			t.Skip()
		}
		b := &Broker{options: Options{Deny: rules(t, ruleText(netrules.Reading{Method: "GET", Path: u.Path}, e))}}
		if b.judge(&http.Request{Method: "GET", URL: u}, e) == nil {
			t.Errorf("%q got round %v", target, b.options.Deny)
		}
	})
}
