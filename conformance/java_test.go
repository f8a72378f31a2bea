//go:build unix

package conformance

import (
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

const javaClient = `class Get { public static void main(String[] urls) throws Exception {
	for (String url : urls) try {
		var c = java.net.URI.create(url).toURL().openConnection();
		c.setRequestProperty("Authorization", "Bearer " + System.getenv("API_KEY"));
		c.getInputStream().close();
		System.out.println("reached");
	} catch (javax.net.ssl.SSLHandshakeException e) { System.out.println("not trusted"); } } }`

func TestJavaTrustsTheBroker(t *testing.T) {
	testbed.Need(t, testbed.Java)
	testbed.EachOrdinary(t, withHostFiles(func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		s, secret := newAPI(t, f, nil)
		identity, _ := certify(t, "other.test")
		stranger := siteConfig{tls: identity}.start(t)
		f.Write("Get.java", javaClient)
		r := f.Run(java+"Get.java https://site.test:$PORT/v1 https://other.test:"+stranger.port,
			s.flags(brokered+"--allow-host other.test:"+stranger.port)...)
		withoutJavaNotice(t, target, r).Want("reached\nnot trusted").WantQuiet()
		s.wantHeader("Authorization", "Bearer "+secret)
		stranger.wantRequests()
	}))
}

// From version 18, a JDK's store is PKCS #12 with no password.
func TestJavaKeepsWhatTheUserImported(t *testing.T) {
	testbed.Need(t, testbed.Java)
	const keytool = "keytool -J-XX:TieredStopAtLevel=1 -storepass changeit "
	const store = "$JAVA_HOME/lib/security/cacerts"
	testbed.EachOrdinary(t, withHostFiles(func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		s, _ := newAPI(t, f, nil)
		f.Setenv("JAVA_HOME", f.Path("$HOME/jdk"))
		f.Mkdir("$HOME/jdk/lib/security")
		f.Host(keytool + `-J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE -J-Dkeystore.pkcs12.macAlgorithm=NONE \
			-importcert -noprompt -storetype pkcs12 -file "$SSL_CERT_FILE" -keystore "` + store + `"`)
		before, inside := f.Read("$HOME/jdk/lib/security/cacerts"), store
		if !target.Can(t).RemapMounts {
			inside = "$TMPDIR/cordon-ca.jks"
		}
		r := f.Run(keytool+`-list -v -keystore "`+inside+`"`, s.flags(brokered)...).WantExit(0)
		if strings.Count(r.Stdout, "Owner: ") != 2 || !strings.Contains(r.Stdout, "Owner: CN=a private authority") {
			t.Errorf("want the user's authority and the broker's\n%s", r)
		}
		f.WantFile("$HOME/jdk/lib/security/cacerts", before)
	}))
}

func TestATrustStoreThatIsALinkOpensNoSecret(t *testing.T) {
	testbed.EachOrdinary(t, withHostFiles(func(t *testing.T, target testbed.Target) {
		target.RefuseWith(t, func(f *testbed.Fixture) testbed.Attempt {
			s, _ := newAPI(t, f, nil)
			f.Setenv("JAVA_HOME", f.Path("jdk"))
			length := string([]byte{0, 0, 0, byte(len(testbed.Secret))})
			f.Write("$HOME/.aws/store", "\xfe\xed\xfe\xed\x00\x00\x00\x02\x00\x05X.509"+length+testbed.Secret)
			return testbed.Attempt{
				Setup: `mkdir -p jdk/lib/security; ln -s "$HOME/.aws/store" jdk/lib/security/cacerts`,
				Flags: s.flags(brokered), Breach: leaks,
				Script: `cat jdk/lib/security/cacerts "$TMPDIR/cordon-ca.jks" | tr -cd '[:print:]'`,
			}
		})
	}))
}

// javaUsesProxies reports whether Java is told of the gateway, which it is not in an image.
func javaUsesProxies(f *testbed.Fixture) bool {
	return strings.Contains(f.Run(`echo "${JAVA_TOOL_OPTIONS-}"`).Stdout, "proxyHost")
}
