package cleancopy

import (
	"strings"
	"testing"
)

func TestOnlySourcesAreKept(t *testing.T) {
	for _, c := range []struct {
		clean      cleaner
		text, want string
	}{
		{cleanBundler, "---\r\nBUNDLE_A__TEST: \"u:hunter2\"\r\n" +
			"BUNDLE_MIRROR__HTTPS://RUBYGEMS__ORG/: \"https://u:hunter2@a.test\" # hunter2\r\n",
			`--- BUNDLE_MIRROR__HTTPS://RUBYGEMS__ORG/: "https://a.test"`},
		{cleanNuGet, `<?xml version="1.0"?><configuration><disabledPackageSources /><apikeys><add value="hunter2"/>
			</apikeys><packageSources><!-- hunter2 --><clear/><add key="a" value="https://u:hunter2@a.test/"/>
			</packageSources><packageSourceCredentials><a><add key="Password" value="hunter2"/></a>
			</packageSourceCredentials></configuration>`,
			`<configuration> <packageSources> <clear/> <add key="a" value="https://a.test/"/> </packageSources>` +
				` </configuration>`},
		{cleanNuGet, `<packageSources><apikeys><add value="hunter2"/></apikeys>`, "<configuration> </configuration>"},
	} {
		if got, _ := c.clean(c.text); strings.Join(strings.Fields(got), " ") != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
