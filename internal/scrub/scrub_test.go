package scrub

import "testing"

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		`Get "https://s3.example/a?X-Amz-Date=1&X-Amz-Signature=ab&b=2": EOF`: `Get "https://s3.example/a?[hidden]": EOF`,
		`https://cdn.example/a?verify=1-ab%3D: 403`:                           `https://cdn.example/a?[hidden]: 403`,
		`https://r.example/token?scope=repository%3Aa&service=r.example: 401`: `https://r.example/token?scope=repository%3Aa&service=r.example: 401`,
		`proxy http://user:p@ss@proxy.example:3128`:                           `proxy http://[hidden]@proxy.example:3128`,
		`docker://r.example:5000/a@sha256:12`:                                 `docker://r.example:5000/a@sha256:12`,
		`Authorization: Basic dTpw`:                                           `Authorization: Basic [hidden]`,
		`{\"password\":\"hunter2\",\"auth\":\"dTpw\"}`:                        `{\"password\":\"[hidden]\",\"auth\":\"[hidden]\"}`,
		`docker login -u me -p hunter2 r.example`:                             `docker login -u me -p [hidden] r.example`,
		`--docker-password hunter2 --password-stdin r.example`:                `--docker-password [hidden] --password-stdin r.example`,
		`https://0123456789abcdef0123@r.example/v2/`:                          `https://[hidden]@r.example/v2/`,
		`crictl pull --creds AWS:hunter2 a`:                                   `crictl pull --creds AWS:[hidden] a`,
		`token eyJwYXlsb2FkIjoiYWJjZGVmZ2hpamtsbW5vcCJ9 expired`:              `token [hidden] expired`,
		`invalid username/password: no basic auth credentials`:                `invalid username/password: no basic auth credentials`,
		"a\x1b]0;title\x07\x1b[2Jb\r\u202ec\x9b":                              "ab  c\uFFFD",
	} {
		if got := Text(text); got != want {
			t.Errorf("Text(%q)\n got %q\nwant %q", text, got, want)
		}
	}
}
