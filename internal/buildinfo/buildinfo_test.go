package buildinfo_test

import (
	"archive/zip"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/fstest"
)

// It installs this package's source in a module of its own, from a proxy on disk, as the whole daemon takes a minute.
func TestGoInstallRecordsTheModulesVersion(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	source, err := os.ReadFile("buildinfo.go")
	check(err)
	const module, goMod = "example.com/show@v1.2.3", "module example.com/show\ngo 1.26\n"
	var archive bytes.Buffer
	files := zip.NewWriter(&archive)
	for name, content := range map[string]string{
		"go.mod":                 goMod,
		"main.go":                `package main; import "example.com/show/buildinfo"; func main() { print(buildinfo.Version) }`,
		"buildinfo/buildinfo.go": string(source),
	} {
		file, err := files.Create(module + "/" + name)
		check(err)
		_, err = file.Write([]byte(content))
		check(err)
	}
	check(files.Close())
	dir := t.TempDir()
	check(os.CopyFS(filepath.Join(dir, "proxy/example.com/show/@v"), fstest.MapFS{
		"list":        {Data: []byte("v1.2.3")},
		"v1.2.3.info": {Data: []byte(`{"Version": "v1.2.3"}`)},
		"v1.2.3.mod":  {Data: []byte(goMod)},
		"v1.2.3.zip":  {Data: archive.Bytes()},
	}))

	install := exec.Command("go", "install", module)
	install.Env = append(install.Environ(), "GOPROXY=file://"+dir+"/proxy", "GONOPROXY=none", "GOSUMDB=off", "GOMODCACHE="+dir+"/cache", "GOFLAGS=-modcacherw", "GOBIN="+dir)
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if got, err := exec.Command(filepath.Join(dir, "show")).CombinedOutput(); string(got) != "v1.2.3" {
		t.Errorf("got %q, %v", got, err)
	}
}
