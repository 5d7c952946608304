package lab

import "testing"

func TestNarrowSelectsOneTestAndTheSubtestsAskedOfIt(t *testing.T) {
	for _, test := range []struct{ pattern, name, want string }{
		{"", "TestA", `^TestA$`},
		{"Test", "TestA/1.7.2", `^TestA$/^1\.7\.2$`},
		{"TestA/1.7/dns", "TestA/1.7.2", `^TestA$/^1\.7\.2$/dns`},
		{"TestA/dns|TestB", "TestA", `^TestA$/dns`},
		{"TestA/dns|TestB", "TestB", `^TestB$`},
		{"TestA|TestB/dns", "TestA", `^TestA$`},
		{"TestA/dns|TestA/tls", "TestA", `^TestA$/dns|^TestA$/tls`},
		{`Test(A|B)/(dns|tls)[|/(]\|`, "TestB", `^TestB$/(dns|tls)[|/(]\|`},
	} {
		if got := narrow(test.pattern, test.name); got != test.want {
			t.Errorf("-run %q in %s: got %q, want %q", test.pattern, test.name, got, test.want)
		}
	}
}
