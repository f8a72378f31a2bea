//go:build unix

package conformance

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

func TestMavenReachesItsMirror(t *testing.T) {
	testbed.Need(t, testbed.Maven)
	const parent = "<groupId>g</groupId><artifactId>parent</artifactId><version>1</version>"
	const project = "<project><modelVersion>4.0.0</modelVersion><packaging>pom</packaging>%s</project>"
	const settings = "<settings><mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf>" +
		"<url>http://127.0.0.1:$PORT/</url></mirror></mirrors></settings>"
	testbed.On(t, []string{"namespaces"}, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		mirror := siteConfig{handler: func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasSuffix(r.URL.Path, "/parent-1.pom") {
				w.WriteHeader(http.StatusNotFound)
			}
			fmt.Fprintf(w, project, parent)
		}}.start(t)
		f.Write("$HOME/.m2/settings.xml", mirror.expand(settings))
		f.Write("pom.xml", fmt.Sprintf(project, "<parent>"+parent+"</parent><artifactId>child</artifactId>"))
		// Java takes its home from the password file.
		f.Run(`export MAVEN_OPTS="-Duser.home=$HOME -XX:TieredStopAtLevel=1"
			mvn -B -q -Dmaven.repo.local="$TMPDIR/m2" validate; test -s "$TMPDIR/m2/g/parent/1/parent-1.pom"`,
			"--allow-registry", "maven").WantExit(0).WantQuiet()

		s := newSite(t, f)
		f.Write(".mvn/settings.xml", s.expand(settings))
		s.wantUntouched(f.Run("probe get http://127.0.0.1:$PORT/", "--allow-registry", "maven").WantExit(1))
	})
}
