package secret

import (
	"slices"
	"strings"
	"testing"
)

func TestSecretVariables(t *testing.T) {
	long := strings.Repeat("aB3", 12)
	byName := strings.Fields(`KEY API_KEY GITHUB_TOKEN PGPASSWORD SSHPASS MYSQL_PWD DB_PW SENTRY_DSN npm_config__authToken
		MINIO_SECRETKEY S3_ACCESSKEY TS_AUTHKEY HTTP_AUTHORIZATION OP_SESSION_my OP_SESSION_headers BW_SESSION
		SSH_AUTH_SOCK GOOGLE_APPLICATION_CREDENTIALS VAULT_TOKEN_FILE pAsSwOrD ConnectionStrings__Default SQLCONNSTR_main`)
	for _, name := range byName {
		if !Variable(name, "dummy") {
			t.Errorf("%s passes", name)
		}
	}
	for _, variable := range []string{
		"ANTHROPIC_CUSTOM_HEADERS=X-Team: dummy", "OTEL_EXPORTER_OTLP_HEADERS=x-honeycomb-team=dummy",
		"API_TOKENS=" + long, "AOC_SESSION=" + long, "A=ghp_" + long, "A=hf_" + long, "A=eyJhbGciOiJub25lIn0.e30.c2ln",
		"A=-----BEGIN RSA PRIVATE KEY-----\nx",
		"DB=Server=db;User Id=sa;Password=dummy;", "DB=Driver=x; Uid=sa; Pwd=dummy", "DB=host=db password = 'dummy'",
		"DB=AccountName=a;AccountKey=dummy==", "DB=Endpoint=sb://a/;SharedAccessKeyName=b;SharedAccessKey=dummy",
		"DB=jdbc:postgresql://db/x?user=a&password=dummy", "DB=ada:dummy@tcp(db:3306)/x", "U=https://a.test/?sv=1&sig=dummy",
		`J={"client_secret": "dummy"}`, "OPTS=-v --api-key=dummy",
		"GIT_CONFIG_PARAMETERS='http.x'='Authorization: Basic eA=='",
	} {
		if name, value, _ := strings.Cut(variable, "="); !Variable(name, value) {
			t.Errorf("%s passes", variable)
		}
	}
}

func TestHarmlessVariables(t *testing.T) {
	for _, variable := range []string{
		"PATH=/bin:/opt/secrets/bin:/opt/token:/usr/bin", "PWD=/a", "OLDPWD=/a", "GOPATH=/go", "KEYTIMEOUT=1",
		"XAUTHORITY=/a", "GIT_AUTHOR_NAME=Ada", "GIT_ASKPASS=/a", "GIT_CONFIG_KEY_0=user.name",
		"TOKENIZERS_PARALLELISM=false", "MAX_THINKING_TOKENS=32000", "PROXY_BYPASS=a",
		"PYTHON_KEYRING_BACKEND=keyring.backends.null", "XDG_SESSION_ID=2", "XDG_SESSION_TYPE=wayland",
		"DESKTOP_SESSION=ubuntu", "SESSION_MANAGER=local/a:@/tmp/.ICE-unix/1",
		"WT_SESSION=5720ee6d-6474-47b0-88db-fa7e10e60d37", "C_HEADERS=/a:/b", "CORS_ALLOWED_HEADERS=Accept,Origin",
		"HEADERS=", "LS_COLORS=*.key=00;31:*passwd=100;38",
		"GIT_SSH_COMMAND=ssh -o PasswordAuthentication=no -o IdentityFile=/a/key",
		"JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStorePassword=changeit", "PS1=$(pwd) PWD=${PWD}", "OPTS=--token-file=/a/b",
		"FZF_DEFAULT_OPTS=--toggle-key=ctrl-a", "DATABASE_URL=postgres://db/x?sslmode=require", "URL=https://token:8080/",
		"CI_COMMIT_TITLE=token: refresh it", "=",
	} {
		if name, value, _ := strings.Cut(variable, "="); Variable(name, value) {
			t.Errorf("%s is dropped", variable)
		}
	}
}

func TestName(t *testing.T) {
	for want, names := range map[bool]string{
		true: "_auth _authToken npmAuthIdent extraHeader httpHeaders smtppass X-Api-Key --password SECRET_KEY_BASE pass",
		false: `key PWD --token-file --max-tokens --no-password always-auth npmAlwaysAuth signingkey signature auth-type
			global-credential-providers httpsKeyFilePath`,
	} {
		for name := range strings.FieldsSeq(names) {
			if Name(name) != want {
				t.Errorf("Name(%q) = %v", name, !want)
			}
		}
	}
}

func TestValues(t *testing.T) {
	got := Values([]string{"A_TOKEN=dummy1", "B_TOKEN=1", "HOME=/home/ada", "C_TOKEN"})
	if !slices.Equal(got, []string{"dummy1"}) {
		t.Errorf("got %q", got)
	}
}

func FuzzNothingAroundAPasswordLetsItIn(f *testing.F) {
	f.Add("Server=a", "b=c")
	f.Fuzz(func(t *testing.T, before, after string) {
		if value := before + ";Password=dummy;" + after; !Variable("DB", value) {
			t.Errorf("%q passes", value)
		}
	})
}
