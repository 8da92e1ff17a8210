package environ

import (
	"runtime"
	"slices"
	"testing"
)

func TestMerge(t *testing.T) {
	cased := []string{"Path=a", "PATH=b"}
	if runtime.GOOS == "windows" {
		cased = cased[1:]
	}
	for _, tc := range []struct{ base, changes, want []string }{
		{nil, nil, []string{}},
		{[]string{"A=1", "B=2"}, []string{"A=x=y", "C="}, []string{"B=2", "A=x=y", "C="}},
		{[]string{"A=1", "A=2", "AB=3"}, []string{"A", "", "Z"}, []string{"AB=3"}},
		{[]string{"A=1"}, []string{"A", "A=2"}, []string{"A=2"}},
		{[]string{`=C:=C:\a`, `=D:=D:\b`, "É=1"}, []string{"È=2"}, []string{`=C:=C:\a`, `=D:=D:\b`, "É=1", "È=2"}},
		{[]string{"Path=a"}, []string{"PATH=b"}, cased},
	} {
		// A nil environment would make a child inherit the host's.
		if got := Merge(tc.base, tc.changes); got == nil || !slices.Equal(got, tc.want) {
			t.Errorf("Merge(%q, %q) = %#v, want %q", tc.base, tc.changes, got, tc.want)
		}
	}
}

func TestGet(t *testing.T) {
	env := []string{"A=1", "A=2", "EMPTY=", "GONE=1", "GONE", "Mixed=3"}
	for _, tc := range []struct {
		key, value string
		set        bool
	}{{"A", "2", true}, {"EMPTY", "", true}, {"GONE", "", false}, {"B", "", false}} {
		if value, set := Get(env, tc.key); value != tc.value || set != tc.set {
			t.Errorf("Get(%s) = %q, %t", tc.key, value, set)
		}
	}
	if _, set := Get(env, "MIXED"); set != (runtime.GOOS == "windows") {
		t.Errorf("found a name in another case: %t", set)
	}
}

func TestSpareLoopback(t *testing.T) {
	for _, test := range []struct {
		env  []string
		want string
	}{
		{[]string{"HTTP_PROXY="}, ""},
		{[]string{"https_proxy=http://p"}, "127.0.0.1,localhost"},
		{[]string{"HTTP_PROXY=http://p", "NO_PROXY=corp.example"}, "corp.example,127.0.0.1,localhost"},
		{[]string{"ALL_PROXY=socks5://p", "no_proxy=*"}, "*"},
	} {
		for _, name := range []string{"NO_PROXY", "no_proxy"} {
			if got, _ := Get(SpareLoopback(test.env), name); got != test.want {
				t.Errorf("%v: %s is %q, want %q", test.env, name, got, test.want)
			}
		}
	}
}
