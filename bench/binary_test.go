//go:build linux

package bench

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/usher/usher/ushertest"
)

// installed is the real binary, with a home of its own and a scripted model's server.
type installed struct {
	b          *testing.B
	path, home string
	env        []string
}

func install(b *testing.B, script ushertest.Script) installed {
	home := b.TempDir()
	u := installed{b: b, path: filepath.Join(home, "usher"), home: home}
	must(exec.CommandContext(b.Context(), "go", "build", "-o", u.path, "..").Output())
	u.env = []string{"USHER_HOME=" + home, "XDG_CACHE_HOME=" + home + "/cache", "USHER_MODEL=openai/test", "USHER_BASE_URL=" + ushertest.NewServer(b, script).URL, "USHER_ENCODER=none"}
	return u
}

func (u installed) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(u.b.Context(), u.path, args...)
	cmd.Env = u.env
	cmd.Dir = u.home
	return cmd
}

// running is usher serve.
type running struct {
	*exec.Cmd
	url, token string
	client     *http.Client
}

func (u installed) serve(args ...string) running {
	r := running{Cmd: u.command(append([]string{"serve", "--addr", "127.0.0.1:0"}, args...)...), client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}}
	r.token = strings.TrimSpace(string(must(u.command(append([]string{"tokens", "create", "bench", "--operator", "--turns-at-once=-1", "--turns-per-minute=-1"}, args...)...).Output())))
	log := bufio.NewReader(must(r.StderrPipe()))
	var said struct{ URL string }
	must(0, json.Unmarshal(must(must(log, r.Start()).ReadBytes('\n')), &said))
	go func() { _, _ = io.Copy(io.Discard, log) }()
	u.b.Cleanup(func() { _ = r.Wait() })
	r.url = said.URL
	return r
}

// ask makes a POST if there is a body. Anything but a 200 is an error.
func (r running) ask(path, body string) (string, error) {
	request := must(http.NewRequest(map[bool]string{true: http.MethodGet, false: http.MethodPost}[body == ""], r.url+path, strings.NewReader(body)))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + r.token}}
	response, err := r.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, reply)
	}
	return string(reply), err
}

func turnOf(session, text string) string {
	return fmt.Sprintf(`{"data": {"message": {"role": "user", "content": [{"text": %s}]}}, "init": {"sessionId": %q}}`, must(json.Marshal(text)), session)
}

func (r running) peakMiB() float64 {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", r.Process.Pid)))
	return must(strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1]), 64)) / 1024
}
